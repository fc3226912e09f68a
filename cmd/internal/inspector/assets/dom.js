// Everything that reaches the page goes through el, which makes strings into text nodes.

export const byId = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat().filter((child) => child !== undefined && child !== false));
  return node;
}

const drawn = new Map();

// fill redraws only when the data has changed, so that a selection or a hover survives a poll.
export function fill(id, data, draw) {
  const key = JSON.stringify(data);
  if (drawn.get(id) === key) return;
  drawn.set(id, key);
  byId(id).replaceChildren(...draw(data).flat());
}

export const pair = (label, value, className) => el("div", className, el("dt", "", label), el("dd", "", value));

export const empty = (text) => [el("p", "empty", text)];

export const shortId = (id) => id?.slice(0, 8);

export const clock = (time) => new Date(time).toLocaleTimeString(undefined, { hour12: false });

export function duration(ms) {
  if (ms < 1000) return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1000)} s`;
}

// visible shows the characters that would hide text or turn it around.
export const visible = (text) =>
  text.replace(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
