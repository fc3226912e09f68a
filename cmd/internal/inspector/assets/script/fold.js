// What a reader opens is loaded then, and let go when they close it.
import { el, keyed, withAttributes } from "./dom.js";
import { advice } from "./parts.js";

const opened = new Map();

export const redraw = () => document.dispatchEvent(new Event("redraw"));

document.addEventListener("click", (event) => {
  const key = event.target.closest("[aria-expanded]")?.dataset.key;
  if (!key) return;
  if (!opened.delete(key)) opened.set(key, {});
  redraw();
});

// fold returns a button, whether it is open, and what load has brought. It loads again when version changes.
export function fold(key, label, load, version = "") {
  const state = opened.get(key);
  if (state && load && state.version !== version) {
    state.version = version;
    load().then((value) => ({ value, problem: undefined }), (error) => ({ problem: error.message })).then((result) => {
      if (state.version === version) Object.assign(state, result);
      redraw();
    });
  }
  const button = keyed(key, withAttributes({ "aria-expanded": Boolean(state) }, el("button", "fold", label)));
  return { button, open: Boolean(state), value: state?.value, problem: state?.problem && advice(state.problem) };
}
