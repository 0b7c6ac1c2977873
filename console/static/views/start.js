// The form that starts a run.

import { startRun } from "../controls.js";
import { h } from "../dom.js";
import { button, field, form, toggle } from "../parts.js";
import { set, state } from "../state.js";
import { chooseFolder } from "./folders.js";

const draft = (changes) => set({ draft: { ...state.draft, ...changes } });

export function start() {
  const { root, team, problem } = state.picture;
  const { mode, parallel, budget, hold } = state.draft;
  const modes = [
    ["team", "Team: a lead plans, you approve"],
    ["solo", "Solo: one agent, no plan"],
    ...team.hires.map(({ name, role }) => [`@${name}`, `${name} (${role})`]),
  ];
  const number = (name, value, limits) =>
    h("input", {
      type: "number",
      value,
      placeholder: "as in settings",
      oninput: (event) => draft({ [name]: event.target.value }),
      ...limits,
    });
  const choice = ([value, label]) => h("option", { value, selected: value === mode }, label);
  return h(
    "section.start",
    { "data-key": "start" },
    h("h1.wordmark", "callboard", h("i")),
    h("p.dim", "Say what you want, and a team builds it. Only checked work lands."),
    problem && h("p.problem", problem),
    form(
      ".stack",
      ({ request }) => startRun(request),
      field(
        "Request",
        h("textarea", {
          id: "request",
          name: "request",
          rows: 4,
          required: true,
          placeholder: "Add a page that lists orders, with tests",
        }),
      ),
      h(
        "div.fields",
        field("Who", h("select", { onchange: (event) => draft({ mode: event.target.value }) }, modes.map(choice))),
        field("Agents at once", number("parallel", parallel, { min: 1 })),
        field("Budget in dollars", number("budget", budget, { min: 0.01, step: "any" })),
      ),
      h("p.folder", h("span.dim", "in "), root, " ", button("Change folder", chooseFolder, { kind: "link" })),
      h(
        "div.spread",
        toggle("Hold the merge for me", hold, (on) => draft({ hold: on })),
        h("button.button.primary", "Start run"),
      ),
    ),
  );
}
