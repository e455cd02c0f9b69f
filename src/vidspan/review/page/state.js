// What the parts of the page share. A part changes it with `set`, and others follow with `on`.

export const state = {
  table: null, // As `labels` gives it, with the unsaved edits made.
  saving: null, // {unsaved, refused, problem, isKept}
  looks: new Map(), // Each class's {colour, short}.
  place: null, // The recording on screen: {video, arena, track}.
  who: { subject: "", rater: "" }, // Whose new labels and confirmations are.
  view: "player",
  isStudy: false, // Whether the study's steps are shown in place of the labelling.
  steps: null, // As `steps` gives them.
  tracks: null, // Those of the video on screen: {video, names, arenas, swaps, zones}.
  zonesDrawn: 0,
  clock: null,
  frame: 0,
  playing: false,
  watched: [], // The frames that were played or stepped through, and not yet confirmed.
  // These three say what a key acts on. `modes.js` derives the rest from them.
  focus: null, // {kind: "begun", frame, label}, or a "stretch", "bout" or "prediction" with times.
  entry: null, // The queue's entry on screen, to which the page returns when there is no focus.
  clips: { count: 0 }, // How many clips of the grid are outlined, and the name of the first.
  predictions: null,
  status: null, // The learner's.
  queue: null, // {name, items, at, empty}
  turned: null, // The edit that an undo or a redo has just made.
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
export const samePicture = (a, b) => a?.video === b?.video && a?.arena === b?.arena;
export const samePlace = (a, b) => samePicture(a, b) && (a?.track ?? null) === (b?.track ?? null);
export const placeOf = ({ video, arena, track = null }) => ({ video, arena, track });
export const renamedTo = (label) => state.table.renames.findLast(([old]) => old === label)?.[1];

/** Every video under review, or each of its arenas or tracks, in the order of the list. */
export function places() {
  const { videos, places } = state.table;
  return videos.flatMap(([video]) => places[video].map((each) => placeOf({ ...each, video })));
}

let names;

export function nameOf({ video, arena, track }) {
  if (!names?.has(video)) names = new Map(state.table.videos);
  const name = names.get(video) ?? "a video that is not under review";
  const part = [arena, track && `track ${track}`].filter(Boolean).join(", ");
  return part ? `${name} [${part}]` : name;
}

export const colourOf = (label) => state.looks.get(label)?.colour ?? "#9aa4b2";
export const shortName = (label) => state.looks.get(label)?.short ?? label;
