// Which stretch the timeline shows, and what the mouse does on it.

import { $, clamp, el, fill } from "./dom.js";
import { drawLanes, layout, MARGIN, ROWS } from "./lanes.js";
import { addBout, changeBout, letGo, openPredictions, select, watchedTime } from "./marking.js";
import { pause, seek } from "./player.js";
import { isBy, sheetOf } from "./sheets.js";
import { colourOf, isTimed, on, set, state } from "./state.js";

const FIRST_SECONDS = 120;
const FEWEST_FRAMES = 12;
const GRIP_PIXELS = 5;
const canvas = $("#timeline");

let view = { start: 0, end: 1 };
let dragged = null;
let isDue = false;
let [gutter, inner] = [0, 1];

const secondsAt = (x) => view.start + ((x - gutter) / inner) * (view.end - view.start);
const xAt = (seconds) => gutter + ((seconds - view.start) / (view.end - view.start)) * inner;

function redraw() {
  if (!state.table) return;
  ({ gutter } = layout());
  inner = Math.max(1, canvas.clientWidth - gutter - MARGIN);
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    drawLanes(canvas, view, dragged);
    drawMarks();
  });
}

/** These move with every frame, so they are elements above the canvas. */
function drawMarks() {
  const { clock, entry, focus, frame, table } = state;
  const open = focus?.kind === "begun" && focus;
  const put = (element, stretch) => {
    const isShown = clock && stretch && stretch.end > view.start && stretch.start < view.end;
    element.hidden = !isShown;
    if (!isShown) return element;
    const [left, right] = [stretch.start, stretch.end].map((t) =>
      clamp(xAt(t), gutter, gutter + inner),
    );
    Object.assign(element.style, { left: `${left}px`, width: `${right - left}px` });
    return element;
  };
  put($("#playhead"), clock?.stretch(frame, frame));
  put($("#range"), isTimed() && (focus?.kind === "stretch" ? focus : entry));
  const watched = clock && isTimed() ? watchedTime() : [];
  fill(
    $("#watched"),
    watched.map(([start, end]) => put(el("div"), { start, end })),
  );
  put($("#open"), open && clock?.stretch(open.frame, frame));
  const { lane, bar } = layout();
  const top = open?.label ? ROWS.lanes + table.classes.indexOf(open.label) * lane + 4 : ROWS.looked;
  Object.assign($("#open").style, {
    top: `${top}px`,
    height: open?.label ? `${bar}px` : "100%",
    background: open?.label ? `${colourOf(open.label)}99` : "#ffffff1a",
  });
}

function show(start, seconds) {
  const { clock } = state;
  seconds = Math.min(
    clock.seconds,
    Math.max(seconds, (FEWEST_FRAMES * clock.seconds) / clock.frames),
  );
  start = clamp(start, 0, clock.seconds - seconds);
  view = { start, end: start + seconds };
  redraw();
}

export function zoom(factor, around = state.clock?.edges[state.frame]) {
  if (!state.clock) return;
  const seconds = view.end - view.start;
  const least = (FEWEST_FRAMES * state.clock.seconds) / state.clock.frames;
  factor = Math.max(factor, least / seconds);
  show(around - (around - view.start) * factor, seconds * factor);
}

/** With some time on either side. */
export function zoomTo({ start, end }) {
  const seconds = Math.max(20, 3 * (end - start));
  show((start + end - seconds) / 2, seconds);
}

/** What is at a point: the lane's class, and a bout, one of its edges or a prediction. */
function find({ offsetX: x, offsetY: y }) {
  const { lane, bar } = layout();
  const label = isTimed() ? state.table.classes[Math.floor((y - ROWS.lanes) / lane)] : undefined;
  const isNear = (each) =>
    each.label === label && xAt(each.start) - GRIP_PIXELS <= x && x <= xAt(each.end) + GRIP_PIXELS;
  if ((y - ROWS.lanes) % lane > bar + 6)
    return { label, prediction: openPredictions().find(isNear) };
  const all = sheetOf().bouts.filter(isNear);
  const isUpper = (y - ROWS.lanes) % lane < 5 + 0.6 * bar;
  const level = all.filter((each) => isBy(state.who, each) === isUpper);
  const near = level.length || isUpper ? level : all;
  const bout = near.findLast((each) => xAt(each.start) <= x && x <= xAt(each.end)) ?? near[0];
  const isWide = bout && isBy(state.who, bout) && xAt(bout.end) - xAt(bout.start) > 2 * GRIP_PIXELS;
  const edge =
    isWide && ["start", "end"].find((each) => Math.abs(xAt(bout[each]) - x) <= GRIP_PIXELS);
  return { label, bout, edge };
}

