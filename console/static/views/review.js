// Reviewing work. Each dialog shows the commits as they were read when it opened, and its button acts on just those.

import { order, perform } from "../controls.js";
import { choices, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { count, short } from "../format.js";
import { answered, button, panel } from "../parts.js";
import { asked, notify } from "../state.js";
import { commitSection, size } from "./commit.js";

const OPEN_FILES = 8;
const MOST_OPEN_LINES = 600;

function show(title, intro, commits, run, footer) {
  const small = commits.flatMap((commit) => commit.files).filter((file) => file.added + file.removed < MOST_OPEN_LINES);
  for (const file of small.slice(0, OPEN_FILES)) file.open = true;
  const body = () => [
    h("p", intro, run && h("span.dim", " Press a line's number to comment on it.")),
    commits.length > 1 && h("ul.commits", { "aria-label": "Commits" }, commits.map(summary(run, scrollTo))),
    commits.map((commit) => commitSection(commit, run)),
  ];
  openDialog(title, body, { wide: true, footer });
}

const scrollTo = ({ id }) => document.querySelector(`.commit[data-key="${id}"]`)?.scrollIntoView();

const summary = (run, open) => (commit) =>
  h(
    "li",
    h(
      "button",
      { onclick: () => open(commit) },
      h("code", short(commit.id)),
      h("span.name", commit.subject),
      h("span.dim", run?.tasks.find((task) => task.id === commit.task)?.agent),
      size(commit.files),
    ),
  );

const read = async (name, fields) => (await perform(name, fields))?.value;
const offered = (run, wanted) => run.offers.find((offer) => offer.order === wanted && !offer.action);

function showWaiting({ run, waiting }) {
  const offer = offered(run, "merge");
  const merge = () => order("merge", { run: offer.run, commit: offer.commit });
  const verb = `Merge ${count(waiting.length, "commit")} into ${run.target}`;
  const intro = offer ? `A merge lands all of these on ${run.target}.` : "This work has passed, and has not landed.";
  show(`Work of run ${run.run}`, intro, waiting, run, () => offer && choices(verb, merge, "primary"));
}

export async function reviewWork(run) {
  const work = await read("work", { run });
  if (work?.waiting.length) showWaiting(work);
  else if (work) notify(`Run ${run} no longer holds any work.`, "bad");
}

export async function reviewRevert({ run, agent, commit }) {
  const work = await read("work", { run });
  if (!work) return;
  const commits = work.waiting.filter(({ id }) => id === commit);
  if (!commits.length) {
    notify(`That commit of ${agent} no longer waits in run ${run}.`, "bad");
    return;
  }
  const footer = () => choices(`Revert ${short(commit)}`, () => order("revert", { agent, run, commit }));
  show(`Revert the work of ${agent}?`, `This one commit is dropped from run ${run}.`, commits, work.run, footer);
}

export async function reviewUndo({ commit }) {
  const landing = await read("last_landing", { tip: commit });
  if (!landing) return;
  const { commits, run } = landing;
  const undo = () => perform("undo", { commits: commits.map(({ id }) => id) }, { done: "The landing was undone." });
  const footer = () => choices(`Undo ${count(commits.length, "commit")}`, undo);
  show("Undo the last landing?", "A new commit takes these back. History is not rewritten.", commits, run, footer);
}

export async function reviewAction({ id, summary: text }, approve) {
  const work = await read("action_work", { id });
  if (work) show("The change that waits for you", text, work.commits, work.run, () => choices("Approve", approve));
}

/** The run's commits, for the Team view. */
export function changes({ run, base, tip, landings, queued }) {
  if (base === tip && !landings.length && !queued.length) return null;
  const version = JSON.stringify([base, tip, queued, landings.map(({ tip, undone }) => [tip, undone])]);
  return panel("Changes", null, answered(asked("work", { run }, version), groups));
}

function groups({ run, waiting, landings }) {
  const group = (title, commits, open) => {
    const openAt = async (commit) => {
      await open();
      scrollTo(commit);
    };
    return [
      h("div.spread", h("h3", title), button("Review", open, { "aria-label": `Review: ${title}` })),
      h("ul.commits", commits.map(summary(run, openAt))),
    ];
  };
  const landing = ({ undone, commits }) => {
    const title = undone ? "Landed, and undone" : `Landed on ${run.target}`;
    return group(title, commits, () => show(title, "", structuredClone(commits), run));
  };
  return [waiting.length > 0 && group("Passed, not landed", waiting, () => reviewWork(run.run)), landings.map(landing)];
}
