import { byId, el, keyed, patch } from "./dom.js";
import { clock, dotted, duration, note, visible } from "./parts.js";

export function showTransitions(recent) {
  patch(byId("recent"), recent.length > 0 ? recent.toReversed().map(drawTransition) : note("No host reports any."));
}

function drawTransition(t) {
  return keyed([t.machine, t.instance, t.event, t.startedAt].join(), el("div", `transition ${t.phase}`,
    clock(t.startedAt),
    el("span", "", el("b", "", t.machine), ` ${t.from} → ${t.to}`, el("small", "", t.phase === "aborted" ? `${t.event}, aborted` : t.event)),
    el("span", "number", duration(t.durationMs)),
    t.jobs.length > 0 && el("small", "jobs", dotted(...t.jobs.map((job) => `${job.name} ${duration(job.durationMs)}`))),
    t.failure && el("small", "jobs alarm", t.failure.code, t.failure.detail && `: ${visible(t.failure.detail)}`)));
}
