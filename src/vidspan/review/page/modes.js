// The page is in one mode at a time, which follows from the state. The mode alone decides what
// each key and button does, and the hints show just that.

import { drawArenas } from "./arenas.js";
import { chooseClass, newClass, removeClass, renameClass } from "./classes.js";
import { clockText, counted } from "./dom.js";
import * as grid from "./grid.js";
import { done, edit, redo, undo, undone } from "./history.js";
import * as labelling from "./labelling.js";
import * as marking from "./marking.js";
import { cancel, retrain } from "./model.js";
import { askName, byWhom, chooseRater, chooseSubject } from "./people.js";
import * as player from "./player.js";
import * as queues from "./queues.js";
import { isPoint, spanOf, whoOf } from "./sheets.js";
import { isTimed, set, shortName, state } from "./state.js";
import { covers, intersect, total } from "./stretches.js";
import { zoom } from "./timeline.js";
import * as tracks from "./tracks.js";
import { drawZones } from "./zones.js";

const GLANCE_SECONDS = 1;
const MOVES = [
  [-1, 0],
  [1, 0],
  [0, -1],
  [0, 1],
];
const way = (n) => (n ? 1 : -1);
const span = ({ start, end }) =>
  start === end
    ? `at ${clockText(start, 2)}`
    : `from ${clockText(start, 2)} to ${clockText(end, 2)}`;

/** An action that the hints name. Those that are plain functions work without being named. */
const hinted = (word, run) => Object.assign((...given) => run(...given), { word });

const always = () => ({
  newClass,
  retrain,
  cancel,
  queue: queues.nextQueue,
  chooseQueue: queues.chooseQueue,
});

const playing = () => ({
  ...always(),
  play: marking.togglePlay,
  step: (n) => player.step(way(n)),
  skip: (n) => player.skip(way(n)),
  ends: (n) => player.seek(n && Infinity),
  slower: () => player.changeSpeed(-1),
  faster: () => player.changeSpeed(1),
  zoomIn: () => zoom(0.5),
  zoomOut: () => zoom(2),
});

/** What leaves the place or changes the whole table, which a begun bout must not outlive. */
const elsewhere = () => ({
  ...always(),
  undo: done.length && undo,
  redo: undone.length && redo,
  open: (place) => (set({ view: "player", isStudy: false }), player.open(place)),
  study: () => set({ isStudy: !state.isStudy, focus: null }),
  label: () => set({ isStudy: false }),
  zones: () => drawZones(state.place),
  video: state.view === "player" && ((n) => player.openNeighbour(way(n))),
  next: () => queues.advance(1),
  previous: () => queues.advance(-1),
  visit: queues.visit,
  arenas: () => grid.current() && drawArenas(grid.current()),
  rename: () => chooseClass("Rename a class", renameClass),
  renameClass,
  removeClass,
  rater: chooseRater,
  kind(kind) {
    const remove = Object.values(state.table.rows).flat();
    if (kind !== state.table.kind) edit("changing the kind of labels", [{ remove }], { kind });
  },
});

function ofTracks() {
  const { length } = tracks.trackNames();
  const several = length > 1 && { swap: tracks.swapTracks, goToSwap: tracks.goToSwap };
  return length && { track: tracks.selectTrack, nameTrack: tracks.nameTrack, ...several };
}

const anywhere = () => ({
  ...ofTracks(),
  ...playing(),
  ...elsewhere(),
  neighbour: (n) => marking.selectNeighbour(way(n)),
  all: marking.selectAll,
  subject: chooseSubject,
});

const marks = () => ({
  ...anywhere(),
  classes: hinted("begin a bout", marking.begin),
  besides: hinted("a point", marking.addPoint),
  start: () => marking.begin(),
});

const edges = () => ({
  start: hinted("start here", () => marking.moveEdge("start")),
  end: hinted("end here", () => marking.moveEdge("end")),
  edge: marking.goToEdge,
  escape: hinted("let go", marking.letGo),
});

const findSimilar = (example) =>
  hinted("find similar", () => queues.findSimilar(state.place, example));

/** A verdict on a queue's entry waits until the user has seen `seconds` of it. */
function verdict(word, seconds, what) {
  const { entry } = state;
  const seen = intersect(marking.watchedTime(), [spanOf(entry)]);
  const isSeen = covers(seen, entry) || total(seen) >= seconds;
  return isSeen && hinted(word, () => (what(), queues.advance(1)));
}

