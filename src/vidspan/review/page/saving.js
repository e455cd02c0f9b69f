// Edits show at once, and go to the server in order. Until it has one on its disk, the browser
// keeps it, also over a reload.

import { get, post, stored, tableId } from "./api.js";
import { toast } from "./dom.js";
import { set, state } from "./state.js";
import { apply, Clash, refit } from "./steps.js";

const PREFIX = `unsaved ${tableId} `;
const OWN_KEY = PREFIX + crypto.randomUUID();
const RETRY_MS = 1000;

let unsaved = []; // Each is {name, steps}.
let refused = []; // With a `reason`. They wait for the user to decide.
let problem = null;
let isBusy = false;
let isStale = false;

function show() {
  const all = [...refused, ...unsaved];
  stored((s) => (all.length ? s.setItem(OWN_KEY, JSON.stringify(all)) : s.removeItem(OWN_KEY)));
  set({ saving: { unsaved: unsaved.length, refused, problem } });
}

/** Loads the table, and takes over what earlier tabs could not save. */
export async function start() {
  const table = await get("labels");
  stored((storage) => {
    for (const key of Object.keys(storage).filter((each) => each.startsWith(PREFIX))) {
      unsaved.push(...JSON.parse(storage.getItem(key)));
      storage.setItem(OWN_KEY, JSON.stringify(unsaved));
      storage.removeItem(key);
    }
  });
  if (unsaved.length) toast("The edits that were not saved last time are being saved now.");
  adopt(table);
  send();
}

addEventListener("storage", ({ key, oldValue, newValue }) => {
  if (key !== OWN_KEY || !oldValue || newValue) return;
  // A newer tab has taken these over.
  [unsaved, refused, isStale] = [
    unsaved.slice(JSON.parse(oldValue).length - refused.length),
    [],
    true,
  ];
  send();
});

addEventListener("beforeunload", (event) => {
  if (unsaved.length || refused.length) event.preventDefault();
});

export function save({ name, steps }) {
  for (const step of steps) apply(state.table, step);
  unsaved.push({ name, steps });
  show();
  set({ table: state.table });
  send();
}

/** Drops a refused edit or, if the user insists, makes it after all. */
export function settle(edit, insist) {
  try {
    const steps = insist ? refit(state.table, edit.steps, { insist }) : null;
    refused = refused.filter((each) => each !== edit);
    return steps ? save({ ...edit, steps }) : show();
  } catch (error) {
    if (!(error instanceof Clash)) throw error;
    toast("That edit does not fit the table any more.");
  }
}

/** What a poll found: the table's version or a failure. `asked` was our version when it began. */
export function notice(asked, found) {
  if (isBusy || asked !== state.table.version || (found === asked && !problem)) return;
  isStale = true;
  send();
}

function adopt(table) {
  const waiting = unsaved;
  unsaved = [];
  for (const edit of waiting) {
    try {
      const steps = refit(table, edit.steps);
      for (const step of steps) apply(table, step);
      unsaved.push({ ...edit, steps });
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
    toast("The table was changed elsewhere. Those changes are shown now.");
  }
  isStale = false;
  adopt(table);
}

async function sendFirst() {
  const [edit] = unsaved;
  try {
    const { version } = await post("edit", { version: state.table.version, steps: edit.steps });
    state.table.version = version;
  } catch (failure) {
    if (![409, 422].includes(failure.status)) throw failure;
    isStale = true;
    if (failure.status === 409) return;
    refused = [...refused, { ...edit, reason: failure.message }];
  }
  unsaved = unsaved.filter((each) => each !== edit);
}
