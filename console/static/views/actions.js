// The actions that wait for the user, with their evidence.

import { perform } from "../controls.js";
import { h } from "../dom.js";
import { openRun } from "../feed.js";
import { short } from "../format.js";
import { badge, button, panel, urgent } from "../parts.js";
import { currentRun, state } from "../state.js";
import { showDiff } from "./diff.js";

export const decide = ({ id }, approved, always = false) => perform("decide", { id, approved, always });

/** The open run's plan is decided where it is shown. */
export const planAction = () =>
  currentRun() && state.picture.actions.find((action) => action.type === "plan" && action.run === state.run);

export function actions() {
  const pending = state.picture.actions.filter((action) => action !== planAction());
  return pending.length > 0 && urgent(panel("Needs you", null, pending.map(card)));
}

function card(action) {
  const { id, type, risk, summary, evidence, command, commit, run } = action;
  const about = [action.agent || action.lead, action.task, commit && short(commit)].filter(Boolean).join(" · ");
  return h(
    "article.action",
    { "data-key": id, "aria-label": type },
    h("div.spread", h("h3", type, " ", h("span.dim", about)), badge(risk, `${risk} risk`)),
    h("p.words", summary),
    command && h("pre.code", command),
    evidence && h("pre.code.evidence", { tabindex: 0 }, evidence),
    h(
      "div.buttons",
      button("Approve", () => decide(action, true), { kind: risk !== "high" && "primary" }),
      type === "permission" && command && button("Always for this project", () => decide(action, true, true)),
      button("Deny", () => decide(action, false), { kind: "danger" }),
      commit &&
        button("See the change", () => showDiff(`Change of ${action.task}`, "action_diff", { id }), { kind: "link" }),
      run && run !== state.run && button(`Open run ${run}`, () => openRun(run), { kind: "link" }),
    ),
  );
}
