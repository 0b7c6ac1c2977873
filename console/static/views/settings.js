// The Settings view: each lead's cap and budget, and how the console looks.

import { perform } from "../controls.js";
import { h } from "../dom.js";
import { field, form, panel, tag, toggle } from "../parts.js";
import { set, state } from "../state.js";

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
      "Leads",
      "callboard.toml",
      problem ? h("p.problem", problem) : areas.map(lead),
      h("p.dim", "Changes apply when a run starts or resumes. With no budget of its own, an area has the run's."),
    ),
    panel("Display", null, toggle("Scanlines, flicker and typewriter", state.effects, effects)),
    panel(
      "Keys",
      null,
      h(
        "dl.rows",
        KEYS.map(([key, does]) => [h("dt", h("kbd", key)), h("dd", does)]),
      ),
    ),
  ];
}

function lead({ key, lead: name, members, max_parallel: cap, budget_usd: budget }) {
  const save = (fields) =>
    perform(
      "set_area",
      { key, max_parallel: Number(fields.cap), budget_usd: fields.budget ? Number(fields.budget) : null },
      `Saved the settings of ${name}.`,
    );
  const row = form(
    ".lead",
    save,
    h("div", tag(name), h("div.dim", [`${key} area`, ...members].join(" · "))),
    field("max_parallel", h("input", { name: "cap", type: "number", min: 1, required: true, value: cap })),
    field(
      "budget_usd",
      h("input", { name: "budget", type: "number", min: 0.01, step: "any", value: budget, placeholder: "none" }),
    ),
    h("button.button", "Save"),
  );
  row.setAttribute("aria-label", name);
  return row;
}
