// What the page knows, and when it is drawn again.

import { post } from "./api.js";
import { Turns } from "./turns.js";

export const NEW_DRAFT = { mode: "team", parallel: "", budget: "", hold: false };

export const state = {
  // Kept, so that a reload comes back to the same place.
  tab: "team",
  folder: "",
  run: "",
  // From the server.
  picture: null,
  turns: new Turns(),
  verdicts: [],
  /** Null while it is not known. */
  external: null,
  previews: [],
  problem: "",
  link: "up",
  /** Why the project's events do not come, though the console answers. */
  offline: "",
  // Chosen on the page.
  agent: "",
  task: "",
  /** Where the prompt sends: "run", "new", or "" for wherever words are expected. */
  aim: "",
  /** The id of the element that takes focus once it is drawn. */
  focus: "",
  fullChat: false,
  draft: NEW_DRAFT,
  effects: localStorage.getItem("effects") !== "off",
  notices: [],
};

let draw = () => {};
let due = false;

export function drawWith(drawing) {
  draw = drawing;
}

function drawIfDue() {
  if (!due) return;
  due = false;
  draw();
}

export function set(changes = {}) {
  Object.assign(state, changes);
  // Keys that were typed before the next frame would miss the field.
  if (changes.focus) queueMicrotask(drawIfDue);
  // A hidden tab gets no frames, yet its title must still say when the user is needed.
  else if (!due) (document.hidden ? setTimeout : requestAnimationFrame)(drawIfDue);
  due = true;
}

export const call = (name, fields) => post(name, state.folder, fields);
export const currentRun = () => (state.picture?.run?.run === state.run ? state.picture.run : null);
export const hired = (name) => state.picture?.team.hires.find((hire) => hire.name === name);
export const animated = () => state.effects && !matchMedia("(prefers-reduced-motion: reduce)").matches;

export function notify(text, kind = "good") {
  const notice = { text, kind, dismiss: () => set({ notices: state.notices.filter((other) => other !== notice) }) };
  set({ notices: [...state.notices.filter((other) => other.text !== text).slice(-2), notice] });
  setTimeout(notice.dismiss, kind === "good" ? 4000 : 20000);
  return notice;
}

const answers = new Map();

/** For a view: the latest `{ value, error }` of a query, which is sent again whenever `version` changes. */
export function asked(name, fields = {}, version = "") {
  const subject = JSON.stringify([state.folder, fields]);
  if (answers.get(name)?.subject !== subject) answers.set(name, { subject });
  const answer = answers.get(name);
  if (answer.version !== version && !answer.busy) {
    Object.assign(answer, { version, busy: true });
    call(name, fields)
      .then((value) => Object.assign(answer, { value, error: "" }))
      .catch((error) => Object.assign(answer, { error: error.message }))
      .finally(() => {
        answer.busy = false;
        set();
      });
  }
  return answer;
}

/** For a dialog, which must not open on the answer that it had last time. */
export const forget = (name) => answers.delete(name);

export function askAgain() {
  for (const answer of answers.values()) answer.version = null;
  set();
}
