// Labels for whole videos: a grid of playing clips, of which many can be labelled at once.

import { get } from "./api.js";
import { chip, guessChip } from "./classes.js";
import { playClips } from "./clips.js";
import { $, clamp, counted, el, fill, toast } from "./dom.js";
import { edit, relabel } from "./history.js";
import { open, openNeighbour } from "./player.js";
import { colourOf, nameOf, on, placeOf, places, set, sheetOf, state } from "./state.js";

const PAGE = 20;
const filter = $("#filter");
const isGrid = () => state.view === "grid";

let listed = []; // Each is {place, isPicked, guess, tile}. Labelling one does not take it away.
let cursor = 0;
let anchor = 0;
let shown = [];
let guessed = null;

function list() {
  const [kind, label] = [filter.value.slice(0, 1), filter.value.slice(1)];
  const fits = {
    a: () => true,
    u: (bouts) => !bouts.length,
    c: (bouts) => bouts.some((bout) => bout.label === label),
  }[kind];
  const found = fits ? places().filter((each) => fits(sheetOf(each).bouts)) : state.queue.items;
  listed = found
    .filter((each) => sheetOf(each))
    .map((each) => ({ place: placeOf(each), held: heldOut(each) }));
  cursor = anchor = 0;
  showPage();
}

/** The model has learnt a disputed video's label, so its present answer would hide the dispute. */
const heldOut = ({ label }) => (label && state.queue.name === "disputed" ? { label } : null);

function showPage() {
  const first = cursor - (cursor % PAGE);
  shown = isGrid() ? listed.slice(first, first + PAGE) : [];
  const clips = shown.map((item, n) => {
    const [canvas, name] = [el("canvas"), nameOf(item.place)];
    const caption = el("figcaption.name", { title: name }, name);
    const events = { onclick: (event) => click(first + n, event), ondblclick: openCurrent };
    item.tile = el("figure", events, canvas, el("div.chips"), caption);
    const failed = ({ message }) =>
      fill(caption, el("span.warning", { title: message }, `Cannot play ${name}`));
    return { canvas, video: item.place.video, crop: sheetOf(item.place).crop, failed };
  });
  fill(
    $("#tiles"),
    shown.length ? shown.map((item) => item.tile) : el("p.empty", {}, "There are none."),
  );
  const range = `${first + 1} to ${first + shown.length} of ${listed.length}`;
  $("#shown").textContent = shown.length ? range : "";
  playClips(clips);
  guessed = null;
  mark();
  fetchGuesses();
}

function mark() {
  for (const item of shown) {
    const { bouts } = sheetOf(item.place);
    const isNew = item.guess && !bouts.some((bout) => bout.label === item.guess.label);
    fill(
      item.tile.children[1],
      bouts.map((bout) => chip(bout.label)),
      isNew && guessChip(item.guess),
    );
    item.tile.style.setProperty("--colour", bouts.length ? colourOf(bouts[0].label) : "");
    item.tile.ariaSelected = Boolean(item.isPicked);
    item.tile.ariaCurrent = item === listed[cursor];
  }
  set({ picked: listed.filter((item) => item.isPicked).length });
}

async function fetchGuesses() {
  const now = JSON.stringify([state.status?.version, state.table.classes]);
  if (!state.status?.model || guessed === now || guessed?.isBusy) return;
  const own = (guessed = { isBusy: true });
  for (const item of shown) {
    const found = await get("predictions", { ...item.place, curves: false }).catch(() => null);
    if (guessed !== own) return;
    item.guess = item.held ?? found?.whole;
  }
  guessed = now;
  mark();
}

function goTo(at, extend = false) {
  const before = Math.floor(cursor / PAGE);
  cursor = clamp(at, 0, listed.length - 1);
  if (extend) listed.forEach((item, n) => (item.isPicked = (n - anchor) * (n - cursor) <= 0));
  else anchor = cursor;
  if (Math.floor(cursor / PAGE) === before) mark();
  else showPage();
  listed[cursor]?.tile?.scrollIntoView({ block: "nearest" });
}

