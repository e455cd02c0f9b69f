// What to look at next: suggestions, labels that the model disputes, and stretches like an example.

import { get } from "./api.js";
import { chip } from "./classes.js";
import { $, clockText, el, fill, toast } from "./dom.js";
import { open, play, seek } from "./player.js";
import { isTimed, nameOf, on, placeOf, set, sheetOf, state } from "./state.js";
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

/** With `gently`, a list that the user has begun in the meantime stays. */
async function refresh(queue, { gently = false } = {}) {
  const { name, example } = queue;
  if (name === "similar" && !example) return;
  const asked = (queue.asked = { version: state.status?.version, time: Infinity });
  const share = state.status?.read_share;
  try {
    const items = await (example ? get(name, example) : get("queue", { name }));
    if (queue.asked !== asked || (gently && queue.at >= 0)) return;
    if (example?.label) for (const item of items) item.label = example.label;
    Object.assign(queue, { items, share, at: -1, empty: example ? NONE_ALIKE : queue.empty });
    set({ queue: state.queue });
  } finally {
    asked.time = performance.now();
  }
}

export async function chooseQueue(name) {
  set({ queue: queues[name] });
  if (name !== "similar" && state.status) await refresh(state.queue);
}

export function nextQueue() {
  const names = Object.keys(queues);
  return chooseQueue(names[(names.indexOf(state.queue.name) + 1) % names.length]);
}

export async function findSimilar(place, { start = 0, end = 1e10, label } = {}) {
  const example = { ...placeOf(place), start, end, label };
  set({
    queue: Object.assign(queues.similar, { example, items: [], at: -1, empty: "Searching…" }),
  });
  await refresh(state.queue);
}

function isDone(item) {
  if (state.queue.name === "disputed") return item.isSeen;
  const sheet = sheetOf(item);
  return !sheet || (isTimed() ? covers(sheet.looked, item, 0.05) : sheet.bouts.length > 0);
}

/** Why it is offered. A dispute or a lookalike also proposes a class for the whole stretch. */
function verdictOn({ label, reason }) {
  return { reason, label: state.queue.name === "suggested" ? null : label };
}

async function visit(at) {
  const { queue } = state;
  const item = queue.items[at];
  if (!sheetOf(item)) return;
  [queue.at, item.isSeen] = [at, true];
  set({ queue, view: "player" });
  if (!(await open(item))) return;
  const { clock } = state;
  const range = isTimed() ? { ...clock.snapped(item), isOffered: true, ...verdictOn(item) } : null;
  set({ range, selected: null, open: null });
  seek(range ? clock.frameAt(range.start) : 0);
  if (range) zoomTo(range);
  play(range ? clock.frameBefore(range.end) : undefined);
}

export async function advance(way) {
  const { queue } = state;
  const next = () =>
    way < 0 ? queue.at - 1 : queue.items.findIndex((item, n) => n > queue.at && !isDone(item));
  if (next() < 0 && way > 0 && queue.name === "suggested") await refresh(queue);
  if (next() >= 0) await visit(next());
  else toast(queue.items.length ? "That is the end of this queue." : queue.empty);
}

on("queue table", () => {
  if (!state.queue) return;
  const { name, items, at, empty, share } = state.queue;
  for (const button of $("#queues .switch").children)
    button.ariaPressed = button.dataset.queue === name;
  const rows = items.map((item, n) =>
    el(
      isDone(item) && n !== at ? "li.done" : "li",
      { onclick: () => visit(n), ariaCurrent: n === at },
      el(
        "div.row",
        {},
        el("span.name", { title: nameOf(item) }, nameOf(item)),
        item.label && chip(item.label, item.label, "span.chip.guess"),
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
  if (isNewModel || (version !== status.version && isOld && !isInUse)) {
    refresh(queue, { gently: !isNewModel }).catch(() => {}); // The next poll reports it.
  }
});

for (const button of $("#queues .switch").children) {
  button.onclick = () => chooseQueue(button.dataset.queue);
}
