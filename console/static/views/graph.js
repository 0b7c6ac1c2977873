// The task graph: a column for each step in the order of `needs`.

import { h } from "../dom.js";
import { cost, short } from "../format.js";
import { issues } from "../lines.js";
import { badge, colour, dot, panel, tag, tone } from "../parts.js";
import { set, state } from "../state.js";

const GAP = 12;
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

/** Where each task lies, and each edge in the columns that it only passes, so that none runs behind a task. */
function arrange(before) {
  const depths = new Map();
  const depth = (id) => {
    if (!depths.has(id)) depths.set(id, 0).set(id, Math.max(-1, ...before.get(id).map(depth)) + 1);
    return depths.get(id);
  };
  const columns = [];
  const add = (x, size) => {
    const spot = { x, size, from: [] };
    (columns[x] ??= []).push(spot);
    return spot;
  };
  // A task's trail is its own spot, and then one in each column up to the last task that needs it.
  const trails = new Map([...before.keys()].map((id) => [id, [add(depth(id), NODE_HEIGHT)]]));
  for (const [id, needs] of before) {
    for (const trail of needs.map((need) => trails.get(need))) {
      while (trail.at(-1).x < depth(id) - 1)
        trail.push(Object.assign(add(trail.at(-1).x + 1, 0), { from: [trail.at(-1)] }));
      trails.get(id)[0].from.push(trail[depth(id) - 1 - trail[0].x]);
    }
  }
  const extent = (column) => column.reduce((sum, spot) => sum + spot.size + GAP, -GAP);
  const height = Math.max(...columns.map(extent));
  const pull = ({ from }) => from.reduce((sum, spot) => sum + spot.y, 0) / (from.length || 1);
  for (const column of columns) {
    let top = (height - extent(column)) / 2;
    for (const spot of column.sort((a, b) => pull(a) - pull(b))) {
      spot.y = top + spot.size / 2;
      top += spot.size + GAP;
    }
  }
  return { trails, spots: columns.flat(), width: columns.length - 1 + FILL, height };
}

function layered(tasks, before) {
  const { trails, spots, width, height } = arrange(before);
  const met = new Set(tasks.filter((task) => FINISHED.includes(task.state)).flatMap((task) => trails.get(task.id)));
  const edge = (from, to) => {
    const bend = to.x - (1 - FILL) / 2;
    const d = `M${from.x + FILL} ${from.y}C${bend} ${from.y} ${bend} ${to.y} ${to.x} ${to.y}${to.size ? "" : `h${FILL}`}`;
    return h("path", { d, class: met.has(from) && "met" });
  };
  const placed = (task) => {
    const [{ x, y }] = trails.get(task.id);
    return node(task, {
      left: `${(x / width) * 100}%`,
      top: `${y - NODE_HEIGHT / 2}px`,
      width: `${(FILL / width) * 100}%`,
    });
  };
  return h(
    "div.layers",
    { style: { height: `${height}px`, "min-width": `${width * 170}px`, "max-width": `${width * 420}px` } },
    h(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": true },
      spots.map((to) => to.from.map((from) => edge(from, to))),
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
