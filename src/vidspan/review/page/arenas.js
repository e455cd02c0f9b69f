// Drawing a video's arenas on one of its frames.

import { getBytes, unpack } from "./api.js";
import { Clock } from "./clock.js";
import { clamp, counted, dialog, el, fill } from "./dom.js";
import { edit, relabel } from "./history.js";
import { nameOf, state } from "./state.js";

const SMALLEST_PIXELS = 8;
const WHOLE = { arena: null, crop: null };
const ADVICE =
  "Drag to draw an arena, or drag one to move it. Each is labelled as a video of its own.";

export async function drawArenas({ video }) {
  const isOpen = state.clock && state.place.video === video;
  const clock = isOpen ? state.clock : new Clock(await getBytes("clock", { video }));
  const [jpeg] = unpack(await getBytes("frames", { video, first: isOpen ? state.frame : 0 }));
  const picture = await createImageBitmap(jpeg);
  const scale = Math.min((innerWidth * 0.55) / clock.width, (innerHeight * 0.6) / clock.height);
  const canvas = el("canvas", { width: clock.width * scale, height: clock.height * scale });
  const sheets = state.table.sheets[video];
  let arenas = sheets
    .filter((s) => s.crop)
    .map((s) => ({ name: s.arena ?? "A", crop: s.crop, sheet: s }));
  const list = el("ul");
  const boxOf = ({ crop }) => crop.split(",").map(Number);

  function paint() {
    const pen = canvas.getContext("2d");
    pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
    pen.font = "600 14px system-ui, sans-serif";
    for (const arena of arenas) {
      const [x, y, width, height] = boxOf(arena).map((each) => each * scale);
      for (const [strokeStyle, lineWidth] of [
        ["#000", 4],
        ["#fff", 2],
      ]) {
        Object.assign(pen, { strokeStyle, lineWidth, fillStyle: "#fff" }).strokeRect(
          x,
          y,
          width,
          height,
        );
      }
      pen.fillRect(x, y, pen.measureText(arena.name).width + 12, 20);
      Object.assign(pen, { fillStyle: "#000" }).fillText(arena.name, x + 6, y + 15);
    }
  }

  function show() {
    const rows = arenas.map((arena) => {
      const field = (key, label) =>
        el("input", {
          value: arena[key],
          "aria-label": label,
          oninput: ({ target }) => ((arena[key] = target.value), paint()),
        });
      const onclick = () => ((arenas = arenas.filter((each) => each !== arena)), show());
      const count = arena.sheet?.bouts.length;
      const text = count && arenas.length > 1 ? `Remove with ${counted(count, "label")}` : "Remove";
      const remove = el("button.bare", { type: "button", onclick }, text);
      return el("li.row", {}, field("name", "Name"), field("crop", "X,Y,W,H"), remove);
    });
    const onclick = () => (add(`0,0,${clock.width},${clock.height}`), show());
    fill(list, rows, el("li", {}, el("button", { type: "button", onclick }, "Add by numbers")));
    paint();
  }

  function add(crop) {
    let n = 0;
    const name = () => (n < 26 ? String.fromCharCode(65 + n) : String(n + 1));
    while (arenas.some((each) => each.name === name())) n++;
    arenas.push({ name: name(), crop });
    return arenas.at(-1);
  }

  const pointOf = ({ offsetX, offsetY }) => [
    clamp(Math.round(offsetX / scale), 0, clock.width),
    clamp(Math.round(offsetY / scale), 0, clock.height),
  ];
  canvas.onpointerdown = (down) => {
    canvas.setPointerCapture(down.pointerId);
    const [x0, y0] = pointOf(down);
    const holds = ([x, y, w, h]) => x < x0 && x0 < x + w && y < y0 && y0 < y + h;
    const moved = arenas.findLast((each) => holds(boxOf(each)));
    const arena = moved ?? add(`${x0},${y0},0,0`);
    const [x, y, w, h] = boxOf(arena);
    canvas.onpointermove = (event) => {
      const [x1, y1] = pointOf(event);
      arena.crop = String(
        moved
          ? [clamp(x + x1 - x0, 0, clock.width - w), clamp(y + y1 - y0, 0, clock.height - h), w, h]
          : [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)],
      );
      paint();
    };
    canvas.onpointerup = () => {
      canvas.onpointermove = canvas.onpointerup = null;
      if (!moved && Math.min(...boxOf(arena).slice(2)) < SMALLEST_PIXELS) arenas.pop();
      show();
    };
  };

  const everywhere = el("input", { type: "checkbox" });
  const untouched = () =>
    Object.entries(state.table.sheets).filter(
      ([id, [first, more]]) =>
        id !== video && !more && !first.crop && !first.bouts.length && !first.looked.length,
    );

  function accept() {
    const wanted = arenas.map((arena) => checked(arena, clock));
    for (const key of ["arena", "crop"]) {
      if (new Set(wanted.map(({ place }) => place[key].toLowerCase())).size < wanted.length) {
        throw new Error("Each arena needs a name and a rectangle of its own.");
      }
    }
    const copies = wanted.map(({ place }) => ({ place }));
    const others = everywhere.checked
      ? untouched().flatMap(([id, own]) => stepsTo(id, own, copies))
      : [];
    edit("changing the arenas", ...stepsTo(video, sheets, wanted), ...others);
  }

  const hasLabels = !sheets[0].crop && sheets[0].bouts.length > 0;
  const body = [
    el("p.dim", {}, ADVICE, hasLabels && " The labels so far go to the first arena."),
    el("div.arenas", {}, canvas, list),
    untouched().length > 0 &&
      el(
        "label.row",
        {},
        everywhere,
        `Also for the ${counted(untouched().length, "other video")} without labels or arenas`,
      ),
  ];
  dialog(`Arenas of ${nameOf({ video, arena: null })}`, body, { button: "Save arenas", accept });
  show();
}

function checked({ name, crop, sheet }, clock) {
  const box = /^ *\d+( *, *\d+){3} *$/.test(crop) ? crop.split(",").map(Number) : [];
  const [x, y, width, height] = box;
  if (!name.trim()) throw new Error("Each arena needs a name.");
  if (!(width && height && x + width <= clock.width && y + height <= clock.height)) {
    throw new Error(`${name} needs X,Y,W,H within the picture of ${clock.width}×${clock.height}.`);
  }
  return { place: { arena: name.trim().normalize("NFC"), crop: String(box) }, sheet };
}

/** A video always has a sheet. The whole picture becomes its first arena, and the last goes back. */
function stepsTo(video, sheets, wanted) {
  const step = (sheet, place) => ({
    do: "arena",
    video,
    old: sheet ? { arena: sheet.arena, crop: sheet.crop } : null,
    new: place,
  });
  if (!wanted.length) wanted = [{ place: WHOLE }];
  if (!wanted.some((each) => each.sheet))
    wanted = [{ ...wanted[0], sheet: sheets[0] }, ...wanted.slice(1)];
  const gone = sheets.filter((sheet) => !wanted.some((each) => each.sheet === sheet));
  const isChanged = ({ sheet, place }) => sheet?.arena !== place.arena || sheet.crop !== place.crop;
  return [
    ...gone.flatMap((sheet) => [
      relabel({ video, arena: sheet.arena }, { remove: sheet.bouts, unlook: sheet.looked }),
      step(sheet, null),
    ]),
    ...wanted.filter(isChanged).map(({ sheet, place }) => step(sheet, place)),
  ];
}
