import { byId, el } from "./dom.js";

const drawings = [...document.querySelectorAll("svg[data-diagram]")];
const tabs = new Map();
let followed;

for (const svg of drawings) {
  const name = svg.dataset.diagram;
  const tab = el("button", "", el("b", "", name), el("span"));
  tab.dataset.machine = name;
  tab.addEventListener("click", () => select(name));
  tabs.set(name, tab);
  byId("machines").append(tab);
}
select("turn");

function select(name) {
  for (const svg of drawings) {
    const chosen = svg.dataset.diagram === name;
    svg.classList.toggle("chosen", chosen);
    tabs.get(svg.dataset.diagram).setAttribute("aria-pressed", chosen);
  }
  followed = undefined;
  follow();
}

// follow scrolls to what is lit, but only when that changes, so the reader may scroll away.
function follow() {
  const target = document.querySelector("svg.chosen .pending") ?? document.querySelector("svg.chosen .lit");
  if (!target || target === followed) return;
  followed = target;
  const frame = byId("diagrams");
  const [inner, outer] = [target.getBoundingClientRect(), frame.getBoundingClientRect()];
  frame.scrollBy(0, inner.y - outer.y + (inner.height - outer.height) / 2);
}

export function lightMachines(host) {
  for (const svg of drawings) {
    const name = svg.dataset.diagram;
    const machines = host?.machines.filter((m) => m.machine === name) ?? [];
    const current = machines.map((m) => m.state);
    const pending = machines.map((m) => m.pending).filter((t) => t && (!t.routine || t.outage));
    // A turn's machine ends with it. Where the last one ended is still worth seeing.
    if (name === "turn" && current.length === 0 && host?.turns.length) current.push(host.turns.at(-1).state);

    for (const node of svg.querySelectorAll("[data-state]")) {
      node.classList.toggle("lit", current.includes(node.dataset.state));
    }
    for (const row of svg.querySelectorAll("[data-event]")) {
      const { event, from } = row.dataset;
      row.classList.toggle("pending", pending.some((t) => t.event === event && from.split(" ").includes(t.from)));
    }
    const tab = tabs.get(name);
    const states = [...new Set(current)].join(", ") || "none";
    tab.lastChild.textContent = current.length > 1 ? `${current.length}: ${states}` : states;
    tab.classList.toggle("live", machines.length > 0);
    tab.classList.toggle("busy", pending.length > 0);
    tab.classList.toggle("alarm", pending.some((t) => t.outage) || machines.some((m) => m.failure));
  }
  follow();
}
