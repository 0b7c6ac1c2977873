// What the user can have done. A refusal becomes a notice.

import { confirm } from "./dialog.js";
import { h } from "./dom.js";
import { openRun, refresh } from "./feed.js";
import { short } from "./format.js";
import { askAgain, call, NEW_DRAFT, notify, set, state } from "./state.js";

const underWay = new Set();

/** Returns `{ value }`, or null after a refusal. A double click asks once. */
export async function perform(name, fields = {}, done = "") {
  const key = JSON.stringify([name, fields]);
  if (underWay.has(key)) return null;
  underWay.add(key);
  try {
    const value = await call(name, fields);
    if (done) notify(done);
    return { value };
  } catch (error) {
    notify(error.message, "bad");
    return null;
  } finally {
    underWay.delete(key);
    refresh();
    askAgain();
  }
}

/** Performs something that sets a run going, and shows that run. */
export async function order(name, fields) {
  const result = await perform(name, fields);
  if (result && result.value !== state.run) openRun(result.value);
  return result;
}

export async function startRun(request, agent = "") {
  const { mode, parallel, budget, hold } = state.draft;
  const result = await order("start", {
    request,
    agent: agent || (mode.startsWith("@") ? mode.slice(1) : ""),
    solo: !agent && mode === "solo",
    parallel: parallel ? Number(parallel) : null,
    budget: budget ? Number(budget) : null,
    no_merge: hold,
  });
  // What the user authorised was for this run alone.
  if (result) set({ tab: "team", draft: NEW_DRAFT });
  return result;
}

export function newRun() {
  set({ tab: "team", fullChat: false });
  openRun("");
}

/** Landings are undone newest first, so it is refused unless the newest is `agent`'s, if one is given. */
export async function undo(agent) {
  const { commits, agents } = (await perform("landing"))?.value ?? {};
  if (!commits) return;
  if (!commits.length) return notify("There is no landing to undo on this branch.", "bad");
  if (agent && !agents.includes(agent)) {
    return notify(`Only the last landing can be undone, and ${agent} had no part in it.`, "bad");
  }
  const body = () => [
    h("p", "New commits will take these back. History is not rewritten."),
    h(
      "ul.commits",
      commits.map(({ id, subject }) => h("li", h("code", short(id)), " ", subject)),
    ),
  ];
  confirm("Undo the last landing?", "Undo", body, () =>
    perform("undo", { commits: commits.map(({ id }) => id) }, "The landing was undone."),
  );
}
