// An edit is {id, name, remove, add, before, after, seen}: rows, and settings as `edits.py` has
// them. `seen` are the keys of the other labels at its place, by which a conflict is told.
// One that swaps or renames tracks has a `retrack` too.

import {
  classOf,
  extentOf,
  isBy,
  keyOf,
  markOf,
  matching,
  sheetsOf,
  spanOf,
  timeOf,
  UNSCORED,
  whoOf,
} from "./sheets.js";
import { samePlace } from "./state.js";
import { marksOver, restate } from "./statements.js";
import { intersect, subtract } from "./stretches.js";

/** An edit that no longer fits the table. With a message, insisting would not help. */
export class Clash extends Error {}

const byVideo = (rows) => Map.groupBy(rows, (row) => row.video);
export const videosOf = ({ add, remove }) => [...byVideo([...add, ...remove]).keys()];

export function apply(table, { add, remove, after = {} }) {
  const [added, removed] = [byVideo(add), byVideo(remove)];
  for (const video of videosOf({ add, remove })) {
    const gone = new Set(matching(table.rows[video], removed.get(video) ?? []));
    table.rows[video] = table.rows[video]
      .filter((row) => !gone.has(row))
      .concat(added.get(video) ?? []);
  }
  Object.assign(table, after, after.places && { places: { ...table.places, ...after.places } });
}

export const inverse = (edit) => {
  const { add, remove, before, after, retrack } = edit;
  const names = Object.entries(retrack?.names ?? {}).map((pair) => pair.reverse());
  const back = retrack && { ...retrack, names: Object.fromEntries(names) };
  return { ...edit, add: remove, remove: add, before: after, after: before, retrack: back };
};

/** The labels that share their place and time with one of `rows`. */
export function near(table, rows) {
  const meets = (a, b) =>
    samePlace(a, b) && (a.start === b.start || (a.start < b.end && b.start < a.end));
  return [...byVideo(rows.filter((row) => !markOf(row)))].flatMap(([video, ofVideo]) =>
    table.rows[video].filter((row) => ofVideo.some((each) => meets(row, each)) && !markOf(row)),
  );
}

/**
 * The edit that does the same to a table which may have changed since. Scored time is joined
 * with the other side's. Where both changed one label, it throws, unless the user will `insist`.
 */
export function refit(table, edit, { insist = false } = {}) {
  const videos = [...new Set([...videosOf(edit), ...Object.keys(edit.after.places ?? {})])];
  if (videos.some((video) => !table.rows[video]))
    throw new Clash("Its video is not under review now.");
  const trial = { ...table, rows: { ...table.rows } };
  const present = (rows) =>
    [...byVideo(rows)].flatMap(([v, ofVideo]) => matching(table.rows[v], ofVideo));
  const lacking = (rows) => {
    const keys = new Set(present(rows).map(keyOf));
    return rows.filter((row) => !keys.has(keyOf(row)));
  };
  const isLabel = (row) => !markOf(row);
  const [missing, fresh] = [edit.remove, edit.add].map((rows) => lacking(rows.filter(isLabel)));
  const known = new Set([...(edit.seen ?? []), ...[...edit.add, ...edit.remove].map(keyOf)]);
  const contested = edit.seen ? [...missing, ...fresh.filter((row) => row.start === null)] : [];
  const rivals = near(table, contested).filter((row) => !known.has(keyOf(row)));
  const after = fitSettings(table, edit);
  const classes = after.classes ?? table.classes;
  const unknown = edit.add.some((row) => classOf(row) && !classes.includes(classOf(row)));
  if (!insist && (rivals.length || (missing.length && fresh.length) || unknown)) throw new Clash();

  apply(trial, { add: fresh, remove: edit.remove.filter(isLabel), after });
  const [add, remove] = [edit.add, edit.remove].map((rows) => rows.filter(markOf));
  apply(trial, lacking(remove).length ? byTime(table, add, remove) : { add: lacking(add), remove });
  const changes = { add: [], remove: [] };
  for (const video of videos) {
    const sheets = sheetsOf(video, trial);
    const fitsKind = (row) =>
      trial.kind === "videos"
        ? row.start === null && isLabel(row)
        : row.start !== null || !row.label || !isLabel(row);
    if (sheets.flatMap((sheet) => sheet.rows).filter(fitsKind).length < trial.rows[video].length) {
      throw new Clash("The video's arenas, or the kind of labels, have changed.");
    }
    if (trial.kind === "videos")
      apply(trial, { add: [], remove: rivals.filter((row) => row.video === video) });
    else if (edit.seen) sheetsOf(video, table).forEach((was) => mend(trial, was, rivals));
    const [had, has] = [table, trial].map((each) => new Set(each.rows[video]));
    changes.add = changes.add.concat(trial.rows[video].filter((row) => !had.has(row)));
    changes.remove = changes.remove.concat(table.rows[video].filter((row) => !has.has(row)));
  }
  const used = (after.classes ? Object.values(trial.rows).flat() : changes.add).map(classOf);
  const needed = [...new Set([...classes, ...used])].filter(Boolean);
  if (needed.length > classes.length) after.classes = needed;
  return { ...edit, ...changes, before: settingsOf(table, after), after };
}