function click(at, event) {
  if (!event.shiftKey) listed[at].isPicked = !listed[at].isPicked;
  goTo(at, event.shiftKey);
}

export function move(across, down, extend) {
  const columns = getComputedStyle($("#tiles")).gridTemplateColumns.split(" ").length;
  goTo(cursor + across + down * columns, extend);
}

export function turnPage(way) {
  const first = cursor - (cursor % PAGE) + way * PAGE;
  if (listed[first]) goTo(first);
}

export const togglePick = () => listed[cursor] && click(cursor, {});

/** All of this page, or none. */
export function pickAll(isPicked) {
  for (const item of isPicked ? shown : listed) item.isPicked = isPicked;
  mark();
}

export const current = () => (isGrid() ? listed[cursor]?.place : state.place);

export function openCurrent() {
  const place = current();
  if (!place) return;
  set({ view: "player" });
  open(place);
}

/** Gives the selected videos, or the current one, the classes that `decide` returns for each. */
function relabelChosen(verb, decide, { goOn = true } = {}) {
  const picked = isGrid() ? listed.filter((item) => item.isPicked) : [];
  const one = isGrid() ? listed[cursor] : { place: state.place, guess: state.predictions?.whole };
  const steps = (picked.length ? picked : one ? [one] : []).flatMap(({ place, guess }) => {
    const { bouts } = sheetOf(place);
    // The user's own word in that column stays, as it does when a bout is changed.
    const before = bouts.find((bout) => bout.source !== "model")?.source ?? "";
    const [labels, source = before] = decide(
      bouts.map((bout) => bout.label),
      guess,
    );
    const own = bouts[0]?.own ?? {};
    const remove = bouts.filter((bout) => !labels.includes(bout.label));
    const added = labels.filter((label) => !bouts.some((bout) => bout.label === label));
    const add = added.map((label) => ({ start: null, end: null, label, source, own }));
    return add.length || remove.length ? [relabel(place, { add, remove })] : [];
  });
  edit(`${verb} ${counted(steps.length, "video")}`, ...steps);
  if (goOn && !isGrid()) openNeighbour(1);
  else if (goOn && picked.length) pickAll(false);
  else if (goOn) goTo(cursor + 1);
}

/** With `besides`, the class is added to a video's others, or taken from them. */
export function useClass(label, besides) {
  const toggled = (had) =>
    had.includes(label) ? had.filter((c) => c !== label) : [...had.filter(Boolean), label];
  relabelChosen("labelling", (had) => [besides ? toggled(had) : [label]], { goOn: !besides });
}

export function accept() {
  if (!state.status?.model) return toast("There is no model yet.");
  relabelChosen("accepting", (had, guess) => [guess ? [guess.label] : had, "model"]);
}

export const clear = () => relabelChosen("clearing", () => [[]], { goOn: false });

let arenas;
on("table", () => {
  const { classes, sheets } = state.table;
  const before = filter.value;
  const option = (value, text) => el("option", { value, selected: value === before }, text);
  const fixed = [option("a", "All videos"), option("u", "Unlabelled"), option("q", "The queue")];
  fill(
    filter,
    fixed,
    classes.map((name) => option(`c${name}`, `Class: ${name}`)),
  );
  const now = JSON.stringify(
    Object.values(sheets)
      .flat()
      .map((each) => [each.arena, each.crop]),
  );
  const isSameList = now === arenas && filter.value === before;
  arenas = now;
  if (!isSameList) list();
  else if (isGrid()) mark();
});
on("view", showPage);
on("status", fetchGuesses);

/** Lists the queue as it is now. */
export function showQueue() {
  filter.value = "q";
  list();
}

export function nextFilter() {
  filter.selectedIndex = (filter.selectedIndex + 1) % filter.length;
  list();
}

filter.onchange = () => (filter.blur(), list());
