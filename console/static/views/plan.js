// The plan, who was picked for it and why, and the user's say on it.

import { order } from "../controls.js";
import { h } from "../dom.js";
import { dollars } from "../format.js";
import { badge, button, form, panel, tag, urgent } from "../parts.js";
import { decide, planAction } from "./actions.js";

const MOST_PICKS = 100;

export function plan(run) {
  const action = planAction();
  const picks = run.proposal.length ? run.proposal : run.tasks.map((task) => ({ ...task, task: task.title }));
  if (!run.plan && !picks.length) return null;
  const section = panel(
    "Plan",
    action && "waits for you",
    run.plan && h("p.words", run.plan),
    h("ul.picks", { "aria-label": "Who was picked" }, picks.slice(0, MOST_PICKS).map(pick)),
    picks.length > MOST_PICKS && h("p.dim", `and ${picks.length - MOST_PICKS} more`),
    terms(run),
    action && decision(run, action),
  );
  return action ? urgent(section) : section;
}

function pick({ agent, id, task, why, needs }) {
  const notes = [why && `why: ${why}`, needs.length > 0 && `after ${needs.join(", ")}`].filter(Boolean);
  return h("li", tag(agent), h("div", id && h("b", `${id} `), h("span.words", task), h("div.dim", notes.join(" · "))));
}

function terms({ baseline, cap, budget_usd: budget, estimate_usd: estimate }) {
  const onBase = baseline?.passed ? badge("pass", "passes on the base") : badge("fail", "fails on the base");
  const check = baseline && (baseline.command ? [baseline.command, " ", onBase] : "none");
  const rows = [
    ["check", check],
    ["at once", `${cap}`],
    ["budget", dollars(budget)],
    ["estimate", estimate !== null && `about ${dollars(estimate)}`],
  ];
  return h(
    "dl.terms",
    rows.map(([name, value]) => value && h("div", h("dt", name), h("dd", value))),
  );
}

function decision({ run }, action) {
  const send = async ({ text }, element) => (await order("say", { text, run })) && element.reset();
  return h(
    "div.decision",
    button("Approve plan", () => decide(action, true), { kind: "primary" }),
    form(
      ".inline",
      send,
      h("input", {
        name: "text",
        required: true,
        autocomplete: "off",
        "aria-label": "Feedback",
        placeholder: "or say what to change",
      }),
      h("button.button", "Send feedback"),
    ),
    button("Deny", () => decide(action, false), { kind: "danger" }),
  );
}
