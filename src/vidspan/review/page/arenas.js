// Drawing a video's arenas on one of its frames. Labels stay with their arena, whatever its
// rectangle or name becomes. Those of one that is removed go where the user says.

import { get } from "./api.js";
import { asName, clamp, counted, dialog, el, fill, toast } from "./dom.js";
import { still } from "./frames.js";
import { edit } from "./history.js";
import { cells, sheetsOf, stated } from "./sheets.js";
import { nameOf, state } from "./state.js";
import { placesAfter, rearranged } from "./statements.js";
import { zoneShapes } from "./zones.js";

const [SMALLEST_PIXELS, GRIP_PIXELS] = [8, 8];
const ADVICE =
  "Drag to draw an arena, drag one to move it, or drag its edge to resize it. Each is labelled as a video of its own.";
const DELETE = { name: "nowhere: delete them" };

const boxOf = ({ crop }) => crop.split(",").map(Number);
const amountOf = (sheet) =>
  sheet.bouts.length ? counted(sheet.bouts.length, "label") : "scored time";

/** The share of the smaller rectangle that lies in the other. */
function overlap(...both) {
  const [a, b] = both.map(boxOf);
  const along = (n) =>
    Math.max(0, Math.min(a[n] + a[n + 2], b[n] + b[n + 2]) - Math.max(a[n], b[n]));
  return (along(0) * along(1)) / Math.min(a[2] * a[3], b[2] * b[3]);
}

