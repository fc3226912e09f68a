import { get } from "./api.js";
import { addNewest, markUndone, refreshFrom, showConversation } from "./conversation.js";
import { follow } from "./live.js";
import { lightMachines } from "./machines.js";
import { showQueue } from "./queue.js";
import { showFacts, showState } from "./status.js";
import { showTransitions } from "./transitions.js";

// With nothing running, each poll opens the owners' database.
const pollMs = { running: 300, stopped: 2000 };

let contextId;

function show(view) {
  follow(view.host);
  showState(view);
  showConversation();
  showQueue();
  lightMachines(view.host, view.state === "ready" || view.state === "stalled");
  showTransitions(view.host?.recent ?? []);
}

async function refresh() {
  const from = refreshFrom();
  const view = await get("state", { from });
  // The folder may have been emptied, and used for another conversation.
  if ((contextId ??= view.contextId) !== view.contextId) location.reload();
  await addNewest(view.conversation, from);
  markUndone(view.undone);
  showFacts(view);
  show(view);
  return view.workspace ? pollMs.running : pollMs.stopped;
}

async function poll() {
  let pause = pollMs.running;
  try {
    if (!document.hidden) pause = await refresh();
  } catch (error) {
    show({ state: "no answer", lines: [{ label: "out of date", text: "What this page shows may be stale.", remedy: error.message, alarm: true }] });
    pause = pollMs.stopped;
  }
  setTimeout(poll, pause);
}

poll();
