// The `>` prompt, and the keys that work anywhere.

import { order, perform, startRun } from "./controls.js";
import { byId, h, patch } from "./dom.js";
import { attaching, takesFiles } from "./drafts.js";
import { currentRun, hired, notify, set, state } from "./state.js";

const words = byId("words");
const SECOND_ESC_MS = 2000;
let firstEsc = -Infinity;

/** The text, and whom it addresses. A picked agent that takes no messages, such as the reviewer, only narrows the chat. */
function typed() {
  const [, name, rest] = words.value.match(/^\s*@([\w-]+)[:,]?\s+(.*)$/s) ?? [];
  const listens = hired(state.agent) || currentRun()?.listeners.includes(state.agent);
  return { text: (rest ?? words.value).trim(), agent: name?.toLowerCase() ?? (listens ? state.agent : "") };
}

function toNewRun(agent) {
  const lead = state.picture?.areas.find((area) => area.key === "team")?.lead;
  const mode = agent === lead ? "team" : agent ? `@${agent}` : state.draft.mode;
  const { budget, hold } = state.draft;
  const choices = [mode, budget && `budget $${budget}`, hold && "merge held"].filter(Boolean);
  const label = `new run on ${state.picture?.branch || "this commit"} · ${choices.join(" · ")}`;
  return { key: "new", label, hint: "Describe what to build", send: (text) => startRun(text, "prompt", mode) };
}

/** `expected` says whether the run is the place for words, unless the user chooses otherwise. */
function toRun(run, agent) {
  const offer = (name) => run.offers.find((each) => each.order === name && !(agent && agent !== each.agent));
  const to = (whom, label, hint, expected) => {
    const send = (text) => order("say", { text, run: run.run, to: whom }, { draft: "prompt" });
    return { key: "run", label, hint, expected, send };
  };
  const answer = offer("answer");
  if (answer) return to(answer.agent, `answer ${answer.agent || "the lead"}`, "Answer the question", true);
  const whom = agent ? `@${agent}` : "the team";
  if (!run.outcome) return to(agent, `to ${whom}`, "Talk to the lead, or @name an agent", true);
  const say = offer("say");
  if (say) return to("", `${say.purpose} · run ${run.run}`, "Say what should change", run.outcome === "waiting");
  return to(agent, `to ${whom} · reopens run ${run.run}`, "This run goes on with what you say", false);
}

/** Where Enter can send the text, and where it will. A run that rests is reopened only when the user chooses that. */
function destinations(agent) {
  const run = currentRun();
  const fresh = toNewRun(agent);
  if (!run || (hired(agent) && !run.listeners.includes(agent))) return { all: [fresh], chosen: fresh };
  const open = toRun(run, agent);
  const wanted = state.aim || (open.expected ? "run" : "new");
  return { all: [open, fresh], chosen: wanted === "run" ? open : fresh };
}

export function drawPrompt() {
  const { all, chosen } = destinations(typed().agent);
  const option = ({ key, label }) => h("option", { value: key }, label);
  const onchange = ({ target }) => set({ aim: target.value, focus: "words" });
  const keys = state.turns.running.length ? "Esc stops" : "";
  patch(
    byId("prompt-head"),
    h("select", { id: "aim", "aria-label": "Send to", onchange }, all.map(option)),
    h("span.keys", keys),
    attaching("prompt"),
  );
  byId("aim").value = chosen.key;
  words.placeholder = chosen.hint;
  words.rows = Math.min(8, words.value.split("\n").length);
}

async function submit() {
  const whole = words.value;
  const { text, agent } = typed();
  if (!text || (state.run && !currentRun())) return;
  words.value = "";
  const sent = await destinations(agent).chosen.send(text);
  if (!sent && !words.value) words.value = whole;
  set(sent && !words.value ? { aim: "" } : {});
}

function stopAgent() {
  const working = [...new Set(state.turns.running.map((turn) => turn.agent))];
  const agents = state.agent ? working.filter((agent) => agent === state.agent) : working;
  if (agents.length === 1) {
    perform("stop", { run: state.run, agent: agents[0] }, { done: `Stopped ${agents[0]}.` });
  } else if (agents.length && performance.now() - firstEsc < SECOND_ESC_MS) {
    perform("stop", { run: state.run }, { done: "Stopped the run." });
  } else if (agents.length) {
    firstEsc = performance.now();
    notify(`${agents.length} agents are working. Pick one to stop it, or press Esc again to stop the run.`, "warn");
  }
}

Object.assign(words, takesFiles("prompt"));
// Words that were begun for one place still go there if the run moves on while they are typed.
words.addEventListener("input", () => set({ aim: words.value && destinations(typed().agent).chosen.key }));
words.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  submit();
});

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.isComposing || byId("dialog").open || byId("app").inert) return;
  if (event.key === "Escape") stopAgent();
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    words.focus();
  }
});
