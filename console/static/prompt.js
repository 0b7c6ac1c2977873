// The `>` prompt, and the keys that work anywhere.

import { order, perform, startRun } from "./controls.js";
import { byId, h, patch } from "./dom.js";
import { currentRun, notify, state } from "./state.js";

const words = byId("words");
const SECOND_ESC_MS = 2000;
let firstEsc = -Infinity;

const isHire = (name) => state.picture?.team.hires.some((hire) => hire.name === name);

/** What Enter will do. A named agent that has no part in the open run gets a run of its own. */
function destination(agent) {
  const run = currentRun();
  if (!state.run || (isHire(agent) && !state.turns.latest.has(agent))) {
    const whom = agent ? `@${agent}` : state.draft.mode;
    return { label: `new run · ${whom}`, hint: "Describe what to build", send: (text) => startRun(text, agent) };
  }
  const send = (text) => order("say", { text, run: state.run, to: agent });
  if (agent) return { label: `to @${agent}`, hint: `A word to ${agent}`, send };
  if (run?.question) return { label: "answer", hint: "Answer the question", send };
  if (run?.phase === "design") return { label: "plan feedback", hint: "Say what to change in the plan", send };
  if (run?.outcome) return { label: "feedback", hint: "Feedback reopens this run", send };
  return { label: "to the team", hint: "Talk to the lead, or @name an agent", send };
}

export function drawPrompt() {
  const { label, hint } = destination(state.agent);
  const keys = state.turns.running.length ? "Enter sends · Esc stops" : "Enter sends";
  patch(byId("prompt-label"), h("span", label), h("span.keys", keys));
  words.placeholder = hint;
}

function fit() {
  words.rows = Math.min(8, words.value.split("\n").length);
}

async function submit() {
  const typed = words.value;
  const [, name, rest] = typed.match(/^\s*@([\w-]+)[:,]?\s+(\S.*)$/s) ?? [];
  const text = (rest ?? typed).trim();
  if (!text) return;
  words.value = "";
  const sent = await destination(name?.toLowerCase() ?? state.agent).send(text);
  if (!sent && !words.value) words.value = typed;
  fit();
}

function stopAgent() {
  const working = [...new Set(state.turns.running.map((turn) => turn.agent))];
  const agents = state.agent ? working.filter((agent) => agent === state.agent) : working;
  if (agents.length === 1) return perform("stop", { run: state.run, agent: agents[0] }, `Stopped ${agents[0]}.`);
  if (!agents.length) return;
  if (performance.now() - firstEsc < SECOND_ESC_MS) return perform("stop", { run: state.run }, "Stopped the run.");
  firstEsc = performance.now();
  notify(`${agents.length} agents are working. Pick one to stop it, or press Esc again to stop the run.`, "warn");
}

words.addEventListener("input", fit);
words.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  submit();
});

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.isComposing || byId("dialog").open) return;
  if (event.key === "Escape") stopAgent();
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    words.focus();
  }
});
