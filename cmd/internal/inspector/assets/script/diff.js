import { el } from "./dom.js";
import { advice, code, note } from "./parts.js";

const kinds = { "+": "added", "-": "removed", "@": "hunk", " ": "" };

export function drawDiff({ text: patch, clipped }, turn, running) {
  if (!patch) return note(running ? "Its changes are known once it has ended." : "No change to the workspace is on record for this turn.");
  // Inside a hunk, a line that starts with --- is a removed one.
  let inHunk = false;
  const lines = patch.split(/(?<=\n)/).map((line) => {
    inHunk = line.startsWith("@@") || (inHunk && !line.startsWith("diff "));
    return el("span", inHunk ? kinds[line[0]] : "file", code(line));
  });
  return [el("pre", "diff", lines), clipped && advice(`This is its start. \`agentctl diff ${turn}\` prints all of it.`)];
}
