// The form that starts a run.

import { startRun } from "../controls.js";
import { h } from "../dom.js";
import { attaching, kept, takesFiles } from "../drafts.js";
import { button, field, form, select, toggle } from "../parts.js";
import { set, state } from "../state.js";
import { chooseFolder } from "./folders.js";

const draft = (changes) => set({ draft: { ...state.draft, ...changes } });

export const modes = () => [
  ["team", "Team: a lead plans, you approve"],
  ["solo", "Solo: one agent, no plan"],
  ...state.picture.team.hires.map(({ name, role }) => [`@${name}`, `${name} (${role})`]),
];

export function start() {
  const { root, branch, problem } = state.picture;
  const { mode, parallel, budget, hold } = state.draft;
  const number = (name, value, limits) =>
    h("input", {
      type: "number",
      value,
      placeholder: "as in settings",
      oninput: (event) => draft({ [name]: event.target.value }),
      ...limits,
    });
  return h(
    "section.start",
    { "data-key": "start" },
    h("h1.wordmark", "callboard", h("i")),
    h("p.dim", "Say what you want, and a team builds it. Only checked work lands."),
    problem && h("p.problem", problem),
    form(
      ".stack",
      ({ request }) => startRun(request, "request"),
      field(
        "Request",
        kept(
          "request",
          h("textarea", {
            id: "request",
            name: "request",
            rows: 4,
            required: true,
            placeholder: "Add a page that lists orders, with tests",
            ...takesFiles("request"),
          }),
        ),
      ),
      attaching("request"),
      h(
        "div.fields",
        field("Who", select({ onchange: (event) => draft({ mode: event.target.value }) }, modes(), mode)),
        field("Agents at once", number("parallel", parallel, { min: 1 })),
        field(
          "Budget in dollars",
          number("budget", budget, { min: 0.01, step: "any", placeholder: state.picture.budget_usd }),
        ),
      ),
      h(
        "p.folder",
        h("span.dim", "in "),
        root,
        branch && [h("span.dim", " on "), branch],
        " ",
        button("Change folder", chooseFolder, { kind: "link" }),
      ),
      h(
        "div.spread",
        toggle("Hold the merge for me", hold, (on) => draft({ hold: on })),
        h("button.button.primary", "Start run"),
      ),
    ),
  );
}
