// The top of the page: the table, whether it is saved, and what went wrong if not.

import { $, counted, el, fill } from "./dom.js";
import { done, edit, undone } from "./history.js";
import { settle } from "./saving.js";
import { on, set, state } from "./state.js";
import { isEmpty } from "./steps.js";

function wording({ status, message }, unsaved) {
  const kept = unsaved
    ? `This browser keeps ${counted(unsaved, "unsaved edit")}.`
    : "All edits are saved.";
  if (status !== 0 && status !== 403)
    return `${message} ${kept} Saving goes on once that is put right.`;
  const next = status
    ? "Open the new address that it printed"
    : `Run the same command again, and open its address on port ${location.port}`;
  return `The server has ${status ? "been started again" : "stopped"}. ${kept} ${next} to go on.`;
}

let shown;
on("saving", () => {
  const { unsaved, refused, problem } = state.saving;
  const waiting = unsaved + refused.length;
  const status = !waiting ? "saved" : problem || refused.length ? "unsaved" : "saving";
  $("#saved").dataset.state = status;
  $("#saved").textContent = {
    saved: "Saved",
    saving: "Saving…",
    unsaved: `${counted(waiting, "edit")} not saved`,
  }[status];
  const said = problem && wording(problem, waiting);
  if (shown === (shown = JSON.stringify([said, refused]))) return;
  const banners = refused.map((each) =>
    el(
      "div",
      {},
      el("p", {}, `Not saved: ${each.name}. ${each.reason}`),
      each.clash && el("button", { onclick: () => settle(each, true) }, "Save mine too"),
      el("button", { onclick: () => settle(each, false) }, "Discard mine"),
    ),
  );
  fill($("#banners"), said && el("div", {}, el("p", {}, said)), banners);
});

on("table", () => {
  const { file, kind } = state.table;
  Object.assign($("#file"), { textContent: file.split(/[\\/]/).at(-1), title: file });
  document.title = `${$("#file").textContent} · vidspan review`;
  $("[data-action=undo]").disabled = !done.length;
  $("[data-action=redo]").disabled = !undone.length;
  $("#kinds").hidden = !isEmpty(state.table);
  for (const button of $("#kinds").children) button.ariaPressed = button.dataset.kind === kind;
  if (document.body.dataset.kind === kind) return;
  document.body.dataset.kind = kind;
  set({ view: kind === "videos" ? "grid" : "player" });
});

on("view", () => {
  $("#grid").hidden = state.view !== "grid";
  $("#player").hidden = state.view === "grid";
});

for (const button of $("#kinds").children) {
  const step = () => ({ do: "kind", old: state.table.kind, new: button.dataset.kind });
  button.onclick = () => edit("changing the kind of labels", step());
}
