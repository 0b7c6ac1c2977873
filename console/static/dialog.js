// The one modal dialog. The browser traps focus in it, closes it on Esc and gives focus back.

import { byId, h, patch } from "./dom.js";
import { button } from "./parts.js";
import { set } from "./state.js";

const dialog = byId("dialog");
let open = null;

function leave() {
  open?.closed?.();
  open = null;
  dialog.replaceChildren(); // which also unloads a preview
  set();
}

dialog.addEventListener("close", () => {
  if (!dialog.open) leave(); // else another has taken its place
});

export function closeDialog() {
  dialog.close();
}

/** `body` and `footer` are views: they are called again each time that the page is drawn. */
export function openDialog(title, body, { wide = false, footer, closed } = {}) {
  leave();
  open = { title, body, footer, closed };
  dialog.classList.toggle("wide", wide);
  drawDialog();
  dialog.showModal();
  // Shown again, the notices lie above the dialog.
  byId("notices").hidePopover();
  byId("notices").showPopover();
}

export function drawDialog() {
  if (!open) return;
  const footer = open.footer?.();
  patch(
    dialog,
    h("header", h("h2", { id: "dialog-title" }, open.title), button("Close", closeDialog)),
    h("div.body", { tabindex: -1 }, open.body()),
    footer && h("footer", footer),
  );
}

/** The buttons that end a dialog, with or without doing what it has described. */
export function choices(verb, confirmed, kind = "danger") {
  const accept = () => {
    closeDialog();
    confirmed();
  };
  return h("div.buttons", button("Cancel", closeDialog), button(verb, accept, { kind }));
}

export function confirm(title, verb, text, confirmed) {
  openDialog(title, () => h("p", text), { footer: () => choices(verb, confirmed) });
}
