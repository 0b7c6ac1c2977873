// Starts the page, draws it, and keeps its place in the address.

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
import { history as historyView } from "./views/history.js";
import { settings } from "./views/settings.js";
import { team } from "./views/team.js";

const VIEWS = new Map(Object.entries({ team, agents, external, history: historyView, settings }));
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
  const place = `#${new URLSearchParams({ tab, run, folder })}`;
  if (picture && place !== location.hash) history.replaceState(null, "", place);
}

const place = new URLSearchParams(location.hash.slice(1));
const home = await signIn().catch(() => null);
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