/** What to do as the pointer moves, and when it is let go. */
function gesture(event) {
  const { clock } = state;
  const frameAt = (x) => clock.frameAt(secondsAt(x));
  const first = frameAt(event.offsetX);
  if (event.offsetY < ROWS.ruler) {
    return {
      move: (x) => seek(clock.frameAt(((x - gutter) / inner) * clock.seconds)),
      isAtOnce: true,
    };
  }
  // While a bout has begun, the mouse only looks for its end.
  if (event.offsetY < ROWS.looked || !isTimed() || state.focus?.kind === "begun")
    return { move: (x) => seek(frameAt(x)), isAtOnce: true };
  const { label, bout, edge, prediction } = find(event);
  const edges = bout && { start: clock.frameAt(bout.start), end: clock.frameBefore(bout.end) };
  seek(edge ? edges[edge] : first);
  if (bout ?? prediction) select(bout ?? prediction, { stay: true });
  else letGo();
  const move = (x) => {
    pause();
    let frame = frameAt(x);
    if (edge) {
      frame = edge === "start" ? Math.min(frame, edges.end) : Math.max(frame, edges.start);
      dragged = { ...bout, [edge]: clock.stretch(frame, frame)[edge], bout };
    } else if (label && !bout && !prediction) dragged = { ...clock.stretch(first, frame), label };
    else if (!label) set({ focus: { kind: "stretch", ...clock.stretch(first, frame) } });
    seek(frame);
    redraw();
  };
  const end = () => {
    // A key may have been pressed during the drag.
    if (clock !== state.clock || state.focus?.kind === "begun") return;
    if (dragged && edge)
      state.focus?.bout && changeBout(state.focus.bout, { [edge]: dragged[edge] });
    else if (dragged) addBout(dragged, label);
  };
  return { move, end };
}

let held = null;

canvas.onpointerdown = (event) => {
  if (!state.clock || event.button || event.offsetX < gutter - GRIP_PIXELS) return;
  canvas.setPointerCapture(event.pointerId);
  held = { ...gesture(event), from: event.offsetX };
  if (held.isAtOnce) held.move(event.offsetX);
};
canvas.onpointermove = (event) => {
  if (!state.clock) return;
  if (held) {
    held.isAtOnce ||= Math.abs(event.offsetX - held.from) > 3;
    if (held.isAtOnce) held.move(clamp(event.offsetX, gutter, gutter + inner));
  } else {
    const { bout, edge, prediction } = find(event);
    canvas.style.cursor = edge ? "ew-resize" : bout || prediction ? "pointer" : "";
  }
};
canvas.onpointerup = canvas.onpointercancel = (event) => {
  if (event.type === "pointerup") held?.end?.();
  held = dragged = null;
  redraw();
};
canvas.onwheel = (event) => {
  if (!state.clock || event.offsetX < gutter) return;
  event.preventDefault();
  const seconds = view.end - view.start;
  if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    show(view.start + ((event.deltaX || event.deltaY) / inner) * seconds, seconds);
  } else zoom(Math.exp(clamp(event.deltaY, -120, 120) / 400), secondsAt(event.offsetX));
};

on("clock", () => state.clock && show(0, FIRST_SECONDS));
on("frame", () => {
  const now = state.clock?.edges[state.frame];
  const seconds = view.end - view.start;
  const isOutside = state.clock?.edges[state.frame + 1] <= view.start || now >= view.end;
  if (isOutside) show(now - seconds * (state.playing ? 0.05 : 0.5), seconds);
});
// With many classes, the lane in use may be scrolled out of sight.
on("focus", () => {
  const at = state.table.classes.indexOf(state.focus?.label);
  const [lanes, { lane }] = [$("#lanes"), layout()];
  const top = ROWS.lanes + at * lane;
  if (at >= 0) lanes.scrollTop = clamp(lanes.scrollTop, top + lane - lanes.clientHeight, top);
});
on("frame focus entry watched", drawMarks);
on("table clock focus predictions view who looks", redraw);
new ResizeObserver(redraw).observe($("#lanes"));