function entry(title, text, actions) {
  const isSeen = Object.values(actions).every((action) => action !== false);
  return {
    title,
    text: `${text}${isSeen ? "" : " Watch it before you judge it."}`,
    actions: {
      ...marks(),
      ...actions,
      next: hinted("skip", () => queues.advance(1)),
      play: hinted("play", marking.togglePlay),
      edge: marking.goToEdge,
      escape: hinted("leave", () => set({ entry: null })),
    },
  };
}

const confirmEntry = () =>
  verdict("all is marked, next", Infinity, () => marking.confirm([spanOf(state.entry)]));

const ofClips = () => ({
  ...elsewhere(),
  classes: hinted("label", labelling.label),
  besides: hinted("add a class", labelling.toggle),
  accept: state.status?.model && hinted("accept the model's", labelling.accept),
  remove: hinted("clear", labelling.clear),
  subject: labelling.chooseSubject,
  similar: hinted("find similar", grid.findSimilar),
});

const MODES = {
  loading: () => ({
    title: "No picture",
    text: "The video is not open yet.",
    actions: elsewhere(),
  }),

  idle() {
    const watched = marking.watchedTime();
    const { subject } = state.who;
    const amount = `confirm ${clockText(total(watched), 1)} watched${subject && ` of ${subject}`}`;
    return {
      title: "Nothing selected",
      advice: "Select a bout or a prediction with ↑ or ↓, or play what you want to confirm.",
      text: "Mark each bout, then confirm what you have watched. The rest of that time is background.",
      actions: {
        ...marks(),
        confirm: watched.length && hinted(amount, () => marking.confirm(watched)),
        escape: watched.length && hinted("forget it", () => set({ watched: [] })),
        neighbour: hinted("select", (n) => marking.selectNeighbour(way(n))),
        next: hinted("queue", () => queues.advance(1)),
      },
    };
  },

  begun: ({ label }) => ({
    title: label ? "Bout begun" : "Stretch begun",
    text: `${label ? label + byWhom(state.who) : "A stretch"} has begun. End it on its last frame, or drop it.`,
    actions: {
      ...playing(),
      classes: hinted(
        label ? "end it, or go on with another class" : "make it a bout",
        marking.endAs,
      ),
      besides: marking.addPoint,
      start: () => marking.begin(label),
      end: hinted("end it", marking.end),
      escape: hinted("drop it", marking.letGo),
      undo: marking.letGo,
    },
  }),

  stretch: (stretch) => ({
    title: "Stretch marked",
    text: `The time ${span(stretch)} is marked.`,
    actions: {
      ...anywhere(),
      classes: hinted("make it a bout", (label) => marking.addBout(stretch, label)),
      confirm: hinted("confirm it", () => marking.confirm([spanOf(stretch)])),
      unconfirm: hinted("take that back", () => marking.unconfirm(stretch)),
      similar: findSimilar(stretch),
      ...edges(),
    },
  }),

  bout({ bout }) {
    const { source, modifiers, comment } = bout.columns;
    const who = whoOf(bout);
    const more = [modifiers, comment, source === "model" && "accepted from the model"];
    const text = `${bout.label} ${span(bout)}${byWhom(who)}.`;
    const mine = {
      classes: hinted("change class", (label) => marking.changeBout(bout, { label })),
      remove: hinted("delete", () => marking.deleteBout(bout)),
      subject: hinted("subject", () =>
        askName("subject", "Who did this?", who.subject, (name) =>
          marking.changeSubject(bout, name),
        ),
      ),
      ...edges(),
    };
    const theirs = {
      rater: hinted(`score as ${who.rater || "another"}, to change it`, chooseRater),
      edge: marking.goToEdge,
      escape: mine.escape,
    };
    return {
      title: isPoint(bout) ? "Point selected" : "Bout selected",
      text: more.some(Boolean) ? `${text} (${more.filter(Boolean).join("; ")})` : text,
      actions: {
        ...anywhere(),
        ...(who.rater === state.who.rater ? mine : theirs),
        similar: findSimilar(bout),
      },
    };
  },

  prediction: (found) => ({
    title: "Prediction selected",
    text: `The model sees ${found.label} ${span(found)}, with a score of ${found.proposed.score.toFixed(2)}.`,
    actions: {
      ...anywhere(),
      accept: hinted("accept", () => marking.judge(found.label)),
      remove: hinted(`not ${shortName(found.label)}`, () => marking.judge(null)),
      classes: hinted("another class", marking.judge),
      play: hinted("play it", marking.togglePlay),
      similar: () => queues.findSimilar(state.place, found),
      ...edges(),
    },
  }),

  suggested: (item) =>
    entry("Suggested", `The time ${span(item)}: ${item.reason}. Label all that happens in it.`, {
      confirm: confirmEntry(),
    }),

  similar({ label, ...item }) {
    if (!label) return { ...MODES.suggested(item), title: "Similar" };
    const add = () => marking.proposed({ ...item, label });
    return entry("Similar", `Is it ${label} ${span(item)}?`, {
      accept: verdict("yes, all of it", GLANCE_SECONDS, () =>
        marking.say(`accepting ${label}`, { add: add() }),
      ),
      remove: verdict(`not ${shortName(label)}`, GLANCE_SECONDS, () =>
        marking.say(`rejecting ${label}`, { absent: [[label, spanOf(item)]] }),
      ),
      confirm: confirmEntry() || undefined,
    });
  },

  disputed(item) {
    const { start, end, label, disputed } = item;
    const overrule = (add) =>
      marking.say("settling a dispute", {
        add,
        remove: queues.disputedBouts(item),
        absent: disputed ? [[disputed.label, spanOf(disputed)]] : [],
      });
    const times = disputed ?? { start, end };
    const add = label ? [{ ...times, label, source: "model" }] : [];
    const keep = hinted("keep my label", () => queues.advance(1));
    if (disputed && !queues.disputedBouts(item).length) {
      return entry("Disputed", `Another rater's bout ${span(item)} is ${item.reason}.`, {});
    }
    const drop = () =>
      verdict(`delete ${shortName(disputed.label)}`, GLANCE_SECONDS, () => overrule([]));
    return entry("Disputed", `The time ${span(item)} is ${item.reason}.`, {
      accept: verdict(`it is ${label ? shortName(label) : "nothing"}`, GLANCE_SECONDS, () =>
        overrule(add),
      ),
      remove: disputed ? drop() : () => keep(),
      confirm: keep,
    });
  },

  figure: ({ reason }) =>
    entry("From the figure", `This is ${reason}. N plays the next, and U shows the figure.`, {}),

  study() {
    const { undo, redo, open, study, label, zones } = elsewhere();
    const actions = { undo, redo, open, study, label, zones };
    return { title: "Study", text: "The study is shown.", actions };
  },

  video: () => ({
    title: "Video",
    text: "Label the video in the player.",
    actions: {
      ...(state.clock && { ...playing(), ...ofTracks() }),
      ...ofClips(),
      view: hinted("grid", grid.showCurrent),
    },
  }),

  clips({ count, name, isPicked }) {
    const text = isPicked
      ? `A key labels the ${counted(count, "ticked clip")}.`
      : `A key labels ${name}.`;
    return {
      title: isPicked ? `${count} selected` : count ? "One clip" : "No clip",
      text: count ? text : "There is no video to show here.",
      actions: {
        ...(count ? ofClips() : elsewhere()),
        move: (n) => grid.move(...MOVES[n]),
        extend: (n) => grid.move(...MOVES[n], true),
        pick: hinted("select", grid.togglePick),
        all: hinted("select the page", () => grid.pickAll(true)),
        escape: isPicked && hinted("select none", () => grid.pickAll(false)),
        page: (n) => grid.turnPage(way(n)),
        earlierPage: () => grid.turnPage(-1),
        laterPage: () => grid.turnPage(1),
        filter: grid.nextFilter,
        view: grid.openCurrent,
        next: hinted("queue", grid.showQueue),
        queue: () => queues.nextQueue().then(grid.showQueue),
        chooseQueue: (name) => queues.chooseQueue(name).then(grid.showQueue),
      },
    };
  },
};

/** {title, text, actions}, and maybe `advice` for a key that does nothing. */
export function mode() {
  const { clips, clock, entry, focus, table, view } = state;
  if (state.isStudy) return MODES.study();
  let now;
  if (!isTimed()) now = view === "grid" ? MODES.clips(clips) : MODES.video();
  else if (!clock) now = MODES.loading();
  else now = MODES[focus?.kind ?? entry?.queue ?? "idle"](focus ?? entry);
  const { classes, besides } = now.actions;
  if (classes) now.actions.choose = () => chooseClass("Use a class", classes, besides);
  if (table.classes.length || focus) return now;
  const actions = Object.entries(now.actions).map(([name, run]) => [name, run && ((n) => run(n))]);
  const first = {
    newClass: hinted("add classes", newClass),
    arenas: hinted("draw arenas", now.actions.arenas),
  };
  return {
    title: "No classes",
    text: "Start by naming the classes.",
    actions: { ...Object.fromEntries(actions), ...first },
  };
}
