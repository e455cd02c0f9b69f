// From keys and buttons to the actions of the present mode, with its hints and the list of keys.

import { $, dialog, el, fill, toast } from "./dom.js";
import { mode } from "./modes.js";
import { pause } from "./player.js";
import { isTimed, on, state } from "./state.js";

/** Each action's keys, and what the list of keys says. It is given the place of the pressed key. */
const GROUPS = {
  Play: {
    play: ["Space", "Play or pause"],
    step: ["← →", "Step a frame"],
    skip: ["Shift+← Shift+→", "Skip a second"],
    ends: ["Home End", "Go to the start or end"],
    slower: [",", "Slower"],
    faster: [".", "Faster"],
    zoomIn: ["+ =", "Zoom in"],
    zoomOut: ["-", "Zoom out"],
    video: ["PageUp PageDown", "Change video"],
  },
  Label: {
    classes: ["1–9", "Use a class"],
    besides: ["Shift+1–9", "Mark a point", "Add a further class"],
    choose: ["L", "Use a class by its name"],
    accept: ["A", "Accept the model's view"],
    remove: ["X Delete Backspace", "Delete or reject", "Clear the label"],
    all: ["Ctrl+A", "Mark the whole video", "Select the page"],
    escape: ["Esc", "Let go"],
    subject: ["S", "Say who acted"],
    rater: ["W", "Say who is scoring"],
  },
  Bouts: {
    start: ["I", "Mark a start, or move the selection's"],
    end: ["O", "Mark an end, or move the selection's"],
    edge: ["Shift+I Shift+O", "Go to its start or end"],
    neighbour: ["↑ ↓", "Select a bout or prediction"],
    confirm: ["C", "Confirm that all is marked"],
    unconfirm: ["Shift+C", "Take that back"],
  },
  Grid: {
    move: ["← → ↑ ↓", "Move"],
    extend: ["Shift+← Shift+→ Shift+↑ Shift+↓", "Select a run"],
    pick: ["Space", "Select this clip"],
    page: ["PageUp PageDown", "Turn the page"],
    filter: ["V", "Show other videos"],
    view: ["G Enter", "Grid or player"],
  },
  "Queues and model": {
    similar: ["F", "Find similar"],
    next: ["N", "Next in the queue"],
    previous: ["P", "Previous in the queue"],
    queue: ["Q", "Change queue"],
    retrain: ["T", "Retrain"],
    cancel: ["Shift+T", "Cancel retraining"],
  },
  Tracks: {
    track: ["D", "Select the next track"],
    nameTrack: ["E", "Name the track"],
    goToSwap: ["J Shift+J", "Go to the next or last possible swap"],
    swap: ["Y", "Swap two tracks from here on"],
    zones: ["Z", "Draw zones"],
  },
  Other: {
    study: ["U", "Show the study, or leave it"],
    newClass: ["K", "Add classes"],
    rename: ["R", "Rename or merge a class"],
    undo: ["Ctrl+Z", "Undo"],
    redo: ["Ctrl+Y Ctrl+Shift+Z", "Redo"],
    arenas: ["B", "Draw arenas"],
    help: ["?", "Show the keys"],
  },
};
const KEYS = Object.assign({}, ...Object.values(GROUPS));
const keysOf = (name) => KEYS[name][0].split(" ");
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
const kbd = (key) => el("kbd", {}, isMac ? key.replace("Ctrl+", "⌘") : key);
const actions = () => ({ ...mode().actions, help });

/** Every key, button and click in a list comes here. A dialog stops the video where it is. */
export async function perform(name, given) {
  const action = actions()[name];
  try {
    if (!action) return toast(`That does nothing now. ${mode().advice ?? mode().text}`);
    const finished = action(given);
    if ($("dialog[open]")) pause();
    await finished;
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
  if (!state.table || event.altKey || $("dialog[open]")) return;
  const key = nameOf(event);
  // Among the study's fields, keys do what they do on any page.
  const isOurs = () =>
    Object.keys(actions()).some((name) => KEYS[name] && keysOf(name).includes(key));
  if (state.isStudy && (!isOurs() || event.target.matches("input, select"))) return;
  if (event.target.matches("button, summary") && ["Enter", "Space"].includes(key)) return;
  const named = Object.keys(KEYS).filter((name) => keysOf(name).includes(key));
  const digit = !event.ctrlKey && !event.metaKey && event.code.match(/^(?:Digit|Numpad)([1-9])$/);
  if (!named.length && !digit) return;
  event.preventDefault();
  if (event.repeat && !REPEATING.test(key)) return;
  // A French keyboard has its minus on the key of the 6.
  if (named.length && !(digit && event.code.startsWith("Digit"))) {
    const name = named.find((each) => actions()[each]) ?? named[0];
    return perform(name, keysOf(name).indexOf(key));
  }
  const label = state.table.classes[digit[1] - 1];
  if (label) perform(event.shiftKey ? "besides" : "classes", label);
  else toast(`There is no class ${digit[1]} yet. Press K to add one.`);
});

addEventListener("click", (event) => {
  const button = event.target.closest("button, summary");
  // After a click, Space should play rather than press the button again.
  if (event.detail && !button?.closest("dialog")) button?.blur();
  const source = event.target.closest("[data-action]");
  const name = source?.dataset.action;
  if (name)
    perform(
      name === "classes" && event.shiftKey ? "besides" : name,
      source.given ?? source.dataset.given,
    );
});

for (const button of document.querySelectorAll("button[data-action]")) {
  const { action } = button.dataset;
  if (!KEYS[action]) continue;
  const [key] = keysOf(action);
  button.title = `${KEYS[action][1]} (${key})`;
  if (!key.includes("+", 1)) button.append(kbd(key));
}

let said;
on("table clock focus entry clips view watched who status isStudy tracks", () => {
  const { title, text, actions } = mode();
  for (const button of document.querySelectorAll("header [data-action]")) {
    button.disabled = !{ ...actions, help }[button.dataset.action];
  }
  const named = Object.keys(KEYS).filter((name) => actions[name]?.word);
  const isLast = (name) => ["escape", "next", "play"].includes(name);
  const words = named
    .sort((a, b) => isLast(a) - isLast(b))
    .map((name) => [name, actions[name].word]);
  if (said === (said = JSON.stringify([title, text, words]))) return;
  const hints = words.map(([name, word]) =>
    ["classes", "besides", "neighbour"].includes(name)
      ? el("span.plain", {}, keysOf(name).map(kbd), word)
      : el("button.bare", { "data-action": name }, kbd(keysOf(name)[0]), word),
  );
  fill($("#hints"), el("p", {}, el("b", { id: "mode" }, title), text), hints);
});

function help() {
  const row = (name) => {
    const [, timed, whole = timed] = KEYS[name];
    const keys =
      name === "extend" ? ["Shift+arrows"] : keysOf(name).slice(0, name === "move" ? 4 : 2);
    return el(
      "p",
      {},
      el("span", {}, isTimed() ? timed : whole),
      el(
        "span",
        {},
        keys.map((k) => [" ", kbd(k)]),
      ),
    );
  };
  const sections = Object.entries(GROUPS)
    .filter(([title]) => title !== (isTimed() ? "Grid" : "Bouts"))
    .map(([title, group]) => el("section", {}, el("h3", {}, title), Object.keys(group).map(row)));
  dialog("Keys", el("div.keys", {}, sections));
}
