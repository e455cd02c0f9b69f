// What a key does to the labels of whole videos: of the outlined clips, or of the one in the player.

import { counted, toast } from "./dom.js";
import { chosen, disputeOf, goOn, keepPicked } from "./grid.js";
import { edit } from "./history.js";
import { askName, raterOf } from "./people.js";
import { cells, factsOf, namesIn, sheetOf } from "./sheets.js";
import { state } from "./state.js";
import { rowIn } from "./statements.js";

/** Of a video's labels, those that are not another rater's. */
function mine({ place }) {
  const rater = raterOf(sheetOf(place));
  return sheetOf(place).bouts.filter(({ columns }) => (columns.rater ?? rater) === rater);
}

/** Gives each of these videos the classes that `decide` returns for it and for those that it has. */
function relabel(verb, items, decide, source) {
  const changes = items.map((item) => {
    const [sheet, bouts] = [sheetOf(item.place), mine(item)];
    const had = bouts.map((bout) => bout.label);
    const labels = decide(had, item);
    const who = { subject: namesIn(sheet, "subject")[0] ?? "", rater: raterOf(sheet) };
    const before = bouts[0]?.columns ?? factsOf(sheet, who);
    // The user's own word for the source stays, as it does when a bout is changed.
    const columns = cells(before, {
      rater: had.some((each) => labels.includes(each)) ? before.rater : who.rater,
      source: source ?? (before.source !== "model" && before.source),
    });
    const add = labels
      .filter((label) => !had.includes(label))
      .map((label) => rowIn(sheet, { label, columns }));
    return { add, remove: bouts.filter((bout) => !labels.includes(bout.label)) };
  });
  edit(`${verb} ${counted(items.length, "video")}`, changes);
}

export function label(name) {
  relabel("labelling", chosen(), () => [name]);
  goOn();
}

/** Adds the class to the videos' others or, if all have it, takes it from them. */
export function toggle(name) {
  const haveIt = chosen().every((item) => mine(item).some((bout) => bout.label === name));
  const others = (had) => had.filter((each) => each && each !== name);
  relabel("labelling", chosen(), (had) => (haveIt ? others(had) : [...others(had), name]));
}

export const clear = () => relabel("clearing", chosen(), () => []);

/** Why the model's answer for a video is not taken. Only a dispute may replace a person's label. */
function obstacle(item) {
  if (disputeOf(item)) return chosen().length > 1 && "disputed, and so judged one at a time";
  if (mine(item).some((bout) => bout.columns.source !== "model")) return "labelled by you";
  if (item.guess?.failed) return "not readable";
  const isKnown = ({ label }) => state.table.classes.includes(label);
  if (!item.guess?.whole || !item.guess.labels.every(isKnown)) return "not read by the model yet";
  return !item.guess.labels.length && "left open by the model, which is unsure";
}

/** Videos that still need a label stay selected. */
export function accept() {
  const groups = Map.groupBy(chosen(), obstacle);
  const decide = (had, item, dispute = disputeOf(item)) =>
    dispute
      ? [...had.filter((each) => each && each !== dispute.disputed?.label), dispute.label].filter(
          Boolean,
        )
      : item.guess.labels.map((each) => each.label);
  const taken = groups.get(false) ?? [];
  // A video whose only class is taken away has none, which is not the same as having no label.
  relabel(
    "accepting",
    taken,
    (had, item) => ((labels) => (labels.length ? labels : [""]))(decide(had, item)),
    "model",
  );
  groups.delete(false);
  if (!groups.size) return goOn();
  const left = [...groups].map(
    ([why, items]) => `${items.length} ${items[1] ? "are" : "is"} ${why}`,
  );
  toast(`Accepted for ${counted(taken.length, "video")}. ${left.join("; ")}.`);
  keepPicked((item) => !mine(item).length);
}

export function chooseSubject() {
  const bouts = chosen().flatMap(mine);
  if (!bouts.length) return toast("Give it a class first.");
  askName("subject", "Who did this?", bouts[0].columns.subject ?? "", (subject) => {
    const add = bouts.map((bout) => ({ ...bout, columns: cells(bout.columns, { subject }) }));
    edit("changing the subject", [{ add, remove: bouts }]);
  });
}
