// Reading the table's rows: a sheet for each video, arena or track, and the time that it has scored.

import { clocks } from "./clock.js";
import { samePlace, state } from "./state.js";
import { subtract, union } from "./stretches.js";

export const [SCORED, UNSCORED] = ["[scored]", "[unscored]"];
const WHERE = ["arena", "crop", "track"];

/** The kind of a mark, and the class that it is limited to or else "". */
export function markOf({ label }) {
  const [, kind, name] = (label[0] === "[" && label.match(/^(\[(?:un)?scored\])\s*(.*)/is)) || [];
  return kind && { kind: kind.toLowerCase(), name };
}

export const classOf = (row) => markOf(row)?.name ?? row.label;
export const isPoint = ({ start, end }) => start === end && start !== null;
export const spanOf = ({ start, end }) => [start ?? 0, end ?? Infinity];

/** The time of which a bout speaks. That of a point is its frame. */
export function extentOf(bout) {
  const clock = isPoint(bout) && clocks.get(bout.video);
  return clock ? [bout.start, clock.edges[clock.frameAt(bout.start) + 1]] : spanOf(bout);
}

export const whoOf = ({ columns }) => ({
  subject: columns.subject ?? "",
  rater: columns.rater ?? "",
});
export const isBy = (who, { columns }) =>
  (columns.subject ?? "") === who.subject && (columns.rater ?? "") === who.rater;
/** A mark without a subject or a rater holds for each. */
export const holdsFor = (who, { columns }) =>
  (columns.subject ?? who.subject) === who.subject && (columns.rater ?? who.rater) === who.rater;

export const keyOf = ({ video, arena, crop, track, start, end, label, columns }) =>
  JSON.stringify([video, arena, crop, track, start, end, label, Object.entries(columns).sort()]);

/** Those of `rows` that equal one of `wanted`, one for each. */
export function matching(rows, wanted) {
  const [starts, keys] = [new Set(wanted.map((row) => row.start)), Map.groupBy(wanted, keyOf)];
  return rows.filter((row) => starts.has(row.start) && keys.get(keyOf(row))?.pop());
}

/** Without the empty ones, as a row has them. */
export const cells = (...all) =>
  Object.fromEntries(Object.entries(Object.assign({}, ...all)).filter(([, cell]) => cell));

const cache = new WeakMap();

/** Each is {video, arena, crop, track, facts, rows, bouts, marks}, and stays the same until an edit. */
export function sheetsOf(video, table = state.table) {
  const [all, places] = [table.rows[video], table.places[video]];
  if (!all) return [];
  if (cache.get(all)?.places !== places) {
    const sheets = places.map((place) => {
      const rows = all.filter((row) => WHERE.every((key) => row[key] === place[key]));
      const bouts = rows.filter((row) => !markOf(row) && (row.label || table.kind === "videos"));
      return { ...place, video, rows, bouts, marks: rows.filter(markOf), times: new Map() };
    });
    cache.set(all, { places, sheets });
  }
  return cache.get(all).sheets;
}

export const sheetOf = (place = state.place, table = state.table) =>
  sheetsOf(place?.video, table).find((sheet) => samePlace(sheet, place));

/** With those of the videos that are not under review. */
export const allSheets = () => Object.keys(state.table.rows).flatMap((video) => sheetsOf(video));

/** The subjects or the raters that a sheet names. */
export function namesIn(sheet, column) {
  const all = sheet.rows.length ? sheet.rows.map((row) => row.columns) : sheet.facts;
  return [...new Set(all.map((columns) => columns[column]).filter(Boolean))];
}

/** What a new row repeats: the facts of that subject and rater, or else those that all share. */
export function factsOf({ facts }, who) {
  const alike = facts.filter((columns) => (columns.subject ?? "") === who.subject);
  const exact = alike.filter((columns) => isBy(who, { columns }));
  const [first = {}, ...rest] = [exact, alike, facts].find((each) => each.length) ?? [];
  const shared = Object.entries(first).filter(([key, cell]) => rest.every((f) => f[key] === cell));
  return cells(Object.fromEntries(shared), who);
}

/**
 * The time in which a subject and rater have scored a class, by `scored_time`'s rule and in two
 * parts: that `confirmed` for all classes, and that stated `only` of this one. "" is any class
 * that no mark names.
 */
export function timeOf(sheet, who, label = "") {
  const key = JSON.stringify([who.subject, who.rater, label]);
  if (!sheet.times.has(key)) {
    const marks = sheet.marks.filter((mark) => holdsFor(who, mark));
    const those = (kind, name) =>
      marks.filter((mark) => classOf(mark) === name && markOf(mark).kind === kind);
    const never = [...those(UNSCORED, ""), ...those(UNSCORED, label)].map(spanOf);
    // The mark of a bout that has no subject yet must not pass to each subject.
    const isOwn = (mark) => isBy(who, mark) || !sheet.bouts.some(isBy.bind(null, whoOf(mark)));
    const confirmed = subtract(those(SCORED, "").map(spanOf), never);
    const only = label ? subtract(those(SCORED, label).filter(isOwn).map(spanOf), never) : [];
    sheet.times.set(key, { confirmed, only, all: union([...confirmed, ...only]) });
  }
  return sheet.times.get(key);
}

/** Each subject and rater of a sheet. A mark that only holds for others makes no further one. */
export function everyone(sheet, more = []) {
  const found = [...more];
  const add = (rows, isKnown) => {
    for (const row of rows) if (!found.some((who) => isKnown(who, row))) found.push(whoOf(row));
  };
  const breadth = ({ columns }) => !columns.subject + !columns.rater;
  add(sheet.bouts, isBy);
  for (const n of [0, 1, 2])
    add(
      sheet.marks.filter((mark) => breadth(mark) === n),
      holdsFor,
    );
  return found;
}

/** Its rows but for those that only list it. */
export const stated = ({ rows }) =>
  rows.filter((row) => row.label !== UNSCORED || row.start !== null);

export const isEmpty = (table) =>
  Object.values(table.rows).every((rows) => rows.every((row) => row.label === UNSCORED));
