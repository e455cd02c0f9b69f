// Everything that a key or a button can do. The help and the hints are made from this table.

import { drawArenas } from "./arenas.js";
import { chooseClass, newClass, renameClass } from "./classes.js";
import { toast } from "./dom.js";
import * as grid from "./grid.js";
import { redo, undo } from "./history.js";
import * as marking from "./marking.js";
import { cancel, retrain } from "./model.js";
import * as player from "./player.js";
import { advance, findSimilar, nextQueue } from "./queues.js";
import { isTimed, set, state } from "./state.js";
import { zoom } from "./timeline.js";

const inGrid = () => state.view === "grid";
const inPlayer = () => !inGrid();
const isWhole = () => !isTimed();

export const useClass = (label, besides) => (isTimed() ? marking : grid).useClass(label, besides);

async function similar() {
  if (isWhole()) {
    if (grid.current()) await findSimilar(grid.current());
    return inGrid() && grid.showQueue();
  }
  const example = state.selected ?? state.range ?? marking.target();
  if (!example) return toast("Go to a bout first, or mark a stretch with I and O.");
  await findSimilar(state.place, example);
}

function looked() {
  if (marking.markLooked(true)?.isOffered) return advance(1);
}

async function queue() {
  await nextQueue();
  if (inGrid()) grid.showQueue();
}

const action = (keys, text, run, when = () => true) => ({ keys: keys.split(" "), text, run, when });
const arrows = (prefix) => ["←", "→", "↑", "↓"].map((each) => prefix + each).join(" ");
const moves = [
  [-1, 0],
  [1, 0],
  [0, -1],
  [0, 1],
];
const way = (n) => (n ? 1 : -1);

/** `run` is given the place of the key that was pressed among the action's keys. */
export const GROUPS = {
  Play: {
    play: action("Space", "Play or pause", player.togglePlay, inPlayer),
    step: action("← →", "Step a frame", (n) => player.step(way(n)), inPlayer),
    skip: action("Shift+← Shift+→", "Skip a second", (n) => player.skip(way(n)), inPlayer),
    ends: action("Home End", "Go to the start or end", (n) => player.seek(n && Infinity), inPlayer),
    slower: action(",", "Slower", () => player.changeSpeed(-1), inPlayer),
    faster: action(".", "Faster", () => player.changeSpeed(1), inPlayer),
    zoomIn: action("+ =", "Zoom in", () => zoom(0.5), inPlayer),
    zoomOut: action("-", "Zoom out", () => zoom(2), inPlayer),
    video: action("PageUp PageDown", "Change video", (n) => player.openNeighbour(way(n)), inPlayer),
  },
  Bouts: {
    start: action(
      "I",
      "Mark a start, or move the selection's",
      () => marking.markEdge("start"),
      isTimed,
    ),
    end: action(
      "O",
      "Mark an end, or move the selection's",
      () => marking.markEdge("end"),
      isTimed,
    ),
    edge: action(
      "Shift+I Shift+O",
      "Go to its start or end",
      (n) => marking.goToEdge(n ? "end" : "start"),
      isTimed,
    ),
    neighbour: action(
      "↑ ↓",
      "Select a bout or prediction",
      (n) => marking.selectNeighbour(way(n)),
      isTimed,
    ),
    accept: action("A", "Accept the prediction", marking.accept, isTimed),
    remove: action("X Delete Backspace", "Delete or reject", marking.remove, isTimed),
    looked: action("C", "Confirm the stretch as looked at", looked, isTimed),
    unlooked: action("Shift+C", "Take that back", () => marking.markLooked(false), isTimed),
    all: action("Ctrl+A", "Mark the whole video", marking.selectAll, isTimed),
    deselect: action("Esc", "Let go of the selection", marking.deselect, isTimed),
  },
  "Whole videos": {
    move: action(arrows(""), "Move", (n) => grid.move(...moves[n]), inGrid),
    extend: action(arrows("Shift+"), "Select a run", (n) => grid.move(...moves[n], true), inGrid),
    pick: action("Space", "Select this clip", grid.togglePick, inGrid),
    pickAll: action("Ctrl+A", "Select the page", () => grid.pickAll(true), inGrid),
    pickNone: action("Esc", "Select none", () => grid.pickAll(false), inGrid),
    earlierPage: action("PageUp", "Previous page", () => grid.turnPage(-1), inGrid),
    laterPage: action("PageDown", "Next page", () => grid.turnPage(1), inGrid),
    filter: action("V", "Show other videos", grid.nextFilter, inGrid),
    acceptClips: action("A", "Accept the model's class", grid.accept, isWhole),
    clear: action("X Delete Backspace", "Clear the label", grid.clear, isWhole),
    view: action(
      "G Enter",
      "Grid or player",
      () => (inGrid() ? grid.openCurrent() : set({ view: "grid" })),
      isWhole,
    ),
  },
  Classes: {
    choose: action("L", "Use a class by its name", () => chooseClass("Use a class", useClass)),
    newClass: action("K", "Add classes", newClass),
    rename: action("R", "Rename a class", () => chooseClass("Rename a class", renameClass)),
  },
  "Queues and model": {
    similar: action("F", "Find similar", similar),
    next: action("N", "Next in the queue", () => (inGrid() ? grid.showQueue() : advance(1))),
    previous: action("P", "Previous in the queue", () => advance(-1), inPlayer),
    queue: action("Q", "Change queue", queue),
    retrain: action("T", "Retrain", retrain),
    cancel: action("Shift+T", "Cancel retraining", cancel),
  },
  Other: {
    undo: action("Ctrl+Z", "Undo", undo),
    redo: action("Ctrl+Y Ctrl+Shift+Z", "Redo", redo),
    arenas: action("B", "Draw arenas", () => grid.current() && drawArenas(grid.current())),
  },
};
