// Drawing the tracks and zones over the picture, and selecting, naming and swapping tracks.

import { get, getBytes } from "./api.js";
import { $, asName, clockText, counted, dialog, el, fill, shape, toast } from "./dom.js";
import { edit } from "./history.js";
import { open, pause, seek } from "./player.js";
import * as sheets from "./sheets.js";
import { isTimed, nameOf, on, samePicture, set, state } from "./state.js";
import { marksOver, placesAfter, rearranged } from "./statements.js";
import { intersect } from "./stretches.js";
import { zonesOf, zoneShapes } from "./zones.js";

const { SCORED, UNSCORED, cells, factsOf, markOf, sheetOf, sheetsOf, spanOf, stated, whoOf } =
  sheets;
const COLOURS = ["#56b4e9", "#e69f00", "#2ecf9b", "#f0e442", "#e58cc0", "#ff7a45"];
const [NUMBERS, TAIL_FRAMES, KEPT_BLOCKS] = [5, 30, 8];
let blocks = new Map();

const namesIn = (tracks, arena) => tracks?.arenas.find(([name]) => name === arena)?.[1] ?? [];
/** Of the tracks in the picture on screen. */
export const trackNames = () =>
  state.tracks?.video === state.place?.video ? namesIn(state.tracks, state.place?.arena) : [];
export const swaps = () => state.tracks.swaps.filter(([, name]) => trackNames().includes(name));
const selected = () => state.place.track ?? (trackNames().length === 1 ? trackNames()[0] : null);
const choice = (label, names) =>
  el(
    "select",
    { "aria-label": label },
    names.map((name) => el("option", { value: name }, name)),
  );

/** [x, y, width, height, seen] of a track, or nothing until that has come. */
function boxAt(frame, name) {
  const { video, block, names } = state.tracks;
  const [first, known] = [frame - (frame % block), blocks];
  if (!known.has(first)) {
    known.set(first, null);
    if (known.size > KEPT_BLOCKS) known.delete(known.keys().next().value);
    const keep = (buffer) => (known.set(first, new Float32Array(buffer)), draw());
    getBytes("boxes", { video, first }).then(keep, () => known.delete(first));
  }
  const at = NUMBERS * ((frame - first) * names.length + names.indexOf(name));
  return known.get(first)?.subarray(at, at + NUMBERS);
}

function trackShape(name, unit) {
  const { frame, place, tracks } = state;
  const [x, y, width, height, seen] = boxAt(frame, name) ?? [];
  if (x === undefined) return null;
  const before = Array.from({ length: Math.min(TAIL_FRAMES, frame + 1) }, (_, n) => frame - n);
  const points = before.flatMap((each) => [...(boxAt(each, name) ?? [])].slice(0, 2));
  const [left, top] = [x - width / 2 - unit / 3, y - height / 2 - unit / 3];
  const box = { x: left, y: top, width: 2 * (x - left), height: 2 * (y - top) };
  const subject = sheetOf({ ...place, track: name })?.facts[0]?.subject;
  const color = COLOURS[tracks.names.indexOf(name) % COLOURS.length];
  const kind = `track${name === place.track ? " selected" : ""}${seen ? "" : " filled"}`;
  return shape(
    "g",
    { class: kind, color, "data-action": "track", "data-given": name },
    shape("polyline", { points }),
    shape("rect", box),
    shape("text", { x: left, y: top - unit / 4 }, subject ? `${name} · ${subject}` : name),
  );
}

function draw() {
  const { clock, tracks } = state;
  const [overlay, sheet] = [$("#overlay"), clock && sheetOf()];
  if (!(sheet && tracks?.video === sheet.video)) return fill(overlay);
  const view = sheet.crop?.split(",").map(Number) ?? [0, 0, clock.width, clock.height];
  const unit = Math.max(view[2], view[3]) / 40;
  overlay.setAttribute("viewBox", view.join(" "));
  overlay.setAttribute("font-size", unit);
  const zones = tracks.zones.filter(({ arena = sheet.arena }) => arena === sheet.arena);
  fill(
    overlay,
    zoneShapes(zones),
    trackNames().map((name) => trackShape(name, unit)),
  );
}

