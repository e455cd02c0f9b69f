// A grid of playing clips, of which one or many are outlined.

import { get } from "./api.js";
import { chip, guessChip } from "./classes.js";
import { playClips } from "./clips.js";
import { $, clamp, el, fill } from "./dom.js";
import { open, openNeighbour } from "./player.js";
import * as queues from "./queues.js";
import { sheetOf } from "./sheets.js";
import { colourOf, isTimed, nameOf, on, placeOf, places, samePlace, set, state } from "./state.js";

const PAGE = 20;
const filter = $("#filter");
const isGrid = () => state.view === "grid" && !state.isStudy;

let listed = []; // Each is {place, entry, isPicked, guess, tile}. Labelling one does not take it away.
let cursor = 0;
let anchor = 0;
let shown = [];
let guessed = null;

/** What a key acts on, and just these are outlined. They are all on the page that is shown. */
export function chosen() {
  if (!isGrid()) return [{ place: state.place, entry: state.entry, guess: state.predictions }];
  const picked = shown.filter((item) => item.isPicked);
  return picked.length ? picked : listed.slice(cursor, cursor + 1);
}

/** The model has learnt a disputed video's label, so its present answer would hide the dispute. */
export function disputeOf({ place, entry }) {
  const has = (label) => sheetOf(place).bouts.some((bout) => bout.label === label);
  const { queue, disputed, label } = entry ?? {};
  const isOpen = disputed ? has(disputed.label) : !has(label);
  return queue === "disputed" && isOpen && (!label || state.table.classes.includes(label)) && entry;
}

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
    .map((each) => ({ place: placeOf(each), entry: each }));
  cursor = anchor = 0;
  showPage();
}

function showPage() {
  const first = cursor - (cursor % PAGE);
  for (const item of shown) item.isPicked = false;
  shown = isGrid() ? listed.slice(first, first + PAGE) : [];
  const clips = shown.map((item, n) => {
    const [canvas, name] = [el("canvas"), nameOf(item.place)];
    const caption = el("figcaption.whole", {}, name);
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

/** A video's labels, and what the model would add to them. */
export function chipsOf({ place, entry, guess }) {
  const dispute = disputeOf({ place, entry });
  const { bouts } = sheetOf(place);
  const by = ({ columns }) =>
    [columns.subject, columns.rater]
      .filter(Boolean)
      .map((name) => ` · ${name}`)
      .join("");
  const guesses = dispute
    ? [{ label: dispute.label }]
    : guess?.labels.length
      ? guess.labels
      : [guess?.whole];
  const news = guesses.filter(
    (each) => each?.label && !bouts.some((bout) => bout.label === each.label),
  );
  return [bouts.map((bout) => chip(bout.label, by(bout))), news.map(guessChip)];
}

function mark() {
  const outlined = isGrid() ? chosen() : [];
  for (const item of shown) {
    const [first] = sheetOf(item.place).bouts;
    fill(item.tile.children[1], chipsOf(item));
    item.tile.style.setProperty("--colour", first ? colourOf(first.label) : "");
    item.tile.classList.toggle("outlined", outlined.includes(item));
    item.tile.ariaSelected = Boolean(item.isPicked);
    item.tile.ariaCurrent = item === listed[cursor];
  }
  const [first] = outlined;
  set({
    clips: {
      count: outlined.length,
      name: first && nameOf(first.place),
      isPicked: first?.isPicked,
    },
  });
}

async function fetchGuesses() {
  const now = JSON.stringify([state.status?.version, [...state.looks.keys()]]);
  if (!state.status?.model || guessed === now || guessed?.isBusy) return;
  const request = (guessed = { isBusy: true });
  for (const item of shown) {
    const found = await get("predictions", { ...item.place, curves: false }).catch(() => null);
    if (guessed !== request) return;
    item.guess = found;
    fill(item.tile.children[1], chipsOf(item));
  }
  guessed = now;
}

function goTo(at, extend = false) {
  const first = cursor - (cursor % PAGE);
  cursor = extend ? clamp(at, first, first + shown.length - 1) : clamp(at, 0, listed.length - 1);
  if (extend) listed.forEach((item, n) => (item.isPicked = (n - anchor) * (n - cursor) <= 0));
  else anchor = cursor;
  if (shown.includes(listed[cursor])) mark();
  else showPage();
  listed[cursor]?.tile?.scrollIntoView({ block: "nearest" });
}

/** As in a file manager: a plain click chooses that clip alone. */
function click(at, { ctrlKey, metaKey, shiftKey }) {
  if (ctrlKey || metaKey) listed[at].isPicked = !listed[at].isPicked;
  else for (const item of shown) item.isPicked = false;
  goTo(at, shiftKey);
}

export function move(across, down, extend) {
  const columns = getComputedStyle($("#tiles")).gridTemplateColumns.split(" ").length;
  goTo(cursor + across + down * columns, extend);
}

export function turnPage(way) {
  const first = cursor - (cursor % PAGE) + way * PAGE;
  if (listed[first]) goTo(first);
}

export const togglePick = () => listed[cursor] && click(cursor, { ctrlKey: true });

/** All of this page, or none. */
export function pickAll(isPicked) {
  for (const item of shown) item.isPicked = isPicked;
  mark();
}

export const current = () => chosen()[0]?.place;

export function openCurrent() {
  const place = listed[cursor]?.place;
  if (!place) return;
  set({ view: "player" });
  open(place);
}

/** Outlines these videos, as far as they are on the page of the first. */
function outline(wanted) {
  const isWanted = (item) => wanted.some((each) => samePlace(each, item.place));
  if (!listed.some(isWanted)) {
    filter.value = "a";
    list();
  }
  goTo(listed.findIndex(isWanted));
  for (const item of shown) item.isPicked = wanted.length > 1 && isWanted(item);
  mark();
}

export function showCurrent() {
  set({ view: "grid" });
  outline([state.place]);
}

export function goOn() {
  if (!isGrid()) state.entry ? queues.advance(1) : openNeighbour(1);
  else if (state.clips.isPicked) pickAll(false);
  else goTo(cursor + 1);
}

/** Of the selected clips, only those stay so for which `stays` holds. */
export function keepPicked(stays) {
  for (const item of shown) item.isPicked &&= stays(item);
  mark();
}

export async function findSimilar() {
  await queues.findSimilar(current());
  if (isGrid()) showQueue();
}

let arenas;
on("table", () => {
  if (isTimed()) return (arenas = null);
  const before = filter.value;
  const option = (value, text) => el("option", { value, selected: value === before }, text);
  const fixed = [option("a", "All videos"), option("u", "Unlabelled"), option("q", "The queue")];
  fill(
    filter,
    fixed,
    state.table.classes.map((name) => option(`c${name}`, `Class: ${name}`)),
  );
  const now = JSON.stringify(
    Object.values(state.table.places)
      .flat()
      .map((each) => [each.arena, each.crop, each.track]),
  );
  const isSameList = now === arenas && filter.value === before;
  arenas = now;
  if (isSameList) mark();
  else list();
});
on("view isStudy", showPage);
on("looks", mark);
on("status looks", fetchGuesses);
// An undo shows the videos that it changed.
on("turned", () => {
  const { add, remove, seen } = state.turned;
  const changed = [...Map.groupBy([...add, ...remove], (row) => sheetOf(row)).keys()];
  if (isTimed() || !seen || !changed.length) return;
  if (isGrid()) outline(changed);
  else open(changed[0]);
});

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
