// The sheet of subjects, treatments and other columns. Its cells are those of the label table.

import { $, asName, dialog, el, fill, tableOf, toast } from "./dom.js";
import { edit } from "./history.js";
import { cells, sheetOf, sheetsOf } from "./sheets.js";
import { nameOf, on, placeOf, places, set, state } from "./state.js";
import { placesAfter, rearranged } from "./statements.js";

const OF_SCORING = ["rater", "observation", "offset"];
const TAKEN = [
  ...OF_SCORING,
  ..."video arena crop track start end label source group split".split(" "),
];
const added = ["subject", "treatment"];

const subjectsIn = ({ facts }) => [...new Set(facts.map((each) => each.subject).filter(Boolean))];
/** Where one subject is in the picture, everything there is about it. */
const isAbout = (sheet, nth) => (columns) =>
  subjectsIn(sheet).length < 2 || columns.subject === subjectsIn(sheet)[nth];

/** One for each subject of each place. */
const lines = () =>
  places().flatMap((place) =>
    Array.from({ length: subjectsIn(sheetOf(place)).length || 1 }, (_, nth) => ({ place, nth })),
  );

function valueOf({ place, nth }, column) {
  const sheet = sheetOf(place);
  return sheet.facts.filter(isAbout(sheet, nth)).find((each) => each[column])?.[column] ?? "";
}

/** A value from a recordings table is not in the rows that were there before it. */
function lacks(line, column) {
  const sheet = sheetOf(line.place);
  const isBare = ({ columns }) => !columns[column] && isAbout(sheet, line.nth)(columns);
  return valueOf(line, column) !== "" && sheet.rows.some(isBare);
}

/** Training holds out subjects, and knows only those that the labels name. */
export const nameSubjects = () =>
  enter(lines().map((line) => ({ line, column: "subject", value: valueOf(line, "subject") })));

/** Those that have a value somewhere. */
export function usedColumns() {
  const all = places().flatMap((place) => sheetOf(place).facts.flatMap(Object.keys));
  return [...new Set(all)].filter((name) => !OF_SCORING.includes(name));
}

function columns() {
  const all = Map.groupBy([...usedColumns(), ...added], (name) => name.toLowerCase());
  return [...new Set(["subject", ...[...all.values()].map(([name]) => name)])];
}

function changed(sheet, { line, column, value }) {
  const isIts = isAbout(sheet, line.nth);
  const old = valueOf(line, column);
  if (sheet.rows.some((row) => isIts(row.columns) && (row.columns[column] ?? old) !== old))
    throw new Error(
      `The labels of ${nameOf(sheet)} differ in ${column}, so they stay as they are.`,
    );
  const others = subjectsIn(sheet).filter((name) => name !== old);
  if (column === "subject" && others.length && (!value || others.includes(value)))
    throw new Error(`Each subject of ${nameOf(sheet)} needs a name of its own.`);
  const put = (each) => (isIts(each) ? cells(each, { [column]: value }) : each);
  const rows = sheet.rows.map((row) => ({ ...row, columns: put(row.columns) }));
  return { ...sheet, rows, facts: (sheet.facts.length ? sheet.facts : [{}]).map(put) };
}

/** `typed` are {line, column, value}, and become one edit. */
function enter(typed) {
  const isNew = ({ line, column, value }) => value !== valueOf(line, column) || lacks(line, column);
  const news = typed.filter((each) => each.line && each.column && isNew(each));
  try {
    const changes = [...Map.groupBy(news, ({ line }) => line.place.video)].map(([video, all]) => {
      const of = (sheet) => all.filter(({ line }) => sheetOf(line.place) === sheet);
      return rearranged(
        video,
        sheetsOf(video).map((sheet) => of(sheet).reduce(changed, sheet)),
      );
    });
    if (changes.length) edit(`changing the ${news[0].column}`, changes, placesAfter(changes));
  } catch (error) {
    toast(error.message);
  }
  set({ table: state.table });
}

function input(all, names, row, across) {
  const cell = (text, down = 0, right = 0) => {
    return { line: all[row + down], column: names[across + right], value: asName(text) };
  };
  const onpaste = (event) => {
    const text = event.clipboardData.getData("text").replace(/\r?\n$/, "");
    if (!/[\t\n]/.test(text)) return;
    event.preventDefault();
    const pasted = text.split(/\r?\n/).map((each) => each.split("\t"));
    enter(pasted.flatMap((texts, down) => texts.map((each, right) => cell(each, down, right))));
  };
  const onkeydown = ({ key, target }) => {
    if (key === "Enter")
      (inputs[row + 1]?.[across] ?? target)[inputs[row + 1] ? "focus" : "blur"]();
  };
  const onchange = ({ target }) => enter([cell(target.value)]);
  const label = `${names[across]} of ${nameOf(all[row].place)}`;
  return el("input", { "aria-label": label, onchange, onpaste, onkeydown });
}

let [inputs, layout] = [[], null];
on("table isStudy", () => {
  if (!state.isStudy) return;
  const [all, names] = [lines(), columns()];
  if (layout !== (layout = JSON.stringify([all, names]))) {
    inputs = all.map((_, row) => names.map((_, across) => input(all, names, row, across)));
    const link = (place) =>
      el("button.bare", { "data-action": "open", given: placeOf(place) }, nameOf(place));
    const body = all.map(({ place }, n) => [link(place), ...inputs[n]]);
    fill($("#facts"), tableOf([["recording", ...names], ...body]));
  }
  // What is being typed stays, unless the table has another value now.
  all.forEach((line, row) =>
    inputs[row].forEach((each, across) => {
      const value = valueOf(line, names[across]);
      if (each !== document.activeElement || each.stored !== value)
        each.value = each.stored = value;
    }),
  );
});

$("#add-column").onclick = () => {
  const field = el("input", { autofocus: true, "aria-label": "Name", placeholder: "such as day" });
  const accept = () => {
    const name = asName(field.value);
    if (!name || TAKEN.includes(name.toLowerCase()))
      throw new Error("Type a name that has no other use in a label table.");
    added.push(name);
    set({ table: state.table });
  };
  dialog("Add a column", field, { button: "Add", accept });
};
