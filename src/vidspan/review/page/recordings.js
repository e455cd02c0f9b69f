// The list of videos and arenas, with how far each is labelled.

import { chip } from "./classes.js";
import { $, clockText, counted, el, fill } from "./dom.js";
import { open } from "./player.js";
import { isTimed, nameOf, on, places, samePlace, set, sheetOf, state } from "./state.js";
import { intersect, total } from "./stretches.js";

const FOREVER = 1e10;
const lengths = new Map(); // Of the videos that have been opened.
let rows = [];

function describe(place) {
  const { bouts, looked } = sheetOf(place);
  const name = el("span.name", {}, nameOf(place));
  if (!isTimed())
    return el(
      "div.row",
      {},
      name,
      bouts.slice(0, 2).map((bout) => chip(bout.label)),
    );
  const length = lengths.get(place.video);
  const isOpenEnded = looked.at(-1)?.[1] >= FOREVER;
  const seconds = total(intersect(looked, [[0, length ?? FOREVER]]));
  const isAll = length ? seconds > length - 0.01 : seconds >= FOREVER;
  const time = isAll ? "all" : isOpenEnded && !length ? "partly" : clockText(seconds);
  const summary = looked.length
    ? `${counted(bouts.length, "bout")} · ${time} looked at`
    : "not looked at";
  return [el("div.row", {}, name), el("small", {}, summary)];
}

function show() {
  const all = places();
  if (all.length !== rows.length || all.some((each, n) => !samePlace(each, rows[n].place))) {
    const row = (place) => el("li", { title: nameOf(place), onclick: () => choose(place) });
    rows = all.map((place) => ({ place, element: row(place), shown: [] }));
    fill(
      $("#recordings"),
      rows.map((each) => each.element),
    );
  }
  let begun = 0;
  for (const row of rows) {
    const { bouts, looked } = sheetOf(row.place);
    const { classes, kind } = state.table;
    const now = [bouts, looked, classes, kind, lengths.get(row.place.video)];
    if (now.some((each, n) => each !== row.shown[n])) fill(row.element, describe(row.place));
    row.shown = now;
    row.element.ariaCurrent = samePlace(row.place, state.place);
    begun += Boolean(bouts.length || looked.length);
  }
  $("#progress").textContent = `${begun} of ${rows.length} ${isTimed() ? "begun" : "labelled"}`;
}

function choose(place) {
  set({ view: "player" });
  open(place);
}

on("table clock", () => {
  if (state.clock) lengths.set(state.place.video, state.clock.seconds);
  show();
});
on("place", () => $("#recordings [aria-current=true]")?.scrollIntoView({ block: "nearest" }));
