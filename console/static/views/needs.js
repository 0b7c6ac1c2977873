// What waits for the user. It lies above every view, and each card has its buttons at the top.

import { perform, showRun } from "../controls.js";
import { h } from "../dom.js";
import { count, firstLine, short } from "../format.js";
import { amountInput, controls } from "../offers.js";
import { badge, button, field, fold, form, outcomeBadge, tone } from "../parts.js";
import { currentRun, state } from "../state.js";
import { editPlan } from "./editor.js";
import { reviewAction } from "./review.js";

const ORDERS = ["answer", "resume", "go_on", "set_budget", "merge"];
const MOST_RUNS_NAMED = 3;

export function needs() {
  const { actions, waiting } = state.picture;
  const run = currentRun();
  const others = waiting.filter((line) => line.run !== state.run && !actions.some((each) => each.run === line.run));
  return [...actions.map(actionCard), run && runCard(run), others.length > 0 && otherRuns(others)].filter(Boolean);
}

function card(key, name, kind, what, buttons, ...more) {
  const attributes = { "data-key": key, "aria-label": name, class: kind };
  return h("article.need", attributes, h("div.what", what), h("div.buttons", buttons), more);
}

/** A raise that waits has its own field for the amount. */
function waysOn(run) {
  const raising = state.picture.actions.some((action) => action.run === run.run && action.type === "raise_budget");
  return controls(run, ORDERS, (offer) => !(raising && offer.order === "set_budget"));
}

/** Whether the run's reason is told here, so that the Team view need not repeat it. */
export const explains = (run) => waysOn(run).length > 0 || Boolean(planAction(run));

export const planAction = ({ run }) =>
  state.picture.actions.find((action) => action.type === "plan" && action.run === run);

function runCard(run) {
  const buttons = waysOn(run);
  if (!buttons.length) return null;
  const asks = run.offers.find((offer) => offer.order === "answer");
  const text = asks ? firstLine(run.question).slice(0, 200) : run.reason;
  const title = asks ? `${asks.agent || "The lead"} asks` : `Run ${run.run}`;
  const request = h("span.dim", firstLine(run.request).replace(/^(.{40}).+/u, "$1…"));
  const what = [h("h3", title, " ", !asks && [outcomeBadge(run), " ", request]), text && h("p.words.why", text)];
  return card(`run ${run.run}`, "This run", run.outcome ? tone(run.outcome) : "warn", what, buttons);
}

function otherRuns(lines) {
  const open = ({ run, title }) =>
    button(`Open “${title.slice(0, 24)}”`, () => showRun(run), { "data-key": run, title });
  const what = h("h3", `${count(lines.length, "other run")} ${lines.length === 1 ? "waits" : "wait"} for you`);
  return card("others", "Other runs", "quiet", what, lines.slice(0, MOST_RUNS_NAMED).map(open));
}

function actionCard(action) {
  const { id, type, risk, summary, evidence, command, commit, run, always, outputs } = action;
  const about = [action.agent || action.lead, action.task, commit && short(commit), run !== state.run && `run ${run}`];
  const what = [
    h("h3", type, " ", badge(risk, `${risk} risk`), " ", h("span.dim", about.filter(Boolean).join(" · "))),
    h("p.words.why", summary),
  ];
  const output = (title, text) => h("figure", h("figcaption", title), h("pre.code", { tabindex: 0 }, text));
  return card(
    id,
    type,
    "warn",
    what,
    [
      type === "plan" ? planButtons(action) : decisionButtons(action),
      run && run !== state.run && button("Open run", () => showRun(run)),
    ],
    command && h("pre.code", command),
    always.length > 0 && h("p.dim", "Always adds to this project's allowed commands: ", h("code", always.join(", "))),
    outputs &&
      fold("The check's output", h("div.pair", output("Before", outputs[0]), output("With this work", outputs[1]))),
    evidence && type !== "plan" && fold("Evidence", h("pre.code.evidence", { tabindex: 0 }, evidence)),
  );
}

export const approve = ({ id, run }, fields = {}) => perform("approve", { id, run, ...fields });
const deny = ({ id }) => button("Deny", () => perform("deny", { id }), { kind: "danger" });

/** A plan is approved only with its run open, where it can be read. */
function planButtons(action) {
  const run = currentRun();
  if (run?.run !== action.run) return null;
  return [
    (state.tab !== "team" || state.fullChat) && button("Read plan", () => showRun(run.run)),
    button("Approve plan", () => approve(action), { kind: "primary" }),
    button("Edit tasks", () => editPlan(run.proposal, (plan) => approve(action, { plan }))),
    controls(run, ["say"]),
    deny(action),
  ];
}

function decisionButtons(action) {
  if (action.type === "raise_budget") {
    const label = action.setting === "budget_usd" ? "New budget in dollars" : "New budget in tokens";
    const raise = ({ amount }) => approve(action, { amount: Number(amount) });
    return [
      form(".inline", raise, field(label, amountInput(action.amount)), h("button.button.primary", "Approve")),
      deny(action),
    ];
  }
  return [
    action.commit && button("Review", () => reviewAction(action, () => approve(action))),
    button("Approve", () => approve(action), { kind: action.risk !== "high" && "primary" }),
    action.always.length > 0 && button("Always", () => approve(action, { always: true })),
    deny(action),
  ];
}
