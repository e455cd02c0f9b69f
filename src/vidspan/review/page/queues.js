// What to look at next: suggestions, labels that the model disputes, stretches like an example,
// and the bouts behind a bar of the study's figure.

import { get } from "./api.js";
import { chip } from "./classes.js";
import { $, clockText, counted, el, fill, toast } from "./dom.js";
import { open, play, seek } from "./player.js";
import { whenSaved } from "./saving.js";
import { sheetOf, timeOf } from "./sheets.js";
import { isTimed, nameOf, on, placeOf, renamedTo, set, state } from "./state.js";
import { covers } from "./stretches.js";
import { zoomTo } from "./timeline.js";

const REFRESH_MS = 5000;
const EMPTY = {
  suggested: "Suggestions come once some unlabelled video has been read.",
  disputed: "No label is disputed. Each retraining looks for those that the model disagrees with.",
  similar: "Go to an example and press F to find others like it.",
  figure: "That bar has no bouts.",
};
const NONE_ALIKE = "Nothing like it was found in the unlabelled video that has been read.";
const queues = Object.fromEntries(
  Object.entries(EMPTY).map(([name, empty]) => [name, { name, items: [], at: -1, empty }]),
);

const versionOf = (status) => `${status?.version} ${status?.table}`;

/** With `gently`, a list that the user has begun in the meantime stays. */
async function refresh(queue, { gently = false } = {}) {
  const { name, example } = queue;
  if (name === "figure" || (name === "similar" && !example)) return;
  const asked = (queue.asked = { version: versionOf(state.status), time: Infinity });
  const share = state.status?.read_share;
  try {
    await whenSaved();
    const found = await (example ? get(name, example) : get("queue", { name }));
    if (queue.asked !== asked || (gently && queue.at >= 0)) return;
    const items = found.map((item) => ({ ...item, queue: name }));
    Object.assign(queue, { items, share, at: -1, empty: example ? NONE_ALIKE : queue.empty });
    set({ queue: state.queue });
  } finally {
    asked.time = performance.now();
  }
}

export async function chooseQueue(name) {
  set({ queue: queues[name] });
  if (state.status) await refresh(state.queue);
}

export function nextQueue() {
  const names = Object.keys(queues).filter(
    (name) => name !== "figure" || queues.figure.items.length,
  );
  return chooseQueue(names[(names.indexOf(state.queue.name) + 1) % names.length]);
}

export async function findSimilar(place, { start = 0, end = 1e9, label } = {}) {
  const example = { ...placeOf(place), start, end: Math.max(end, start + 0.001), label };
  set({
    queue: Object.assign(queues.similar, { example, items: [], at: -1, empty: "Searching…" }),
  });
  if (isTimed()) set({ focus: null });
  await refresh(state.queue);
}

export async function playBouts(label, group) {
  const [count, found] = await get("bouts", { label, group });
  const some = found.length < count ? `, of which ${found.length} are listed` : "";
  const reason = `one of ${counted(count, "bout")} of ${label} in ${group}${some}`;
  // A picture that was scored by track may be labelled as a whole.
  const placed = found.map((bout) => (sheetOf(bout) ? bout : { ...bout, track: null }));
  const items = placed
    .filter((bout) => sheetOf(bout))
    .map((bout) => ({ ...bout, reason, queue: "figure" }));
  if (!items.length) return toast(EMPTY.figure);
  set({ isStudy: false, queue: Object.assign(queues.figure, { items, at: -1 }) });
  $("#queues [data-given=figure]").hidden = false;
  visit(0);
}

/** The bouts that a dispute is about, and no neighbour. */
export function disputedBouts({ disputed, ...item }) {
  const isIt = (bout) => ["start", "end", "label"].every((key) => bout[key] === disputed?.[key]);
  return sheetOf(item).bouts.filter(
    (bout) => isIt(bout) && (bout.columns.rater ?? "") === state.who.rater,
  );
}

function isDone(item) {
  const sheet = sheetOf(item);
  if (!sheet || ["disputed", "figure"].includes(item.queue)) return !sheet || item.isSeen;
  if (!isTimed()) return sheet.bouts.length > 0;
  return covers(
    timeOf(sheet, state.who, (item.queue === "similar" && item.label) || "").all,
    item,
    0.05,
  );
}

