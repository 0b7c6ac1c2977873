// The Agents view: named agents, hiring, and the open run's team.

import { order, perform, undo } from "../controls.js";
import { confirm, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { cost } from "../format.js";
import { pickAgent, roster } from "../frame.js";
import { answered, badge, button, colour, empty, field, form, panel, table, tag, toggle } from "../parts.js";
import { asked, currentRun, forget, notify, state } from "../state.js";
import { showDiff } from "./diff.js";

export function agents() {
  const { hires, modules } = state.picture.team;
  const none = empty("A named agent keeps its worktree and its conversation between tasks. Hire one below.");
  return [
    panel("Named agents", null, hires.length ? h("div.cards", hires.map(card)) : none),
    panel("Hire", null, answered(asked("choices"), hiring)),
    crew(),
    modules.modules.length > 0 && moduleMap(modules),
  ];
}

function card({ name, role, personality, backend, model, auto_merge: auto, run, queued }) {
  const whileIdle = { disabled: Boolean(run), title: run ? `${name} is working` : null };
  const autoMerge = auto ?? state.picture.auto_merge;
  return h(
    "article.card",
    { "data-key": name, "aria-label": name, style: { "--agent": colour(name) } },
    h(
      "div.spread",
      h("h3", name),
      badge(run ? "working" : "idle", run ? `working${queued ? `, ${queued} queued` : ""}` : "idle"),
    ),
    h("p.dim", [role, backend, model].filter(Boolean).join(" · ")),
    personality && h("p.words", personality),
    toggle("Auto-merge", autoMerge, (on) => perform("set_auto_merge", { name, on }), whileIdle),
    h(
      "div.buttons",
      button("Give a task", () => pickAgent(name)),
      button("Diff", () => showWork(name), whileIdle),
      button("Merge", () => order("merge", { run: name }), whileIdle),
      button("Revert", () => revert(name), whileIdle),
      button("Undo", () => undo(name), whileIdle),
      button("Fire", () => fire(name), { ...whileIdle, kind: "danger" }),
    ),
  );
}

const showWork = (name) => showDiff(`Work of ${name}`, "agent_diff", { name });

function showLog(agent) {
  forget("log");
  const show = (text) =>
    text ? h("pre.code.log", { tabindex: 0 }, text.trim()) : empty("Nothing is logged on this machine.");
  openDialog(`Log of ${agent}`, () => answered(asked("log", { agent, run: state.run }), show), { wide: true });
}

function revert(agent) {
  confirm(
    `Revert ${agent}?`,
    "Revert",
    () => h("p", "This drops its last commit that has not landed."),
    () => order("revert", { agent }),
  );
}

function fire(name) {
  confirm(
    `Fire ${name}?`,
    "Fire",
    () => h("p", "Its worktree is removed. Work that has not landed is first saved under a ref."),
    async () => {
      const refs = (await perform("fire", { name }))?.value;
      if (refs && state.agent === name) pickAgent("");
      if (refs)
        notify(
          `Fired ${name}.${refs.length ? ` Its work is saved as ${refs.join(", ")}.` : ""}`,
          refs.length ? "warn" : "good",
        );
    },
  );
}

function hiring({ roles, backends, colours }) {
  const plain = (name) => h("option", name);
  const hire = async (fields, element) => (await perform("hire", fields, `Hired ${fields.name}.`)) && element.reset();
  const categories = [...new Set(roles.map((role) => role.category))];
  const option = ({ name, description }) => h("option", { title: description }, name);
  const group = (label) => h("optgroup", { label }, roles.filter((role) => role.category === label).map(option));
  return form(
    ".stack",
    hire,
    h(
      "div.fields",
      field("Name", h("input", { name: "name", required: true, autocomplete: "off", placeholder: "patch" })),
      field("Role", h("select", { name: "role" }, categories.map(group))),
      field("Backend", h("select", { name: "backend" }, h("option", { value: "" }, "default"), backends.map(plain))),
      field("Colour", h("select", { name: "colour" }, h("option", { value: "" }, "any"), colours.map(plain))),
    ),
    h(
      "div.inline",
      field(
        "Personality",
        h("input", { name: "personality", autocomplete: "off", placeholder: "terse, and fond of tests" }),
      ),
      h("button.button.primary", "Hire"),
    ),
  );
}

function crew() {
  const run = currentRun();
  const members = roster().filter(({ name }) => state.turns.latest.has(name));
  if (!run || !members.length) return null;
  const row = ({ name, status, doing }) => {
    const spent = Object.hasOwn(run.agents, name) && run.agents[name];
    const unlanded = run.base !== run.tip && run.tasks.some((task) => task.agent === name && task.state === "merged");
    const whileIdle = { kind: "link", disabled: !run.outcome };
    const stop = () => perform("stop", { run: run.run, agent: name }, `Stopped ${name}.`);
    return h(
      "tr",
      { "data-key": name },
      h("td", tag(name)),
      h("td", badge(status, doing)),
      h("td", `${spent.turns ?? 0}`),
      h("td", spent && cost(spent)),
      h(
        "td",
        h(
          "div.buttons",
          status === "working" && button("Stop", stop, { kind: "link" }),
          unlanded && [
            button("Diff", () => showWork(name), whileIdle),
            button("Revert", () => revert(name), whileIdle),
          ],
          button("Log", () => showLog(name), { kind: "link" }),
        ),
      ),
    );
  };
  return panel("In this run", `run ${run.run}`, table(["agent", "status", "turns", "spend", ""], members.map(row)));
}

function moduleMap({ version, modules }) {
  const row = ({ name, responsibility, depends_on: needs }) =>
    h("tr", h("td", name), h("td", responsibility), h("td", needs.join(", ")));
  return panel("Module map", `version ${version}`, table(["module", "responsibility", "depends on"], modules.map(row)));
}
