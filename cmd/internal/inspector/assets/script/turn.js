// One turn: its prompt, what it did, and how it ended.
import { get, remedies } from "./api.js";
import { drawCalls, drawQuestions } from "./calls.js";
import { drawDiff } from "./diff.js";
import { el, keyed } from "./dom.js";
import { fold } from "./fold.js";
import { live, timelineOf } from "./live.js";
import { advice, cost, date, dotted, duration, note, pill, prose, shortId, visible } from "./parts.js";
import { drawTimeline } from "./timeline.js";

const tones = { completed: "good", running: "busy", "needs approval": "busy", failed: "alarm", interrupted: "alarm" };

// The records have the last word. Only the host knows what is becoming of a turn that they show as open.
function stateOf(turn, timeline) {
  if (turn.outcome !== "open") return turn.outcome;
  if (!live.answers) return "unfinished";
  if (timeline && !timeline.running) return ["completed", "canceled"].includes(timeline.state) ? timeline.state : "failed";
  return turn.calls.list.some((call) => call.outcome === "asking") ? "needs approval" : "running";
}

export function drawTurn(turn, undone) {
  const timeline = timelineOf(turn.id);
  const state = stateOf(turn, timeline);
  const running = tones[state] === "busy";
  const changes = fold(`changes ${turn.id}`, "Changes", () => get("diff", { id: turn.id }), state);
  const time = fold(`time ${turn.id}`, "Where the time went");
  const timed = timeline && (running || !timeline.running);
  return el("article", `turn ${tones[state] ?? ""}`,
    el("header", "", pill(tones[state], state), undone && keyed("undone", pill("", "undone")), el("code", "", shortId(turn.id)), date(turn.at),
      el("small", "cost", dotted(timed && duration(timeline.durationMs), describeSpending(turn.spent)))),
    drawText(turn, "prompt"),
    turn.images && el("small", "", `With ${visible(turn.images.join(", "))}`),
    running && drawQuestions(turn),
    drawCalls(turn, running),
    turn.answer && drawText(turn, "answer"),
    drawEnding(turn, state, timeline, undone),
    el("div", "folds", turn.calls.list.length > 0 && changes.button, timed && time.button),
    changes.value && drawDiff(changes.value, turn.id, running), changes.problem,
    timed && time.open && drawTimeline(timeline));
}

function describeSpending(spent) {
  return spent.requests > 0 && dotted(
    `${spent.inputTokens.toLocaleString()} tokens in, ${spent.outputTokens.toLocaleString()} out`,
    spent.estimatedTokens > 0 && `${spent.estimatedTokens.toLocaleString()} of them estimated`,
    cost(spent) && `cost ${cost(spent)}`);
}

function drawText(turn, part) {
  const { text, clipped, damaged } = turn[part];
  const whole = fold(`${part} ${turn.id}`, `The whole ${part}`, () => get("texts", { id: turn.id }), turn.outcome);
  return [
    prose(part, whole.value?.[part] ?? (clipped ? `${text.trimEnd()}…` : text)),
    clipped && whole.button, whole.problem,
    damaged && note(`This ${part} is damaged: it is not what was stored.`),
  ];
}

function drawEnding({ id, ending }, state, timeline, undone) {
  if (state === "interrupted") {
    return el("div", "ending", el("p", "text", "Its host ended before it did."),
      advice(`It does not run again. ${undone ? "Its changes were undone." : `If it changed files, \`agentctl undo ${shortId(id)}\` puts them back.`}`));
  }
  if (state !== "failed") return;
  const { code, detail } = ending ?? timeline ?? {};
  return el("div", "ending", el("p", "text", visible(dotted(code, detail)) || "It ended without an answer."), remedies[code] && advice(remedies[code]));
}
