// The Team view: one run at a glance.

import { h } from "../dom.js";
import { clock, cost, count, duration, firstLine, short } from "../format.js";
import { link, markdown } from "../markdown.js";
import { controls } from "../offers.js";
import { badge, button, dots, issues, outcomeBadge, panel, rows, tag, tone, urgent } from "../parts.js";
import { currentRun, state } from "../state.js";
import { checkResult } from "./evidence.js";
import { graph } from "./graph.js";
import { explains, planAction } from "./needs.js";
import { plan } from "./plan.js";
import { showPreview } from "./preview.js";
import { changes } from "./review.js";
import { nodes, spend } from "./spend.js";
import { start } from "./start.js";
import { timeline } from "./timeline.js";

const PHASES = ["create", "design", "execute", "complete"];
const MOST_VERDICTS = 50;

export function team() {
  if (!state.run) return start();
  const run = currentRun();
  if (!run) return h("p.empty", dots());
  const proposed = run.proposal.length > 0;
  return [
    heading(run),
    run.question && urgent(panel("Question", "answer at the prompt", markdown(run.question))),
    proposed && plan(run),
    run.summary && panel("Summary", null, markdown(run.summary)),
    findings(run),
    run.tasks.length > 0 && graph(run),
    changes(run),
    timeline(run),
    h("div.pair", { "data-key": "pair" }, spend(run), verdicts()),
    !proposed && plan(run),
    nodes(),
  ];
}

function heading(run) {
  const reached = PHASES.indexOf(run.phase);
  const phase = (name, place) =>
    h("li", { class: place < reached && "past", "aria-current": place === reached && "step" }, name);
  const facts = [
    `run ${run.run}`,
    run.target && `into ${run.target}`,
    run.outcome && duration(run.seconds),
    `cost ${cost(run.spend)}`,
  ];
  const onlyNamesLink = run.url && run.cause?.kind === "pull_request";
  const reason = !explains(run) && !onlyNamesLink && run.reason;
  const wait = ({ agent, reason, until }) => h("p.reason.warn", `${agent} tries again at ${clock(until)}: ${reason}`);
  return h(
    "section.run",
    { "data-key": "run", "aria-label": "Run", tabindex: -1 },
    h(
      "div.title",
      h("h1", firstLine(run.request).slice(0, 400)),
      h("span", { role: "status" }, outcomeBadge(run)),
    ),
    h("ol.phases", { "aria-label": "Phase" }, PHASES.map(phase)),
    h(
      "div.facts",
      facts.map((fact) => fact && h("span", fact)),
      run.unchecked && badge("waiting", "unchecked"),
      run.without_sandbox && badge("waiting", "no sandbox"),
      h(
        "div.buttons",
        (run.base !== run.tip || run.landed) && button("Preview", () => showPreview(run)),
        controls(run, ["stop", "say", "revise", "undo"], ({ order }) => !(order === "say" && planAction(run))),
      ),
    ),
    reason && h("p.reason.words", { class: tone(run.outcome) }, reason),
    run.without_sandbox && h("p.reason.warn", `This run has no sandbox: ${run.without_sandbox}.`),
    run.waits.map(wait),
    run.url && h("p", "Pull request: ", link(run.url, run.url)),
  );
}

function findings({ notes, denied, flaky, final }) {
  const note = ({ agent, task, text }) => h("div", tag(agent), " ", h("span.dim", task), markdown(text));
  const refusal = ({ agent, command, summary }) => h("p", tag(agent), " ", h("code", command || summary));
  const list = rows([
    ["final check", final?.command && checkResult(final)],
    ["notes", notes.map(note)],
    ["not permitted", denied.map(refusal)],
    ["flaky tests", flaky.join(", ")],
  ]);
  return list && panel("Findings", null, list);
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