export function visit(at) {
  const { queue } = state;
  const item = queue.items[at];
  if (!sheetOf(item)) return;
  [queue.at, item.isSeen] = [at, true];
  set({ queue, view: "player" });
  open(item, (clock) => {
    const entry = { ...item, ...clock.snapped(item) };
    const [{ columns } = {}] = disputedBouts(item);
    seek(clock.frameAt(entry.start));
    set({
      entry,
      focus: null,
      watched: [],
      who: { ...state.who, ...(columns && { subject: columns.subject ?? "" }) },
    });
    if (isTimed()) zoomTo(entry);
    play(clock.frameBefore(entry.end));
  });
}

/** What was played in an entry is not the user's to confirm later. */
export async function advance(way) {
  const { entry, queue } = state;
  if (entry) set({ entry: null, focus: null, watched: [] });
  const next = () =>
    way < 0 ? queue.at - 1 : queue.items.findIndex((item, n) => n > queue.at && !isDone(item));
  if (next() < 0 && way > 0 && queue.name !== "disputed") await refresh(queue);
  // The user may have gone on in the meantime.
  if (queue !== state.queue || state.focus?.kind === "begun" || $("dialog[open]")) return;
  if (next() >= 0) visit(next());
  else toast(queue.items.length ? "That is the end of this queue." : queue.empty);
}

// A queue must not speak of a class by a name that is gone, nor of a bout that was changed.
let classes = [];
on("table", () => {
  const { entry, table } = state;
  const [before, { example }] = [classes, queues.similar];
  classes = table.classes;
  if (isTimed() && entry?.disputed && !disputedBouts(entry).length)
    set({ entry: null, watched: [] });
  if (before.every((name) => classes.includes(name))) return;
  if (example?.label && !classes.includes(example.label)) {
    example.label = classes.find((name) => !before.includes(name)) ?? renamedTo(example.label);
  }
  for (const queue of Object.values(queues)) Object.assign(queue, { items: [], at: -1 });
  set({ entry: null, watched: entry ? [] : state.watched });
  refresh(state.queue).catch(() => {}); // The next poll reports it.
});

on("queue table looks", () => {
  if (!state.queue) return;
  const { name, items, at, empty, share } = state.queue;
  for (const button of $("#queues .switch").children)
    button.ariaPressed = button.dataset.given === name;
  const rows = items.map((item, n) =>
    el(
      isDone(item) && n !== at ? "li.done" : "li",
      { "data-action": "visit", given: n, ariaCurrent: n === at },
      el(
        "div.row",
        {},
        el("span.name", { title: nameOf(item) }, nameOf(item)),
        item.label && chip(item.label, "", "span.chip.guess"),
        isTimed() && el("span.dim", {}, clockText(item.start)),
      ),
      el("small", {}, item.reason),
    ),
  );
  const isPartial = rows.length > 0 && name !== "disputed" && share < 1;
  const caveat = `From the ${Math.ceil(100 * share)}% of the video read so far.`;
  fill(
    $("#queue"),
    isPartial && el("li.empty", {}, caveat),
    rows.length ? rows : el("li.empty", {}, empty),
  );
});
on("queue", () => $("#queue [aria-current=true]")?.scrollIntoView({ block: "nearest" }));

// A list that is being worked through stays as it is, until there is a new model.
let wasTraining = false;
on("status", () => {
  const { queue, status } = state;
  const isNewModel = wasTraining && !status.training && queue.name !== "similar";
  wasTraining = status.training;
  const { version, time = 0 } = queue.asked ?? {};
  const isInUse = queue.at >= 0 || (queue.items.length > 0 && $("#queue").matches(":hover"));
  const isOld = performance.now() - time > (queue.items.length ? REFRESH_MS : 0);
  if (isNewModel || (version !== versionOf(status) && isOld && !isInUse)) {
    refresh(queue, { gently: !isNewModel }).catch(() => {}); // The next poll reports it.
  }
});
