// Starts the page, draws it, and keeps its place for a reload.

import { checkLink, signIn, watchLink } from "./api.js";
import { filter } from "./chat.js";
import { closeDialog, drawDialog } from "./dialog.js";
import { byId, h, keepingFocus, patch } from "./dom.js";
import { catchDrops } from "./drafts.js";
import { openFolder, refresh, watchExternal } from "./feed.js";
import { firstLine, lastPart } from "./format.js";
import { chatHead, notices, rail, strip } from "./frame.js";
import { drawPrompt } from "./prompt.js";
import { animated, currentRun, drawWith, set, state } from "./state.js";
import { agents } from "./views/agents.js";
import { backlog } from "./views/backlog.js";
import { external } from "./views/external.js";
import { noProject } from "./views/folders.js";
import { history } from "./views/history.js";
import { needs } from "./views/needs.js";
import { lookAtPreviews, openPreviews } from "./views/preview.js";
import { settings } from "./views/settings.js";
import { team } from "./views/team.js";

const VIEWS = new Map(Object.entries({ team, backlog, agents, external, history, settings }));
const TICK_MS = 1000;
const REFRESH_MS = 5000;

function view() {
  if (state.picture || state.tab === "external") return VIEWS.get(state.tab)();
  return state.problem && noProject();
}

function title(waiting) {
  if (state.link !== "up") return "Callboard is not connected";
  const subject = state.tab === "team" ? firstLine(currentRun()?.request ?? "").slice(0, 50) : state.tab;
  const name = [subject, lastPart(state.folder), "Callboard"].filter(Boolean).join(" · ");
  return waiting ? `(${waiting}) ${name}` : name;
}

function drawParts() {
  const { tab, folder, run } = state;
  const cards = state.picture ? needs() : [];
  patch(byId("rail"), rail());
  patch(byId("strip"), strip());
  patch(byId("needs"), cards);
  patch(byId("previews"), openPreviews());
  patch(byId("view"), h("div.page", { "data-key": `${tab} ${folder} ${tab === "team" && run}` }, view()));
  patch(byId("chat-head"), chatHead());
  patch(byId("notices"), notices());
  filter();
  drawPrompt();
  drawDialog();
  document.title = title(cards.length);
}

function draw() {
  const { tab, folder, run, link } = state;
  document.body.classList.toggle("effects", state.effects);
  document.body.classList.toggle("animated", animated());
  byId("app").classList.toggle("full-chat", state.fullChat);
  // What the page last knew may no longer be so, and none of its buttons would work.
  byId("app").inert = link !== "up";
  byId("app").hidden = link === "locked";
  byId("locked").hidden = link !== "locked";
  if (link !== "up") closeDialog();
  keepingFocus(drawParts, byId("view"));
  if (state.focus && byId(state.focus)) {
    byId(state.focus).focus();
    state.focus = "";
  }
  watchExternal(tab === "external");
  if (state.picture) sessionStorage.setItem("place", new URLSearchParams({ home, tab, run, folder }));
}

function tick() {
  if (state.link !== "up") checkLink();
  else if (document.hidden) return;
  else if (state.previews.length) lookAtPreviews();
  else if (currentRun()?.outcome === null) set();
}

/** Edits to the settings file, hires' queues, a dead hub and other tabs' previews raise no event. */
function lookAgain() {
  if (document.hidden || state.link !== "up" || !state.picture) return;
  refresh();
  lookAtPreviews();
}

const home = await signIn().catch(() => null);
// Not in the address, where a link from another site could choose it.
const kept = new URLSearchParams(sessionStorage.getItem("place") ?? "");
const place = kept.get("home") === home ? kept : new URLSearchParams();
if (home) {
  byId("notices").showPopover();
  watchLink((link) => link !== state.link && set({ link }));
  catchDrops();
  drawWith(draw);
  set({ tab: VIEWS.has(place.get("tab")) ? place.get("tab") : "team" });
  openFolder(place.get("folder") || home, place.get("run") || null).then(lookAtPreviews);
  setInterval(tick, TICK_MS);
  setInterval(lookAgain, REFRESH_MS);
  window.addEventListener("focus", lookAgain);
} else {
  byId("locked").hidden = false;
}
