// The top of the page: the table, whether it is saved, what went wrong if not, and what is on screen.

import { chip, guessChip } from "./classes.js";
import { $, counted, el, fill, toast } from "./dom.js";
import { chipsOf } from "./grid.js";
import { openPredictions } from "./marking.js";
import { offer } from "./recovery.js";
import { settle } from "./saving.js";
import { isEmpty, sheetOf } from "./sheets.js";
import { isTimed, on, set, state } from "./state.js";

function wording({ status, message }, unsaved) {
  const edits = counted(unsaved, "unsaved edit");
  const keeper = state.saving.isKept
    ? `This browser keeps ${edits}.`
    : `Keep this tab open: it has ${edits}.`;
  const kept = unsaved ? keeper : "All edits are saved.";
  if (status !== 0 && status !== 403)
    return `${message} ${kept} Saving goes on once that is put right.`;
  const port = state.saving.isKept ? "" : ` with --port ${location.port}`;
  const next = status
    ? "Open the new address that it printed"
    : `Run the command again${port}, and open its address`;
  return `The server has ${status ? "been started again" : "stopped"}. ${kept} ${next} to go on.`;
}

function banner([text, choices = {}]) {
  const button = ([word, act]) =>
    el("button", { onclick: () => act()?.catch((error) => toast(error.message)) }, word);
  return el("div", {}, el("p", {}, text), Object.entries(choices).map(button));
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
  const refusals = refused.map((each) => [
    `Not saved: ${each.name}. ${each.reason}`,
    {
      ...(each.clash && { "Use mine": () => settle(each, true) }),
      "Discard mine": () => settle(each, false),
    },
  ]);
  const banners = [problem && [wording(problem, waiting)], offer(), ...refusals].filter(Boolean);
  if (shown !== (shown = JSON.stringify([banners, refused, state.table.undone])))
    fill($("#banners"), banners.map(banner));
});

on("table", () => {
  const { file, kind } = state.table;
  Object.assign($("#file"), { textContent: file.split(/[\\/]/).at(-1), title: file });
  document.title = `${$("#file").textContent} · vidspan review`;
  $("#kinds").hidden = !isEmpty(state.table);
  for (const button of $("#kinds").children) button.ariaPressed = button.dataset.given === kind;
  if (document.body.dataset.kind === kind) return;
  document.body.dataset.kind = kind;
  set({ view: kind === "videos" ? "grid" : "player", focus: null, entry: null });
});

on("view", () => {
  $("#grid").hidden = state.view !== "grid";
  $("#player").hidden = state.view === "grid";
});

// Over the picture: the labels and predictions at the playhead.
on("table frame clock focus predictions looks", () => {
  const { clock, entry, focus, frame, place, predictions } = state;
  if (!(clock && sheetOf())) return fill($("#now"));
  if (!isTimed()) return fill($("#now"), chipsOf({ place, entry, guess: predictions }));
  const here = (things) => things.filter((each) => clock.holds(each, frame));
  const begun = focus?.kind === "begun" && focus.label ? [{ ...focus, columns: state.who }] : [];
  const bouts = [...here(sheetOf().bouts), ...begun];
  const guesses = here(openPredictions()).filter(
    (each) => !bouts.some((bout) => bout.label === each.label),
  );
  const by = ({ columns }) =>
    [columns.subject, columns.rater !== state.who.rater && columns.rater].filter(Boolean);
  fill(
    $("#now"),
    bouts.map((bout) => chip(bout.label, ["", ...by(bout)].join(" · "))),
    guesses.map(guessChip),
  );
});
