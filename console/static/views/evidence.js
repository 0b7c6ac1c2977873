// What is known of a task's work: its author's summary, the check, the tests, the verdicts and the notes.

import { h } from "../dom.js";
import { duration } from "../format.js";
import { markdown } from "../markdown.js";
import { badge, fold, issues, rows } from "../parts.js";

function names(list, unlisted, kind, note = () => "") {
  const name = (text) => h("li", h("span", { class: kind }, text), h("span.dim", note(text)));
  return list.length > 0 && h("ul.names", list.map(name), unlisted > 0 && h("li.dim", `and ${unlisted} more`));
}

export function checkResult({ command, passed, seconds, output }) {
  if (!command) return "none ran";
  return [
    badge(passed ? "pass" : "fail"),
    ` ${command}`,
    h("span.dim", ` in ${duration(seconds)}`),
    !passed && output && fold("Output", h("pre.code", { tabindex: 0 }, output)),
  ];
}

export function testRows({ evidence, excused, flaky, altered, unlisted }) {
  const proves = (name) => (evidence.fail_without?.includes(name) ? " fails without the change" : "");
  return [
    ["tests added", names(evidence.added, unlisted.added, "good", proves)],
    ["no longer run", names(evidence.no_longer_run, unlisted.no_longer_run, "bad")],
    ["excused", names(excused, unlisted.excused, "", () => " fails on the base too")],
    ["flaky", names(flaky, unlisted.flaky, "")],
    ["changes the check", names(altered, unlisted.altered, "bad")],
  ];
}

function verdict([gate, { passed, issues: list, notes }]) {
  return [gate, [badge(passed ? "pass" : "fail"), issues(list), notes.map(markdown)]];
}

export function evidenceRows(task) {
  const { report, check, verdicts, left_out: leftOut } = task;
  const left = ({ path, why, saved }) => h("p", path, h("span.dim", ` ${why}${saved && `; kept in ${saved}`}`));
  return [
    ["summary", report.summary && markdown(report.summary)],
    ["check", check && checkResult(check)],
    ...(check ? testRows(check) : []),
    ...Object.entries(verdicts).map(verdict),
    ["notes", report.notes.map(markdown)],
    ["left out", leftOut.map(left)],
  ];
}

export const evidence = (task) => rows(evidenceRows(task));
