// A run's offers as buttons. Which orders are open is for the hub to say, and each button acts on its offer alone.

import { order, perform, showRun } from "./controls.js";
import { byId, h } from "./dom.js";
import { capital } from "./format.js";
import { button, field, form } from "./parts.js";
import { notify, set } from "./state.js";
import { reviewRevert, reviewUndo, reviewWork } from "./views/review.js";

function speak({ run }) {
  showRun(run);
  set({ aim: "run", agent: "", focus: "words" });
  byId("view").scrollTo(0, 0);
}

async function revise({ run }) {
  const result = await order("revise", { run });
  if (result && !result.value) notify("Nothing new has happened on the pull request.");
}

function explained(label, offer, onclick) {
  const control = button(label, onclick, { kind: "primary", "aria-label": label });
  control.append(h("small", offer.purpose));
  return control;
}

function budget({ run }, { spend, budget_usd: own }) {
  const suggested = Math.ceil(spend.usd + Math.min(spend.usd, own)) || 1;
  return form(
    ".inline",
    ({ amount }) => order("resume", { run, budget: Number(amount) }),
    field("This run's budget in dollars", amountInput(suggested)),
    h("button.button.primary", "Go on with this budget"),
  );
}

export const amountInput = (value) =>
  h("input.amount", { name: "amount", type: "number", min: 0.01, step: "any", required: true, value });

const CONTROLS = {
  answer: (offer) => button("Answer", () => speak(offer), { kind: "primary" }),
  say: (offer) => button(capital(offer.purpose), () => speak(offer)),
  resume: (offer) => explained("Resume", offer, () => order("resume", { run: offer.run })),
  go_on: (offer) => explained("Go on", offer, () => order("resume", { run: offer.run, retry: false })),
  set_budget: budget,
  stop: ({ run }) => button("Stop", () => perform("stop", { run }), { kind: "danger" }),
  diff: ({ run }) => button("Review", () => reviewWork(run)),
  merge: ({ run }, view) => button("Merge", () => reviewWork(run), { kind: view.outcome === "ready" && "primary" }),
  revert: (offer) => button("Revert", () => reviewRevert(offer), { kind: "danger", title: offer.purpose }),
  revise: (offer) => button("Revise", () => revise(offer), { title: offer.purpose }),
  undo: (offer) => button("Undo", () => reviewUndo(offer), { kind: "danger" }),
};

/** The controls for those of the view's offers that have one of `orders`. Those on an action are with its card. */
export function controls(view, orders, fits = () => true) {
  const offers = view.offers.filter((offer) => orders.includes(offer.order) && !offer.action && fits(offer));
  return offers.map((offer) => CONTROLS[offer.order](offer, view));
}
