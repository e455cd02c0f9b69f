// From what the user says of a recording to the rows that say that, and no more.
//
// A bout or a rejection scores its time for its own class alone, with `[scored] CLASS`. Only a
// confirmation scores time for all classes, with `[scored]`.

import { clocks } from "./clock.js";
import * as sheets from "./sheets.js";
import { isTimed, state } from "./state.js";
import { intersect, subtract, union } from "./stretches.js";

const { SCORED, UNSCORED, cells, classOf, extentOf, factsOf, isBy, isPoint, keyOf } = sheets;
const { holdsFor, markOf, spanOf, timeOf, whoOf } = sheets;
// Where a video that was never opened ends, as far as a mark needs to know.
const LONGEST_SECONDS = 1e9;

export const rowIn = (
  { video, arena, crop, track },
  { start = null, end = null, label, columns },
) => {
  return { video, arena, crop, track, start, end, label, columns };
};

/** The change that gives a video these places, each with the `rows` that are to be there. */
export function rearranged(video, places) {
  const add = places.flatMap(({ rows, ...place }) => {
    const [columns = {}] = place.facts;
    const isListed = isTimed() && (place.crop || place.track || Object.keys(columns).length);
    const listing = isListed ? [{ label: UNSCORED, columns }] : [];
    return (rows.length ? rows : listing).map((row) => rowIn({ ...place, video }, row));
  });
  const plain = places.map(({ arena, crop, track, facts }) => ({ arena, crop, track, facts }));
  return { video, places: plain, add, remove: state.table.rows[video] };
}

export const placesAfter = (changes) => ({
  places: Object.fromEntries(changes.map((each) => [each.video, each.places])),
});

/** Copies of a mark that cover these stretches. */
export function marksOver(mark, stretches) {
  if (String(stretches) === String([0, Infinity])) return [{ ...mark, start: null, end: null }];
  const length = clocks.get(mark.video)?.seconds ?? LONGEST_SECONDS;
  const marks = stretches.map(([start, end]) => ({
    ...mark,
    start,
    end: end < Infinity ? end : length,
  }));
  return marks.filter(({ start, end }) => end > start);
}

/** The scored time of one subject and rater, while it is being changed. */
class Scoring {
  constructor(sheet, who, bouts, classes) {
    this.who = who;
    this.bouts = bouts.filter((bout) => isBy(who, bout));
    this.times = new Map(["", ...classes].map((name) => [name, { ...timeOf(sheet, who, name) }]));
    this.before = this.summary();
  }

  summary = () => String([...this.times.values()].map((t) => `${t.confirmed};${t.only}/`));
  all = (label) => union([...this.times.get(label).confirmed, ...this.times.get(label).only]);
  present = (label) => this.bouts.filter((bout) => bout.label === label).map(extentOf);

  /** For one class. */
  score(label, stretches) {
    const time = this.times.get(label);
    time.only = union([...time.only, ...subtract(stretches, time.confirmed)]);
  }

  /** Takes back what a bout that is gone had stated. */
  release(bout) {
    const time = this.times.get(bout.label);
    time.only = subtract(time.only, subtract([extentOf(bout)], this.present(bout.label)));
  }

  confirm(stretches) {
    for (const time of this.times.values()) {
      time.confirmed = union([...time.confirmed, ...stretches]);
      time.only = subtract(time.only, stretches);
    }
  }

  /** Its bouts go on counting. */
  unconfirm(stretches) {
    for (const [label, time] of this.times) {
      const kept = intersect(this.all(label), this.present(label));
      time.confirmed = subtract(time.confirmed, stretches);
      time.only = subtract(time.only, stretches);
      if (label) this.score(label, kept);
    }
  }

  /** The joined class is absent only where both were. */
  merge(old, label) {
    const [from, into] = [old, label].map((name) => this.times.get(name));
    const both = intersect(this.all(old), this.all(label));
    const present = intersect([...this.all(old), ...this.all(label)], this.present(label));
    Object.assign(into, { confirmed: intersect(from.confirmed, into.confirmed), only: [] });
    this.score(label, [...both, ...present]);
    this.forget(old);
  }

  forget(label) {
    this.times.set(label, { ...this.times.get("") });
  }

  /** Where a mark of the user's own is still true, or for `[unscored]` no longer. */
  against(mark) {
    const { kind, name } = markOf(mark);
    if (kind === SCORED) return subtract([[0, Infinity]], this.all(name));
    return (name ? [name] : [...this.times.keys()]).flatMap((each) => this.all(each));
  }

  /** The labels of the marks that state this time, each with its stretches. */
  *marks() {
    const { confirmed } = this.times.get("");
    yield [SCORED, confirmed];
    for (const [name, { only }] of [...this.times].slice(1)) {
      yield [`${SCORED} ${name}`, only];
      yield [`${UNSCORED} ${name}`, subtract(confirmed, this.all(name))];
    }
  }
}

/**
 * The rows to `add` and to `remove` for a change of bouts and of scored time. `change` is called
 * with each subject and rater's `Scoring`. `who` may be new to the sheet.
 */
