// The small pieces that views are made of.

import { h } from "./dom.js";
import { markdown } from "./markdown.js";
import { hired } from "./state.js";

const HUES = [190, 45, 280, 20, 325, 215, 85, 165, 250];
const TONES = {
  good: "landed ready answered merged passed completed done pass approved serving added",
  busy: "live working checking reviewing merging delegating delegated ahead starting",
  warn: "waiting held deciding stopped medium blocked",
  bad: "failed error fail high denied ended deleted",
};
const TONE_OF = new Map(Object.entries(TONES).flatMap(([tone, words]) => words.split(" ").map((word) => [word, tone])));
const hues = new Map();

export const tone = (word) => TONE_OF.get(word) ?? "quiet";

/** Colours go round in order of appearance, so that the agents of one team differ. */
export function colour(agent) {
  const own = hired(agent)?.colour;
  if (own && CSS.supports("color", own)) return `color-mix(in srgb, ${own} 60%, white)`; // legible on black
  if (agent === "team-lead") return "var(--green)";
  if (!hues.has(agent)) hues.set(agent, HUES[hues.size % HUES.length]);
  return `hsl(${hues.get(agent)} 90% 72%)`;
}

export function tag(agent) {
  if (agent === "user") return h("span.tag.you", "[you]");
  if (!agent) return h("span.tag.system", "[callboard]");
  return h("span.tag", { style: { color: colour(agent) } }, `[${agent}]`);
}

export const badge = (word, label = word) => h("span.badge", { class: tone(word) }, label);
export const outcomeBadge = ({ outcome, cause }) =>
  cause?.kind === "partly_landed" ? badge("waiting", "partly landed") : badge(outcome ?? "live");
export const dot = (word) => h("span.dot", { class: tone(word), "aria-hidden": true });
export const dots = () => h("span.dots", { role: "img", "aria-label": "working" }, h("i"), h("i"), h("i"));
export const empty = (...text) => h("p.empty", text);

export function panel(title, aside, ...body) {
  const head = h("header", h("h2", title), aside && h("div.aside", aside));
  return h("section.panel", { "data-key": title, "aria-label": title, tabindex: -1 }, head, body);
}

/** Marks a panel that waits for the user. */
export function urgent(section) {
  section.classList.add("urgent");
  return section;
}

export function button(label, onclick, { kind = "", ...attributes } = {}) {
  // The second half of a double click may land on a button that has moved into the first one's place.
  const once = (event) => {
    if (event.detail < 2) onclick(event);
  };
  return h("button.button", { type: "button", class: kind, onclick: once, "data-key": label, ...attributes }, label);
}

export function toggle(label, on, change, attributes = {}) {
  const own = { type: "button", role: "switch", "aria-checked": on, onclick: () => change(!on), ...attributes };
  return h("button.switch", own, h("span.track", { "aria-hidden": true }), label);
}

export const field = (label, control) => h("label.field", h("span", label), control);

/** `options` are pairs of a value and its label. */
export function select(attributes, options, chosen) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", attributes, options.map(option));
}

export const fold = (title, ...body) => h("details", h("summary", title), body);

/** Names with their values. One with no value is left out. */
export function rows(pairs) {
  const given = pairs.filter(([, value]) => (Array.isArray(value) ? value.length : value));
  const row = ([name, value]) => [h("dt", name), h("dd", value)];
  return given.length > 0 && h("dl.rows", given.map(row));
}

export function issues(list) {
  const issue = (text) => h("li", markdown(text));
  return list.length > 0 && h("ol.issues", list.map(issue));
}

/** A form that hands its named fields to `submit`. */
export function form(selector, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.target)), event.target);
  };
  return h(`form${selector}`, { onsubmit }, children);
}

export function table(headings, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((heading) => h("th", { scope: "col" }, heading)),
    ),
  );
  return h("div.scroll", h("table", head, h("tbody", rows)));
}

/** Shows the answer to a query once it is there. */
export function answered({ value, error }, show) {
  if (error) return h("p.problem", error);
  return value === undefined ? h("p.empty", dots()) : show(value);
}
