// Starts the page, draws it, and keeps its place for a reload.

import { signIn } from "./api.js";
import { drawDialog } from "./dialog.js";
import { byId, h, patch } from "./dom.js";
import { openFolder, refresh, watchExternal } from "./feed.js";
import { chatHead, notices, rail, strip } from "./frame.js";
import { drawPrompt } from "./prompt.js";
import { animated, currentRun, drawWith, set, state } from "./state.js";
import { agents } from "./views/agents.js";
import { external } from "./views/external.js";
import { noProject } from "./views/folders.js";
import { history } from "./views/history.js";
import { settings } from "./views/settings.js";
import { team } from "./views/team.js";

const VIEWS = new Map(Object.entries({ team, agents, external, history, settings }));
const TICK_MS = 1000;
const REFRESH_MS = 5000;

function view() {
  if (state.picture || state.tab === "external") return VIEWS.get(state.tab)();
  return state.problem && noProject();
}

function draw() {
  const { tab, folder, run, picture } = state;
  document.body.classList.toggle("effects", state.effects);
  document.body.classList.toggle("animated", animated());
  byId("app").classList.toggle("full-chat", state.fullChat);
  patch(byId("rail"), rail());
  patch(byId("strip"), strip());
  patch(byId("view"), h("div.page", { "data-key": `${tab} ${folder} ${tab === "team" && run}` }, view()));
  patch(byId("chat-head"), chatHead());
  patch(byId("notices"), notices());
  drawPrompt();
  drawDialog();
  watchExternal(tab === "external");
  document.title = `${picture?.actions.length ? `(${picture.actions.length}) ` : ""}Callboard`;
  if (picture) sessionStorage.setItem("place", new URLSearchParams({ home, tab, run, folder }));
}

const home = await signIn().catch(() => null);
// Not in the address, where a link from another site could choose it.
const kept = new URLSearchParams(sessionStorage.getItem("place") ?? "");
const place = kept.get("home") === home ? kept : new URLSearchParams();
byId(home ? "app" : "locked").hidden = false;
if (home) {
  byId("notices").showPopover();
  drawWith(draw);
  set({ tab: VIEWS.has(place.get("tab")) ? place.get("tab") : "team" });
  openFolder(place.get("folder") || home, place.get("run") || null);
  setInterval(() => !document.hidden && currentRun()?.outcome === null && set(), TICK_MS);
  // Edits to the settings file, hires' queues and a dead hub raise no event.
  setInterval(() => !document.hidden && refresh(), REFRESH_MS);
}