/** The present values of the settings that `after` names. */
export function settingsOf(table, after) {
  const places = Object.keys(after.places ?? {}).map((video) => [video, table.places[video]]);
  const valueOf = (key) => (key === "places" ? Object.fromEntries(places) : table[key]);
  return Object.fromEntries(Object.keys(after).map((key) => [key, valueOf(key)]));
}

function fitSettings(table, { before, after }) {
  const layout = (places) => String(places.map((p) => [p.arena, p.crop, p.track]).sort());
  for (const [video, places] of Object.entries(after.places ?? {})) {
    if (![before.places[video], places].map(layout).includes(layout(table.places[video]))) {
      throw new Clash("The video's arenas or tracks were changed elsewhere.");
    }
  }
  if (!after.classes) return { ...after };
  const others = table.classes.filter((name) => !before.classes.includes(name));
  const kept = after.classes.filter(
    (c) => table.classes.includes(c) || !before.classes.includes(c),
  );
  return { ...after, classes: [...new Set([...kept, ...others])] };
}

/** The same change of time, to marks that were cut or joined in the meantime. */
function byTime(table, added, removed) {
  const kindOf = (row) => JSON.stringify([row.video, row.arena, row.track, row.label, whoOf(row)]);
  const changes = { add: [], remove: [] };
  for (const [kind, [mark]] of Map.groupBy([...added, ...removed], kindOf)) {
    const like = (rows) => rows.filter((row) => row.label === mark.label && kindOf(row) === kind);
    const [after, before] = [added, removed].map((rows) => like(rows).map(spanOf));
    const [now, lost] = [like(table.rows[mark.video]), subtract(before, after)];
    const cut = now.filter((row) => intersect([spanOf(row)], lost).length);
    changes.remove.push(...cut);
    changes.add.push(...cut.flatMap((row) => marksOver(row, subtract([spanOf(row)], lost))));
    changes.add.push(...marksOver(mark, subtract(after, [...before, ...now.map(spanOf)])));
  }
  return changes;
}

/** Takes the rivals out, and sees that the other side's bouts and confirmations go on counting. */
function mend(trial, was, rivals) {
  const sheet = () => sheetsOf(was.video, trial).find((each) => samePlace(each, was));
  const isScored = (mark) =>
    sheet().marks.some((m) => isBy(whoOf(mark), m) && markOf(m).kind !== UNSCORED);
  const listings = sheet().marks.filter((m) => m.label === UNSCORED && m.start === null);
  const earlier = new Set(was.rows);
  apply(trial, {
    add: [],
    remove: listings.filter((mark) => !earlier.has(mark) && isScored(mark)),
  });
  const remove = rivals.filter((row) => samePlace(row, was));
  const changes = restate(sheet(), { remove }, (scoring) => {
    for (const bout of remove) if (isBy(scoring.who, bout)) scoring.release(bout);
    const stayed = scoring.bouts.filter((bout) => earlier.has(bout));
    for (const [label, bouts] of Map.groupBy(stayed, (bout) => bout.label)) {
      scoring.score(label, intersect(bouts.map(extentOf), timeOf(was, scoring.who, label).all));
    }
  });
  apply(trial, changes);
}
