// The Settings view: budgets, each lead's cap, and how the console looks.

import { alerting, setAlerts } from "../alerts.js";
import { perform } from "../controls.js";
import { h } from "../dom.js";
import { refresh } from "../feed.js";
import { field, form, panel, rows, tag, toggle } from "../parts.js";
import { set, state } from "../state.js";
import { overRunBudget } from "./spend.js";

const KEYS = [
  ["/", "go to the prompt"],
  ["Enter", "send; with Shift, a new line"],
  ["@name", "speak to one agent"],
  ["Esc", "stop the picked agent, or the only one at work"],
  ["Esc Esc", "stop the run, when several are at work"],
];

export function settings() {
  const { areas, problem } = state.picture;
  const effects = (on) => {
    localStorage.setItem("effects", on ? "on" : "off");
    set({ effects: on });
  };
  return [
    panel(
      "Limits",
      "callboard.toml",
      problem ? h("p.problem", problem) : [eachRun(), areas.map(lead)],
      h("p.dim", "Changes apply when a run starts or resumes. With no budget of its own, an area has the run's."),
    ),
    panel(
      "This browser",
      null,
      toggle("Notify me when something needs me", alerting(), setAlerts),
      toggle("Scanlines, flicker and typewriter", state.effects, effects),
    ),
    panel("Keys", null, rows(KEYS.map(([key, does]) => [h("kbd", key), does]))),
  ];
}

/** `save` gets only the fields that the user has changed, since the file may have been edited meanwhile. */
function limits(name, save, ...children) {
  const submit = async (_, element) => {
    const changed = [...element.querySelectorAll("input")].filter((input) => input.value !== input.defaultValue);
    const values = changed.map((input) => [input.name, input.value ? Number(input.value) : null]);
    if (values.length && !(await save(Object.fromEntries(values), { done: `Saved the settings of ${name}.` }))) return;
    element.reset(); // from here on its fields follow the file again
    refresh();
  };
  const row = form(".lead", submit, children, h("button.button", "Save"));
  row.setAttribute("aria-label", name);
  return row;
}

const budgetField = (value, placeholder) =>
  field("budget_usd", h("input", { name: "budget_usd", type: "number", min: 0.01, step: "any", value, placeholder }));

function eachRun() {
  return limits(
    "each run",
    (values, options) => perform("set_budget", values, options),
    h(
      "div.wide",
      h("b", "Each run"),
      h("div.dim", "All its agents together. The form that starts a run can set another."),
    ),
    budgetField(state.picture.budget_usd, "default"),
  );
}

function lead({ key, lead: name, members, max_parallel: cap, budget_usd: budget }) {
  return limits(
    name,
    (values, options) => perform("set_area", { key, values }, options),
    h(
      "div",
      tag(name),
      h("div.dim", [`${key} area`, ...members].join(" · ")),
      overRunBudget(budget, state.picture.budget_usd),
    ),
    field("max_parallel", h("input", { name: "max_parallel", type: "number", min: 1, required: true, value: cap })),
    budgetField(budget, "none"),
  );
}
