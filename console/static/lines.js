// What each event says in the chat. One that is missing here is not shown there.

import { h } from "./dom.js";
import { clock, duration, short } from "./format.js";
import { markdown } from "./markdown.js";
import { badge, fold, issues } from "./parts.js";

const SCOPES = { base: "the base commit", queue: "the merge queue", final: "the final tree" };

const note = (text, kind = "note") => ({ kind, body: text });
const more = (text) => text && h("div.words", text);
const output = (text) => text && fold("output", h("pre.output", text));

/** A question has just been shown as a message of its own. */
function ending({ outcome, reason, offers = [] }) {
  const asks = offers.some((offer) => offer.order === "answer");
  return { kind: "outcome", body: [badge(outcome), " ", !asks && h("span.words", reason)] };
}

const LINES = {
  "run:started": ({ request, uncommitted }) => ({
    from: "user",
    body: [
      markdown(request),
      uncommitted.length > 0 && h("div.warn", `Agents will not see these uncommitted files: ${uncommitted.join(", ")}`),
    ],
  }),
  "run:finished": ending,
  "run:changed": ending,
  "sandbox:missing": ({ why }) => note(`There is no sandbox: ${why}. Checks run with all your rights.`, "bad"),
  "team:phase": ({ phase }) => note(`phase: ${phase}`, "phase"),
  "team:chat": ({ agent, to, kind, text }) => ({
    from: agent,
    words: (to === "user" || kind === "status") && text,
    kind: agent ? "" : "note",
    body: [to && to !== "user" && h("span.dim", `@${to} `), markdown(text)],
  }),
  "task:queued": ({ task, position }) => note(`${task} waits for its turn, at place ${position}`),
  "task:failed": ({ task, reason, origin }) => note([`${task} failed (${origin})`, more(reason)], "bad"),
  "task:retrying": ({ task, agent, cause, until }) =>
    note(`${task || agent} goes back to ${agent}: ${cause}${until ? `, at ${clock(until)}` : ""}`, "warn"),
  "check:finished": ({ scope, task, passed, command, seconds, output: text }) =>
    command &&
    note([
      `check on ${SCOPES[scope] ?? task} `,
      h("span", { class: passed ? "good" : "bad" }, passed ? "passed" : "failed"),
      ` in ${duration(seconds)}`,
      !passed && output(text),
    ]),
  "gate:verdict": ({ gate, task, passed, issues: list }) =>
    note([`${gate} of ${task} `, badge(passed ? "pass" : "fail"), issues(list)]),
  "worktree:merged": ({ task, commit }) => note(`${task} is on the run branch as ${short(commit)}`),
  "approval:needed": ({ summary }) => note(["for approval: ", h("span.words", summary)], "warn"),
  "approval:decided": ({ action, approved, by }) => note(`${action} ${approved ? "approved" : "denied"} by ${by}`),
  "limit:reached": ({ limit, detail }) => note([`limit reached: ${limit}`, more(detail)], "warn"),
  "actor:restarted": ({ actor, reason }) => note([`${actor} was restarted`, more(reason)], "warn"),
  "node:lost": ({ node }) => note(`node ${node} was lost`, "warn"),
};

export const describe = (event) => LINES[event.type]?.(event) || null;
