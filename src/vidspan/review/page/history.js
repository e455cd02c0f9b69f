// Making edits, undoing them and redoing them.

import { toast } from "./dom.js";
import { reveal } from "./player.js";
import { save } from "./saving.js";
import { isTimed, placeOf, set, sheetOf, state } from "./state.js";
import { Clash, classesOf, inverse, refit } from "./steps.js";
import { intersect, subtract } from "./stretches.js";

export const done = [];
export const undone = [];

/** `name` follows "Undid". */
export function edit(name, ...steps) {
  if (!steps.length) return;
  // A model may propose a class that the table lacks.
  const used = new Set(steps.flatMap((step) => step.add ?? []).map((bout) => bout.label));
  const lacking = [...used].filter((label) => label && !state.table.classes.includes(label));
  steps.unshift(...lacking.map((label) => ({ do: "class", old: null, new: label })));
  done.push({ name, steps });
  undone.length = 0;
  save({ name, steps });
}

/** A step on one recording. It names only the time that changes, so that it can be undone. */
export function relabel(place, { add = [], remove = [], look = [], unlook = [] }) {
  const sheet = sheetOf(place);
  return {
    do: "label",
    ...placeOf(place),
    add,
    remove,
    look: subtract(look, sheet.looked),
    unlook: intersect(unlook, sheet.looked),
    seen: isTimed() ? undefined : classesOf(sheet),
  };
}

function turnBack(from, to, verb) {
  const last = from.pop();
  if (!last) return;
  try {
    const turned = { name: last.name, steps: refit(state.table, inverse(last.steps)) };
    to.push(turned);
    set({ selected: null });
    save(turned);
    toast(`${verb} ${last.name}.`);
    const step = turned.steps.find((each) => each.do === "label");
    if (step && isTimed()) {
      const [bout] = [...step.add, ...step.remove];
      const [start, end] = bout
        ? [bout.start, bout.end]
        : ([...step.look, ...step.unlook][0] ?? []);
      if (start !== undefined && sheetOf(step)) reveal(step, { start, end });
    }
  } catch (error) {
    if (!(error instanceof Clash)) throw error;
    toast(`That label was changed elsewhere since ${last.name}, so it stays as it is.`);
  }
}

export const undo = () => turnBack(done, undone, "Undid");
export const redo = () => turnBack(undone, done, "Redid");
