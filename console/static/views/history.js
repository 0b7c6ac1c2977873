// The History view: past runs with their ratings, and what Callboard has learnt from them.

import { perform, showRun } from "../controls.js";
import { confirm, openDialog, closeDialog } from "../dialog.js";
import { h } from "../dom.js";
import { cost, count, day, duration, firstLine } from "../format.js";
import { answered, button, empty, field, form, outcomeBadge, panel } from "../parts.js";
import { asked, set, state } from "../state.js";

const STAR = "M12 2.5l2.9 6.3 6.9.8-5.1 4.7 1.4 6.8-6.1-3.4-6.1 3.4 1.4-6.8-5.1-4.7 6.9-.8z";
let limit = 50;
let search = "";

export function history() {
  const version = state.picture.team.seq;
  const oninput = ({ target }) => {
    search = target.value;
    set();
  };
  const box = h("input", {
    type: "search",
    value: search,
    oninput,
    "aria-label": "Search",
    placeholder: "Search the runs",
  });
  return [
    panel("Runs", null, box, answered(asked("history", { limit, search }, version), runs)),
    panel(
      "Memory",
      button("Clear", clear, { kind: "link", "aria-label": "Clear memory" }),
      answered(asked("memory"), memory),
    ),
  ];
}

function runs(lines) {
  if (!lines.length && search.trim()) return empty("No run has all of these words.");
  if (!lines.length) return empty("No runs yet. Each one will be listed here, with its cost and your rating.");
  const more = () => {
    limit *= 4;
    set();
  };
  return [h("ul.runs", lines.map(row)), lines.length === limit && button("Show older", more, { kind: "earlier" })];
}

function row(line) {
  const { run, request, started, seconds, spend, note } = line;
  return h(
    "li",
    { "data-key": run },
    outcomeBadge(line),
    h(
      "div.about",
      h("button.request", { onclick: () => showRun(run) }, firstLine(request).slice(0, 200)),
      h("div.dim", [run, day(started), duration(seconds), cost(spend)].join(" · ")),
      note && h("div.words", `“${note}”`),
    ),
    h(
      "div.buttons",
      stars(line),
      button("Note", () => annotate(line), { kind: "link" }),
      button("Export", () => download(run), { kind: "link" }),
    ),
  );
}

function stars({ run, rating }) {
  const star = (value) =>
    h(
      "button.star",
      {
        class: value <= rating && "lit",
        "aria-label": `Rate ${value} of 5`,
        "aria-pressed": value === rating,
        onclick: () => perform("rate", { run, rating: value }),
      },
      h("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: STAR })),
    );
  return h("span.stars", [1, 2, 3, 4, 5].map(star));
}

function annotate({ run, note }) {
  const save = async (fields) => (await perform("rate", { run, ...fields })) && closeDialog();
  openDialog(`Note on run ${run}`, () =>
    form(
      ".stack",
      save,
      field("Note", h("input", { name: "note", value: note, autocomplete: "off" })),
      h("div.buttons", h("button.button.primary", "Save")),
    ),
  );
}

async function download(run) {
  const result = await perform("export", { run });
  if (!result) return;
  const href = URL.createObjectURL(new Blob([JSON.stringify(result.value, null, 2)], { type: "application/json" }));
  h("a", { href, download: `callboard-${run}.json` }).click();
  URL.revokeObjectURL(href);
}

function clear() {
  confirm("Clear memory?", "Clear", "Lessons and preferences are forgotten, for every project.", () =>
    perform("clear_memory", {}, { done: "Memory was cleared." }),
  );
}

function memory({ lessons, preferences }) {
  if (!lessons.length && !preferences.length)
    return empty(
      "Nothing yet. Review issues that come up twice, and the stacks of plans that you approved, go into later prompts.",
    );
  return [
    lessons.length > 0 && [
      h("h3", "Review issues"),
      h(
        "ul.memory",
        lessons.map(({ text, times }) => h("li", text, h("span.dim", ` ${count(times, "time")}`))),
      ),
    ],
    preferences.length > 0 && [
      h("h3", "Preferred stacks"),
      h(
        "ul.memory",
        preferences.map((text) => h("li", text)),
      ),
    ],
  ];
}
