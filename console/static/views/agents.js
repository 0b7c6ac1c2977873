// The Agents view: named agents, hiring, and the open run's team.

import { newRun, perform, showRun } from "../controls.js";
import { confirm, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { discard, kept } from "../drafts.js";
import { cost, count, firstLine, short } from "../format.js";
import { pickAgent, roster } from "../frame.js";
import { controls } from "../offers.js";
import { answered, badge, button, colour, empty, field, form, panel, table, tag, toggle } from "../parts.js";
import { asked, currentRun, forget, notify, state } from "../state.js";

export function agents() {
  const { hires, modules } = state.picture.team;
  const none = empty("A named agent keeps its worktree and its conversation between tasks. Hire one below.");
  return [
    panel("Named agents", null, hires.length ? h("div.cards", hires.map(card)) : none),
    panel("Hire", null, answered(asked("choices"), hiring)),
    runAgents(),
    modules.modules.length > 0 && moduleMap(modules),
  ];
}

function card({ name, role, personality, backend, model, run, queued }) {
  const whileIdle = { disabled: Boolean(run), title: run ? `${name} is working` : null };
  const switched = (on) => perform("set_auto_merge", { name, on });
  return h(
    "article.card",
    { "data-key": name, "aria-label": name, tabindex: -1, style: { "--agent": colour(name) } },
    h(
      "div.spread",
      h("h3", name),
      badge(run ? "working" : "idle", run ? `working${queued ? `, ${queued} queued` : ""}` : "idle"),
    ),
    h("p.dim", [role, backend, model].filter(Boolean).join(" · ")),
    personality && h("p.words", personality),
    toggle("Auto-merge", state.picture.auto_merge[name], switched, whileIdle),
    answered(asked("holdings", {}, state.picture.team.seq), (runs) => holdings(name, runs)),
    h(
      "div.buttons",
      button("Give a task", () => newRun(`@${name}`)),
      run && button("Open its run", () => showRun(run)),
      button("Fire", () => fire(name), { ...whileIdle, kind: "danger" }),
    ),
  );
}

const isHeld = (run, task) => (task.state === "merged" && !task.landed) || run.queued.includes(task.id);

function holdings(name, runs) {
  const holding = runs.filter((run) => run.tasks.some((task) => task.agent === name && isHeld(run, task)));
  const undoable = runs.filter((run) => {
    const landing = run.landings.find(({ tip }) =>
      run.offers.some((offer) => offer.order === "undo" && offer.commit === tip),
    );
    return landing && run.tasks.some((task) => task.agent === name && Object.hasOwn(landing.commits, task.id));
  });
  return [
    holding.length ? holding.map((run) => held(name, run)) : h("p.dim", "It holds no work."),
    undoable.map((run) => part(run, "Last landing", null, controls(run, ["undo"]))),
  ];
}

/** A merge lands the whole run, so the other agents' commits are listed too. */
function held(name, run) {
  const tasks = run.tasks.filter((task) => isHeld(run, task));
  const line = ({ commit, agent, title }) => h("li", h("code", short(commit)), " ", tag(agent), " ", title);
  const buttons = controls(run, ["diff", "merge", "revert"], (offer) => !offer.agent || offer.agent === name);
  const about = [h("ul", tasks.map(line)), h("p.dim.words.why", run.reason)];
  return part(run, `Holds ${count(tasks.length, "commit")}`, about, buttons);
}

function part({ run, request }, title, about, buttons) {
  return h(
    "section.held",
    { "data-key": `${title} ${run}`, "aria-label": firstLine(request) },
    h("p", h("b", title), h("span.dim", ` in run ${run}`)),
    h("button.request", { onclick: () => showRun(run) }, firstLine(request).slice(0, 120)),
    about,
    h("div.buttons", buttons),
  );
}

function showLog(agent, run) {
  forget("log");
  const show = (text) =>
    text ? h("pre.code.log", { tabindex: 0 }, text.trim()) : empty("Nothing is logged on this machine.");
  openDialog(`Log of ${agent}`, () => answered(asked("log", { agent, run }), show), { wide: true });
}

function fire(name) {
  confirm(
    `Fire ${name}?`,
    "Fire",
    "Its worktree is removed. Work that has not landed is first saved under a ref.",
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
  const hire = async (fields) => {
    if (await perform("hire", fields, { done: `Hired ${fields.name}.` })) discard("name", "personality");
  };
  const categories = [...new Set(roles.map((role) => role.category))];
  const option = ({ name, description }) => h("option", { title: description }, name);
  const group = (label) => h("optgroup", { label }, roles.filter((role) => role.category === label).map(option));
  return form(
    ".stack",
    hire,
    h(
      "div.fields",
      field(
        "Name",
        kept("name", h("input", { name: "name", required: true, autocomplete: "off", placeholder: "patch" })),
      ),
      field("Role", h("select", { name: "role" }, categories.map(group))),
      field("Backend", h("select", { name: "backend" }, h("option", { value: "" }, "default"), backends.map(plain))),
      field("Colour", h("select", { name: "colour" }, h("option", { value: "" }, "any"), colours.map(plain))),
    ),
    h(
      "div.inline",
      field(
        "Personality",
        kept(
          "personality",
          h("input", { name: "personality", autocomplete: "off", placeholder: "terse, and fond of tests" }),
        ),
      ),
      h("button.button.primary", "Hire"),
    ),
  );
}

function runAgents() {
  const run = currentRun();
  const members = roster().filter(({ name }) => state.turns.latest.has(name));
  if (!run || !members.length) return null;
  const row = ({ name, status, doing }) => {
    const spent = Object.hasOwn(run.agents, name) && run.agents[name];
    const stop = () => perform("stop", { run: run.run, agent: name }, { done: `Stopped ${name}.` });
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
          controls(run, ["revert"], (offer) => offer.agent === name),
          button("Log", () => showLog(name, run.run), { kind: "link" }),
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
