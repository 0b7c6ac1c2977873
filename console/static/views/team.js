// The Team view: one run at a glance.

import { order, perform, undo } from "../controls.js";
import { h } from "../dom.js";
import { cost, count, duration, firstLine, short } from "../format.js";
import { issues } from "../lines.js";
import { badge, button, dots, panel, tag, tone, urgent } from "../parts.js";
import { asked, currentRun, state } from "../state.js";
import { actions, planAction } from "./actions.js";
import { changes } from "./diff.js";
import { graph } from "./graph.js";
import { plan } from "./plan.js";
import { showPreview } from "./preview.js";
import { nodes, spend } from "./spend.js";
import { start } from "./start.js";
import { timeline } from "./timeline.js";

const PHASES = ["create", "design", "execute", "complete"];
const MOST_VERDICTS = 50;

export function team() {
  if (!state.run) return [actions(), start()];
  const run = currentRun();
  if (!run) return h("p.empty", dots());
  const planned = run.phase === "design" || !run.tasks.length;
  return [
    heading(run),
    actions(),
    run.question &&
      urgent(panel("Question", "answer at the prompt", h("p.words", tag("team-lead"), " ", run.question))),
    run.summary && panel("Summary", null, h("p.words", run.summary.replace(/^SUMMARY: */, ""))),
    planned && plan(run),
    run.tasks.length > 0 && graph(run),
    timeline(),
    h("div.pair", { "data-key": "pair" }, spend(run), verdicts()),
    changes(run),
    !planned && plan(run),
    nodes(),
  ];
}

function heading(run) {
  const reached = PHASES.indexOf(run.phase);
  const phase = (name, place) =>
    h("li", { class: place < reached && "past", "aria-current": place === reached && "step" }, name);
  const facts = [
    `run ${run.run}`,
    `into ${run.target}`,
    run.outcome && duration(run.seconds),
    `cost ${cost(run.spend)}`,
  ];
  return h(
    "section.run",
    { "data-key": "run", "aria-label": "Run" },
    h(
      "div.title",
      h("h1", firstLine(run.request).slice(0, 400)),
      h("span", { role: "status" }, badge(run.outcome ?? "live")),
    ),
    h("ol.phases", { "aria-label": "Phase", class: !run.outcome && "moving" }, PHASES.map(phase)),
    h(
      "div.facts",
      facts.map((fact) => fact && h("span", fact)),
      run.unchecked && badge("waiting", "unchecked"),
      h("div.buttons", controls(run)),
    ),
    run.reason && !asks(run) && h("p.reason.words", { class: tone(run.outcome) }, run.reason),
    /^https?:\/\//.test(run.url) && h("p", h("a", { href: run.url, target: "_blank", rel: "noreferrer" }, run.url)),
  );
}

/** Whether what the run waits for has a panel of its own. */
const asks = (run) => run.outcome === "waiting" && Boolean(run.question || planAction());

function controls(view) {
  const { run, outcome, base, tip, landed } = view;
  const unlanded = base !== tip;
  const undoable = outcome && landed && asked("landing", {}, landed.join()).value?.commits[0]?.run === run;
  return [
    !outcome && button("Stop", () => perform("stop", { run }), { kind: "danger" }),
    ["stopped", "failed", "waiting"].includes(outcome) &&
      !asks(view) &&
      button("Resume", () => order("resume", { run })),
    (unlanded || landed) && button("Preview", () => showPreview(run)),
    outcome && unlanded && button("Merge", () => order("merge", { run }), { kind: outcome === "ready" && "primary" }),
    undoable && button("Undo", () => undo(), { kind: "danger" }),
  ];
}

function verdicts() {
  if (!state.verdicts.length) return null;
  const failed = state.verdicts.filter((verdict) => !verdict.passed).length;
  const row = ({ seq, passed, task, gate, commit, issues: list }) =>
    h(
      "li",
      { "data-key": seq },
      badge(passed ? "pass" : "fail"),
      h("div", task, h("span.dim", ` ${gate} · ${short(commit)}`), issues(list)),
    );
  const aside = `${count(state.verdicts.length, "verdict")}, ${failed} failed`;
  return panel(
    "Verdicts",
    aside,
    h("ul.verdicts", { tabindex: 0 }, state.verdicts.slice(-MOST_VERDICTS).reverse().map(row)),
  );
}
