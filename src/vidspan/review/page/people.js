// Who acted, and who scored.

import { $, asName, dialog, el, fill, toast } from "./dom.js";
import { edit } from "./history.js";
import { allSheets, namesIn, sheetOf } from "./sheets.js";
import { isTimed, on, set, state } from "./state.js";

let chosen = null;

const raterNamed = () => chosen ?? state.table.rater;
/** Readers would give its labels to whoever added to them by name, so new ones get none either. */
const isNameless = (sheet) =>
  isTimed() && sheet.bouts.length > 0 && !namesIn(sheet, "rater").length;

/** Whose new labels are: the rater that the user named, or else the sheet's first. */
export const raterOf = (sheet) =>
  isNameless(sheet) ? "" : raterNamed() || (namesIn(sheet, "rater")[0] ?? "");

export const byWhom = ({ subject, rater }) =>
  (subject ? ` by ${subject}` : "") + (rater ? `, scored by ${rater}` : "");

export function askName(column, title, value, use) {
  const names = [...new Set(allSheets().flatMap((sheet) => namesIn(sheet, column)))];
  const input = el("input", { autofocus: true, value, "aria-label": column });
  input.setAttribute("list", "known");
  const known = el(
    "datalist",
    { id: "known" },
    names.map((value) => el("option", { value })),
  );
  const accept = () => {
    const typed = asName(input.value);
    use(names.find((name) => name.toLowerCase() === typed.toLowerCase()) ?? typed);
  };
  dialog(title, [input, known], { button: "Choose", accept });
  input.select();
}

export function chooseSubject() {
  askName("subject", "Whom are you labelling?", state.who.subject, (subject) => {
    // A mark without a subject would hold for all of them.
    if (!subject && namesIn(sheetOf(), "subject").length) throw new Error("Type a name.");
    set({ who: { ...state.who, subject }, focus: null });
  });
}

export function chooseRater() {
  const { rows } = sheetOf();
  const isClaim = isNameless(sheetOf());
  const title = isClaim ? "Who scored the labels that this video has?" : "Who is scoring?";
  askName("rater", title, raterNamed() || state.who.rater, (rater) => {
    if (!(isClaim && raterNamed())) chosen = rater;
    const add = rows.map((row) => ({ ...row, columns: { ...row.columns, rater } }));
    if (isClaim && rater) edit(`giving the labels to ${rater}`, [{ add, remove: rows }]);
    set({ table: state.table, focus: null });
  });
}

on("place isStudy", () => {
  const subjects = namesIn(sheetOf(), "subject");
  const subject = subjects.includes(state.who.subject) ? state.who.subject : (subjects[0] ?? "");
  set({ who: { subject, rater: raterOf(sheetOf()) } });
  if (raterNamed() && !state.who.rater) toast("These labels have no rater. Press W to name one.");
});
on("table", () => sheetOf() && set({ who: { ...state.who, rater: raterOf(sheetOf()) } }));
// An undo may take back the name that the sheet of subjects gave, and new labels must not keep it.
on("turned", () => state.turned.after.places && set({ place: state.place }));
on("who", () => {
  const { subject, rater } = state.who;
  fill($("#subject"), subject && isTimed() ? `Subject: ${subject}` : "Subject");
  fill($("#rater"), rater ? `Scored by ${rater}` : "Rater");
});
