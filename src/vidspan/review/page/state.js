// What the parts of the page share. A part changes it with `set`, and others follow with `on`.

export const state = {
  table: null, // As `labels` gives it, with the unsaved edits made.
  saving: null, // {unsaved, refused, problem}
  place: null, // The recording on screen: {video, arena}.
  view: "player",
  clock: null,
  frame: 0,
  playing: false,
  selected: null, // A bout, or a prediction, which has a score.
  range: null, // A marked stretch: {start, end}.
  open: null, // A bout or stretch that has begun and not ended: {frame, label}.
  watched: null, // The frames seen since the last jump: {first, last}.
  predictions: null,
  status: null, // The learner's.
  queue: null, // {name, items, at, empty}
  picked: 0, // How many clips of the grid are selected.
};

const listeners = [];

/** `keys` are names of the state, with spaces between them. */
export function on(keys, listener) {
  listeners.push([keys.split(" "), listener]);
}

export function set(changes) {
  Object.assign(state, changes);
  for (const [keys, listener] of listeners) if (keys.some((key) => key in changes)) listener();
}

export const isTimed = () => state.table.kind === "segments";
export const samePlace = (a, b) => a?.video === b?.video && a?.arena === b?.arena;
export const placeOf = ({ video, arena }) => ({ video, arena });

export function sheetOf(place = state.place, table = state.table) {
  return table.sheets[place?.video]?.find((sheet) => sheet.arena === place.arena);
}

/** Every video, or each of its arenas, in the order of the list. */
export function places() {
  const { videos, sheets } = state.table;
  return videos.flatMap(([video]) => sheets[video].map(({ arena }) => ({ video, arena })));
}

let names;

export function nameOf({ video, arena }) {
  if (!names?.has(video)) names = new Map(state.table.videos);
  return arena === null ? names.get(video) : `${names.get(video)} [${arena}]`;
}

// Okabe and Ito's colours for colour-blind readers, with their blue made lighter for a dark page,
// and two of Paul Tol's. A class is always named too, and has a lane of its own.
const COLOURS = [
  "#56b4e9",
  "#e69f00",
  "#19b58a",
  "#cc79a7",
  "#f0e442",
  "#e8702a",
  "#7d8cf0",
  "#dddddd",
  "#bbcc33",
];

export function colourOf(label) {
  return COLOURS[state.table.classes.indexOf(label) % COLOURS.length] ?? "#9aa4b2";
}
