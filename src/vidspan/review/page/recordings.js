// The list of videos and arenas, with how far each is labelled.

import { chip } from "./classes.js";
import { clocks } from "./clock.js";
import { $, clockText, counted, el, fill } from "./dom.js";
import { everyone, sheetOf, timeOf, UNSCORED } from "./sheets.js";
import { isTimed, nameOf, on, places, samePlace, state } from "./state.js";
import { intersect, total, union } from "./stretches.js";

let rows = [];

function describe(place) {
  const sheet = sheetOf(place);
  const name = el("span.whole", {}, nameOf(place));
  if (!isTimed())
    return el(
      "div.row",
      {},
      name,
      sheet.bouts.slice(0, 2).map((bout) => chip(bout.label)),
    );
  const length = clocks.get(place.video)?.seconds ?? Infinity;
  const confirmed = union(everyone(sheet).flatMap((who) => timeOf(sheet, who).confirmed));
  const seconds = total(intersect(confirmed, [[0, length]]));
  const isAll = length < Infinity ? seconds > length - 0.01 : String(confirmed) === "0,Infinity";
  const time = isAll
    ? "all"
    : seconds === Infinity
      ? "partly"
      : seconds
        ? clockText(seconds)
        : "none";
  const summary = isBegun(sheet)
    ? `${counted(sheet.bouts.length, "bout")} · ${time} confirmed`
    : "not begun";
  return [el("div.row", {}, name), el("small", {}, summary)];
}

const isBegun = (sheet) => sheet.rows.some((row) => row.label !== UNSCORED);

function show() {
  const all = places();
  if (all.length !== rows.length || all.some((each, n) => !samePlace(each, rows[n].place))) {
    const row = (place) => el("li", { title: nameOf(place), "data-action": "open", given: place });
    rows = all.map((place) => ({ place, element: row(place), shown: [] }));
    fill(
      $("#recordings"),
      rows.map((each) => each.element),
    );
  }
  let begun = 0;
  for (const row of rows) {
    const sheet = sheetOf(row.place);
    const now = [sheet, state.looks, state.table.kind, clocks.get(row.place.video)];
    if (now.some((each, n) => each !== row.shown[n])) fill(row.element, describe(row.place));
    row.shown = now;
    row.element.ariaCurrent = state.view === "player" && samePlace(row.place, state.place);
    begun += isBegun(sheet);
  }
  $("#progress").textContent = `${begun} of ${rows.length} ${isTimed() ? "begun" : "labelled"}`;
}

on("table clock looks view", show);
on("place", () => $("#recordings [aria-current=true]")?.scrollIntoView({ block: "nearest" }));