export async function drawArenas({ video }) {
  const first = state.place.video === video ? state.frame : 0;
  const { size, scale, canvas, overlay, drawing } = await still(video, first);
  const [list, moves, everywhere] = [el("ul"), el("div"), el("input", { type: "checkbox" })];
  const sheets = sheetsOf(video);
  if (sheets.some((sheet) => sheet.track))
    return toast("This video is labelled by track, so its arenas stay as they are.");
  const whole = { name: "the whole picture" };
  const destinations = new Map();
  let arenas = sheets
    .filter((s) => s.crop)
    .map((s) => ({ name: s.arena ?? "A", crop: s.crop, sheet: s }));

  const homeless = () =>
    sheets.filter((s) => stated(s).length && !arenas.some((each) => each.sheet === s));
  const free = () =>
    arenas.length ? arenas.filter((each) => !each.sheet || !stated(each.sheet).length) : [whole];
  /** The user's choice, or else the only free arena in the same place. */
  function destination(sheet) {
    if ([DELETE, ...free()].includes(destinations.get(sheet))) return destinations.get(sheet);
    const alike = free().filter((each) => !each.crop || !sheet.crop || overlap(each, sheet) > 0.5);
    return alike.length === 1 && (alike[0].crop || homeless().length === 1) ? alike[0] : null;
  }

  const isUntouched = (id, [only, more] = sheetsOf(id)) =>
    id !== video && !more && !only.crop && !stated(only).length;
  const untouched = () => state.table.videos.map(([id]) => id).filter((id) => isUntouched(id));

  async function accept() {
    const wanted = arenas.length
      ? arenas.map((each) => checked(each, size))
      : [{ arena: null, crop: null }];
    for (const key of ["arena", "crop"]) {
      if (new Set(wanted.map((each) => each[key]?.toLowerCase())).size < wanted.length) {
        throw new Error("Each arena needs a name and a rectangle of its own.");
      }
    }
    const sources = (arenas.length ? arenas : [whole]).map((arena) => {
      const [source, rival] = homeless().filter((sheet) => destination(sheet) === arena);
      if (rival) throw new Error(`Two sets of labels cannot both go to ${arena.name}.`);
      return source ?? arena.sheet;
    });
    if (!homeless().every(destination)) throw new Error("Say where the labels go.");
    const [copies, unlike] = await copiesOf(wanted, size, everywhere.checked ? untouched() : []);
    if (!$open()) return;
    if (
      sheetsOf(video).some(
        (sheet, n) => JSON.stringify(sheet.rows) !== JSON.stringify(sheets[n]?.rows),
      )
    ) {
      throw new Error("The video's labels were changed elsewhere. Cancel, and draw again.");
    }
    const changes = [
      withArenas(video, wanted, sources),
      ...copies.filter(([id]) => isUntouched(id)).map(([id, copied]) => withArenas(id, copied, [])),
    ];
    edit("changing the arenas", changes, placesAfter(changes));
    if (unlike.length)
      toast(
        `Not copied to a picture of another shape, or an unreadable one: ${unlike.join(", ")}.`,
      );
  }

  const $open = () => canvas.isConnected;
  const also = `Also for the ${counted(untouched().length, "other video")} without labels or arenas`;
  const body = [
    el("p.dim", {}, ADVICE),
    el("div.arenas", {}, drawing, el("div", {}, list, moves)),
    untouched().length > 0 && el("label.row", {}, everywhere, also),
  ];

  function paint() {
    const outlines = arenas.map((arena) => {
      const [x, y, width, height] = boxOf(arena);
      const points = [
        [x, y],
        [x + width, y],
        [x + width, y + height],
        [x, y + height],
      ];
      const amount = arena.sheet?.bouts.length ? ` · ${amountOf(arena.sheet)}` : "";
      return {
        name: arena.name + amount,
        points: points.flat().every(Number.isFinite) ? points : [[0, 0]],
      };
    });
    fill(overlay, zoneShapes(outlines));
    const asked = homeless()
      .filter((sheet) => sheet.crop || arenas.length)
      .map((sheet) => {
        const choices = [{ name: "(choose)" }, ...free(), DELETE];
        const options = choices.map((each) =>
          el("option", { selected: each === destination(sheet) }, each.name),
        );
        const onchange = ({ target }) => destinations.set(sheet, choices[target.selectedIndex]);
        const text = `Move the ${amountOf(sheet)} of ${sheet.arena ?? whole.name} to`;
        return el("label.warning", {}, text, el("select", { onchange }, options));
      });
    fill(moves, asked);
  }

  function show() {
    const rows = arenas.map((arena) => {
      const oninput =
        (key) =>
        ({ target }) => ((arena[key] = target.value), paint());
      const field = (key, label) =>
        el("input", { value: arena[key], "aria-label": label, oninput: oninput(key) });
      const onclick = () => ((arenas = arenas.filter((each) => each !== arena)), show());
      const remove = el("button.bare", { type: "button", onclick }, "Remove");
      return el("li.row", {}, field("name", "Name"), field("crop", "X,Y,W,H"), remove);
    });
    const onclick = () => (add(`0,0,${size.width},${size.height}`), show());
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

  const limits = [size.width, size.height];
  const pointOf = (event) =>
    [event.offsetX, event.offsetY].map((at, n) => clamp(Math.round(at / scale), 0, limits[n]));

  /** The arena under the pointer, and which of its left, top, right and bottom edges are gripped. */
  function gripped({ offsetX, offsetY }) {
    const within = ([x, y, w, h]) => [offsetX - x, offsetY - y, x + w - offsetX, y + h - offsetY];
    const depths = (arena) => within(boxOf(arena).map((each) => each * scale));
    const arena = arenas.findLast((each) => depths(each).every((depth) => depth >= 0));
    return [
      arena,
      arena ? depths(arena).map((depth) => depth < GRIP_PIXELS) : [false, false, true, true],
    ];
  }

  function hover(event) {
    const [arena, [left, top, right, bottom]] = gripped(event);
    const side = (top ? "n" : bottom ? "s" : "") + (left ? "w" : right ? "e" : "");
    canvas.style.cursor = !arena ? "" : side ? `${side}-resize` : "move";
  }

  canvas.onpointermove = hover;
  canvas.onpointerdown = (down) => {
    canvas.setPointerCapture(down.pointerId);
    const [from, [held, grips]] = [pointOf(down), gripped(down)];
    const arena = held ?? add(`${from},0,0`);
    const box = boxOf(arena);
    canvas.onpointermove = (event) => {
      const [[x, width], [y, height]] = pointOf(event).map((to, n) => {
        const [low, length] = [box[n], box[n + 2]];
        if (!grips.includes(true))
          return [clamp(low + to - from[n], 0, limits[n] - length), length];
        const [a, b] = [grips[n] ? to : low, grips[n + 2] ? to : low + length];
        return [Math.min(a, b), Math.abs(b - a)];
      });
      arena.crop = String([x, y, width, height]);
      paint();
    };
    canvas.onpointerup = () => {
      [canvas.onpointermove, canvas.onpointerup] = [hover, null];
      const isTiny = Math.min(...boxOf(arena).slice(2)) < SMALLEST_PIXELS;
      if (isTiny && held) arena.crop = String(box);
      else if (isTiny) arenas.pop();
      show();
    };
  };

  // The user may have begun something else while the picture was coming.
  if (state.focus?.kind === "begun" || document.querySelector("dialog[open]")) return;
  dialog(`Arenas of ${nameOf({ video, arena: null })}`, body, { button: "Save arenas", accept });
  show();
}

function checked({ name, crop }, size) {
  const box = /^ *\d+( *, *\d+){3} *$/.test(crop) ? crop.split(",").map(Number) : [];
  const [x, y, width, height] = box;
  if (!asName(name)) throw new Error("Each arena needs a name.");
  if (!(width && height && x + width <= size.width && y + height <= size.height)) {
    throw new Error(`${name} needs X,Y,W,H within the picture of ${size.width}×${size.height}.`);
  }
  return { arena: asName(name), crop: String(box) };
}

/** The same arenas at each video's own size, and the names of those whose shape is another. */
async function copiesOf(wanted, size, videos) {
  const [copies, unlike] = [[], []];
  for (const video of wanted[0].crop ? videos : []) {
    const its = await get("size", { video }).catch(() => ({}));
    const scales = [its.width / size.width, its.height / size.height];
    const scaled = (place) => {
      const [x, y, width, height] = boxOf(place);
      const [a, b, c, d] = [x, y, x + width, y + height].map((at, n) =>
        Math.round(at * scales[n % 2]),
      );
      return { ...place, crop: String([a, b, Math.max(1, c - a), Math.max(1, d - b)]) };
    };
    if (Math.abs(scales[0] / scales[1] - 1) < 0.02) copies.push([video, wanted.map(scaled)]);
    else unlike.push(nameOf({ video, arena: null }));
  }
  return [copies, unlike];
}

/** A video's rows and places, where each wanted arena has what its `source` sheet had. */
function withArenas(video, wanted, sources) {
  const sheets = sheetsOf(video);
  // Arenas may differ in their subject, but they are parts of one recording.
  const { split, group } = sheets[0].facts[0] ?? {};
  const shared =
    wanted.length === 1 && sheets.length === 1 ? sheets[0].facts : [cells({ split, group })];
  const placed = (place, n) => ({ facts: shared, rows: [], ...sources[n], ...place, track: null });
  return rearranged(video, wanted.map(placed));
}
