// The browser's own notices, for when something needs the user and they are looking elsewhere.

import { showRun } from "./controls.js";
import { firstLine, lastPart } from "./format.js";
import { notify, set, state } from "./state.js";

const ENDINGS = { waiting: "A run waits for you", failed: "A run has failed", ready: "Work is ready for you" };

export const alerting = () => localStorage.getItem("alerts") === "on" && window.Notification?.permission === "granted";

export async function setAlerts(on) {
  if (on && (await window.Notification?.requestPermission()) !== "granted") {
    notify("The browser blocks notices from this page. Allow them in its settings for this site.", "bad");
  }
  localStorage.setItem("alerts", on ? "on" : "off");
  set();
}

function show(run, title, body) {
  if (!alerting() || document.hasFocus()) return;
  // With one tag for each run, several open tabs make one notice.
  const notice = new Notification(`${lastPart(state.folder)}: ${title}`, { body: firstLine(body), tag: run });
  notice.onclick = () => {
    window.focus();
    showRun(run);
  };
}

export function alertAtEnd({ type, run, outcome, reason }) {
  if (type === "run:finished" && ENDINGS[outcome]) show(run, ENDINGS[outcome], reason);
}

/** From the pictures and not from events, since an action that a flag approves at once needs nobody. */
export function alertAtActions(before, after) {
  const known = new Set(before.map((action) => action.id));
  for (const { id, run, summary } of after) if (!known.has(id)) show(run, "Your approval is needed", summary);
}
