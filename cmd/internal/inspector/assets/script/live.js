// What the host adds to the records: the turns that it has in hand, and where their time went.

// A message that is sent again gets the outcome of its turn, and is no turn itself.
const isRepeat = (turn) => turn.state === "recalled" || turn.code === "runtime_turn_interrupted";

// The host lists only its last turns, so the page keeps those that it has seen end.
const ended = new Map();

export const live = { answers: false, turns: [] };

export function follow(host) {
  Object.assign(live, { answers: Boolean(host), turns: host?.turns.filter((turn) => !isRepeat(turn)) ?? [] });
  for (const turn of live.turns) {
    // One that was refused may run later, under the same ID.
    if (!turn.running && turn.state !== "refused") ended.set(turn.messageId, turn);
  }
}

export const timelineOf = (id) => ended.get(id) ?? live.turns.find((turn) => turn.running && turn.messageId === id);
