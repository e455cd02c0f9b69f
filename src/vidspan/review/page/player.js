// The picture, and where in which recording it is.

import { getBytes } from "./api.js";
import { Clock, clocks } from "./clock.js";
import { $, clamp, clockText, toast } from "./dom.js";
import { Frames } from "./frames.js";
import { sheetOf } from "./sheets.js";
import { on, placeOf, places, samePicture, samePlace, set, state } from "./state.js";
import { union } from "./stretches.js";

const SPEEDS = [0.1, 0.25, 0.5, 1, 2, 4, 8, 16];
const MOST_SHOWN_FPS = 32;
const LATE_MS = 80;
const canvas = $("#picture");
const [lastFrames, lastWatched] = [new Map(), new Map()];
const idOf = (place) => JSON.stringify(placeOf(place));

let frames = null;
let opened = null; // The place and crop that `frames` shows, and what to do once it is `ready`.
let speed = 1;
let glimpse = null; // The timer or the request for a picture that stands in for a late one.
let run = null; // While it plays: {seconds, next, stride, last, tick}.

function trouble(failure) {
  // That the server has stopped is said once, at the top.
  const text = failure && ![0, 403].includes(failure.status) ? failure.message : "";
  Object.assign($("#trouble"), { hidden: !text, textContent: text });
}

/** `ready` is called with the clock once that recording is on screen, at once if that can be. */
export function open(place, ready = null) {
  const { video, crop } = sheetOf(place);
  if (samePlace(opened, place) && opened.crop === crop) {
    opened.ready = ready ?? opened.ready;
    return state.clock && ready?.(state.clock);
  }
  if (state.clock) {
    lastFrames.set(state.place.video, state.frame);
    lastWatched.set(idOf(state.place), state.entry ? [] : state.watched);
  }
  const opening = (opened = { ...placeOf(place), crop, ready });
  frames?.want(null);
  frames = run = null;
  canvas.className = "stale";
  trouble(null);
  const nothing = { focus: null, entry: null, watched: [], predictions: null };
  set({ place: placeOf(place), clock: null, playing: false, ...nothing });
  if (clocks.has(video)) show(opening);
  else load(opening);
}

async function load(opening) {
  try {
    clocks.set(opening.video, new Clock(await getBytes("clock", { video: opening.video })));
  } catch (failure) {
    if (opening !== opened) return;
    opened = null;
    trouble(failure);
    return canvas.dispatchEvent(new Event("shown"));
  }
  if (opening === opened) show(opening);
}

function show(opening) {
  const clock = clocks.get(opening.video);
  const width = clamp(Math.ceil((innerWidth * 0.6 * devicePixelRatio) / 320) * 320, 640, 1920);
  const mine = new Frames(
    { video: opening.video, crop: opening.crop, width },
    clock.frames,
    (failure) => {
      if (mine !== frames) return;
      trouble(failure);
      if (failure) pause();
      else if (!run) draw(state.frame);
    },
  );
  frames = mine;
  set({ clock, frame: 0, watched: lastWatched.get(idOf(opening)) ?? [] });
  seek(lastFrames.get(opening.video) ?? 0);
  opening.ready?.(clock);
}

export function openNeighbour(way) {
  const all = places();
  const next = all[all.findIndex((each) => samePlace(each, state.place)) + way];
  if (next) open(next);
}

async function draw(frame) {
  const [source, thisRun, picture] = [frames, run, frames.pictures.get(frame)];
  if (!picture) return;
  const bitmap = await createImageBitmap(picture);
  if (
    source === frames &&
    thisRun === run &&
    (run ? frame >= state.frame : frame === state.frame)
  ) {
    paint(bitmap);
    canvas.classList.remove("stale", "nearby");
    canvas.dataset.frame = frame;
    // While it plays, the playhead follows the picture, so a key marks the frame that was seen.
    if (run) set({ frame, watched: widened(frame) });
    canvas.dispatchEvent(new Event("shown"));
  }
  bitmap.close();
}

function paint(bitmap) {
  if (canvas.width !== bitmap.width) canvas.width = bitmap.width;
  if (canvas.height !== bitmap.height) canvas.height = bitmap.height;
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
}

