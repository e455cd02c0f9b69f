// The steps that an edit is made of. `review/edits.py` applies the same steps to the file.

import { sheetOf } from "./state.js";
import { subtract, union } from "./stretches.js";

/** A step that no longer fits the table. With a message, insisting would not help. */
export class Clash extends Error {}

export const sameBout = (a, b) =>
  a.start === b.start && a.end === b.end && a.label === b.label && a.source === b.source;

export const classesOf = (sheet) => JSON.stringify(sheet.bouts.map((bout) => bout.label).sort());

export function apply(table, step) {
  const sheets = table.sheets[step.video];
  if (step.do === "label") {
    const sheet = sheetOf(step, table);
    const bouts = [...sheet.bouts, ...step.add];
    for (const gone of step.remove)
      bouts.splice(
        bouts.findIndex((b) => sameBout(b, gone)),
        1,
      );
    sheet.bouts = bouts;
    sheet.looked = subtract(union([...sheet.looked, ...step.look]), step.unlook);
  } else if (step.do === "arena") {
    const at = sheets.findIndex((sheet) => step.old && sheet.arena === step.old.arena);
    if (!step.old) sheets.push({ ...step.new, bouts: [], looked: [] });
    else if (step.new) sheets[at] = { ...sheets[at], ...step.new };
    else sheets.splice(at, 1);
  } else if (step.do === "class") {
    const at = step.old === null ? table.classes.length : table.classes.indexOf(step.old);
    table.classes = table.classes.toSpliced(at, 1, ...(step.new === null ? [] : [step.new]));
    for (const sheet of step.old && step.new ? Object.values(table.sheets).flat() : []) {
      sheet.bouts = sheet.bouts.map((b) => (b.label === step.old ? { ...b, label: step.new } : b));
    }
  } else table.kind = step.new;
}

export function inverse(steps) {
  return steps.toReversed().map((step) => {
    if (step.do !== "label") return { ...step, old: step.new, new: step.old };
    const { add, remove, look, unlook } = step;
    return { ...step, add: remove, remove: add, look: unlook, unlook: look, seen: undefined };
  });
}

/**
 * The steps that do the same to a table which has changed since. What is there already is left
 * out, so an edit that was saved just before the server stopped is not made twice.
 */
export function refit(table, steps, { insist = false } = {}) {
  const sheets = Object.entries(table.sheets).map(([id, own]) => [id, own.map((s) => ({ ...s }))]);
  const trial = { ...table, sheets: Object.fromEntries(sheets) };
  const fitted = [];
  for (const step of steps) {
    for (const each of FITS[step.do](trial, step, insist)) {
      apply(trial, each);
      fitted.push(each);
    }
  }
  return fitted;
}

const FITS = {
  label(table, step, insist) {
    const sheet = sheetOf(step, table);
    const isWhole = table.kind === "videos";
    const fitsKind = (bout) => (bout.start === null) === isWhole;
    if (!sheet) throw new Clash("Its video or arena is not under review now.");
    if (!step.add.every(fitsKind) || (isWhole && step.look.length)) throw new Clash();
    const has = (bout) => sheet.bouts.some((each) => sameBout(each, bout));
    const [add, remove] = [step.add.filter((bout) => !has(bout)), step.remove.filter(has)];
    const isChanged =
      remove.length < step.remove.length || (step.seen && step.seen !== classesOf(sheet));
    const missing = [...new Set(add.map((b) => b.label))].filter(
      (c) => c && !table.classes.includes(c),
    );
    if (add.length && (isChanged || missing.length) && !insist) throw new Clash();
    const replaced = insist && isWhole && add.length ? sheet.bouts : remove;
    const classes = missing.map((name) => ({ do: "class", old: null, new: name }));
    // A bout that was marked there elsewhere would no longer count.
    const staying = sheet.bouts.filter((bout) => !remove.some((each) => sameBout(each, bout)));
    const unlook = subtract(
      step.unlook,
      staying.map(({ start, end }) => [start, end]),
    );
    return [...classes, { ...step, add, remove: replaced, unlook }];
  },

  arena(table, step) {
    const find = (place) =>
      table.sheets[step.video]?.find(
        (s) => place && s.arena === place.arena && s.crop === place.crop,
      );
    const [before, after] = [find(step.old), find(step.new)];
    if (!before && (after || !step.new)) return [];
    const isUsed = !step.new && (before.bouts.length || before.looked.length);
    if (!table.sheets[step.video] || (step.old && !before) || isUsed) throw new Clash();
    return [step];
  },

  class(table, step) {
    const [before, after] = [step.old, step.new].map((name) => table.classes.includes(name));
    if (!before && (after || step.new === null)) return [];
    if (after || (step.old !== null && !before)) throw new Clash();
    return [step];
  },

  kind(table, step) {
    if (table.kind !== step.new && !isEmpty(table)) throw new Clash();
    return [step];
  },
};

export function isEmpty(table) {
  return !Object.values(table.sheets)
    .flat()
    .some((s) => s.bouts.length || s.looked.length);
}
