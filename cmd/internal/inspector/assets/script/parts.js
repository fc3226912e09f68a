// The small pieces that every part of the page is made of.
import { el, keyed, withAttributes } from "./dom.js";

const escape = (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`;

// visible shows the characters that would hide text or turn it around.
export const visible = (text) => text.replace(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, escape);

// In prose each paragraph runs in its own direction.
export const prose = (className, text) => withAttributes({ dir: "auto" }, el("div", `${className} prose`, visible(text)));

// Code runs from left to right, and shows even the marks that prose needs.
export const code = (text) => visible(text).replace(/[\u061c\u200b\u200e\u200f]/g, escape);

// advice has its commands in backquotes.
export const advice = (text) => el("p", "advice", text.split("`").map((part, i) => (i % 2 ? el("code", "", part) : part)));

export const pill = (tone, text) => el("span", `pill ${tone ?? ""}`, text);

export const pair = (label, ...value) => keyed(label, el("div", "", el("dt", "", label), el("dd", "", value)));

export const note = (...text) => el("p", "note", text);

export const shortId = (id) => id.slice(0, 8);

export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;

// cost is undefined where no price was given.
export const cost = (spent) => (spent.cost > 0 ? spent.cost.toLocaleString(undefined, { maximumFractionDigits: 6 }) : undefined);

export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

const dated = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const undated = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

const time = (at, format) => withAttributes({ datetime: new Date(at).toISOString(), dir: "auto" }, el("time", "", format.format(new Date(at))));

export const date = (at) => time(at, dated);

// clock leaves out the date if that is today's.
export const clock = (at) => time(at, new Date(at).toDateString() === new Date().toDateString() ? undated : dated);

export function duration(ms) {
  if (ms < 1000) return `${ms.toFixed(ms < 10 && !Number.isInteger(ms) ? 1 : 0)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1000)} s`;
}
