// The task graph: a row for each task, below those that it needs, with the edges in the margin.

import { h } from "../dom.js";
import { cost, short } from "../format.js";
import { markdown } from "../markdown.js";
import { badge, dot, panel, rows, tag, tone } from "../parts.js";
import { set, state } from "../state.js";
import { evidenceRows } from "./evidence.js";

const FINISHED = ["merged", "unchanged", "completed", "dispensed"];
const MOST_LANES = 6;
const MEANINGS = {
  ahead: "It was written early, on work that it needs, and waits for that work to pass.",
  merged: "It is on the run's own branch, and has not landed on yours.",
  waiting: "Its agent waits for the model's provider.",
};

function stateOf(task, waits) {
  if (task.blocked_by.length) return "held up";
  if (waits.some((wait) => wait.task === task.id)) return "waiting";
  return task.landed ? "landed" : task.state;
}

export function graph({ tasks, waits }) {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const before = ({ needs, parent }) => (needs.length ? needs : [parent]).map((id) => byId.get(id)).filter(Boolean);
  const sorted = inOrder(tasks, before);
  const done = tasks.filter((task) => FINISHED.includes(task.state)).length;
  const nodes = sorted.map((task, row) => node(task, row, stateOf(task, waits)));
  return panel("Tasks", `${done} of ${tasks.length} done`, h("div.graph", nodes, edges(sorted, before)));
}

function inOrder(tasks, before) {
  const seen = new Set();
  const sorted = [];
  const visit = (task) => {
    if (seen.has(task)) return;
    seen.add(task);
    before(task).forEach(visit);
    sorted.push(task);
  };
  tasks.forEach(visit);
  return sorted;
}

/** The edges from one task share a lane, which is free again below the last of them. */
function edges(sorted, before) {
  const after = new Map(sorted.map((task) => [task, []]));
  sorted.forEach((task, row) => before(task).forEach((need) => after.get(need).push(row)));
  const freeFrom = [];
  return sorted.map((task, row) => {
    if (!after.get(task).length) return null;
    const free = freeFrom.findIndex((from) => from <= row);
    const lane = free < 0 ? freeFrom.length : free;
    freeFrom[lane] = after.get(task).at(-1);
    const edge = (to) =>
      h("i.edge", {
        class: [task.id, sorted[to].id].includes(state.task) ? "picked" : FINISHED.includes(task.state) && "met",
        style: { "grid-row": `${row + 1} / ${to + 1}`, "--lane": Math.min(lane, MOST_LANES) },
      });
    return after.get(task).map(edge);
  });
}

function node(task, row, word) {
  const { id, agent, title, needs } = task;
  const picked = state.task === id;
  return h(
    "div.node",
    { "data-key": id, class: tone(word), style: { "grid-row": row + 1 } },
    h(
      "button",
      { "aria-expanded": picked, onclick: () => set({ task: picked ? "" : id }) },
      dot(word),
      h(
        "span.about",
        h("b", id),
        " ",
        tag(agent),
        " ",
        h("span.dim", title, needs.length > 0 && ` · after ${needs.join(", ")}`),
      ),
      badge(word),
    ),
    picked && detail(task, word),
  );
}

function detail(task, word) {
  return h(
    "div.detail",
    markdown(task.text),
    rows([
      [word, MEANINGS[word]],
      ["why", task.why],
      ["held up by", task.blocked_by.join(", ")],
      ["reason", task.reason && h("p.words", task.reason)],
      ["files", task.files.join(", ")],
      ["commit", short(task.commit)],
      ...evidenceRows(task),
      ["spend", task.spend.turns > 0 && cost(task.spend)],
    ]),
  );
}
