// Looking at what a run has built. An agent's command runs only when the user asks.

import { perform } from "../controls.js";
import { closeDialog, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { link } from "../markdown.js";
import { badge, button, dots, empty } from "../parts.js";
import { call, set, state } from "../state.js";

const SANDBOX = "allow-scripts allow-same-origin allow-forms allow-modals";

/** This tab's preview of each run, with the commit that it shows. */
const own = new Map();
let lastLook = 0;

export async function lookAtPreviews() {
  const look = ++lastLook;
  const previews = state.picture && (await call("previews").catch(() => null));
  if (previews && look === lastLook && (previews.length || state.previews.length)) set({ previews });
}

const find = (id) => state.previews.find((preview) => preview.id === id);
const stop = (id) => perform("stop_preview", { id }).then(lookAtPreviews);

export async function showPreview({ run, tip }) {
  const earlier = own.get(run);
  const kept = earlier && find(earlier.id);
  if (kept && earlier.tip === tip && kept.state !== "ended") {
    show(kept.id);
    return;
  }
  if (kept) await stop(kept.id);
  const preview = (await perform("open_preview", { run }))?.value;
  if (!preview) return;
  own.set(run, { id: preview.id, tip });
  await lookAtPreviews();
  if (!find(preview.id)) state.previews.push(preview); // a later look has overtaken that one
  show(preview.id);
}

function show(id) {
  // One that serves nothing is of no use once it is out of sight, unless the user is to run its command by hand.
  const closed = () => {
    const preview = find(id);
    if (preview?.state === "idle" && preview.found?.kind !== "command") stop(id);
  };
  const body = () => (find(id) ? content(find(id)) : empty("This preview was stopped."));
  openDialog(`Preview of run ${find(id).run}`, body, { wide: true, closed });
}

function stopButton(id, label = "Stop preview") {
  return button(label, () => stop(id).then(closeDialog));
}

function content({ id, found, folder, url, state: stage, problem }) {
  if (!found) return empty("This run made nothing to preview: it named no command, page or address.");
  if (found.kind === "address") return h("p", "The agents point to ", link(found.url, found.url));
  if (stage === "ended") return [h("p.problem", problem), h("div.buttons", stopButton(id, "Dismiss"))];
  if (stage === "serving") return served(id, url, found);
  const command = h("pre.code", found.command);
  if (found.kind === "command") return [h("p", "The agents say to run this in ", h("code", folder)), command];
  if (stage === "starting") {
    const waiting = h("p", dots(), ` Setting it up, and waiting for an answer on port ${found.port}.`);
    return [waiting, command, h("div.buttons", stopButton(id, "Cancel"))];
  }
  const start = () => {
    find(id).state = "starting";
    perform("run_preview", { id }).then(lookAtPreviews);
  };
  return [
    h("p", `The agents say that this serves it on port ${found.port}. It runs in a private copy of the run's work.`),
    command,
    h("div.buttons", button("Run it", start, { kind: "primary" })),
  ];
}

function served(id, url, { why }) {
  // An agent's server may let the browser cache its page, and the next preview may have the same port.
  const fresh = `${url}?preview=${id}`;
  return [
    h("div.spread", h("p", link(fresh, url), h("span.dim", ` · ${why}`)), stopButton(id)),
    h("iframe.preview", { src: fresh, title: "Preview", sandbox: SANDBOX }),
  ];
}

/** A line for each preview of this project, whichever tab has opened it. */
export function openPreviews() {
  return state.previews.map(({ id, run, url, state: stage }) =>
    h(
      "li",
      { "data-key": id },
      h("span", `Preview of run ${run} `, badge(stage), " ", stage === "serving" && h("span.dim", url)),
      button("Show", () => show(id), { kind: "link" }),
      button(stage === "ended" ? "Dismiss" : "Stop", () => stop(id), { kind: "link" }),
    ),
  );
}
