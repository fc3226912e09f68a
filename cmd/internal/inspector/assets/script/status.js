import { byId, el, keyed, patch, update, withAttributes } from "./dom.js";
import { advice, cost, pair, pill, visible } from "./parts.js";

const tones = { ready: "good", starting: "busy" };

export function showState({ state, lines }) {
  const tone = lines.some((line) => line.alarm) ? "alarm" : tones[state];
  update(byId("state"), withAttributes({ id: "state", role: "status" }, pill(tone, state)));
  byId("lines").classList.toggle("alarm", tone === "alarm");
  patch(byId("lines"), lines.map((line) =>
    keyed(line.label, el("div", line.alarm && "alarm",
      el("dt", "", line.label), el("dd", "", el("p", "text", visible(line.text)), line.remedy && advice(visible(line.remedy)))))));
}

export function showFacts({ conversation: { usage, spent }, ...view }) {
  const facts = {
    model: view.model, recovery: view.recoveryMode, isolation: view.host?.isolation,
    turns: view.modelTurns, "tool calls": view.toolCalls, "model requests": usage.requests,
    "input tokens": usage.inputTokens, "output tokens": usage.outputTokens, "read from cache": usage.cacheReadTokens || null,
    "estimated tokens": spent.estimatedTokens || null, cost: cost(spent), credits: usage.priced ? usage.credits : null,
  };
  patch(byId("facts"), Object.entries(facts).map(([label, value]) => value != null && pair(label, visible(value.toLocaleString()))));
}
