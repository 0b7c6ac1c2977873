// Looking at what a run has built. An agent's command runs only when the user asks.

import { perform } from "../controls.js";
import { closeDialog, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { answered, button, dots, empty } from "../parts.js";
import { asked, forget, set } from "../state.js";

const SANDBOX = "allow-scripts allow-same-origin allow-forms allow-modals";
let starting = false;

export function showPreview(run) {
  forget("preview");
  const body = () => answered(asked("preview", { run }), (answer) => preview(run, answer));
  openDialog("Preview", body, { wide: true });
}

const link = (url) => h("a", { href: url, target: "_blank", rel: "noreferrer" }, url);

function preview(run, { found, folder, url }) {
  if (!found) return empty("This run made nothing to preview: it named no command, page or address.");
  if (found.kind === "address") return h("p", "The agents point to ", link(url));
  if (url) return served(url, found);
  const command = h("pre.code", found.command);
  if (found.kind === "command") return [h("p", "The agents say to run this in ", h("code", folder)), command];
  const start = async () => {
    starting = true;
    set();
    await perform("run_preview", { run, command: found.command });
    starting = false;
  };
  return [
    h("p", `The agents say that this serves it on port ${found.port}. It would run as you.`),
    command,
    h("div.buttons", starting && dots(), button("Run it", start, { kind: "primary", disabled: starting })),
  ];
}

function served(url, { why }) {
  const stop = () => {
    closeDialog();
    perform("stop_preview");
  };
  return [
    h("div.spread", h("p", link(url), h("span.dim", ` · ${why}`)), button("Stop preview", stop)),
    h("iframe.preview", { src: url, title: "Preview", sandbox: SANDBOX }),
  ];
}