/** An exact frame is decoded from the keyframe before it, so that one is shown in the meantime. */
async function drawNearby() {
  const [source, { frame }] = [frames, state];
  const isLate = () => source && source === frames && canvas.classList.contains("stale");
  const picture = isLate() && (await source.nearby(frame).catch(() => null));
  const bitmap = picture && (await createImageBitmap(picture));
  if (bitmap && isLate()) {
    paint(bitmap);
    canvas.classList.add("nearby");
  }
  if (bitmap) bitmap.close();
  glimpse = isLate() && frame !== state.frame ? setTimeout(drawNearby) : null;
}

/** With the frames from the playhead to this one. Whoever checks a prediction looks for no other class. */
function widened(frame) {
  if (state.focus?.proposed) return state.watched;
  const [first, last] = [Math.min(state.frame, frame), Math.max(state.frame, frame)];
  return union([...state.watched, [first, last + 1]]);
}

export function seek(frame, { isStep = false } = {}) {
  if (!state.clock) return;
  frame = clamp(frame, 0, state.clock.frames - 1);
  const backwards = isStep && frame < state.frame;
  set({ frame, watched: isStep ? widened(frame) : state.watched });
  canvas.classList.toggle("stale", !frames.pictures.has(frame));
  draw(frame);
  if (!isStep && !frames.pictures.has(frame)) glimpse ??= setTimeout(drawNearby, LATE_MS);
  if (run) play(frame <= run.last ? run.last : undefined);
  else frames.want({ frame, backwards, ahead: backwards ? 0 : 2 });
}

export function step(way) {
  pause();
  seek(state.frame + way, { isStep: true });
}

export function skip(seconds) {
  if (!state.clock) return;
  const frame = state.clock.frameAt(state.clock.edges[state.frame] + seconds);
  seek(frame === state.frame ? frame + Math.sign(seconds) : frame);
}

/** From the playhead to the frame `last`. */
export function play(last = state.clock?.frames - 1) {
  const { clock, frame } = state;
  if (!clock) return;
  const stride = Math.max(1, Math.round((speed * clock.frames) / clock.seconds / MOST_SHOWN_FPS));
  const thisRun = (run = { seconds: clock.edges[frame], next: frame, stride, last, tick: null });
  set({ playing: true });
  requestAnimationFrame(function advance(tick) {
    if (thisRun !== run) return;
    thisRun.seconds += (Math.min(tick - (thisRun.tick ?? tick), 100) / 1000) * speed;
    thisRun.tick = tick;
    let due = null;
    while (thisRun.next <= last && clock.edges[thisRun.next] <= thisRun.seconds) {
      if (frames.pictures.has(thisRun.next))
        [due, thisRun.next] = [thisRun.next, thisRun.next + stride];
      else {
        // It waits for a late picture, so nothing passes unseen.
        thisRun.seconds = clock.edges[thisRun.next];
        break;
      }
    }
    if (thisRun.next > last) {
      pause();
      return seek(last, { isStep: true });
    }
    if (due !== null) draw(due);
    frames.want({ frame: thisRun.next, ahead: 30, stride });
    requestAnimationFrame(advance);
  });
}

export function pause() {
  if (!run) return;
  run = null;
  frames.want({ frame: state.frame });
  set({ playing: false });
}

export function changeSpeed(way) {
  speed = SPEEDS[clamp(SPEEDS.indexOf(speed) + way, 0, SPEEDS.length - 1)];
  $("#speed").textContent = `${speed}×`;
  if (run) play(run.last);
}

on("frame clock", () => {
  const { clock, frame } = state;
  $("#time").textContent = clock ? clockText(clock.edges[frame], 3) : "";
  $("#frame").textContent = clock ? `of ${clockText(clock.seconds)} · frame ${frame}` : "";
});
on("playing", () => $("#play").classList.toggle("playing", state.playing));
on("view isStudy", pause);
// An arena may have been moved or removed.
on("table", () => {
  if (!state.place) return;
  const isGone = !sheetOf() || sheetOf().crop !== opened?.crop;
  if (isGone && state.focus?.kind === "begun")
    toast("The arena was changed elsewhere, so what you had begun is dropped.");
  const near =
    places().find((each) => samePicture(each, state.place)) ??
    places().find((each) => each.video === state.place.video) ??
    places()[0];
  if (opened || !sheetOf()) open(sheetOf() ? state.place : near);
});
on("saving", () => {
  const isBack = !state.saving.problem && canvas.classList.contains("stale");
  if (isBack && frames && !run) frames.want({ frame: state.frame });
});