export function restate(sheet, { add = [], remove = [], who }, change) {
  const gone = new Set(remove);
  const bouts = [...sheet.bouts.filter((bout) => !gone.has(bout)), ...add];
  const classes = new Set([...state.table.classes, ...[...sheet.rows, ...add].map(classOf)]);
  classes.delete("");
  const whos = sheets.everyone({ ...sheet, bouts: [...sheet.bouts, ...add] }, who ? [who] : []);
  const scorings = whos.map((each) => new Scoring(sheet, each, bouts, classes));
  scorings.forEach(change);
  const isNew = (bout) => !sheet.marks.some((mark) => isBy(whoOf(bout), mark));
  const isChanged = scorings.some((each) => each.summary() !== each.before) || add.some(isNew);
  const isListing = (mark) => mark.label === UNSCORED && mark.start === null;
  const marks = isChanged ? marksOf(sheet, scorings, isListing) : [...sheet.marks];
  const stated = marks.filter((mark) => markOf(mark).kind === SCORED);
  const mayBe = (who, mark) =>
    Object.entries(whoOf(mark)).every(([k, name]) => !name || !who[k] || name === who[k]);
  // A recording that has rows and no `[scored]` would count as wholly scored.
  for (const each of isChanged || !stated.length ? whos : []) {
    const columns = factsOf(sheet, each);
    const hasRows = [...bouts, ...marks, ...sheet.rows.filter((row) => !row.label)].some((row) =>
      isBy(each, row),
    );
    const isListed =
      !marks.length &&
      (sheet.crop ||
        sheet.track ||
        (Object.keys(columns).some((key) => !(key in each)) && whos.length === 1));
    const isSaid = [...stated, ...marks.filter(isListing)].some((mark) => mayBe(each, mark));
    if ((hasRows || isListed) && !isSaid) marks.push(rowIn(sheet, { label: UNSCORED, columns }));
  }
  const [had, has] = [sheet.marks, marks].map(
    (rows) => new Set(isChanged ? rows.map(keyOf) : rows),
  );
  const lacking = (rows, known) => rows.filter((row) => !known.has(isChanged ? keyOf(row) : row));
  return {
    add: [...add, ...lacking(marks, had)],
    remove: [...remove, ...lacking(sheet.marks, has)],
  };
}

/** A mark with a note, and time that the user left out, are only trimmed. The rest is made anew. */
function marksOf(sheet, scorings, isListing) {
  const isTheirs = (mark) =>
    mark.label.toLowerCase() === UNSCORED
      ? !isListing(mark)
      : Object.entries(mark.columns).some(
          ([key, cell]) => factsOf(sheet, whoOf(mark))[key] !== cell,
        );
  const kept = sheet.marks.filter(isTheirs).flatMap((mark) => {
    const against = scorings.filter((s) => holdsFor(s.who, mark)).flatMap((s) => s.against(mark));
    return marksOver(mark, subtract([spanOf(mark)], against));
  });
  const made = scorings.flatMap((scoring) =>
    [...scoring.marks()].flatMap(([label, stretches]) => {
      const said = kept.filter((mark) => mark.label === label && holdsFor(scoring.who, mark));
      const mark = rowIn(sheet, { label, columns: factsOf(sheet, scoring.who) });
      return marksOver(mark, subtract(stretches, said.map(spanOf)));
    }),
  );
  return [...kept, ...made];
}

/** A subject cannot do one thing twice at once, so a bout that reaches into its like joins it. */
function joined(bout, others) {
  const isLike = (other) =>
    other.label === bout.label &&
    isBy(whoOf(bout), other) &&
    other.columns.modifiers === bout.columns.modifiers &&
    isPoint(other) === isPoint(bout) &&
    (other.start === bout.start || (other.start < bout.end && bout.start < other.end));
  const likes = others.filter(isLike);
  const all = [...likes, bout];
  const columns = {};
  for (const key of new Set(all.flatMap((each) => Object.keys(each.columns)))) {
    columns[key] = [...new Set(all.map((each) => each.columns[key]).filter(Boolean))].join("; ");
  }
  if (likes.length)
    columns.source = all.find((each) => each.columns.source !== "model")?.columns.source;
  const start = Math.min(...all.map((each) => each.start));
  const end = Math.max(...all.map((each) => each.end));
  return [{ ...bout, start, end, columns: cells(columns) }, likes];
}

/**
 * The rows for what the user says of the recording on screen: bouts to `add` and to `remove`,
 * a class's `absent` time as [label, stretch], and stretches to `confirm` or to `unconfirm`.
 */
export function statement({ add = [], remove = [], absent = [], confirm = [], unconfirm = [] }) {
  const [sheet, { who }] = [sheets.sheetOf(), state];
  const [made, gone, stated] = [[], [...remove], []];
  for (const { columns = factsOf(sheet, who), source, ...rest } of add) {
    stated.push(rowIn(sheet, { ...rest, columns: cells(columns, source && { source }) }));
    const [bout, likes] = joined(
      stated.at(-1),
      sheet.bouts.filter((each) => !gone.includes(each)),
    );
    if (likes.length === 1 && keyOf(likes[0]) === keyOf(bout)) continue;
    made.push(bout);
    gone.push(...likes);
  }
  return restate(sheet, { add: made, remove: gone, who }, (scoring) => {
    const theirs = (bouts) => bouts.filter((bout) => isBy(scoring.who, bout));
    for (const bout of theirs(remove)) scoring.release(bout);
    for (const bout of theirs(stated)) scoring.score(bout.label, [extentOf(bout)]);
    if (scoring.who !== who) return;
    for (const [label, stretch] of absent)
      if (scoring.times.has(label)) scoring.score(label, [stretch]);
    scoring.confirm(confirm);
    if (unconfirm.length) scoring.unconfirm(unconfirm);
  });
}
