// The list of classes, and adding, renaming, merging and removing them.

import { get } from "./api.js";
import { $, asName, clockText, counted, dialog, el, fill } from "./dom.js";
import { edit } from "./history.js";
import { play } from "./player.js";
import { allSheets, classOf, everyone, factsOf, keyOf, timeOf, UNSCORED } from "./sheets.js";
import { colourOf, isTimed, on, set, shortName, state } from "./state.js";
import { restate, rowIn } from "./statements.js";

export const chip = (label, more = "", kind = "span.chip") =>
  el(
    kind,
    { "--colour": colourOf(label), title: label + more },
    (shortName(label) || "no class") + more,
  );

export const guessChip = ({ label, score }) =>
  chip(label, score ? `? ${Math.round(100 * score)}%` : "?", "span.chip.guess");

/** As `labels/names.py` has it: names that differ only in case, spacing or width are one. */
const folded = (name) =>
  name
    .normalize("NFKC")
    .toLowerCase()
    .trim()
    .replace(/(?<!\d)\s+|\s+(?!\d)/g, "");
const twinOf = (name) => state.table.classes.find((each) => folded(each) === folded(name));

function checked(text) {
  const name = asName(text);
  if (!name) throw new Error("Type a name.");
  if (name.startsWith("[")) throw new Error("A class cannot start with a square bracket.");
  return name;
}

const field = (properties) => el("input", { autofocus: true, ...properties });

/** Nobody was looking for a new class in the time that is confirmed, unless the user says so. */
export function newClass() {
  const input = field({ "aria-label": "Name", placeholder: "such as groom, or groom, rear, dig" });
  const confirmed = () =>
    allSheets().flatMap((sheet) =>
      everyone(sheet)
        .filter((who) => timeOf(sheet, who).confirmed.length)
        .map((who) => [sheet, factsOf(sheet, who)]),
    );
  const isAbsent = el("input", { type: "checkbox" });
  const accept = () => {
    const typed = input.value
      .split(",")
      .filter((each, n) => !n || each.trim())
      .map(checked);
    const names = [...Map.groupBy(typed, folded).values()].map(([name]) => name);
    const twin = names.map(twinOf).find(Boolean);
    if (twin) throw new Error(`There is a class ${twin} already.`);
    const add = (isAbsent.checked ? [] : confirmed()).flatMap(([sheet, columns]) =>
      names.map((name) => rowIn(sheet, { label: `${UNSCORED} ${name}`, columns })),
    );
    edit(`adding ${names.join(", ")}`, [{ add }], { classes: [...state.table.classes, ...names] });
  };
  const ask =
    confirmed().length > 0 &&
    el("label.row", {}, isAbsent, "It never occurs in the time that is confirmed so far");
  dialog("Add classes", [input, ask], { button: "Add", accept });
}

/** Asks for a class by the start of its name. The video waits at the frame of the key. */
export function chooseClass(title, use, useBesides = null) {
  const { playing, table } = state;
  const input = field({ "aria-label": "Class", placeholder: "The start of a class's name" });
  input.setAttribute("list", "known");
  const known = el(
    "datalist",
    { id: "known" },
    table.classes.map((value) => el("option", { value })),
  );
  const besides = el("input", { type: "checkbox" });
  const accept = () => {
    const fitting = table.classes.filter((name) => folded(name).startsWith(folded(input.value)));
    const name = twinOf(input.value) ?? (fitting.length === 1 && fitting[0]);
    if (!name)
      throw new Error(
        fitting.length ? `That fits ${fitting.join(", ")}.` : "No class starts like that.",
      );
    queueMicrotask(() => {
      (besides.checked ? useBesides : use)(name);
      if (playing && !$("dialog[open]") && ["begun", undefined].includes(state.focus?.kind)) play();
    });
  };
  const ask =
    useBesides && el("label.row", {}, besides, isTimed() ? "As a point" : "As a further class");
  dialog(title, [input, known, ask], { button: "Choose", accept });
}

