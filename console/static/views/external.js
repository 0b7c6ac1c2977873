// The External view: Claude Code conversations that were started elsewhere. Read-only.

import { h } from "../dom.js";
import { clock, count, day, lastPart } from "../format.js";
import { markdown } from "../markdown.js";
import { badge, button, dots, empty, panel, tag } from "../parts.js";
import { set, state } from "../state.js";

let mostBlocks = 100;

export function external() {
  if (!state.external) return panel("External agents", "read-only", empty(dots()));
  if (state.external.length) return state.external.map(conversation);
  return panel(
    "External agents",
    "read-only",
    empty("No Claude Code is running outside Callboard. Start one in any terminal, and its conversation appears here."),
  );
}

function blocks(entries) {
  const all = [];
  for (const entry of entries) {
    const last = all.at(-1)?.[0];
    if (last?.block === entry.block && last.speaker === entry.speaker) all.at(-1).push(entry);
    else all.push([entry]);
  }
  return all;
}

function block(entries, place) {
  const [{ block: time, speaker }] = entries;
  const part = ({ kind, text }) => (kind === "tool" ? h("div.tool", text) : markdown(text));
  return h(
    "div.line",
    { "data-key": `${place}` },
    h("time", clock(time)),
    h("div.said", tag(speaker === "user" ? "user" : "claude"), entries.map(part)),
  );
}

function conversation({ pid, folder, started, entries }) {
  const all = blocks(entries);
  const first = Math.max(0, all.length - mostBlocks);
  const showMore = () => {
    mostBlocks *= 4;
    set();
  };
  const lines = h(
    "div",
    first > 0 && button(`Show ${count(first, "earlier block")}`, showMore, { kind: "earlier" }),
    all.slice(first).map((entry, place) => block(entry, first + place)),
  );
  return panel(
    `${lastPart(folder)} · pid ${pid}`,
    badge("idle", "read-only"),
    h("p.dim", `${folder} · since ${day(started)}`),
    h("div.transcript", { tabindex: 0 }, lines),
  );
}
