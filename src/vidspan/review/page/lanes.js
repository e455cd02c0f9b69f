// Draws the timeline: the whole video, a ruler, the confirmed time, and a lane for each class.

import { clamp, clockText } from "./dom.js";
import { openPredictions } from "./marking.js";
import { isBy, isPoint, sheetOf, timeOf } from "./sheets.js";
import { colourOf, isTimed, shortName, state } from "./state.js";

export const MARGIN = 12;
export const ROWS = { ruler: 16, looked: 38, lanes: 58 };
const TICKS = [
  0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 14400, 86400,
];
const UNREAD = 255;
const [TEXT, DIM, LINE, PANEL, LOOKED] = ["#e3e7ed", "#9aa4b2", "#303641", "#1a1e24", "#7e8b9d"];
const FONT = "12px system-ui, 'Liberation Sans', sans-serif";

const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: FONT });

/** A lane has labels above, and the model's view below if there is one. Names are in the gutter. */
export function layout() {
  const { classes } = state.table;
  const hasModel = Boolean(state.status?.model);
  const lane = clamp(Math.floor(210 / classes.length), hasModel ? 26 : 18, hasModel ? 46 : 30);
  const bar = !hasModel ? lane - 8 : isTimed() ? Math.round(lane * 0.36) : 0;
  const widths = classes.map((name) => Math.ceil(ruler.measureText(shortName(name)).width) + 30);
  return {
    gutter: clamp(Math.max(...widths), 116, 280),
    lane,
    bar,
    height: ROWS.lanes + Math.max(classes.length, 2) * lane + 6,
  };
}

