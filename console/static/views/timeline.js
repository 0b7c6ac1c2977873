// Turns by agent, over time.

import { h } from "../dom.js";
import { clock, count, duration, now } from "../format.js";
import { colour, panel } from "../parts.js";
import { currentRun, state } from "../state.js";

const MOST_TURNS = 400;
/** The longest that a pause may look, as a share of the time at work. A night's wait must not flatten the turns. */
const PAUSE = 0.04;

/** Returns where each turn starts on an axis with the pauses shortened, and that axis's length. */
function axis(turns, length) {
  const longest = Math.max(...turns.map(length)) * PAUSE * Math.sqrt(turns.length);
  let [cut, reach] = [turns[0].start, turns[0].start];
  const starts = turns.map((turn) => {
    cut += Math.max(0, turn.start - reach - longest);
    reach = Math.max(reach, turn.start + length(turn));
    return turn.start - cut;
  });
  return { starts, span: reach - cut || 1 };
}

export function timeline() {
  const turns = state.turns.all.slice(-MOST_TURNS);
  if (!turns.length) return null;
  const live = !currentRun().outcome;
  const length = (turn) => Math.max(0, (turn.end ?? (live ? now() : turn.start)) - turn.start);
  const { starts, span } = axis(turns, length);
  const lanes = new Map(turns.map((turn) => [turn.agent, []]));
  turns.forEach((turn, place) => {
    const share = length(turn) / span;
    const title = `${turn.step} ${turn.task} · ${clock(turn.start)} · ${duration(length(turn))} · ${turn.status}`;
    const style = { left: `${(starts[place] / span) * 100}%`, width: `${share * 100}%` };
    const bar = h("span.bar", { class: turn.status, style, title, role: "img", "aria-label": title }, turn.step);
    lanes.get(turn.agent).push(bar);
  });
  const lane = ([agent, bars]) =>
    h("div.lane", { style: { "--agent": colour(agent) } }, h("span.name", agent), h("div.bars", bars));
  const total = count(state.turns.all.length, "turn");
  const ends = h(
    "div.ends",
    h("span", clock(turns[0].start)),
    h("span", live ? "now" : clock(Math.max(...turns.map((turn) => turn.start + length(turn))))),
  );
  return panel(
    "Timeline",
    turns.length < state.turns.all.length ? `last ${turns.length} of ${total}` : total,
    h("div.lanes", [...lanes].map(lane), ends),
  );
}
