// The Backlog view: requests that each become a run of their own, as a board.

import { perform, showRun, staffing } from "../controls.js";
import { h } from "../dom.js";
import { attaching, discard, kept, takesFiles } from "../drafts.js";
import { cost, firstLine } from "../format.js";
import { link } from "../markdown.js";
import { answered, badge, button, empty, field, form, panel, select } from "../parts.js";
import { asked, notify, state } from "../state.js";
import { modes } from "./start.js";

const MOST_CARDS = 100;
const COLUMNS = {
  Queued: ({ run }) => !run,
  Running: ({ run, outcome }) => run && !outcome,
  "For you": ({ outcome }) => ["waiting", "failed", "stopped", "ready"].includes(outcome),
  Done: ({ outcome }) => ["landed", "answered", "undone"].includes(outcome),
};
const DELIVERIES = [
  ["as_set", "As set"],
  ["hold", "Hold it"],
  ["pull_request", "Pull requests"],
];
const PLANS = [
  ["ask", "Ask me"],
  ["yes", "Approve all"],
];

export function backlog() {
  const view = asked("backlog", {}, state.picture.team.seq);
  return [
    panel("Backlog", view.value?.running && badge("live", "running"), answered(view, board)),
    panel("Add to the backlog", null, adding()),
  ];
}

function board({ items, running, labels, spend, flags }) {
  if (!items.length && !running) return empty("Nothing is queued. Each request that you add becomes a run of its own.");
  const column = ([name, fits]) => {
    const own = items.filter(fits);
    const rest = own.length - MOST_CARDS;
    return h(
      "section.column",
      { "aria-label": name },
      h("h3", name, h("span.dim", ` ${own.length}`)),
      own.slice(0, MOST_CARDS).map(card),
      rest > 0 && h("p.dim", `and ${rest} more`),
    );
  };
  const unfinished = items.some(({ recent, outcome }) => recent && ["stopped", "waiting"].includes(outcome));
  const earlier = unfinished ? flags : {};
  const stop = button("Stop backlog", () => perform("stop_backlog"), { kind: "danger" });
  return [
    running ? h("div.spread", h("span.dim", `Runs that have ended cost ${cost(spend)}.`), stop) : starting(earlier),
    h("div.board", Object.entries(COLUMNS).map(column)),
    labels.length > 0 && h("p.dim", `Labels that it follows: ${labels.join(", ")}`),
  ];
}

function card({ id, request, issue, agent, run, outcome, reason, url, spend }) {
  const title = firstLine(request).slice(0, 160);
  const facts = [`item ${id}`, issue && `issue #${issue}`, agent, spend.turns > 0 && `cost ${cost(spend)}`];
  return h(
    "article.item",
    { "data-key": id, "aria-label": title },
    run ? h("button.request", { onclick: () => showRun(run) }, title) : h("p", title),
    h("p.dim", outcome && [badge(outcome), " "], facts.filter(Boolean).join(" · ")),
    reason && !url && h("p.dim", firstLine(reason).slice(0, 200)),
    h(
      "div.buttons",
      url && link(url, "Pull request"),
      (!run || outcome) && button("Remove", () => perform("remove_item", { id }), { kind: "link" }),
    ),
  );
}

/** `earlier` holds the flags of a backlog that was cut short, so that the rest does not slip into looser ones. */
function starting(earlier) {
  const run = ({ plans, delivery, budget }) =>
    perform("run_backlog", { yes: plans === "yes", delivery, budget: budget ? Number(budget) : null });
  const budget = { name: "budget", type: "number", min: 0.01, step: "any", placeholder: state.picture.budget_usd };
  const delivered = earlier.pr ? "pull_request" : earlier.no_merge ? "hold" : "as_set";
  return form(
    ".fields",
    run,
    field("Plans", select({ name: "plans" }, PLANS, earlier.yes ? "yes" : "ask")),
    field("Finished work", select({ name: "delivery" }, DELIVERIES, delivered)),
    field("Dollars for all", h("input", { ...budget, value: earlier.budget })),
    h("button.button.primary", "Run backlog"),
  );
}

function adding() {
  const add = async ({ request, issue, mode }) => {
    const added = (await perform("add_item", { request, issue, ...staffing(mode) }, { draft: "item" }))?.value;
    if (added) discard("issue");
    for (const reason of added?.skipped ?? []) notify(reason, "warn");
  };
  return form(
    ".stack",
    add,
    field("Request", kept("item", h("textarea", { name: "request", rows: 2, ...takesFiles("item") }))),
    attaching("item"),
    h(
      "div.fields",
      field("Or issues, by number", kept("issue", h("input", { name: "issue", placeholder: "12 15" }))),
      field("Who", select({ name: "mode" }, modes())),
      h("button.button", "Add"),
    ),
  );
}
