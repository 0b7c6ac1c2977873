// One commit: its files' diffs, with the evidence of its task beside them. A comment on a line goes to its author.

import { order } from "../controls.js";
import { h, still } from "../dom.js";
import { discard, kept } from "../drafts.js";
import { count, short } from "../format.js";
import { answered, badge, button, empty, form, tag } from "../parts.js";
import { call, set } from "../state.js";
import { evidence } from "./evidence.js";

const FIRST_FILES = 200;
const SIGNS = { "+": "added", "-": "removed", "@": "hunk" };

export function size(files) {
  const sum = (name) => files.reduce((total, file) => total + file[name], 0);
  return h("span.size", h("span.good", `+${sum("added")}`), " ", h("span.bad", `−${sum("removed")}`));
}

/** `run` is the view that was read together with the commit, if its run is known. */
export function commitSection(commit, run) {
  const task = run?.tasks.find((each) => each.id === commit.task);
  const author = task && run.listeners.includes(task.agent) ? { run: run.run, to: task.agent } : null;
  const files = commit.whole ? commit.files : commit.files.slice(0, FIRST_FILES);
  const showAll = () => {
    commit.whole = true;
    set();
  };
  const rest = commit.files.length - files.length;
  return h(
    "section.commit",
    { "data-key": commit.id, "aria-label": commit.subject },
    h("h3", h("code", short(commit.id)), " ", commit.subject, " ", task && tag(task.agent)),
    h(
      "div.files",
      files.length ? files.map((file, place) => fileSection(commit, file, place, author)) : empty("No file changes."),
      rest > 0 && button(`Show ${count(rest, "more file")}`, showAll, { kind: "earlier" }),
    ),
    h("aside", { "aria-label": "Evidence" }, task ? evidence(task) : empty("No task of this run made this commit.")),
  );
}

function fileSection(commit, file, place, author) {
  const { path, old_path: oldPath, status, binary, modes } = file;
  const onclick = () => {
    file.open = !file.open;
    set();
  };
  const newMode = status !== "added" && status !== "deleted" && modes[0] !== modes[1];
  return h(
    "div.file",
    { "data-key": `file ${place}` },
    h(
      "button",
      { "aria-expanded": Boolean(file.open), onclick },
      h("span.name", status === "renamed" ? `${oldPath} → ${path}` : path),
      status !== "modified" && badge(status),
      newMode && badge("", `mode ${modes.join(" → ")}`),
      binary ? badge("binary") : size([file]),
    ),
    file.open && (binary ? empty("A binary file has no lines to show.") : fileBody(commit, file, place, author)),
  );
}

function fileBody(commit, file, place, author) {
  if (!file.diff) {
    file.diff = {};
    call("file_diff", { commit: commit.id, place })
      .then((value) => (file.diff = { value }))
      .catch((error) => (file.diff = { error: error.message }))
      .finally(set);
  }
  return answered(file.diff, ({ lines, more }) => {
    if (!lines.length) return empty("No line changes.");
    file.comments ??= new Map();
    const build = () => lines.map((line, number) => lineRow({ commit, file, author, line, number }));
    return [
      still("div.diff", JSON.stringify([file.commenting, [...file.comments]]), build),
      more > 0 && h("p.warn", `${count(more, "more line")} are not shown. Your editor or git shows the whole file.`),
    ];
  });
}

function lineRow(spot) {
  const { file, author, line, number } = spot;
  const { sign, old, new: now, pieces } = line;
  const onclick = () => {
    file.commenting = file.commenting === number ? null : number;
    set({ focus: file.commenting === null ? "" : "comment" });
  };
  const numbers = [h("span", `${old ?? ""}`), h("span", `${now ?? ""}`)];
  const label = now ? `Comment on line ${now}` : `Comment on removed line ${old}`;
  const piece = ([kind, text]) => (kind ? h("span", { class: `is-${kind}` }, text) : text);
  return [
    h(
      "div.row",
      { class: SIGNS[sign] },
      author && (old || now)
        ? h("button.numbers", { "aria-label": label, title: label, onclick }, numbers)
        : h("span.numbers", numbers),
      h("code", { "data-sign": "+-".includes(sign) ? sign : " " }, pieces.map(piece)),
    ),
    file.comments.has(number) &&
      h("p.comment.words", { "data-key": `sent ${number}` }, `Sent to ${author.to}: ${file.comments.get(number)}`),
    file.commenting === number && commentForm(spot),
  ];
}

function commentForm({ commit, file, author, line, number }) {
  const draft = `comment ${commit.id} ${file.path} ${number}`;
  const send = async ({ comment }) => {
    const where = line.new ? `line ${line.new}` : `the removed line ${line.old}`;
    const code = line.pieces.map(([, text]) => text).join("");
    const text = `${comment.trim()}\n\nThis is about ${where} of ${file.path}, in commit ${short(commit.id)}:\n\n    ${code}`;
    if (!(await order("say", { ...author, text }))) return;
    file.comments.set(number, comment);
    file.commenting = null;
    discard(draft);
  };
  const box = h("textarea", { id: "comment", name: "comment", rows: 2, required: true, "aria-label": "Comment" });
  const element = form(
    ".comment.stack",
    send,
    kept(draft, box),
    h(
      "div.spread",
      h("span.dim", `Run ${author.run} goes on with this, and the new work is checked too.`),
      h("button.button.primary", `Send to ${author.to}`),
    ),
  );
  element.dataset.key = `form ${number}`;
  return element;
}
