// Where the time of one turn went.
import { el, keyed } from "./dom.js";
import { dotted, duration } from "./parts.js";

const kinds = ["checks", "owners", "model", "tools", "runtime", "waiting", "host"];

export function drawTimeline(turn) {
  const totals = kinds.map((kind) =>
    el("div", kind, el("dt", "", kind), el("dd", "", duration(turn.spentMs[kind]), el("small", "", `${Math.round((100 * turn.spentMs[kind]) / turn.durationMs)}%`))));
  const lanes = [...Map.groupBy(turn.work, (work) => work.name)].map(([name, list]) => drawLane(name, list, turn.durationMs));
  const ticks = [0, 0.5, 1].map((share) => el("span", "", share ? duration(share * turn.durationMs) : "0"));
  return el("div", "timeline",
    el("dl", "totals", totals),
    el("div", "lane", el("span"), el("span", "axis", ticks), el("span")),
    lanes,
    el("small", "", dotted(`message ${turn.messageId}`, turn.traceId && `trace ${turn.traceId}`, turn.workOmitted && `the first ${turn.workOmitted} steps are only in the totals`)));
}

// A lane has every run of one command.
function drawLane(name, list, whole) {
  const bars = list.map((work) => {
    const start = Math.min(work.offsetMs, whole);
    const bar = el("i", `${work.kind} ${work.code ? "failed" : ""} ${work.running ? "running" : ""}`);
    bar.title = dotted(name, duration(work.durationMs), `at ${duration(work.offsetMs)}`, work.code);
    bar.style.left = `${(100 * start) / whole}%`;
    bar.style.width = `${(100 * Math.min(work.durationMs, whole - start)) / whole}%`;
    return bar;
  });
  const owners = list[0].owners;
  return keyed(name, el("div", "lane",
    el("span", "label", name, list.length > 1 && el("small", "", `×${list.length}`), owners?.length === 1 && el("small", "", owners[0])),
    el("span", "track", bars),
    el("span", "number", duration(list.reduce((sum, work) => sum + work.durationMs, 0)))));
}
