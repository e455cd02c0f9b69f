// From keys and buttons to actions, and the list of keys.

import { GROUPS, useClass } from "./actions.js";
import { $, dialog, el, toast } from "./dom.js";
import { isTimed, state } from "./state.js";

const NAMES = {
  " ": "Space",
  Escape: "Esc",
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
};
const REPEATING = /[←→↑↓]|Page|^[-+=]$|Ctrl.*[YZ]/;
const isMac = navigator.platform.startsWith("Mac");

GROUPS.Other.help = { keys: ["?"], text: "Show the keys", run: help, when: () => true };
export const ACTIONS = Object.assign({}, ...Object.values(GROUPS));
export const kbd = (key) => el("kbd", {}, isMac ? key.replace("Ctrl+", "⌘") : key);

export async function perform(action, n = 0) {
  try {
    await action.run(n);
  } catch (error) {
    if (error.status === undefined) throw error;
    toast(error.message);
  }
}

function nameOf(event) {
  const key = NAMES[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  // Signs need Shift on some keyboards and not on others.
  const isShifted = event.shiftKey && !/^[,.+=?-]$/.test(key);
  return `${event.ctrlKey || event.metaKey ? "Ctrl+" : ""}${isShifted ? "Shift+" : ""}${key}`;
}

addEventListener("keydown", (event) => {
  if (!state.table || event.altKey || $("dialog[open]") || event.target.matches("select")) return;
  const name = nameOf(event);
  if (event.target.matches("button, summary") && ["Enter", "Space"].includes(name)) return;
  const action = Object.values(ACTIONS).find((each) => each.keys.includes(name) && each.when());
  const digit = !event.ctrlKey && !event.metaKey && event.code.match(/^(?:Digit|Numpad)([1-9])$/);
  if (!action && !digit) return;
  event.preventDefault();
  if (event.repeat && !REPEATING.test(name)) return;
  // A French keyboard has its minus on the key of the 6.
  if (action && !(digit && event.code.startsWith("Digit")))
    return perform(action, action.keys.indexOf(name));
  const label = state.table.classes[digit[1] - 1];
  if (label) useClass(label, event.shiftKey);
  else toast(`There is no class ${digit[1]} yet. Press K to add one.`);
});

addEventListener("click", (event) => {
  const button = event.target.closest("button, summary");
  // After a click, Space should play rather than press the button again.
  if (event.detail && !button?.closest("dialog")) button?.blur();
  if (button?.dataset.action) perform(ACTIONS[button.dataset.action]);
});

for (const button of document.querySelectorAll("[data-action]")) {
  const { keys, text } = ACTIONS[button.dataset.action];
  button.title = `${text} (${keys[0]})`;
  if (!keys[0].includes("+", 1) && !keys[0].startsWith("Page")) button.append(kbd(keys[0]));
}

function help() {
  const row = (text, keys) =>
    el(
      "p",
      {},
      el("span", {}, text),
      el(
        "span",
        {},
        keys.map((k) => [" ", kbd(k)]),
      ),
    );
  const digits = isTimed()
    ? [row("Begin or end a bout, or give the selection this class", ["1–9"])]
    : [row("Give this class", ["1–9"]), row("Add it to the others", ["Shift+1–9"])];
  const sections = Object.entries(GROUPS)
    .filter(([title]) => title !== (isTimed() ? "Whole videos" : "Bouts"))
    .map(([title, group]) => {
      const rows = Object.entries(group).map(([name, { text, keys }]) =>
        row(text, name === "extend" ? ["Shift+arrows"] : name === "move" ? keys : keys.slice(0, 2)),
      );
      return el(
        "section",
        {},
        el("h3", {}, title),
        ["Bouts", "Whole videos"].includes(title) && digits,
        rows,
      );
    });
  dialog("Keys", el("div.keys", {}, sections));
}
