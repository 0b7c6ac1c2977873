// Diffs, file by file.

import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { answered, empty, panel } from "../parts.js";
import { asked, forget, set } from "../state.js";

const MOST_FILES = 300;
const OPEN_FILES = 3;
const MOST_LINES = 1500;
const KINDS = { "+": "added", "-": "removed", "@": "hunk" };

export function showDiff(title, query, fields) {
  forget(query);
  openDialog(title, () => answered(asked(query, fields), (diff) => files(diff, OPEN_FILES)), { wide: true });
}

export function changes({ run, base, tip, landed, outcome }) {
  if (base === tip && !landed) return null;
  const answer = asked("diff", { run }, [base, tip, landed].join());
  return panel("Diff", outcome === "landed" || base === tip ? "landed" : "passed, not landed", answered(answer, files));
}

const parsed = new WeakMap();

function parse(part) {
  const lines = part.trimEnd().split("\n");
  const start = lines.findIndex((line) => line.startsWith("@@"));
  const body = lines.slice(start < 0 ? 1 : start);
  const starting = (sign) => body.filter((line) => line[0] === sign).length;
  const name = lines[0].match(/ "?b\/(.*?)"?$/)?.[1] ?? lines[0];
  return { name, body, added: starting("+"), removed: starting("-") };
}

function files(diff, opened = 0) {
  if (!parsed.has(diff)) {
    const parts = diff.text.split(/\n(?=diff --git )/).filter((part) => part.trim());
    parsed.set(
      diff,
      parts.map((part, place) => ({ ...parse(part), open: place < opened })),
    );
  }
  const all = parsed.get(diff);
  if (!all.length) return empty("No changes.");
  return [
    all.slice(0, MOST_FILES).map(file),
    (diff.cut || all.length > MOST_FILES) &&
      h("p.dim", "This is the start of a long diff. `callboard diff` prints all of it."),
  ];
}

/** A file's lines are built only once it is opened, as the view is drawn many times. */
function file(entry) {
  const { name, body, added, removed } = entry;
  const lines = () => [
    body.slice(0, MOST_LINES).map((line) => h("span", { class: KINDS[line[0]] }, `${line}\n`)),
    body.length > MOST_LINES && h("span.hunk", `${count(body.length - MOST_LINES, "more line")}`),
  ];
  const onclick = () => {
    entry.open = !entry.open;
    set();
  };
  return h(
    "div.file",
    { "data-key": name },
    h(
      "button",
      { "aria-expanded": entry.open, onclick },
      h("span.name", name),
      h("span.good", ` +${added}`),
      h("span.bad", ` −${removed}`),
    ),
    entry.open && h("pre.code", { tabindex: 0 }, lines()),
  );
}
