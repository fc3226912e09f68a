import { byId, el, patch } from "./dom.js";
import { live } from "./live.js";

const drawings = [...document.querySelectorAll("svg[data-diagram]")];
const tabs = new Map();
const frame = byId("diagrams");
// followed is where the page last scrolled the diagram to.
let followed;
const scrolled = () => `${frame.scrollLeft} ${frame.scrollTop}`;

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
  followed = scrolled();
  follow();
}

// follow scrolls to what is lit, until the reader scrolls for themselves.
function follow() {
  const target = document.querySelector("svg.chosen .pending") ?? document.querySelector("svg.chosen .lit");
  if (!target || scrolled() !== followed) return;
  const [inner, outer] = [target.getBoundingClientRect(), frame.getBoundingClientRect()];
  frame.scrollBy(inner.x - outer.x - outer.width / 5, inner.y - outer.y + (inner.height - outer.height) / 2);
  followed = scrolled();
}

// Nothing is green on a host that is not trusted, whatever it believes of itself.
export function lightMachines(host, trusted) {
  frame.classList.toggle("doubted", !trusted);
  for (const svg of drawings) {
    const name = svg.dataset.diagram;
    const machines = host?.machines.filter((m) => m.machine === name) ?? [];
    const current = machines.map((m) => m.state);
    const pending = machines.map((m) => m.pending).filter((t) => t && (!t.routine || t.outage));
    // A turn's machine ends with it. Where the last one ended is still worth seeing.
    if (name === "turn" && current.length === 0 && live.turns.length > 0) current.push(live.turns.at(-1).state);

    for (const node of svg.querySelectorAll("[data-state]")) {
      node.classList.toggle("lit", current.includes(node.dataset.state));
    }
    for (const row of svg.querySelectorAll("[data-event]")) {
      const { event, from } = row.dataset;
      row.classList.toggle("pending", pending.some((t) => t.event === event && from.split(" ").includes(t.from)));
    }
    const tab = tabs.get(name);
    const states = [...new Set(current)].join(", ") || (host ? "none" : "unknown");
    patch(tab.lastChild, new Text(current.length > 1 ? `${current.length}: ${states}` : states));
    tab.classList.toggle("good", Boolean(trusted) && machines.length > 0);
    tab.classList.toggle("busy", pending.length > 0);
    tab.classList.toggle("alarm", pending.some((t) => t.outage) || machines.some((m) => m.failure));
  }
  follow();
}
