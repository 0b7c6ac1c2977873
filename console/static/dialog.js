// The one modal dialog. The browser traps focus in it, closes it on Esc and gives focus back.

import { byId, h, patch } from "./dom.js";
import { button } from "./parts.js";

const dialog = byId("dialog");
let content = null;

dialog.addEventListener("close", () => {
  if (dialog.open) return; // another has taken its place
  content = null;
  dialog.replaceChildren(); // which also unloads a preview
});

export function closeDialog() {
  content = null;
  dialog.close();
}

/** `body` is a view: it is called again each time that the page is drawn. */
export function openDialog(title, body, { wide = false } = {}) {
  content = () => [
    h("header", h("h2", { id: "dialog-title" }, title), button("Close", closeDialog)),
    h("div.body", body()),
  ];
  dialog.classList.toggle("wide", wide);
  dialog.replaceChildren();
  drawDialog();
  dialog.showModal();
  // Shown again, the notices lie above the dialog.
  byId("notices").hidePopover();
  byId("notices").showPopover();
}

export function drawDialog() {
  if (content) patch(dialog, content());
}

export function confirm(title, verb, body, confirmed) {
  const accept = () => {
    closeDialog();
    confirmed();
  };
  const choices = () => h("div.buttons", button("Cancel", closeDialog), button(verb, accept, { kind: "danger" }));
  openDialog(title, () => [body(), choices()]);
}
