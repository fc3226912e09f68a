// The turns that the host has and the records do not: those that wait, and those that ended before they began.
import { get, remedies } from "./api.js";
import { isOnRecord } from "./conversation.js";
import { byId, el, keyed, patch } from "./dom.js";
import { fold } from "./fold.js";
import { live } from "./live.js";
import { advice, clock, count, pill, prose, shortId } from "./parts.js";

export function showQueue() {
  const unrecorded = live.turns.filter((turn) => !isOnRecord(turn.messageId));
  const [waiting, dropped] = [unrecorded.filter((turn) => turn.running), unrecorded.filter((turn) => !turn.running)];
  const ids = waiting.map((turn) => turn.messageId);
  const prompts = fold("waiting", `${count(waiting.length, "turn")} waiting`, () => readPrompts(ids), waiting.map((turn) => turn.messageId + (turn.state === "queued")).join());
  const refusals = fold("dropped", `${count(dropped.length, "turn")} not run`);
  patch(byId("queue"),
    el("div", "folds", waiting.length > 0 && prompts.button, dropped.length > 0 && refusals.button),
    prompts.open && waiting.map((turn) => drawRow(turn, "busy", prose("prompt", prompts.value?.get(turn.messageId) ?? ""))),
    refusals.open && dropped.toReversed().map((turn) => drawRow(turn, "alarm", el("div", "prompt", turn.code, advice(remedies[turn.code] ?? "")))));
}

// Each read costs the host a check with its owners, so a prompt is read once, while it waits.
let asked = new Map();

async function readPrompts(ids) {
  const reads = ids.map((turn) => asked.get(turn) ?? get("queued", { id: turn }).catch(() => void asked.delete(turn)));
  asked = new Map(ids.map((turn, i) => [turn, reads[i]]));
  return new Map((await Promise.all(reads)).map((prompt, i) => [ids[i], prompt]));
}

const drawRow = (turn, tone, text) =>
  keyed(turn.messageId + turn.startedAt,
    el("div", "unrecorded", pill(tone, turn.state), el("code", "", shortId(turn.messageId)), text, clock(turn.startedAt)));

document.addEventListener("redraw", showQueue);
