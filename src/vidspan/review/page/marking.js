// What the keys and the mouse do to bouts, predictions and looked-at time.

import { clockText, toast } from "./dom.js";
import { edit, relabel } from "./history.js";
import { pause, seek } from "./player.js";
import { on, set, sheetOf, state } from "./state.js";
import { sameBout } from "./steps.js";
import { covers, isJudged, subtract } from "./stretches.js";

const NEAR_SECONDS = 10;
const pair = ({ start, end }) => [start, end];
export const isPrediction = (thing) => thing?.score !== undefined;

/** The model's bouts in time that nobody has looked at. */
export function openPredictions() {
  const { looked } = sheetOf();
  return (state.predictions?.segments ?? []).filter((each) => !isJudged(looked, each));
}

export const atPlayhead = (things) =>
  things.filter((each) => state.clock?.holds(each, state.frame));

/** The selected bout or prediction, or else the one at the playhead. */
export const target = () =>
  state.selected ?? atPlayhead(sheetOf().bouts).at(-1) ?? atPlayhead(openPredictions())[0];

function change(name, changes) {
  edit(name, relabel(state.place, changes));
}

export function addBout({ start, end }, label) {
  const bout = { start, end, label, source: "", own: {} };
  if (sheetOf().bouts.some((each) => sameBout(each, bout))) return;
  change(`marking ${label} at ${clockText(start)}`, { add: [bout], look: [[start, end]] });
}

/** A bout that is changed is the user's, even if the model proposed it. */
export function changeBout(bout, changes) {
  const next = { ...bout, ...changes };
  if (sameBout(next, bout)) return;
  next.source = bout.source === "model" ? "" : bout.source;
  const name = `changing ${bout.label} at ${clockText(bout.start)}`;
  change(name, { remove: [bout], add: [next], look: [pair(next)] });
  set({ selected: next });
}

/** Gives the selection this class. With none, it begins a bout at the playhead, or ends it. */
export function useClass(label) {
  const { clock, frame, open, selected } = state;
  if (!clock) return;
  if (open) {
    const ended = open.label ?? label;
    // Another class's key ends this bout on the frame before, and begins its own.
    const isHandover = ended !== label && frame > open.frame;
    if (ended === label || isHandover)
      addBout(clock.stretch(open.frame, frame - isHandover), ended);
    set({ open: ended === label ? null : { frame: isHandover ? frame : open.frame, label } });
  } else if (isPrediction(selected)) {
    if (selected.label === label) return accept();
    addBout(clock.snapped(selected), label);
    set({ selected: null });
  } else if (selected) changeBout(selected, { label });
  else if (state.range && !state.range.isOffered) {
    addBout(state.range, label);
    set({ range: null });
  } else set({ open: { frame, label } });
}

/** Moves that edge of the selection to the playhead. With none, it marks a stretch. */
export function markEdge(edge) {
  const { clock, frame, open, range, selected } = state;
  if (!clock) return;
  const here = clock.stretch(frame, frame);
  const thing = selected ?? (range && !range.isOffered && !open ? range : null);
  if (thing) {
    const moved = { start: thing.start, end: thing.end, [edge]: here[edge] };
    if (moved.end > moved.start) {
      if (thing === range) set({ range: moved });
      else if (!isPrediction(thing)) changeBout(thing, moved);
      else set({ selected: { ...thing, ...moved, proposed: thing.proposed ?? thing } });
      return;
    }
    if (selected) return toast("A bout must start before it ends.");
  }
  if (edge === "start") set({ open: { frame, label: open?.label } });
  else if (open?.label) useClass(open.label);
  else if (open) set({ range: clock.stretch(open.frame, frame), open: null });
  else toast("Mark a start first, with I.");
}

export function goToEdge(edge) {
  const thing = state.selected ?? state.range ?? target();
  if (!thing) return;
  pause();
  seek(edge === "start" ? state.clock.frameAt(thing.start) : state.clock.frameBefore(thing.end));
}

