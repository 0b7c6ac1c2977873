// Turns by agent, and set-ups and checks, over time.

import { h } from "../dom.js";
import { clock, count, duration, now } from "../format.js";
import { colour, panel } from "../parts.js";
import { state } from "../state.js";

const MOST_TURNS = 400;
/** The longest that a pause may look, as a share of the time at work. A night's wait must not flatten the turns. */
const PAUSE = 0.04;

/** Returns where each turn starts on an axis with the pauses shortened, and that axis's length. */
function axis(turns, length) {
  const longest = Math.max(...turns.map(length)) * PAUSE * Math.sqrt(turns.length);
  let cut = turns[0].start;
  let reach = cut;
  const starts = turns.map((turn) => {
    cut += Math.max(0, turn.start - reach - longest);
    reach = Math.max(reach, turn.start + length(turn));
    return turn.start - cut;
  });
  return { starts, span: reach - cut || 1 };
}

/** Each moment of the run counts once, for the first of these that was going on. */
function split({ model, check, setup, callboard }) {
  const part = ([name, seconds]) => h("li", h("span.dim", `${name} `), duration(seconds));
  const parts = Object.entries({ models: model, checks: check, "set-up": setup, "Callboard and waiting": callboard });
  return h("ul.split", { "aria-label": "Where the time went" }, parts.map(part));
}

export function timeline(run) {
  const taken = state.turns.all.slice(-MOST_TURNS);
  if (!taken.length) return null;
  const since = taken.length < state.turns.all.length ? taken[0].start : 0;
  const chores = state.turns.chores.filter((chore) => chore.start >= since).slice(-MOST_TURNS);
  const turns = [...taken, ...chores].sort((a, b) => a.start - b.start);
  const live = !run.outcome;
  const length = (turn) => Math.max(0, (turn.end ?? (live ? now() : turn.start)) - turn.start);
  const { starts, span } = axis(turns, length);
  const lanes = new Map([...taken, ...chores].map((turn) => [turn.agent, []]));
  turns.forEach((turn, place) => {
    const share = length(turn) / span;
    const title = `${turn.step} ${turn.task} · ${clock(turn.start)} · ${duration(length(turn))}`;
    const style = { left: `${(starts[place] / span) * 100}%`, width: `${share * 100}%` };
    const bar = h("span.bar", { class: turn.status, style, title, role: "img", "aria-label": title }, turn.step);
    lanes.get(turn.agent).push(bar);
  });
  const lane = ([agent, bars]) =>
    h(
      "div.lane",
      { style: { "--agent": state.turns.latest.has(agent) ? colour(agent) : "var(--dim)" } },
      h("span.name", agent),
      h("div.bars", bars),
    );
  const total = count(state.turns.all.length, "turn");
  const ends = h(
    "div.ends",
    h("span", clock(turns[0].start)),
    h("span", live ? "now" : clock(Math.max(...turns.map((turn) => turn.start + length(turn))))),
  );
  return panel(
    "Timeline",
    since ? `last ${taken.length} of ${total}` : total,
    h("div.lanes", [...lanes].map(lane), ends),
    run.time && split(run.time),
  );
}
