// What can be done to bouts, predictions and confirmed time. `modes.js` says when.

import { clockText, toast } from "./dom.js";
import { near } from "./edits.js";
import { edit } from "./history.js";
import { open, pause, play, seek } from "./player.js";
import {
  cells,
  factsOf,
  isBy,
  isPoint,
  markOf,
  matching,
  sheetOf,
  spanOf,
  timeOf,
  whoOf,
} from "./sheets.js";
import { isTimed, on, renamedTo, samePlace, set, state } from "./state.js";
import { statement } from "./statements.js";
import { intersect, isJudged, subtract } from "./stretches.js";

const NEAR_SECONDS = 10;
const called = ({ label, start }) => `${label} at ${clockText(start)}`;
const here = () => state.clock.stretch(state.frame, state.frame);
const scored = (label) => timeOf(sheetOf(), state.who, label).all;

export const letGo = () => set({ focus: null });

/** The table may have been loaded anew while a dialog was open. */
export function say(name, { remove = [], ...rest }) {
  const found = matching(sheetOf().bouts, remove);
  if (found.length < remove.length)
    toast("That label was changed elsewhere, so it stays as it is.");
  else edit(name, [statement({ ...rest, remove: found })]);
}

/** The model's bouts in time that is not yet scored for their class. */
export const openPredictions = () =>
  (state.predictions?.segments ?? []).filter(
    (each) => state.table.classes.includes(each.label) && !isJudged(scored(each.label), each),
  );

/** The time that was watched and not yet confirmed. */
export const watchedTime = () =>
  state.watched.map(([first, after]) => [state.clock.edges[first], state.clock.edges[after]]);

export function addBout({ start, end }, label) {
  say(`marking ${called({ label, start })}`, { add: [{ start, end, label }] });
  letGo();
}

export function addPoint(label) {
  const { start } = here();
  say(`marking ${called({ label, start })}`, { add: [{ start, end: start, label }] });
}

export const begin = (label = null) => set({ focus: { kind: "begun", frame: state.frame, label } });

/** Without a class, what has begun becomes a marked stretch. */
export function end() {
  const { clock, focus, frame } = state;
  const stretch = clock.stretch(focus.frame, frame);
  if (focus.label) addBout(stretch, focus.label);
  else set({ focus: { kind: "stretch", ...stretch } });
}

/** Another class's key ends the bout on the frame before, and begins its own. */
export function endAs(label) {
  const { clock, focus, frame } = state;
  if ((focus.label ?? label) === label) return addBout(clock.stretch(focus.frame, frame), label);
  if (frame <= focus.frame) return set({ focus: { ...focus, label } });
  addBout(clock.stretch(focus.frame, frame - 1), focus.label);
  begin(label);
}

/** A bout that is changed is the user's, even if the model proposed it. */
export function changeBout(bout, changes) {
  if (Object.keys(changes).every((key) => changes[key] === bout[key])) return;
  const next = { ...bout, ...changes };
  next.columns = cells(next.columns, next.columns.source === "model" && { source: "" });
  say(`changing ${called(bout)}`, { remove: [bout], add: [next] });
  const isIt = (each) =>
    each.label === next.label && isBy(whoOf(next), each) && isPoint(each) === isPoint(next);
  const changed = near(state.table, [next]).findLast(isIt);
  if (changed) select(changed, { stay: true });
}

export function changeSubject(bout, subject) {
  const [before, after] = [whoOf(bout), { ...whoOf(bout), subject }].map((who) =>
    factsOf(sheetOf(), who),
  );
  const notes = Object.entries(bout.columns).filter(([key]) => !(key in before));
  if (subject !== whoOf(bout).subject)
    changeBout(bout, { columns: cells(Object.fromEntries(notes), after) });
}

export function deleteBout(bout) {
  say(`deleting ${called(bout)}`, { remove: [bout] });
}

/** Moves that edge of the selection to the playhead. */
export function moveEdge(edge) {
  const { focus } = state;
  if (isPoint(focus)) return changeBout(focus.bout, { start: here().start, end: here().start });
  const moved = { start: focus.start, end: focus.end, [edge]: here()[edge] };
  if (moved.end <= moved.start) toast("The start must come before the end.");
  else if (focus.bout) changeBout(focus.bout, moved);
  else set({ focus: { ...focus, ...moved } });
}

export function goToEdge(way) {
  const { clock, entry, focus } = state;
  const { start, end } = focus ?? entry;
  pause();
  seek(way && end > start ? clock.frameBefore(end) : clock.frameAt(start));
}

/** A bout, which makes its subject the present one, or a prediction. */
export function select(thing, { stay = false } = {}) {
  const { start, end } = thing.columns ? thing : state.clock.snapped(thing);
  pause();
  if (!stay) seek(state.clock.frameAt(start));
  if (!thing.columns)
    return set({ focus: { kind: "prediction", start, end, label: thing.label, proposed: thing } });
  const who = { ...state.who, subject: whoOf(thing).subject };
  if (who.subject !== state.who.subject) set({ who });
  set({ focus: { kind: "bout", start, end, label: thing.label, bout: thing } });
}

const inOrder = (things) =>
  things.sort(
    (a, b) => a.start - b.start || a.end - b.end || (a.label < b.label ? -1 : a.label > b.label),
  );

