// The plan, who was picked for it and why, and the conditions under which it would run.

import { h } from "../dom.js";
import { dollars } from "../format.js";
import { markdown } from "../markdown.js";
import { panel, rows, tag, urgent } from "../parts.js";
import { checkResult, testRows } from "./evidence.js";
import { planAction } from "./needs.js";

export function plan(run) {
  if (!run.plan && !run.proposal.length) return null;
  const waits = planAction(run);
  const section = panel(
    "Plan",
    waits && "waits for you",
    run.remarks && markdown(run.remarks),
    run.plan && markdown(run.plan),
    run.proposal.length > 0 && [h("ul.picks", { "aria-label": "Who was picked" }, run.proposal.map(pick)), conditions(run)],
  );
  return waits ? urgent(section) : section;
}

function pick({ agent, id, task, why, needs }) {
  const notes = [why && `why: ${why}`, needs.length > 0 && `after ${needs.join(", ")}`].filter(Boolean);
  return h("li", h("div", id && h("b", `${id} `), tag(agent)), markdown(task), h("div.dim", notes.join(" · ")));
}

function conditions({ baseline, cap, budget_usd: budget, estimate_usd: estimate }) {
  return rows([
    ["check on the base", baseline ? checkResult(baseline) : "not known yet"],
    ...(baseline ? testRows(baseline) : []),
    ["agents at once", `${cap}`],
    ["budget", dollars(budget)],
    ["estimate", estimate !== null && `about ${dollars(estimate)}`],
  ]);
}
