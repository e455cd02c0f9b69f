// The list of classes, and adding, renaming and removing them.

import { $, clockText, counted, dialog, el, fill } from "./dom.js";
import { edit } from "./history.js";
import { colourOf, isTimed, on, state } from "./state.js";

export const chip = (label, text = label || "no class", kind = "span.chip") =>
  el(kind, { "--colour": colourOf(label), title: text }, text);

export const guessChip = ({ label, score }) =>
  chip(label, score ? `${label}? ${Math.round(100 * score)}%` : `${label}?`, "span.chip.guess");

function checked(text, own = null) {
  const name = text
    .replace(/[\u200b\ufeff]/g, "")
    .trim()
    .normalize("NFC");
  const twin = state.table.classes.find((c) => c !== own && c.toLowerCase() === name.toLowerCase());
  if (!name) throw new Error("Type a name.");
  if (name.startsWith("[")) throw new Error("A class cannot start with a square bracket.");
  if (twin) throw new Error(`There is a class ${twin} already.`);
  return name;
}

const field = (properties) => el("input", { autofocus: true, ...properties });

export function newClass() {
  const input = field({ "aria-label": "Name", placeholder: "such as groom, or groom, rear, dig" });
  const accept = () => {
    const typed = input.value.split(",").filter((each, n) => !n || each.trim());
    const names = [...new Set(typed.map((each) => checked(each)))];
    edit(
      `adding ${names.join(", ")}`,
      ...names.map((name) => ({ do: "class", old: null, new: name })),
    );
  };
  dialog("Add classes", input, { button: "Add", accept });
}

/** Asks for a class by the start of its name, which reaches those that have no key. */
export function chooseClass(title, chosen) {
  const { classes } = state.table;
  const input = field({ "aria-label": "Class", placeholder: "The start of a class's name" });
  input.setAttribute("list", "known");
  const known = el(
    "datalist",
    { id: "known" },
    classes.map((value) => el("option", { value })),
  );
  const accept = () => {
    const typed = input.value.trim().toLowerCase();
    const fitting = classes.filter((name) => name.toLowerCase().startsWith(typed));
    const name = fitting.find((each) => each.toLowerCase() === typed) ?? fitting[0];
    if (!name || (fitting.length > 1 && name.toLowerCase() !== typed)) {
      throw new Error(name ? `That fits ${fitting.join(", ")}.` : "No class starts like that.");
    }
    queueMicrotask(() => chosen(name));
  };
  dialog(title, [input, known], { button: "Choose", accept });
}

export function renameClass(old) {
  const input = field({ "aria-label": "Name", value: old });
  const accept = () => {
    const name = checked(input.value, old);
    if (name !== old) edit(`renaming ${old}`, { do: "class", old, new: name });
  };
  dialog(`Rename ${old} in the whole table`, input, { button: "Rename", accept });
  input.select();
}

/** `use` is what a click on a class does. */
export function showClasses(use) {
  on("table", () => {
    const sums = new Map(state.table.classes.map((name) => [name, { count: 0, seconds: 0 }]));
    for (const { bouts } of Object.values(state.table.sheets).flat()) {
      for (const { label, start, end } of bouts) {
        const sum = sums.get(label);
        if (sum) [sum.count, sum.seconds] = [sum.count + 1, sum.seconds + end - start];
      }
    }
    const button = (text, act) =>
      el("button.bare", { onclick: (event) => (event.stopPropagation(), act()) }, text);
    const rows = [...sums].map(([name, { count, seconds }], n) => {
      const amount = isTimed() ? `${counted(count, "bout")} · ${clockText(seconds)}` : count;
      const remove = () => edit(`removing ${name}`, { do: "class", old: name, new: null });
      return el(
        "li",
        { onclick: (event) => use(name, event.shiftKey) },
        el("kbd.class", { "--colour": colourOf(name) }, n < 9 && n + 1),
        el("span.name", { title: name }, name),
        el("small", {}, amount),
        button("Rename", () => renameClass(name)),
        !count && button("Remove", remove),
      );
    });
    const hint = el(
      "li.empty",
      {},
      "Add the actions that you want to find. Each gets a number key.",
    );
    fill($("#classes"), rows.length ? rows : hint);
  });
}