let asked;
async function load() {
  const { place, saving, steps, table } = state;
  const now = JSON.stringify([place?.video, table.version, steps?.track.result, state.zonesDrawn]);
  if (!place || saving?.unsaved || asked === (asked = now)) return;
  const { video } = place;
  let problem = "";
  const fail = ({ status, message }) => void (problem = status === 422 ? message : problem);
  const [found, zones] = await Promise.all([
    get("tracks", { video }).catch(fail),
    zonesOf(video).catch(fail),
  ]);
  if (asked !== now) return;
  if (found?.version !== state.tracks?.version) blocks = new Map();
  set({ tracks: { arenas: [], swaps: [], ...found, video, problem, zones: zones?.here ?? [] } });
}

/** A video's places, with one for each track of a picture that has several. */
function apart(video, tracks, heirOf = () => null) {
  const places = sheetsOf(video).flatMap((sheet) => {
    const names = namesIn(tracks, sheet.arena);
    if (sheet.track || names.length < 2 || (stated(sheet).length && !heirOf(sheet))) return [sheet];
    const facts = [cells(factsOf(sheet, { subject: "", rater: "" }))];
    return names.map((track) => ({
      ...sheet,
      track,
      ...(track !== heirOf(sheet) && { rows: [], facts }),
    }));
  });
  return places.length > sheetsOf(video).length && rearranged(video, places);
}

/** Without a name, it is the next. A picture is labelled by track once the user has said so. */
export function selectTrack(given) {
  const [{ place, tracks }, names] = [state, trackNames()];
  const name = names.includes(given)
    ? given
    : names[(names.indexOf(place.track) + 1) % names.length];
  if (sheetOf({ ...place, track: name })) return open({ ...place, track: name });
  if (names.length < 2) return toast("This is the only track, so the labels here are about it.");
  const [heir, hasLabels] = [choice("Track", names), stated(sheetOf()).length > 0];
  const accept = () => {
    const isHere = (sheet) => samePicture(sheet, place);
    const change = apart(place.video, tracks, (sheet) => hasLabels && isHere(sheet) && heir.value);
    const more = { ...sheetOf(), track: name, rows: [], facts: [] };
    const changes = [
      place.track ? rearranged(place.video, [...sheetsOf(place.video), more]) : change,
    ];
    edit("labelling by track", changes, placesAfter(changes));
    open({ ...place, track: name });
  };
  if (place.track) return accept();
  const body = [
    el("p", {}, "Each track is then listed, labelled and scored as a recording of its own."),
    hasLabels && el("label.row", {}, "The labels that it has so far are about the track", heir),
  ];
  dialog(`Label ${nameOf(place)} by track`, body, { button: "Label by track", accept });
}

/** The edit that gives tracks other names from the frame `first` on, and their places with them. */
function retrack(what, first, names, places) {
  const changes = [rearranged(state.place.video, places)];
  edit(what, changes, placesAfter(changes), { video: state.place.video, first, names });
}

export function nameTrack() {
  const [old, { place }] = [selected(), state];
  if (!old) return toast("Select a track first, with D or a click.");
  const input = el("input", { autofocus: true, value: old, "aria-label": "Name" });
  const accept = () => {
    const name = asName(input.value);
    if (name === old) return;
    if (!name || state.tracks.names.includes(name))
      throw new Error("Type a name that no track has.");
    const renamed = (sheet) => (sheet.track === old ? { ...sheet, track: name } : sheet);
    retrack(`naming the track ${old}`, 0, { [old]: name }, sheetsOf(place.video).map(renamed));
    open(renamed(place));
  };
  dialog(`Name the track ${old}`, input, { button: "Name it", accept });
  input.select();
}

