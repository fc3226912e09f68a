import { byId, clock, duration, el, empty, fill, shortId, visible } from "./dom.js";

const kinds = ["checks", "owners", "model", "tools", "runtime", "waiting", "host"];

// chosen is the turn that the reader picked; until then, the timeline follows the newest.
let chosen;
let latest = { turns: [], prompts: new Map() };

// A running turn is redrawn at every poll, so its row may not outlast a whole click.
for (const type of ["pointerdown", "click"]) {
  byId("turns").addEventListener(type, (event) => {
    const row = event.target.closest("[data-turn]");
    if (!row) return;
    chosen = row.dataset.turn === keyOf(latest.turns.at(-1)) ? undefined : row.dataset.turn;
    showTurns(latest.turns, latest.prompts);
  });
}

// A message that was refused may be sent again, so its ID alone names no turn.
const keyOf = (turn) => turn.messageId + turn.startedAt;

export function showTurns(turns, prompts) {
  latest = { turns, prompts };
  const shown = turns.find((turn) => keyOf(turn) === chosen) ?? turns.at(-1);
  const rows = turns.toReversed().map((turn) => ({ turn, prompt: prompts.get(turn.messageId), shown: turn === shown }));
  fill("turns", rows, () => (rows.length ? rows.map(drawRow) : empty("This host has run no turn yet.")));
  fill("timeline", shown ?? null, (turn) => (turn ? drawTimeline(turn) : []));
}

function bar(kind, share, title) {
  const node = el("i", kind);
  node.style.width = `${100 * share}%`;
  node.title = title;
  return node;
}

function drawRow({ turn, prompt, shown }) {
  const parts = kinds.map((kind) => bar(kind, turn.spentMs[kind] / turn.durationMs, `${kind}: ${duration(turn.spentMs[kind])}`));
  const row = el("button", "turn",
    el("code", "", shortId(turn.messageId)),
    el("span", "prompt", visible(prompt?.slice(0, 200) ?? "")),
    el("span", `pill ${turn.running ? "busy" : turn.code ? "alarm" : "good"}`, turn.state),
    el("span", "stack", parts),
    el("span", "number", duration(turn.durationMs)));
  row.dataset.turn = keyOf(turn);
  row.setAttribute("aria-pressed", shown);
  return row;
}

function drawTimeline(turn) {
  const notes = [
    `started ${clock(turn.startedAt)}`, turn.code, turn.traceId && `trace ${turn.traceId}`,
    turn.workOmitted && `the first ${turn.workOmitted} steps are only in the totals`,
  ];
  const totals = kinds.map((kind) =>
    el("div", kind, el("dt", "", kind), el("dd", "", duration(turn.spentMs[kind]), el("small", "", `${Math.round((100 * turn.spentMs[kind]) / turn.durationMs)}%`))));
  const lanes = [...Map.groupBy(turn.work, (work) => work.name)].map(([name, list]) => drawLane(name, list, turn.durationMs));
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => el("span", "", share ? duration(share * turn.durationMs) : "0"));
  return [
    el("h3", "", "Turn ", el("code", "", turn.messageId), el("small", "", notes.filter(Boolean).join(" · "))),
    el("dl", "totals", totals),
    el("div", "lane", el("span"), el("span", "axis", ticks), el("span")),
    lanes,
  ];
}

// A lane has every run of one command.
function drawLane(name, list, whole) {
  const bars = list.map((work) => {
    const start = Math.min(work.offsetMs, whole);
    const title = [name, duration(work.durationMs), `at ${duration(work.offsetMs)}`, work.code].filter(Boolean).join(", ");
    const node = bar(work.kind, Math.min(work.durationMs, whole - start) / whole, title);
    node.style.left = `${(100 * start) / whole}%`;
    node.classList.toggle("failed", Boolean(work.code));
    node.classList.toggle("running", Boolean(work.running));
    return node;
  });
  const owners = list[0].owners;
  return el("div", "lane",
    el("span", "label", name, list.length > 1 && el("small", "", `×${list.length}`), owners?.length === 1 && el("small", "", owners[0])),
    el("span", "track", bars),
    el("span", "number", duration(list.reduce((sum, work) => sum + work.durationMs, 0))));
}
