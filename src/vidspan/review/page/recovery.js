// Offering what the page had saved and a change from outside has undone, such as an older copy.

import { post } from "./api.js";
import { clockText, counted, dialog, el } from "./dom.js";
import { notice, whenSaved } from "./saving.js";
import { markOf } from "./sheets.js";
import { nameOf, state } from "./state.js";

const MOST_LISTED = 300;

/** `keep` says of each of the offered rows whether it is to be restored. */
async function answer(offered, keep) {
  if (!(await whenSaved())) return;
  const { undone, version } = state.table;
  if (JSON.stringify(undone) !== JSON.stringify(offered))
    throw new Error("The table has changed again. Close this, and look anew.");
  await post("recover", { version, restore: [...undone.keys()].filter(keep) });
  notice(version, null);
}

function choose() {
  const { undone } = state.table;
  const order = [...undone.keys()].sort(
    (a, b) => Boolean(markOf(undone[a])) - Boolean(markOf(undone[b])),
  );
  const boxes = new Map();
  const rows = order.slice(0, MOST_LISTED).map((n) => {
    const { isAdded, label, start, end } = undone[n];
    const time = start === null ? "" : ` from ${clockText(start, 2)} to ${clockText(end, 2)}`;
    boxes.set(n, el("input", { type: "checkbox", checked: true }));
    const text = `${isAdded ? "Put back" : "Remove again"} ${label || "no class"}${time} in ${nameOf(undone[n])}`;
    return el("label.row", {}, boxes.get(n), text);
  });
  const more =
    order[MOST_LISTED] !== undefined && el("p", {}, `And ${order.length - MOST_LISTED} more.`);
  const accept = () => answer(undone, (n) => boxes.get(n)?.checked ?? true);
  dialog("Your earlier edits", el("div.offer", {}, rows, more), {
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
