// Keeps the state in step with the hub: the picture, the open run's past, and the events that follow it.

import { alertAtActions, alertAtEnd } from "./alerts.js";
import { follow } from "./api.js";
import * as chat from "./chat.js";
import { byId } from "./dom.js";
import { typed } from "./drafts.js";
import { askAgain, call, currentRun, NEW_DRAFT, notify, set, state } from "./state.js";
import { Turns } from "./turns.js";

const OUTPUT = new Set(["log:append", "agent:activity"]);
const FIRST_DEPTH = 300;
const REST_MS = 50;

let unfollow = () => {};
/** The last event that the open run has taken in. */
let seen = 0;
/** While a run's past is on its way: the events that have come meanwhile. */
let early = null;
/** The changes of tasks' states that are newer than the picture. */
let moves = [];

/** Opens a project at `run`: an id, "" for a new one, or null for the latest. */
export async function openFolder(folder, run = null) {
  unfollow();
  unfollow = () => {};
  set({
    folder,
    run: "",
    picture: null,
    problem: "",
    offline: "",
    agent: "",
    task: "",
    draft: NEW_DRAFT,
    previews: [],
  });
  const picture = await call("picture", { run: run ?? "" }).catch((error) => set({ problem: error.message }));
  if (state.folder !== folder) return;
  if (!picture) return run ? openFolder(folder) : openRun("");
  set({ picture, folder: picture.root });
  let after = picture.team.seq;
  unfollow = follow(() => `events/${after}`, picture.root, {
    opened: () => {
      set({ offline: "" });
      refresh();
    },
    lost: (problem) => set({ offline: problem }),
    heard: (events) => {
      after = events.at(-1).seq;
      events.forEach(alertAtEnd);
      hear(events);
    },
  });
  await openRun(run ?? picture.run?.run ?? "");
}

export async function openRun(run, depth = FIRST_DEPTH) {
  const waiting = (early = []);
  if (run !== state.run) set({ run, aim: "", agent: "", task: "", turns: new Turns(), verdicts: [] });
  if (!currentRun()) refresh();
  const nothing = { events: [], from: 0, seq: 0 };
  const past = run ? await call("past", { run, depth }).catch((error) => notify(error.message, "bad")) : null;
  if (early !== waiting) return;
  const { events, from, more, seq } = past ?? nothing;
  early = null;
  set({ turns: new Turns(), verdicts: [] });
  chat.reset(more ? () => openRun(run, depth * 4) : null);
  for (const event of events) take(event, { shown: event.seq >= from, live: false });
  seen = seq;
  hear(waiting);
}

function take(event, { shown, live }) {
  const ended = state.turns.take(event);
  if (event.type === "gate:verdict") state.verdicts.push(event);
  ended.forEach(chat.endTurn);
  if (shown) chat.add(event, live);
}

function hear(events) {
  for (const event of events) {
    if (event.type === "run:started" && event.run !== state.run && idle()) openRun(event.run);
    if (early) early.push(event);
    else if (event.run === state.run && state.run && event.seq > seen) take(event, { shown: true, live: true });
    if (event.type === "task:state") moves.push(event);
    if (event.type === "run:finished") askAgain();
  }
  if (events.every((event) => OUTPUT.has(event.type))) return;
  show(state.picture);
  refresh();
}

/** A task moves in the graph as soon as its event comes, without waiting for the next picture. */
function show(picture) {
  moves = moves.filter((move) => move.seq > picture.team.seq && move.run === picture.run?.run);
  const states = new Map(moves.map((move) => [move.task, move.state]));
  for (const task of picture.run?.tasks ?? []) task.state = states.get(task.id) ?? task.state;
  alertAtActions(state.picture.actions, picture.actions);
  set({ picture });
}

/** Whether a run that began elsewhere may take the screen: not from a run in progress, nor from under typed words. */
function idle() {
  const outcome = state.run ? currentRun()?.outcome : "answered";
  return outcome && outcome !== "waiting" && !byId("words").value && !typed("request") && !byId("dialog").open;
}

let fetching = false;
let stale = false;

/** Fetches the picture again. Calls that come meanwhile share one more fetch. */
export async function refresh() {
  stale = true;
  if (fetching || !state.picture) return;
  fetching = true;
  while (stale) {
    stale = false;
    const { folder, run } = state;
    const began = performance.now();
    const picture = await call("picture", { run }).catch(() => null); // the stream reports what is wrong
    if (picture && folder === state.folder && run === state.run) show(picture);
    // The picture of a large plan is slow to make, and must leave the machine to the agents.
    await new Promise((resolve) => setTimeout(resolve, Math.max(REST_MS, 2 * (performance.now() - began))));
  }
  fetching = false;
}

let unfollowExternal = null;

/** Other people's conversations are read only while their tab is open. */
export function watchExternal(wanted) {
  if (wanted === Boolean(unfollowExternal)) return;
  if (!wanted) {
    unfollowExternal();
    unfollowExternal = null;
    state.external = null;
    return;
  }
  let entries = new Map();
  unfollowExternal = follow(() => "external", "", {
    opened: () => (entries = new Map()),
    lost: () => set({ external: null }),
    heard: (update) => {
      entries = new Map(
        update.agents.map(({ key }) => [key, [...(entries.get(key) ?? []), ...(update.entries[key] ?? [])]]),
      );
      set({ external: update.agents.map((agent) => ({ ...agent, entries: entries.get(agent.key) })) });
    },
  });
}
