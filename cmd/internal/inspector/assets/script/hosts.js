// A host's start or end, in words.
import { el } from "./dom.js";
import { count, date, visible } from "./parts.js";

const recoveries = {
  fresh: "with no history",
  nativeCache: "with the history from its cache",
  journalRebuild: "with the history rebuilt from the journal",
};

const sentences = {
  failed: (e) => `${e.failures > 1 ? count(e.failures, "host") : "A host"} failed to start: ${e.cause}`,
  started: (e) => `Host ${e.host} started, ${recoveries[e.recoveryMode]}`,
  stopped: (e) => `Host ${e.host} was stopped`,
  suspended: (e) => `Host ${e.host} was suspended`,
  replaced: (e) => `Host ${e.host} was replaced`,
  lost: (e) => `Host ${e.host} was lost: ${e.cause}`,
  orphaned: (e) => `Host ${e.host} ended unseen: the program that ran it was killed, or its machine went down`,
};

const alarms = ["failed", "lost", "orphaned"];

export function drawHostEvent(event) {
  const revoked = event.revoked ? `. It had lost its authority: ${event.revoked.join(", ")}` : "";
  return el("div", `host-event ${alarms.includes(event.change) || revoked ? "alarm" : ""}`,
    el("p", "text", visible(sentences[event.change](event) + revoked)), event.at && date(event.at));
}
