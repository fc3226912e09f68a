// A turn's tool calls and connections, from the audit trail.
import { get } from "./api.js";
import { el, keyed, withAttributes } from "./dom.js";
import { fold, redraw } from "./fold.js";
import { advice, code, count, dotted, duration, pill, visible } from "./parts.js";

const tones = { succeeded: "good", running: "busy", "needs approval": "busy", failed: "alarm", refused: "alarm", interrupted: "alarm", "may have run": "alarm" };

// A record that is not final means one thing while its turn runs, and another after.
const whileRunning = { asking: "needs approval", "may have run": "running" };
const afterwards = { asking: "not answered" };

// shown has, for each turn, the run of its calls that has been read. A turn comes with only its last ones.
const shown = new Map();

function callsOf(turn) {
  const [latest, known] = [turn.calls, shown.get(turn.id)];
  const before = known?.list.filter((call) => call.position < latest.from) ?? [];
  // Calls that left the last page unfinished, or unseen, are read again when the reader asks.
  const whole = known && known.to + 1 >= latest.from && !before.some((call) => call.outcome in whileRunning && !call.reread);
  shown.set(turn.id, whole ? { ...known, to: latest.to, list: [...before, ...latest.list] } : { ...latest });
  return shown.get(turn.id);
}

document.addEventListener("click", async (event) => {
  const turn = event.target.closest("[data-earlier-calls]")?.dataset.earlierCalls;
  if (!turn) return;
  const before = shown.get(turn).from;
  const page = await get("calls", { id: turn, before }).catch((error) => ({ problem: error.message }));
  const known = shown.get(turn);
  if (page.problem) known.problem = page.problem;
  else if (known.from === before) shown.set(turn, { ...page, to: known.to, list: [...page.list.map((call) => ({ ...call, reread: true })), ...known.list] });
  redraw();
});

export function drawCalls(turn, running) {
  const { list, earlier, problem } = callsOf(turn);
  return list.length > 0 && el("div", "calls",
    earlier > 0 && withAttributes({ "data-earlier-calls": turn.id }, el("button", "more", `Show ${count(earlier, "earlier call")}`)),
    problem && advice(problem),
    list.map((call) => drawCall(call, (running ? whileRunning : afterwards)[call.outcome] ?? call.outcome)));
}

// What a person is asked stands above the calls, which may be many.
export const drawQuestions = (turn) =>
  turn.calls.list.filter((call) => call.outcome === "asking").map((call) =>
    keyed(`question ${call.id}`, el("div", "question busy",
      el("b", "", `The agent asks to use ${code(call.tool)} (${call.action})`),
      el("pre", "subject", code(call.subject)),
      el("small", "", dotted(call.rule && `The rule ${code(call.rule)} asks`, "Answer where the message was sent")))));

function drawCall(call, state) {
  const details = fold(`call ${call.id}`, call.clipped ? "All of it" : "Input", () => get("call", { id: call.id }), call.outcome);
  const { subject, output, input } = details.value ?? call;
  return keyed(call.id, el("div", `call ${tones[state] ?? ""}`,
    el("header", "", el("b", "", code(call.tool)), pill(tones[state], state), call.exitStatus !== undefined && el("code", "exit", `exit ${call.exitStatus}`),
      el("small", "", dotted(state !== "needs approval" && visible(call.decision), call.durationMs && duration(call.durationMs))), details.button),
    subject && el("pre", "subject", code(subject)),
    output && el("pre", "output", code(output)),
    input && el("pre", "input", code(input)), details.problem));
}