/** The next or the previous among the bouts and the open predictions. */
export function selectNeighbour(way) {
  const { clock, frame, selected } = state;
  if (!clock) return;
  const all = [...sheetOf().bouts, ...openPredictions()].sort((a, b) => a.start - b.start);
  const at = selected ? all.findIndex((each) => sameBout(each, selected)) : -1;
  const next =
    at >= 0
      ? all[at + way]
      : way > 0
        ? all.find((each) => clock.frameBefore(each.end) >= frame)
        : all.findLast((each) => clock.frameAt(each.start) <= frame);
  if (next) select(next);
}

function select(thing) {
  seek(state.clock.frameAt(thing.start));
  set({ selected: thing, open: null });
}

/** After a verdict on a selected prediction, the next is selected. */
function goOn(after) {
  if (!state.selected) return;
  const { range } = state;
  const isNext = (each) => each.start >= after.start && (!range || each.start < range.end);
  const [next] = openPredictions()
    .filter(isNext)
    .sort((a, b) => a.start - b.start);
  if (next) select(next);
  else set({ selected: null });
}

/** What a queue proposes for the stretch that it offers, as a prediction. */
export function offer() {
  const { range, selected } = state;
  return !selected && range?.label ? { ...range, score: 0 } : null;
}

export function accept() {
  const found = offer() ?? state.selected ?? atPlayhead(openPredictions())[0];
  if (!isPrediction(found)) return toast("There is no prediction here to accept.");
  const whole = pair(state.clock.snapped(found));
  const { label, proposed } = found;
  // What was looked at before keeps its labels, unless all of it was, and the user says otherwise.
  const { looked, bouts } = sheetOf();
  const isOverruling = proposed || covers(looked, found);
  const settled = isOverruling ? bouts.filter((b) => b.label === label).map(pair) : looked;
  const source = proposed ? "" : "model";
  const add = subtract([whole], settled).map(([start, end]) => ({
    start,
    end,
    label,
    source,
    own: {},
  }));
  const look = [whole, ...(proposed ? [pair(state.clock.snapped(proposed))] : [])];
  change(`accepting ${label} at ${clockText(found.start)}`, { add, look });
  goOn(found);
}

/** Deletes a bout or rejects a prediction. Either way, its time counts as looked at. */
export function remove() {
  const found = target() ?? offer();
  if (!found) return toast("There is no bout or prediction here.");
  const what = `${found.label} at ${clockText(found.start)}`;
  if (isPrediction(found)) {
    change(`rejecting ${what}`, { look: [pair(state.clock.snapped(found.proposed ?? found))] });
    goOn(found);
  } else change(`deleting ${what}`, { remove: [found] });
}

/** The marked stretch, or else what was played since the last jump. */
export function currentStretch() {
  const { clock, range, watched } = state;
  return (
    range ?? (watched?.last > watched?.first ? clock.stretch(watched.first, watched.last) : null)
  );
}

export function markLooked(isLooked) {
  const stretch = currentStretch();
  if (!stretch) return toast("Play a stretch first, or mark one with I and O.");
  if (state.open?.label)
    return toast(`End the ${state.open.label} bout first, or drop it with Esc.`);
  const name = `marking ${clockText(stretch.start)} to ${clockText(stretch.end)} as`;
  if (isLooked) change(`${name} looked at`, { look: [pair(stretch)] });
  else {
    const unlook = subtract([pair(stretch)], sheetOf().bouts.map(pair));
    change(`${name} not looked at`, { unlook });
  }
  set({ range: null, selected: null, open: null });
  return stretch;
}

export function selectAll() {
  if (state.clock)
    set({ range: { start: 0, end: state.clock.seconds }, selected: null, open: null });
}

export function deselect() {
  set(state.open || state.selected ? { open: null, selected: null } : { range: null });
}

// A key must not change a bout that was selected long ago and far away.
on("frame", () => {
  const { clock, frame, selected } = state;
  const away =
    selected && Math.max(selected.start - clock.edges[frame], clock.edges[frame] - selected.end);
  if (away > NEAR_SECONDS) set({ selected: null });
});

on("table", () => {
  const { selected, open, table } = state;
  const isGone = (bout) => !sheetOf()?.bouts.some((each) => sameBout(each, bout));
  if (selected && !isPrediction(selected) && isGone(selected)) set({ selected: null });
  if (open?.label && !table.classes.includes(open.label)) set({ open: { frame: open.frame } });
});
