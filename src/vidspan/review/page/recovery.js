// Offering what the page had saved and a change from outside has undone, such as an older copy.

import { post } from "./api.js";
import { clockText, counted, dialog, el } from "./dom.js";
import { notice, whenSaved } from "./saving.js";
import { markOf } from "./sheets.js";
import { nameOf, state } from "./state.js";

const MOST_LISTED = 20;

/** `keep` says of each of the offered rows whether it is to be restored. */
async function answer(offered, keep) {
  if (!(await whenSaved())) return;
  const { undone, version } = state.table;
  if (JSON.stringify(undone) !== JSON.stringify(offered))
    throw new Error("The table has changed again. Close this, and look anew.");
  await post("recover", { version, restore: [...undone.keys()].filter(keep) });
  notice(version, null);
}

/** By video, since a bout and the marks of its time belong together. */
function choose() {
  const { undone } = state.table;
  const boxes = new Map();
  const said = ({ isAdded, label, start, end }) => {
    const time = start === null ? "" : ` from ${clockText(start, 2)} to ${clockText(end, 2)}`;
    return el("small", {}, `${isAdded ? "Put back" : "Remove again"} ${label}${time}`);
  };
  const lists = [...Map.groupBy(undone, (row) => row.video)].map(([video, rows]) => {
    boxes.set(video, el("input", { type: "checkbox", checked: true }));
    const more =
      rows.length > MOST_LISTED && el("small", {}, `and ${rows.length - MOST_LISTED} more`);
    const title = el("label.row", {}, boxes.get(video), nameOf({ video, arena: null }));
    return [title, rows.slice(0, MOST_LISTED).map(said), more];
  });
  const accept = () => answer(undone, (n) => boxes.get(undone[n].video).checked);
  dialog("Your earlier edits", el("div.offer", {}, lists), {
    button: "Restore the ticked ones",
    accept,
  });
}

/** The banner's sentence, and its buttons with what each does. */
export function offer() {
  const { undone } = state.table;
  if (!undone.length) return null;
  const labels = undone.filter((row) => !markOf(row)).length;
  const what = [labels && counted(labels, "label"), labels < undone.length && "some scored time"];
  return [
    `The table was saved elsewhere without your edits to ${what.filter(Boolean).join(" and ")}.`,
    {
      Restore: () => answer(undone, () => true),
      "Choose…": choose,
      "Leave it as it is": () => answer(undone, () => false),
    },
  ];
}
