// Edits show at once, and go to the server in order. Until it has one on its disk, the browser
// keeps it. Any tab may send a kept edit, since the table knows the ids of those that it has.

import { get, post } from "./api.js";
import { toast } from "./dom.js";
import { apply, Clash, refit } from "./edits.js";
import { keep, takeOver } from "./kept.js";
import { set, state } from "./state.js";

const RETRY_MS = 1000;
const NOTHING = { add: [], remove: [], before: {}, after: {}, seen: null, retrack: null };

let unsaved = [];
let refused = []; // With a `reason`. They wait for the user to decide.
let problem = null;
let isBusy = false;
let isStale = false;

function show() {
  const isKept = keep([...refused, ...unsaved]);
  set({ saving: { unsaved: unsaved.length, refused, problem, isKept } });
}

/** Loads the table, and takes over what earlier tabs could not save. */
export async function start() {
  await takeOver((edits) => keep((unsaved = edits)));
  adopt(await get("labels"));
  if (unsaved.length) toast("The edits that were not saved last time are being saved now.");
  send();
}

addEventListener("beforeunload", (event) => {
  if (unsaved.length || refused.length || state.focus?.kind === "begun") event.preventDefault();
});

export function save(edit, id = crypto.randomUUID()) {
  apply(state.table, edit);
  unsaved.push({ ...edit, id });
  send();
  show();
  set({ table: state.table });
}

/** Drops a refused edit or, if the user insists, makes it after all. */
export function settle(edit, insist) {
  try {
    const fitted = insist ? refit(state.table, edit, { insist }) : { ...edit, ...NOTHING };
    refused = refused.filter((each) => each !== edit);
    save(fitted, edit.id);
  } catch (error) {
    if (!(error instanceof Clash)) throw error;
    toast(error.message);
  }
}

/** For what needs the table as the page shows it. */
export async function whenSaved() {
  while (isBusy && !problem) await new Promise((resume) => setTimeout(resume, 20));
  if (unsaved.length) toast("The latest edits are not saved yet.");
  return !unsaved.length;
}

/** What a poll found: the table's version or a failure. `asked` was our version when it began. */
export function notice(asked, found) {
  if (isBusy || asked !== state.table.version || (found === asked && !problem)) return;
  isStale = true;
  send();
}

function adopt(table) {
  const isWaiting = ({ id }) => !table.saved.includes(id);
  const waiting = unsaved.filter(isWaiting);
  [unsaved, refused, state.table] = [[], refused.filter(isWaiting), table];
  for (const edit of waiting) {
    try {
      unsaved.push(refit(table, edit));
      apply(table, unsaved.at(-1));
    } catch (error) {
      if (!(error instanceof Clash)) throw error;
      const reason = error.message || "The same label was changed elsewhere.";
      refused = [...refused, { ...edit, reason, clash: !error.message }];
    }
  }
  set({ table });
  show();
}

async function send() {
  if (isBusy) return;
  isBusy = true;
  while (isStale || unsaved.length) {
    try {
      const isReloading = isStale;
      await (isStale ? reload() : sendFirst());
      // A table that can be read may still be one that cannot be written.
      if (!isReloading || !unsaved.length) problem = null;
      show();
    } catch (failure) {
      [problem, isStale] = [failure, true];
      show();
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
  isBusy = false;
}

async function reload() {
  const table = await get("labels");
  if (table.version !== state.table.version && !problem) {
    toast("The table has changed, and is shown as it is now.");
  }
  isStale = false;
  adopt(table);
}

async function sendFirst() {
  const [edit] = unsaved;
  try {
    const [{ id, add, remove, after, retrack }, { version }] = [edit, state.table];
    const answer = await post("edit", { version, id, add, remove, after, retrack });
    state.table.version = answer.version;
    // The edit may have settled some of what the journal offers.
    isStale ||= state.table.undone.length > answer.undone;
  } catch (failure) {
    if (![409, 422].includes(failure.status)) throw failure;
    isStale = true;
    if (failure.status === 409) return;
    refused = [...refused, { ...edit, reason: failure.message }];
  }
  unsaved = unsaved.filter((each) => each !== edit);
}
