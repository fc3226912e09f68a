import { byId, el, patch, update, withAttributes } from "./dom.js";
import { advice, cost, pair, pill, visible } from "./parts.js";

const tones = { ready: "good", starting: "busy" };

// Only alarms stand above the conversation, which the other lines would push about as they come and go.
export function showState({ state, lines }) {
  const alarms = lines.filter((line) => line.alarm);
  update(byId("state"), withAttributes({ id: "state", role: "status" }, pill(alarms.length > 0 ? "alarm" : tones[state], state)));
  patch(byId("alarms"), alarms.map(drawLine));
  patch(byId("waits"), lines.filter((line) => !line.alarm).map(drawLine));
}

const drawLine = (line) => pair(line.label, el("p", "text", visible(line.text)), line.remedy && advice(visible(line.remedy)));

export function showFacts({ conversation: { usage, spent }, ...view }) {
  const facts = {
    model: view.model, isolation: view.host?.isolation,
    turns: view.modelTurns, "tool calls": view.toolCalls, "model requests": usage.requests,
    "input tokens": usage.inputTokens, "output tokens": usage.outputTokens, "read from cache": usage.cacheReadTokens || null,
    "estimated tokens": spent.estimatedTokens || null, cost: cost(spent), credits: usage.priced ? usage.credits : null,
  };
  patch(byId("facts"), Object.entries(facts).map(([label, value]) => value != null && pair(label, visible(value.toLocaleString()))));
}
