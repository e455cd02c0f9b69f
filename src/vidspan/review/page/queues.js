// What to look at next: suggestions, labels that the model disputes, and stretches like an example.

import { get } from "./api.js";
import { chip } from "./classes.js";
import { $, clockText, el, fill, toast } from "./dom.js";
import { open, play, seek } from "./player.js";
import { whenSaved } from "./saving.js";
import { sheetOf, timeOf } from "./sheets.js";
import { isTimed, nameOf, on, placeOf, set, state } from "./state.js";
import { covers } from "./stretches.js";
import { zoomTo } from "./timeline.js";

const REFRESH_MS = 5000;
const EMPTY = {
  suggested: "Suggestions come once some unlabelled video has been read.",
  disputed: "No label is disputed. Each retraining looks for those that the model disagrees with.",
  similar: "Go to an example and press F to find others like it.",
};
const NONE_ALIKE = "Nothing like it was found in the unlabelled video that has been read.";
const queues = Object.fromEntries(
  Object.entries(EMPTY).map(([name, empty]) => [name, { name, items: [], at: -1, empty }]),
);

const versionOf = (status) => `${status?.version} ${status?.table}`;

/** With `gently`, a list that the user has begun in the meantime stays. */
async function refresh(queue, { gently = false } = {}) {
  const { name, example } = queue;
  if (name === "similar" && !example) return;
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
  const names = Object.keys(queues);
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

/** The bouts that a dispute is about, and no neighbour. */
export function disputedBouts({ disputed, ...item }) {
  const isIt = (bout) => ["start", "end", "label"].every((key) => bout[key] === disputed?.[key]);
  return sheetOf(item).bouts.filter(
    (bout) => isIt(bout) && (bout.own.rater ?? "") === state.who.rater,
  );
}

function isDone(item) {
  const sheet = sheetOf(item);
  if (!sheet || item.queue === "disputed") return !sheet || item.isSeen;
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
    const [{ own } = {}] = disputedBouts(item);
    seek(clock.frameAt(entry.start));
    set({
      entry,
      focus: null,
      watched: [],
      who: { ...state.who, ...(own && { subject: own.subject ?? "" }) },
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
    example.label = classes.find((name) => !before.includes(name)) ?? table.renamed[example.label];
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
