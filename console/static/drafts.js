// What the user has typed or attached and not yet sent. It outlasts a change of tab, and text outlasts a reload too.

import { h } from "./dom.js";
import { button } from "./parts.js";
import { notify, set, state } from "./state.js";

const MOST_BYTES = 20_000_000;

const nameOf = (key) => `draft ${key} ${state.folder}`;
const attachments = new Map();

export const typed = (key) => sessionStorage.getItem(nameOf(key)) ?? "";

/** Makes an input or a textarea keep its text under `key`. */
export function kept(key, control) {
  control.value = typed(key);
  control.dataset.draft = key;
  control.oninput = ({ target }) => sessionStorage.setItem(nameOf(key), target.value);
  return control;
}

export function discard(...keys) {
  for (const key of keys) {
    sessionStorage.removeItem(nameOf(key));
    attachments.delete(nameOf(key));
    for (const control of document.querySelectorAll("[data-draft]")) {
      if (control.dataset.draft === key) control.value = "";
    }
  }
  set();
}

const attached = (key) => attachments.get(nameOf(key)) ?? [];

function keep(key, files) {
  attachments.set(nameOf(key), files);
  set();
}

function attach(key, files) {
  const all = [...attached(key), ...files];
  if (all.reduce((sum, file) => sum + file.size, 0) <= MOST_BYTES) keep(key, all);
  else notify(`That is too large: the limit is ${MOST_BYTES / 1e6} MB for all attachments.`, "bad");
}

function take(key, event, { files }) {
  if (!files.length) return;
  event.preventDefault();
  attach(key, files);
}

/** A file that misses a field goes to the form in view, or else to the prompt. The browser would open it instead. */
export function catchDrops() {
  document.addEventListener("dragover", (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
  document.addEventListener("drop", (event) => {
    if (event.defaultPrevented) return;
    const field = [...document.querySelectorAll("[data-draft]")].find((each) => each.ondrop && each.checkVisibility());
    take(field?.dataset.draft ?? "prompt", event, event.dataTransfer);
  });
}

/** The handlers by which a field takes files that are pasted or dropped into it. */
export function takesFiles(key) {
  // Cells that are copied from a spreadsheet come as text and as a picture, and the text is what is meant.
  const isRichText = (data) => data.types.includes("text/html") && data.types.includes("text/plain");
  const onpaste = (event) => {
    if (!isRichText(event.clipboardData)) take(key, event, event.clipboardData);
  };
  return { onpaste, ondrop: (event) => take(key, event, event.dataTransfer) };
}

export function attaching(key) {
  const onchange = ({ target }) => {
    attach(key, target.files);
    target.value = "";
  };
  const without = (file) => attached(key).filter((other) => other !== file);
  const chip = (file) =>
    button(`${file.name} ×`, () => keep(key, without(file)), { kind: "attached", "aria-label": `Remove ${file.name}` });
  return h(
    "div.attaching",
    h("input", { type: "file", multiple: true, hidden: true, onchange }),
    button("Attach", (event) => event.target.previousSibling.click(), { kind: "link", title: "Or paste a screenshot" }),
    attached(key).map(chip),
  );
}

function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: reader.result.split(";base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error(`Cannot read ${file.name}. Remove it, and attach it again.`));
    reader.readAsDataURL(file);
  });
}

/** The attachments as the server takes them. */
export const uploads = (key) => Promise.all(attached(key).map(encoded));
