import { byId, clock, duration, el, empty, fill, pair, shortId, visible } from "./dom.js";
import { lightMachines } from "./machines.js";
import { showTurns } from "./turns.js";

// With no stack running, each poll opens the owners' database.
const pollMs = { running: 300, stopped: 3000 };
const tones = { ready: "good", starting: "busy", revoked: "alarm", disconnected: "alarm" };

let journalPosition;
let prompts = new Map();

async function get(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function showState(state, lines) {
  byId("state").textContent = state;
  byId("state").className = `pill ${tones[state] ?? ""}`;
  byId("lines").classList.toggle("alarm", lines.some((line) => line.alarm));
  fill("lines", lines, () => lines.map((line) => pair(line.label, visible(line.text), line.alarm && "alarm")));
}

function showPairs(id, values) {
  fill(id, values, () => Object.entries(values).filter(([, value]) => value != null).map(([label, value]) => pair(label, value.toLocaleString())));
}

function showUsage(usage) {
  showPairs("usage", {
    "model requests": usage.requests, "input tokens": usage.inputTokens, "output tokens": usage.outputTokens,
    "read from cache": usage.cacheReadTokens, "not counted": usage.flagged || null, credits: usage.priced ? usage.credits : null,
  });
}

function drawTransition(t) {
  const jobs = t.jobs.map((job) => `${job.name} ${duration(job.durationMs)}`).join(" · ");
  return el("div", `transition ${t.phase}`,
    el("time", "", clock(t.startedAt)),
    el("b", "", t.machine),
    el("span", "", `${t.from} → ${t.to}`, el("small", "", t.phase === "aborted" ? `${t.event}, aborted` : t.event)),
    el("span", "number", duration(t.durationMs)),
    jobs !== "" && el("small", "jobs", jobs),
    t.failure && el("small", "jobs alarm", t.failure.code, t.failure.detail && `: ${t.failure.detail}`));
}

function drawEntry(entry) {
  return el("article", entry.role ?? "material",
    el("header", "", el("b", "", entry.role ?? entry.kind), el("code", "", shortId(entry.eventId)),
      el("small", "", `#${entry.position} · ${clock(entry.occurredAt)} · ${entry.byteLength.toLocaleString()} bytes`)),
    entry.text && el("pre", "", visible(entry.text)),
    entry.clipped && el("small", "", "agentctl journal has the rest."));
}

async function refreshJournal(position) {
  if (position === journalPosition) return;
  const entries = await get("journal");
  journalPosition = position;
  prompts = new Map(entries.filter((entry) => entry.role === "user").map((entry) => [entry.eventId, entry.text]));
  byId("journal").replaceChildren(...(entries.length ? entries.toReversed().map(drawEntry) : empty("The journal is empty.")));
}

async function refresh() {
  const view = await get("state");
  await refreshJournal(view.journalPosition);
  const absent = { label: "host", text: view.problem ?? "none is running; this is what the owners have on record", alarm: Boolean(view.problem) };
  showState(view.state, view.host ? view.lines : [absent]);
  showPairs("facts", { model: view.model, recovery: view.recoveryMode, fence: view.executionFence, turns: view.modelTurns, "tool calls": view.toolCalls });
  showUsage(view.usage);
  lightMachines(view.host);
  showTurns(view.host?.turns ?? [], prompts);
  fill("recent", view.host?.recent ?? [], (recent) => (recent.length ? recent.toReversed().map(drawTransition) : empty("None.")));
  return view.workspace ? pollMs.running : pollMs.stopped;
}

async function poll() {
  let pause = pollMs.running;
  try {
    if (!document.hidden) pause = await refresh();
  } catch (error) {
    showState("disconnected", [{ label: "out of date", text: error.message, alarm: true }]);
    pause = pollMs.stopped;
  }
  setTimeout(poll, pause);
}

poll();