/** `view` is the stretch shown, and `dragged` a bout as the mouse has it now. */
export function drawLanes(canvas, view, dragged) {
  const { gutter, lane, bar, height } = layout();
  canvas.style.height = `${height}px`;
  const width = canvas.clientWidth;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const { clock, focus, predictions, table, who } = state;
  const sheet = sheetOf();
  const inner = width - gutter - MARGIN;
  if (!clock || !sheet || inner <= 0) return;

  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: FONT, textBaseline: "middle" });
  const box = (colour, ...place) => ((pen.fillStyle = colour), pen.fillRect(...place));
  const write = (colour, text, ...place) => (
    (pen.fillStyle = colour),
    pen.fillText(text, ...place)
  );
  const x = (seconds) =>
    gutter + clamp((seconds - view.start) / (view.end - view.start), -0.01, 1.01) * inner;
  const across = ({ start, end }, y, h) => [x(start), y, Math.max(1, x(end) - x(start)), h];
  const isShown = ({ start, end }) => end >= view.start && start <= view.end;
  const tops = new Map(table.classes.map((name, n) => [name, ROWS.lanes + n * lane]));
  const stretches = (spans) => spans.map(([start, end]) => ({ start, end }));
  const looked = isTimed() ? stretches(timeOf(sheet, who).confirmed) : [];

  const overview = ({ start, end }, y, h) => {
    const [left, right] = [start, end].map((t) => gutter + clamp(t / clock.seconds, 0, 1) * inner);
    return [left, y, Math.max(1, right - left), h];
  };
  write(DIM, "whole video", MARGIN, 8);
  box(LINE, gutter, 5, inner, 6);
  for (const each of looked) box(LOOKED, ...overview(each, 5, 6));
  pen.strokeStyle = TEXT;
  pen.strokeRect(...overview(view, 2.5, 11));

  if (isTimed()) write(DIM, "confirmed", MARGIN, ROWS.looked + 9);
  for (const [name, top] of tops) {
    box(colourOf(name), MARGIN, top + 4, 3, lane - 8);
    write(TEXT, shortName(name), MARGIN + 10, top + lane / 2, gutter - 28);
    box(PANEL, gutter, top + 1, inner, lane - 2);
  }
  pen.beginPath();
  pen.rect(gutter, ROWS.ruler, inner, height);
  pen.clip();

  if (isTimed()) box(PANEL, gutter, ROWS.looked + 2, inner, 14);
  for (const each of looked.filter(isShown)) box(LOOKED, ...across(each, ROWS.looked + 5, 8));
  // A lane is lighter where its class counts as present or absent.
  for (const [name, top] of isTimed() ? tops : []) {
    const scored = stretches(timeOf(sheet, who, name).all).filter(isShown);
    for (const each of scored) box("#ffffff1c", ...across(each, top + 1, lane - 2));
  }
  const tick = TICKS.find((each) => (each / (view.end - view.start)) * inner > 80) ?? clock.seconds;
  for (let n = Math.ceil(view.start / tick); n * tick <= view.end; n++) {
    box("#ffffff12", x(n * tick), ROWS.ruler + 4, 1, height - ROWS.ruler - 10);
    write(
      DIM,
      clockText(n * tick, tick < 0.1 ? 2 : tick < 1 ? 1 : 0),
      x(n * tick) + 5,
      ROWS.ruler + 12,
    );
  }

  const [modelTop, modelHeight] = [bar + 6, lane - bar - 8];
  for (const [name, scores] of predictions?.curves ?? []) {
    if (!tops.has(name)) continue;
    pen.fillStyle = `${colourOf(name)}59`;
    const [first, each] = [view.start, (view.end - view.start) / inner].map(
      (t) => t / predictions.step,
    );
    for (let column = 0; column < inner; column++) {
      const tall = (highest(scores, first + column * each, each) / (UNREAD - 1)) * modelHeight;
      pen.fillRect(gutter + column, tops.get(name) + lane - 2 - tall, 1, tall);
    }
  }
  for (const each of isTimed() ? openPredictions().filter(isShown) : []) {
    pen.strokeStyle = colourOf(each.label);
    pen.strokeRect(...across(each, tops.get(each.label) + modelTop - 0.5, modelHeight));
  }
  if (!isTimed()) return;

  const bouts = sheet.bouts.filter((each) => each !== dragged?.bout && isShown(each));
  const isMine = (bout) => !bout.columns || isBy(who, bout);
  const [theirs, mine] = [bouts.filter((each) => !isMine(each)), bouts.filter(isMine)];
  // Other subjects' and raters' bouts are paler, and have the lower part of the lane.
  const share = theirs.length ? Math.round(bar * 0.6) : bar;
  const placed = (bout) => {
    const [y, h] = isMine(bout) ? [4, share] : [5 + share, bar - share];
    const [left, top, wide] = across(bout, tops.get(bout.label) + y, h);
    return isPoint(bout) ? [left - 2, top, 4, h] : [left, top, wide > 4 ? wide - 1 : wide, h];
  };
  const lasts = new Map(); // Of many bouts in one column of pixels, one is enough.
  for (const each of [...theirs, ...mine, ...(dragged ? [dragged] : [])]) {
    const [left, top, wide, h] = placed(each);
    if (wide === 1 && lasts.get(top) === Math.floor(left)) continue;
    lasts.set(top, Math.floor(left));
    box(colourOf(each.label) + (isMine(each) ? "" : "80"), left, top, wide, h);
    if (isPoint(each)) box(TEXT, left - 1, top - 2, 6, 3);
    if (each.columns?.source === "model" && wide > 12)
      box("#10141a", left + 4, top + h / 2 - 2, 4, 4);
  }
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 2 });
  if (focus?.bout && !dragged) pen.strokeRect(...placed(focus.bout));
  if (focus?.proposed)
    pen.strokeRect(...across(focus, tops.get(focus.label) + modelTop - 1, modelHeight + 1));
}

/** The highest score in the bins of one column, or the score between two bins if they are wider. */
function highest(scores, first, count) {
  const at = (bin) => (scores[bin] ?? UNREAD) % UNREAD;
  if (count < 1) {
    const place = clamp(first - 0.5, 0, scores.length - 1);
    const [bin, share] = [Math.floor(place), place % 1];
    return first > scores.length ? 0 : at(bin) * (1 - share) + at(bin + 1) * share;
  }
  let most = 0;
  for (let bin = Math.floor(first); bin < first + count; bin++) most = Math.max(most, at(bin));
  return most;
}
