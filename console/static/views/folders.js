// Choosing the project folder.

import { perform } from "../controls.js";
import { closeDialog, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { openFolder } from "../feed.js";
import { count, lastPart } from "../format.js";
import { answered, badge, button, empty, form } from "../parts.js";
import { asked, forget, set, state } from "../state.js";

let path = "";

function go(to) {
  path = to;
  set();
}

function open(folder) {
  closeDialog();
  openFolder(folder);
}

export function chooseFolder() {
  path = state.folder;
  forget("folders");
  const address = () =>
    form(
      ".inline",
      (fields) => go(fields.path),
      h("input", {
        name: "path",
        "data-key": path,
        value: path,
        "aria-label": "Folder",
        autocomplete: "off",
        spellcheck: "false",
      }),
      h("button.button", "Go"),
    );
  openDialog("Project folder", () => [address(), answered(asked("folders", { path }), listing)]);
}

function listing({ path: here, parent, root, empty: bare, folders, more }) {
  const entry = ({ name, path: to, repository }) =>
    h("li", h("button", { onclick: () => go(to) }, `${name}/`, repository && badge("done", "git")));
  const init = async () => (await perform("init", { path: here })) && open(here);
  return [
    h("ul.folders", parent !== here && entry({ name: "..", path: parent }), folders.map(entry)),
    more > 0 && h("p.dim", `${count(more, "more folder")} not listed. Type the path above to go to one.`),
    root &&
      h(
        "div.buttons",
        button(`Open ${lastPart(root)}`, () => open(root), { kind: "primary" }),
      ),
    !root &&
      (bare
        ? h("div.buttons", button("Run git init here", init, { kind: "primary" }))
        : empty("This folder is not in a git repository.")),
  ];
}

export function noProject() {
  return h(
    "section.start",
    h("h1.wordmark", "callboard", h("i")),
    h("p.problem", state.problem),
    h("div.buttons", button("Choose a project folder", chooseFolder, { kind: "primary" })),
  );
}
