// What the host adds to the records: the turns that it has in hand, and where their time went.

// A turn that ends so has stored nothing. It may be a repeat of one that did, under the same ID.
const turnedAway = (turn) => turn.state === "refused" || turn.state === "recalled";

const ended = new Map();
let turns = [];

export function follow(host) {
  turns = host?.turns ?? [];
  for (const turn of turns) {
    if (!turn.running && !turnedAway(turn)) ended.set(turn.messageId, turn);
  }
}

export const liveTurns = () => turns;

// The host lists only its last turns, so the page keeps those that it has seen end.
export const timelineOf = (id) => ended.get(id) ?? turns.find((turn) => turn.running && turn.messageId === id);