/** The sheets that name one of these classes. */
const using = (...names) =>
  allSheets().filter(({ rows }) => rows.some((row) => names.includes(classOf(row))));

function renamed(sheet, old, name, isMerge) {
  const remove = (isMerge ? sheet.bouts : sheet.rows).filter((row) => classOf(row) === old);
  const moved = remove.map((row) => ({ ...row, label: row.label.slice(0, -old.length) + name }));
  if (!isMerge) return { add: moved, remove };
  const known = new Set(sheet.bouts.filter((bout) => bout.label === name).map(keyOf));
  const changes = { add: moved.filter((bout) => !known.has(keyOf(bout))), remove };
  return isTimed() ? restate(sheet, changes, (scoring) => scoring.merge(old, name)) : changes;
}

/** Another class's name merges the two, once the user has said so twice. */
export function renameClass(old) {
  const input = field({ "aria-label": "Name", value: old });
  let warned;
  const accept = () => {
    const [typed, { classes, renames }] = [checked(input.value), state.table];
    const twin = twinOf(typed) !== old && twinOf(typed);
    if (twin && warned !== (warned = twin)) {
      throw new Error(
        `There is a class ${twin} already. Press Enter again to merge ${old} into it.`,
      );
    }
    const name = twin || typed;
    const after = {
      classes: classes.flatMap((each) => (each !== old ? [each] : twin ? [] : [name])),
      renames: [...renames, [old, name, Boolean(twin)]],
    };
    const changes = using(old, name).map((sheet) => renamed(sheet, old, name, twin));
    if (name !== old) edit(`${twin ? "merging" : "renaming"} ${old}`, changes, after);
  };
  dialog(`Rename ${old} in the whole table`, input, { button: "Rename", accept });
  input.select();
}

export function removeClass(name) {
  const changes = using(name).map((sheet) => restate(sheet, {}, (scoring) => scoring.forget(name)));
  edit(`removing ${name}`, changes, {
    classes: state.table.classes.filter((each) => each !== name),
  });
}

const sums = new WeakMap();

function sumsOf(sheet) {
  const sum = (bouts) => [
    bouts.length,
    bouts.reduce((all, { start, end }) => all + end - start, 0),
  ];
  const classes = () => [...Map.groupBy(sheet.bouts, (bout) => bout.label)];
  if (!sums.has(sheet))
    sums.set(sheet, new Map(classes().map(([name, bouts]) => [name, sum(bouts)])));
  return sums.get(sheet);
}

on("table looks", () => {
  const all = allSheets().map(sumsOf);
  const rows = state.table.classes.map((name, n) => {
    const [count, seconds] = [0, 1].map((k) =>
      all.reduce((sum, each) => sum + (each.get(name)?.[k] ?? 0), 0),
    );
    const button = (text, action) =>
      el("button.bare", { "data-action": action, given: name }, text);
    return el(
      "li",
      { "data-action": "classes", given: name },
      el("kbd.class", { "--colour": colourOf(name) }, n < 9 && n + 1),
      el("span.whole", {}, name),
      el("small", {}, isTimed() ? `${counted(count, "bout")} · ${clockText(seconds)}` : count),
      el(
        "span.row",
        {},
        button("Rename", "renameClass"),
        !count && button("Remove", "removeClass"),
      ),
    );
  });
  const hint = "Add the actions that you want to find. Each gets a number key.";
  fill($("#classes"), rows.length ? rows : el("li.empty", {}, hint));
});

// The server knows the colours and short names that reports and plots use.
let asked;
on("saving", async () => {
  const names = JSON.stringify(state.table.classes);
  if (state.saving.unsaved || state.saving.problem || asked === (asked = names)) return;
  const found = await get("colours").catch(() => (asked = null));
  if (asked === names)
    set({ looks: new Map(found.map(([name, colour, short]) => [name, { colour, short }])) });
});