/** What a sheet says of a stretch, as rows of the sheet `home`. */
function rowsIn(sheet, [from, to], home) {
  return stated(sheet).flatMap((row) => {
    const who = { subject: home.facts[0]?.subject ?? "", rater: whoOf(row).rater };
    const notes = Object.entries(row.columns).filter(
      ([key]) => !(key in factsOf(sheet, whoOf(row))),
    );
    const moved = { ...row, columns: cells(Object.fromEntries(notes), factsOf(home, who)) };
    const kept = home === sheet ? row : moved;
    if (sheets.isPoint(row)) return row.start >= from && row.start < to ? [kept] : [];
    return marksOver(kept, intersect([spanOf(row)], [[from, to]]));
  });
}

/** Labels are about the animal that was in the box, so the later ones change tracks with it. */
function swap(one, other) {
  const { clock, frame, place } = state;
  const seconds = frame && clock.edges[frame];
  const pair = [one, other].map((track) => sheetOf({ ...place, track }));
  if (!pair[0] !== !pair[1])
    return toast("Only one of the two is labelled. Select the other first.");
  const exchanged = (sheet) => {
    if (!(isTimed() && pair.includes(sheet))) return sheet;
    const partner = pair[1 - pair.indexOf(sheet)];
    const rows = [
      ...rowsIn(sheet, [0, seconds], sheet),
      ...rowsIn(partner, [seconds, Infinity], sheet),
    ];
    // A rater's rows without a `[scored]` would count as wholly scored.
    const unmarked = [...Map.groupBy(rows, (row) => whoOf(row).rater).values()]
      .filter((theirs) => !theirs.some((row) => markOf(row)?.kind === SCORED))
      .map(([first]) => ({ label: UNSCORED, columns: factsOf(sheet, whoOf(first)) }));
    return { ...sheet, rows: [...rows, ...unmarked] };
  };
  const what = `swapping ${one} and ${other} from ${clockText(seconds, 2)} on`;
  retrack(what, frame, { [one]: other, [other]: one }, sheetsOf(place.video).map(exchanged));
  set({ watched: [] });
  toast(`The tracks ${one} and ${other} are swapped from here on, with their labels.`);
}

export function swapTracks() {
  pause();
  const names = trackNames();
  if (names.length === 2) return swap(...names);
  const fields = [choice("One track", names), choice("The other track", names)];
  const [, ...suspects] = swaps().findLast(([frame]) => frame <= state.frame) ?? [0, ...names];
  fields.forEach((field, n) => (field.value = suspects[n]));
  const accept = () => {
    if (fields[0].value === fields[1].value) throw new Error("Choose two tracks.");
    swap(fields[0].value, fields[1].value);
  };
  dialog("Swap two tracks from this frame on", el("div.row", {}, fields), {
    button: "Swap",
    accept,
  });
}

export function goToSwap(isBack) {
  const found = isBack
    ? swaps().findLast(([frame]) => frame < state.frame)
    : swaps().find(([frame]) => frame > state.frame);
  if (!found)
    return toast(`There is no ${isBack ? "earlier" : "later"} moment of a possible swap.`);
  pause();
  seek(found[0]);
  toast(`${found[1]} and ${found[2]} may have swapped here. Look before and after; Y swaps them.`);
}

$("#by-track").onclick = async () => {
  const videos = state.table.videos.map(([video]) => video);
  const found = [];
  for (const video of videos) found.push(await get("tracks", { video }).catch(() => null));
  const changes = videos.map((video, n) => apart(video, found[n])).filter(Boolean);
  if (changes.length) edit("labelling by track", changes, placesAfter(changes));
  toast(
    changes.length
      ? `Each track of ${counted(changes.length, "video")} is now a recording of its own.`
      : "No video without labels has several tracks. In one with labels, click a track.",
  );
};

on("place saving steps zonesDrawn", load);
on("frame clock tracks table", draw);
on("tracks place", () => {
  const names = trackNames();
  $("#tracks").hidden = !names.length;
  fill($("#tracks-problem"), state.tracks?.video === state.place.video && state.tracks.problem);
  for (const each of document.querySelectorAll("#tracks .several")) each.hidden = names.length < 2;
  if (!names.length) return;
  const which = selected() ? `Track ${selected()}` : counted(names.length, "track");
  $("#track").textContent =
    which + (names[1] ? ` · ${counted(swaps().length, "possible swap")}` : "");
});
