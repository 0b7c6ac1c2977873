// The task graph: a column for each step in the order of `needs`.

import { h } from "../dom.js";
import { cost, short } from "../format.js";
import { issues } from "../lines.js";
import { badge, colour, dot, panel, tag, tone } from "../parts.js";
import { set, state } from "../state.js";

const ROW = 62;
const NODE_HEIGHT = 50;
/** The share of a column that its nodes fill. Edges cross the rest. */
const FILL = 0.8;
const FINISHED = ["merged", "unchanged", "completed", "dispensed"];

const stateOf = (task) => (task.blocked_by.length ? "blocked" : task.state);

export function graph({ tasks }) {
  const ids = new Set(tasks.map((task) => task.id));
  const before = new Map(
    tasks.map(({ id, needs, parent }) => [id, (needs.length ? needs : [parent]).filter((need) => ids.has(need))]),
  );
  const flat = [...before.values()].every((needs) => !needs.length);
  const done = tasks.filter((task) => FINISHED.includes(task.state)).length;
  const picked = tasks.find((task) => task.id === state.task);
  const picture = flat
    ? h(
        "div.tiles",
        tasks.map((task) => node(task)),
      )
    : layered(tasks, before);
  return panel("Tasks", `${done} of ${tasks.length} done`, h("div.scroll.graph", picture), picked && detail(picked));
}

function layered(tasks, before) {
  const depths = new Map();
  const depth = (id) => {
    if (!depths.has(id)) depths.set(id, 0).set(id, Math.max(-1, ...before.get(id).map(depth)) + 1);
    return depths.get(id);
  };
  const columns = [];
  for (const { id } of tasks) (columns[depth(id)] ??= []).push(id);
  const rows = Math.max(...columns.map((column) => column.length));
  const places = new Map();
  const pull = (id) => before.get(id).reduce((sum, need) => sum + places.get(need).y, 0) / (before.get(id).length || 1);
  columns.forEach((column, x) => {
    column.sort((a, b) => pull(a) - pull(b));
    column.forEach((id, row) => places.set(id, { x, y: (row + (rows - column.length) / 2) * ROW }));
  });
  const [width, height] = [columns.length - 1 + FILL, (rows - 1) * ROW + NODE_HEIGHT];
  const states = new Map(tasks.map((task) => [task.id, task.state]));
  const edge = (need, id) => {
    const [from, to] = [places.get(need), places.get(id)];
    const [y1, y2, bend] = [from.y + NODE_HEIGHT / 2, to.y + NODE_HEIGHT / 2, to.x - (1 - FILL) / 2];
    const d = `M${from.x + FILL} ${y1}H${to.x - 1 + FILL}C${bend} ${y1} ${bend} ${y2} ${to.x} ${y2}`;
    return h("path", { d, class: FINISHED.includes(states.get(need)) && "met" });
  };
  const placed = (task) => {
    const { x, y } = places.get(task.id);
    return node(task, { left: `${(x / width) * 100}%`, top: `${y}px`, width: `${(FILL / width) * 100}%` });
  };
  return h(
    "div.layers",
    { style: { height: `${height}px`, "min-width": `${width * 170}px`, "max-width": `${width * 420}px` } },
    h(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": true },
      tasks.map(({ id }) => before.get(id).map((need) => edge(need, id))),
    ),
    tasks.map(placed),
  );
}

function node(task, style = {}) {
  const { id, agent, title } = task;
  const word = stateOf(task);
  return h(
    "button.node",
    {
      "data-key": id,
      class: tone(word),
      style,
      title,
      "aria-pressed": state.task === id,
      onclick: () => set({ task: state.task === id ? "" : id }),
    },
    h("span.top", dot(word), h("b", id), " ", h("span.state", word)),
    " ",
    h("span.who", { style: { color: colour(agent) } }, agent),
  );
}

function detail(task) {
  const verdict = ([gate, { passed, issues: list }]) =>
    h("div", `${gate} `, badge(passed ? "pass" : "fail"), issues(list));
  const rows = [
    ["why", task.why],
    ["needs", task.needs.join(", ")],
    ["blocked by", task.blocked_by.join(", ")],
    ["summary", task.report.summary],
    ["files", task.files.join(", ")],
    ["commit", short(task.commit)],
    ["reason", task.reason],
    ["spend", task.spend.turns > 0 && cost(task.spend)],
    ["verdicts", Object.keys(task.verdicts).length > 0 && Object.entries(task.verdicts).map(verdict)],
  ];
  return h(
    "div.detail",
    h("p.words", tag(task.agent), " ", task.text),
    h(
      "dl.rows",
      rows.map(([name, value]) => value && [h("dt", name), h("dd.words", value)]),
    ),
  );
}
