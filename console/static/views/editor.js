// Editing a plan's tasks before approving it.

import { closeDialog, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { button, field } from "../parts.js";
import { asked, set, state } from "../state.js";

/** Edits outlast a dialog that was closed by mistake, for as long as the proposal is the same. */
let edit = { of: "", rows: [] };
let lastKey = 0;

const rowOf = (assignment) => ({ key: ++lastKey, ...assignment, after: assignment.needs.join(", ") });

export function editPlan(proposal, approve) {
  const of = JSON.stringify([state.run, proposal]);
  if (edit.of !== of) edit = { of, rows: proposal.map(rowOf) };
  const add = () => {
    edit.rows.push(rowOf({ id: "", agent: "", task: "", needs: [] }));
    set();
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    const plan = edit.rows.map(({ key, after, ...fields }) => ({
      ...fields,
      needs: after.match(/[^,\s][^,]*/g) ?? [],
    }));
    if (await approve(plan)) closeDialog();
  };
  const body = () => h("form.stack", { id: "plan-editor", onsubmit }, edit.rows.map(task), agentNames());
  const footer = () =>
    h(
      "div.buttons",
      button("Add a task", add),
      h("button.button.primary", { form: "plan-editor", disabled: !edit.rows.length }, "Approve edited plan"),
    );
  openDialog("Edit the plan's tasks", body, { wide: true, footer });
}

function agentNames() {
  const named = [...(asked("choices").value?.roles ?? []), ...state.picture.team.hires];
  const options = named.map(({ name }) => h("option", { value: name }));
  return h("datalist", { id: "agent-names" }, options);
}

function task(row, place) {
  const input = (name, attributes) => {
    const oninput = ({ target }) => (row[name] = target.value);
    return h("input", { value: row[name], autocomplete: "off", oninput, ...attributes });
  };
  // The lead's title was for the lead's text.
  const reword = ({ target }) => Object.assign(row, { task: target.value, title: "" });
  const remove = () => {
    edit.rows.splice(place, 1);
    set();
  };
  return h(
    "fieldset.assignment",
    { "data-key": row.key, "aria-label": `Task ${place + 1}` },
    field("Id", input("id")),
    field("Agent", input("agent", { required: true, list: "agent-names" })),
    field("After these ids", input("after")),
    button("Remove", remove, { kind: "danger" }),
    field("What to do", h("textarea", { rows: 3, required: true, oninput: reword }, row.task)),
  );
}
