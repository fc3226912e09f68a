// The list of turns and of hosts' starts and ends, which grows at both ends a page at a time.
import { get } from "./api.js";
import { byId, el, keyed, patch, update } from "./dom.js";
import { drawHostEvent } from "./hosts.js";
import { advice, note } from "./parts.js";
import { drawTurn } from "./turn.js";

// The host says nothing of turns further back than this.
const liveEntries = 20;

const known = new Map();
let entries = []; // newest first
let earlier; // where the next page back ends, if there is one
let problem;

export const isOnRecord = (id) => known.has(id);

// Only the last two entries can still change: a turn, and the end of its host.
export const refreshFrom = () => (entries[1] ?? entries[0])?.rank ?? 0;

function add(page) {
  for (const entry of page.entries) {
    const id = (entry.turn ?? entry.host).id;
    known.set(id, Object.assign(known.get(id) ?? { id }, entry, { changed: true }));
  }
  if (known.size > entries.length) entries = [...known.values()].sort((a, b) => b.rank - a.rank);
}

// addNewest also reads all that came while the page was not looking.
export async function addNewest(page, from) {
  const pages = [page];
  if (from === 0) earlier = page.earlier;
  while (from > 0 && pages.at(-1).earlier) pages.push(await get("conversation", { ...pages.at(-1).earlier, from }));
  pages.forEach(add);
}

let undone = {};

// An undo may take back any turn, however old.
export function markUndone(turns = {}) {
  for (const id of Object.keys({ ...undone, ...turns })) {
    if (known.has(id) && undone[id] !== turns[id]) known.get(id).changed = true;
  }
  undone = turns;
}

async function addEarlier() {
  try {
    const page = await get("conversation", earlier);
    [earlier, problem] = [page.earlier, undefined];
    add(page);
  } catch (error) {
    problem = error.message;
  }
  showConversation();
}

const more = el("button", "more", "Show earlier turns");
more.addEventListener("click", addEarlier);

export function showConversation(all = false) {
  entries.forEach((entry, i) => {
    if (!all && !entry.changed && i >= liveEntries) return;
    const fresh = keyed(entry.id, entry.turn ? drawTurn(entry.turn, undone[entry.id]) : drawHostEvent(entry.host));
    Object.assign(entry, { node: entry.node ? update(entry.node, fresh) : fresh, changed: false });
  });
  const end = earlier ? more : note(entries.some((entry) => entry.turn) ? "The conversation begins here." : "There is no turn yet.");
  patch(byId("conversation"), entries.map((entry) => entry.node), end, problem && advice(problem));
}

document.addEventListener("redraw", () => showConversation(true));
