// What the user can have done. A refusal becomes a notice.

import { discard, uploads } from "./drafts.js";
import { openRun, refresh } from "./feed.js";
import { askAgain, call, NEW_DRAFT, notify, set, state } from "./state.js";

const SLOW_MS = 3000;
const underWay = new Set();

/**
 * Returns `{ value }`, or null after a refusal. A double click asks once.
 * `done` is a notice of success. The files of `draft` go along, and it is discarded on success.
 */
export async function perform(name, fields = {}, { done, draft } = {}) {
  const key = JSON.stringify([name, fields]);
  if (underWay.has(key)) return null;
  underWay.add(key);
  let slow;
  const timer = setTimeout(() => (slow = notify("Still at it. This is taking longer than usual.", "warn")), SLOW_MS);
  try {
    const value = await call(name, draft ? { ...fields, files: await uploads(draft) } : fields);
    if (done) notify(done);
    if (draft) discard(draft);
    return { value };
  } catch (error) {
    notify(error.message, "bad");
    return null;
  } finally {
    clearTimeout(timer);
    slow?.dismiss();
    underWay.delete(key);
    refresh();
    askAgain();
  }
}

/** Performs something that sets a run going, and makes that run the open one. */
export async function order(name, fields, options) {
  const result = await perform(name, fields, options);
  if (result?.value && result.value !== state.run) openRun(result.value);
  return result;
}

/** The fields that say who does a request. `mode` is "team", "solo" or "@name". */
export const staffing = (mode) => ({ agent: mode.startsWith("@") ? mode.slice(1) : "", solo: mode === "solo" });

export async function startRun(request, draft, mode = state.draft.mode) {
  const { parallel, budget, hold } = state.draft;
  const limits = { parallel: parallel ? Number(parallel) : null, budget: budget ? Number(budget) : null };
  const result = await order("start", { request, ...staffing(mode), ...limits, no_merge: hold }, { draft });
  // What the user authorised was for this run alone.
  if (result) set({ tab: "team", draft: NEW_DRAFT });
  return result;
}

export function newRun(mode = state.draft.mode) {
  set({ tab: "team", fullChat: false, draft: { ...state.draft, mode }, focus: "request" });
  openRun("");
}

export function showRun(run) {
  set({ tab: "team", fullChat: false });
  if (run !== state.run) openRun(run);
}
