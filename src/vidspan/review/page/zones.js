// Drawing zones, such as an arena's centre, corner by corner on one of a video's frames.

import { get, post } from "./api.js";
import { $, asName, dialog, el, fill, shape } from "./dom.js";
import { still } from "./frames.js";
import { nameOf, set, state } from "./state.js";

const ADVICE =
  "Click each corner of a zone, and then its first corner again. The time that a track spends in a zone is summarised like a class.";
const GRIP_PIXELS = 10;

/** The file's `zones`, those of them that are `its` to draw, and those that hold `here`. */
export async function zonesOf(video) {
  const found = await get("zones", { video });
  const its = found.zones.filter((zone) => !zone.video || found.names.includes(zone.video));
  const isReplaced = (zone) => its.some(({ name, video }) => video && name === zone.name);
  return { ...found, its, here: its.filter((zone) => zone.video || !isReplaced(zone)) };
}

export const zoneShapes = (zones) =>
  zones.map(({ name, points }) =>
    shape(
      "g",
      { class: "zone" },
      shape("polygon", { points: points.flat() }),
      shape("text", { x: points[0][0], y: points[0][1], dx: "0.3em", dy: "1.1em" }, name),
    ),
  );

export async function drawZones({ video }) {
  const { zones: all, its, names, version } = await zonesOf(video);
  const { scale, canvas, overlay, drawing } = await still(video, state.frame);
  const list = el("ul");
  let [zones, corners] = [structuredClone(its), []];

  function paint() {
    const dots = corners.map(([cx, cy]) => shape("circle", { cx, cy, r: 4 / scale }));
    const begun = shape(
      "g",
      { class: "zone" },
      shape("polyline", { points: corners.flat() }),
      dots,
    );
    fill(overlay, zoneShapes(zones), begun);
  }

  function show() {
    const rows = zones.map((zone) => {
      const oninput = ({ target }) => ((zone.name = asName(target.value)), paint());
      const onchange = ({ target }) => (zone.video = target.selectedIndex ? names[0] : undefined);
      const onclick = () => ((zones = zones.filter((each) => each !== zone)), show());
      const options = [
        el("option", {}, "all videos"),
        el("option", { selected: Boolean(zone.video) }, "this video"),
      ];
      return el(
        "li.row",
        {},
        el("input", { value: zone.name, "aria-label": "Name", oninput }),
        el("select", { "aria-label": "Where it holds", onchange }, options),
        el("button.bare", { type: "button", onclick }, "Remove"),
      );
    });
    fill(list, rows.length ? rows : el("li.empty", {}, "There are no zones yet."));
    paint();
  }

  canvas.onclick = ({ offsetX, offsetY }) => {
    const point = [offsetX, offsetY].map((at) => Math.round(at / scale));
    const [x, y] = corners[0] ?? [];
    if (!(Math.hypot(point[0] - x, point[1] - y) * scale < GRIP_PIXELS)) corners.push(point);
    else if (corners.length < 3) corners = [];
    else zones.push({ name: `zone ${zones.length + 1}`, points: corners.splice(0) });
    show();
  };

  async function accept() {
    if (corners.length) throw new Error("Click the first corner again, to end the zone.");
    if (zones.some(({ name }) => !name || name.startsWith("[")))
      throw new Error("Each zone needs a name, which cannot start with a square bracket.");
    await post("draw", {
      version,
      zones: [...all.filter((zone) => !its.includes(zone)), ...zones],
    });
    set({ zonesDrawn: state.zonesDrawn + 1 });
  }

  // The user may have begun something else while the picture was coming.
  if (state.focus?.kind === "begun" || $("dialog[open]")) return;
  const body = el("div.arenas", {}, drawing, list);
  dialog(`Zones of ${nameOf({ video })}`, [el("p.dim", {}, ADVICE), body], {
    button: "Save zones",
    accept,
  });
  show();
}
