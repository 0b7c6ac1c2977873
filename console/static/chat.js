// The chat: one line an event, and one block a turn, which its output streams into.

import { built, byId, h } from "./dom.js";
import { clock, duration } from "./format.js";
import { describe } from "./lines.js";
import { button, colour, dots, tag } from "./parts.js";
import { animated, state } from "./state.js";

const MOST_LINES = 3000;
const MOST_OUTPUT = 40000;
const FOLDED_LINES = 8;
const REVEAL_MS = 250;
const ENDINGS = { done: "done in", error: "failed after", idle: "interrupted after" };

const lines = byId("lines");
const blocks = new WeakMap();
const typing = new Set();
const lastBlock = new Map();
let room = MOST_LINES;
let pinned = true;
let lastTop = 0;
let due = false;
let filtered = "";

lines.addEventListener("scroll", () => {
  if (lines.scrollHeight - lines.scrollTop - lines.clientHeight < 40) pinned = true;
  else if (lines.scrollTop < lastTop) pinned = false;
  lastTop = lines.scrollTop;
});
new ResizeObserver(paintSoon).observe(lines);

/** `earlier`, if there is more past than is shown, fetches it. */
export function reset(earlier) {
  typing.clear();
  lastBlock.clear();
  pinned = true;
  lines.replaceChildren(...(earlier ? [button("Show earlier", earlier, { kind: "earlier" })] : []));
  room = MOST_LINES;
}

export function add(event, live) {
  const turn = state.turns.of(event);
  if (!live) room += 1;
  if (event.type === "agent:status") {
    if (turn) blockOf(turn);
  } else if (event.type === "log:append") {
    (turn ? blockOf(turn) : lastBlock.get(event.agent))?.write(event.text, live);
  } else if (event.type === "agent:activity") {
    if (turn) blockOf(turn).act(event);
  } else {
    const said = describe(event);
    if (said?.words) lastBlock.get(event.agent)?.foldIfRepeated(said.words);
    if (said) append(row(event.time, said.from ?? "", said.kind ?? "", said.body), [event.agent, event.to]);
  }
  paintSoon();
}

export function endTurn(turn) {
  blocks.get(turn)?.end();
  paintSoon();
}

/** Shows only what the picked agent said and was told. */
export function filter() {
  if (filtered === state.agent) return;
  filtered = state.agent;
  for (const line of lines.children) if (line.agents) line.hidden = hides(line);
  pinned = true;
  paintSoon();
}

const hides = (line) => Boolean(state.agent) && !line.agents.includes(state.agent);

function row(time, agent, kind, ...body) {
  return h("div.line", { class: kind }, h("time", clock(time)), h("div.said", tag(agent), " ", body));
}

function append(line, agents) {
  line.agents = agents;
  line.hidden = hides(line);
  lines.append(built(line));
}

function blockOf(turn) {
  if (!blocks.has(turn)) blocks.set(turn, new Block(turn));
  lastBlock.set(turn.agent, blocks.get(turn));
  return blocks.get(turn);
}

function paintSoon() {
  if (!due) requestAnimationFrame(paint);
  due = true;
}

function paint() {
  due = false;
  for (const block of typing) block.paint();
  for (let extra = lines.childElementCount - room; extra > 0; extra--)
    lines.querySelector(".line:not(.working)")?.remove();
  if (pinned) lines.scrollTop = lines.scrollHeight;
  if (typing.size) paintSoon();
}

class Block {
  #text = "";
  /** How much of the text's end is still to be revealed, and by when. */
  #unseen = 0;
  #deadline = 0;
  #folded = FOLDED_LINES;
  #expanded = false;

  constructor(turn) {
    this.turn = turn;
    this.output = h("pre.output");
    this.status = h("span.status", dots());
    this.more = button("", () => this.#toggle(), { kind: "link", hidden: true });
    const title = h("span.dim", [turn.step, turn.task].filter(Boolean).join(" · "));
    const body = h(
      "div.stream",
      { style: { "--agent": colour(turn.agent) } },
      this.output,
      h("div.foot", this.status, this.more),
    );
    this.line = row(turn.start, turn.agent, "turn working", title, body);
    append(this.line, [turn.agent]);
  }

  write(text, live) {
    this.#text = (this.#text + text).slice(-MOST_OUTPUT);
    this.#unseen = live && animated() ? Math.min(this.#unseen + text.length, this.#text.length) : 0;
    this.#deadline = performance.now() + REVEAL_MS;
    typing.add(this);
  }

  act({ state: stage, intent }) {
    if (stage === "started") this.status.replaceChildren(dots(), h("span.intent", intent));
    else if (this.status.textContent === intent) this.status.replaceChildren(dots());
  }

  end() {
    const { status, start, end } = this.turn;
    this.line.classList.replace("working", status);
    this.status.replaceChildren(`${ENDINGS[status]} ${duration(end - start)}`);
  }

  /** A reply is not shown twice, once as output and once as a message. */
  foldIfRepeated(words) {
    // Its first line only, since the message has plain words for the labels that follow.
    const [start] = words.trim().slice(0, 200).split("\n");
    if (!this.turn.end || !this.#text.includes(start)) return;
    this.#folded = 0;
    typing.add(this);
  }

  #toggle() {
    this.#expanded = !this.#expanded;
    pinned = false;
    this.paint();
  }

  paint() {
    const framesLeft = Math.max(1, (this.#deadline - performance.now()) / 16);
    this.#unseen = Math.max(0, Math.floor(this.#unseen - Math.max(2, this.#unseen / framesLeft)));
    if (!this.#unseen) typing.delete(this);
    const all = this.#text.slice(0, this.#text.length - this.#unseen).trimEnd();
    const tail = this.#folded ? all.slice(-1500).split("\n").slice(-this.#folded).join("\n") : "";
    this.output.textContent = this.#expanded ? all : tail;
    this.more.hidden = tail === all;
    this.more.textContent = this.#expanded ? "fold" : "show output";
  }
}
