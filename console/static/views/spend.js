// Spend against budget, by area, and the nodes that host the agents.

import { h } from "../dom.js";
import { cost, count, dollars, tokens } from "../format.js";
import { dot, empty, panel } from "../parts.js";
import { state } from "../state.js";

export function spend(run) {
  const { unpriced_turns: unpriced, unpriced_tokens: uncounted } = run.spend;
  const used = run.areas.filter((area) => area.spend.turns || area.budget_usd);
  return panel(
    "Spend",
    count(run.spend.turns, "turn"),
    meter("run", run.spend, run.budget_usd, run.budget_usd),
    used.map((area) => meter(area.key, area.spend, area.budget_usd, run.budget_usd)),
    run.wasted_ahead.turns > 0 && h("p.dim", `Work that was started ahead in vain: ${cost(run.wasted_ahead)}.`),
    unpriced > 0 && h("p.dim", `No price for ${count(unpriced, "turn")}${uncounted ? ` (${tokens(uncounted)})` : ""}.`),
  );
}

/** An area with no budget of its own is measured against the run's. */
function meter(name, spent, budget, runBudget) {
  const share = Math.min(1, spent.usd / (budget ?? runBudget));
  return h(
    "div.meter",
    h("div.spread", h("span", name), h("span", cost(spent), budget && h("span.dim", ` / ${dollars(budget)}`))),
    h(
      "div.gauge",
      { class: share >= 1 ? "bad" : share >= 0.8 && "warn", "aria-hidden": true },
      h("i", { style: { width: `${share * 100}%` } }),
    ),
    overRunBudget(budget, runBudget),
  );
}

export const overRunBudget = (budget, runBudget) =>
  budget > runBudget && h("div.warn", `The run's budget of ${dollars(runBudget)} is reached first.`);

export function nodes() {
  const row = ({ name, slots, jobs, backends }) =>
    h(
      "li",
      dot(jobs ? "working" : "done"),
      h("b", name),
      h("span.dim", [count(jobs, "job"), slots && count(slots, "slot"), ...backends].filter(Boolean).join(" · ")),
    );
  const all = state.picture.team.nodes;
  return panel("Nodes", null, all.length ? h("ul.nodes", all.map(row)) : empty("No node has joined."));
}
