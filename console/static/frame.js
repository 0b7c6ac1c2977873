// What surrounds every view: the tabs, the strip of agents, the chat's heading and the notices.

import { newRun } from "./controls.js";
import { h } from "./dom.js";
import { capital, lastPart } from "./format.js";
import { button, colour, dot, dots } from "./parts.js";
import { askAgain, currentRun, set, state } from "./state.js";
import { chooseFolder } from "./views/folders.js";

const CHIPS_IN_SIGHT = 7;
const ICONS = {
  team: "M2 9h5v6H2zM17 3h5v6h-5zM17 15h5v6h-5zM7 12h5M17 6h-5v12h5",
  backlog: "M4 4h4v16H4zM10 4h4v10h-4zM16 4h4v13h-4z",
  agents: "M4 8h16v12H4zM12 8V4M9 13v2M15 13v2M10 4h4",
  external: "M14 4h6v6M20 4l-9 9M18 14v6H4V6h6",
  history: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 3",
  settings: "M3 7h10M19 7h2M3 17h2M11 17h10M13 4h6v6h-6zM5 14h6v6H5z",
  chat: "M4 6l6 6-6 6M13 18h7",
};

const icon = (name) => h("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: ICONS[name] }));

export function rail() {
  const tab = (name) => {
    const isChat = name === "chat";
    const onclick = () => {
      set(isChat ? { fullChat: true } : { tab: name, fullChat: false });
      askAgain();
    };
    const current = isChat ? state.fullChat : state.tab === name && !state.fullChat;
    return h(
      "button.tab",
      { class: `tab-${name}`, "aria-current": current && "page", onclick },
      icon(name),
      h("span.name", capital(name)),
    );
  };
  return [h("div.logo", { "aria-hidden": true }, "cb", h("i")), Object.keys(ICONS).map(tab)];
}

export function pickAgent(agent) {
  set({ agent, aim: "", focus: agent && "words" });
}

/** The open run's agents and the named ones, with what each is doing. */
export function roster() {
  const live = currentRun()?.outcome === null;
  const hires = state.picture?.team.hires ?? [];
  const names = new Set([...state.turns.latest.keys(), ...hires.map((hire) => hire.name)]);
  return [...names].map((name) => {
    const running = live && state.turns.running.find((turn) => turn.agent === name);
    const last = state.turns.latest.get(name);
    const elsewhere = hires.some((hire) => hire.name === name && hire.run);
    const status = running || elsewhere ? "working" : last?.end ? last.status : "idle";
    return { name, status, doing: running ? [running.step, running.task].filter(Boolean).join(" ") : status };
  });
}

export function strip() {
  const chip = ({ name, status, doing }) =>
    h(
      "button.chip",
      {
        "data-key": name,
        class: status,
        "aria-pressed": state.agent === name,
        style: { "--agent": colour(name) },
        onclick: () => pickAgent(state.agent === name ? "" : name),
      },
      dot(status),
      h("span.name", name),
      h("span.doing", doing),
    );
  const agents = roster();
  // Once they no longer all fit, those at work come first.
  if (agents.length > CHIPS_IN_SIGHT) agents.sort((a, b) => (b.status === "working") - (a.status === "working"));
  const name = lastPart(state.folder);
  return [
    h("button.project", { onclick: chooseFolder, title: "Choose the project folder" }, h("span.dim", "project"), name),
    h(
      "div.chips",
      { role: "group", "aria-label": "Agents" },
      agents.length ? agents.map(chip) : h("span.dim", "no agents yet"),
    ),
    button("New run", () => newRun()),
  ];
}

export function chatHead() {
  return [
    h("h2", "Chat"),
    state.agent &&
      button(`only ${state.agent} ×`, () => pickAgent(""), { kind: "link", "aria-label": "Show all agents" }),
    h(
      "span.link-state",
      { "data-key": "link", role: "status" },
      (state.offline || state.link !== "up") && ["reconnecting ", dots()],
    ),
    h(
      "button.button.link.fill",
      { "data-key": "fill", onclick: () => set({ fullChat: !state.fullChat }) },
      state.fullChat ? "Shrink" : "Fill screen",
    ),
  ];
}

export function notices() {
  const notice = ({ text, kind, dismiss }) =>
    h(
      "div.notice",
      { class: kind, "data-key": text },
      h("span", text),
      button("×", dismiss, { kind: "link", "aria-label": "Dismiss" }),
    );
  if (state.link === "locked") return [];
  const down =
    "The console has stopped, so this page is out of date. Runs go on. Start the console again to follow them.";
  const problem = state.link === "down" ? down : state.offline;
  return [problem && h("div.notice.bad", { "data-key": "offline" }, problem), state.notices.map(notice)];
}