/** The next or the previous among the bouts and the open predictions. */
export function selectNeighbour(way) {
  const { clock, focus, frame } = state;
  const all = inOrder([...sheetOf().bouts, ...openPredictions()]);
  const isSame = ({ start, label, columns }) =>
    !columns && start === focus?.proposed?.start && label === focus.label;
  const at = all.findIndex((each) => each === focus?.bout || isSame(each));
  const last = (each) => Math.max(clock.frameAt(each.start), clock.frameBefore(each.end));
  const nearest = () =>
    way > 0
      ? all.find((each) => last(each) >= frame)
      : all.findLast((each) => clock.frameAt(each.start) <= frame);
  const next = at < 0 ? nearest() : all[at + way];
  if (next) select(next);
}

/** A proposal's bouts. They leave out the time that is scored for its class already. */
export function proposed({ start, end, label }) {
  const rest = subtract([[start, end]], scored(label));
  return rest.map(([start, end]) => ({ start, end, label, source: "model" }));
}

/** The selected prediction is of this class, or with none it is wrong. Then the next is selected. */
export function judge(label) {
  const { clock, entry, focus } = state;
  const whole = spanOf(clock.snapped(focus.proposed));
  const isAsProposed = label === focus.label && String(whole) === String(spanOf(focus));
  const add = isAsProposed
    ? proposed(focus)
    : label
      ? [{ start: focus.start, end: focus.end, label }]
      : [];
  const verb = { [focus.label]: "accepting", null: "rejecting" }[label] ?? "correcting";
  say(`${verb} ${called(focus)}`, { add, absent: [[focus.label, whole]] });
  const isNext = (each) => each.start >= focus.proposed.start && (!entry || each.start < entry.end);
  const [next] = inOrder(openPredictions().filter(isNext));
  if (next) select(next);
  else letGo();
}

/** Everything in these stretches is marked, so the rest of them is background. */
export function confirm(stretches) {
  const [[start], [, end]] = [stretches[0], stretches.at(-1)];
  say(`confirming ${clockText(start)} to ${clockText(end)}`, { confirm: stretches });
  forgetWatched(stretches);
}

export function unconfirm({ start, end }) {
  say(`taking back ${clockText(start)} to ${clockText(end)}`, { unconfirm: [[start, end]] });
  forgetWatched([[start, end]]);
}

function forgetWatched(stretches) {
  const { clock, watched } = state;
  const frames = stretches.map(([start, end]) => [
    clock.frameAt(start),
    clock.frameBefore(end) + 1,
  ]);
  set({ focus: null, watched: subtract(watched, frames) });
}

export function selectAll() {
  set({ focus: { kind: "stretch", start: 0, end: state.clock.seconds }, entry: null });
}

/** What awaits a verdict plays to its end. A bout is let go, so that no key changes it in passing. */
export function togglePlay() {
  const { clock, focus, frame, playing } = state;
  if (playing) return pause();
  const isOver = (stretch) => frame >= clock.frameBefore(stretch.end);
  if (focus?.bout || (focus?.proposed && isOver(focus))) letGo();
  const bounds = state.focus?.kind === "begun" ? null : (state.focus ?? state.entry);
  if (bounds && frame === clock.frameBefore(bounds.end)) seek(clock.frameAt(bounds.start));
  else if (frame === clock.frames - 1 && !state.focus) seek(0);
  const last = bounds && clock.frameBefore(bounds.end);
  play(bounds && state.frame <= last ? last : undefined);
}

// A key must not act on something that the playhead has left far behind.
function away(thing) {
  const now = state.clock?.edges[state.frame];
  return Math.max(thing?.start - now, now - thing?.end);
}
on("frame", () => {
  if (away(state.focus) > (state.playing && state.focus?.proposed ? 0 : NEAR_SECONDS)) letGo();
});
on("frame focus", () => away(state.entry) > NEAR_SECONDS && !state.focus && set({ entry: null }));

on("table", () => {
  const { focus, table } = state;
  const [bout] = focus?.bout ? matching(sheetOf()?.bouts ?? [], [focus.bout]) : [];
  if (focus?.bout) set({ focus: bout ? { ...focus, bout } : null });
  else if (focus?.kind === "begun" && focus.label && !table.classes.includes(focus.label)) {
    set({ focus: { ...focus, label: renamedTo(focus.label) ?? null } });
  } else if (focus?.proposed && !table.classes.includes(focus.label)) letGo();
});

// An undo shows what it changed.
on("turned", () => {
  const { add, remove, seen } = state.turned;
  const rows = [...add, ...remove].filter((row) => row.start !== null);
  const row = rows.find((each) => !markOf(each)) ?? rows[0];
  if (!isTimed()) return;
  letGo();
  if (!(seen && row)) return;
  const spans = (rows) => rows.filter((each) => each.label === row.label).map(spanOf);
  const [a, b] = [spans(add), spans(remove)];
  const [start, end] = (markOf(row) && [...subtract(a, b), ...subtract(b, a)][0]) || spanOf(row);
  const { entry } = state;
  if (entry && !(samePlace(entry, row) && intersect([spanOf(entry)], [[start, end + 1e-6]]).length))
    set({ entry: null, watched: [] });
  pause();
  open(row, (clock) => clock.holds({ start, end }, state.frame) || seek(clock.frameAt(start)));
});
