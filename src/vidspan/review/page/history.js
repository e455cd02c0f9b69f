// Making edits, undoing them and redoing them.

import { toast } from "./dom.js";
import { Clash, inverse, near, refit, settingsOf } from "./edits.js";
import { save } from "./saving.js";
import { keyOf, matching } from "./sheets.js";
import { set, state } from "./state.js";

export const done = [];
export const undone = [];

/** `name` follows "Undid". Each change may have rows to `add` and `remove`, and settings `after`. */
export function edit(name, changes, after = {}, retrack = null) {
  const { table } = state;
  const [added, removed] = ["add", "remove"].map((key) =>
    changes.flatMap((each) => each[key] ?? []),
  );
  const same = new Set([...matching(added, removed), ...matching(removed, added)]);
  const [add, remove] = [added, removed].map((rows) => rows.filter((row) => !same.has(row)));
  if (!(add.length || remove.length || Object.keys(after).length)) return;
  // An edit of classes or arenas is of all their rows, so it has no rivals at one place.
  const seen = Object.keys(after).length ? null : near(table, [...add, ...remove]).map(keyOf);
  done.push({ name, add, remove, before: settingsOf(table, after), after, seen, retrack });
  undone.length = 0;
  save(done.at(-1));
}

function turnBack(from, to, verb) {
  const last = from.pop();
  if (!last) return;
  try {
    const turned = refit(state.table, inverse(last));
    to.push(turned);
    save(turned);
    toast(`${verb} ${last.name}.`);
    set({ turned });
  } catch (error) {
    if (!(error instanceof Clash)) throw error;
    toast(`That was changed elsewhere since ${last.name}, so it stays as it is.`);
    set({ table: state.table });
  }
}

export const undo = () => turnBack(done, undone, "Undid");
export const redo = () => turnBack(undone, done, "Redid");
