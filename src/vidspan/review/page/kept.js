// The browser's copy of the edits that the server does not have yet.
//
// Its storage belongs to one port, and the next review may have another. So the edits are also
// in cookies, which know no ports. Their path is a secret of the table's, to which only this
// page sends a request.

import { keptCookies, keptPath, stored } from "./api.js";

const [LETTERS, MOST_COOKIES, YEAR_SECONDS] = [4000, 50, 365 * 86400];
const OWN = `${Date.now()}${String(Math.random()).slice(2, 8)}`;
const PREFIX = `unsaved ${keptPath} `;
let count = 0;

function setCookie(name, value) {
  const age = value ? YEAR_SECONDS : 0;
  document.cookie = `${name}=${value}; path=${keptPath}; max-age=${age}; samesite=strict`;
}

/** Returns whether a review on any port will find all of them. */
export function keep(edits) {
  const json = JSON.stringify(edits);
  stored((s) => (edits.length ? s.setItem(PREFIX + OWN, json) : s.removeItem(PREFIX + OWN)));
  const fits = json.length < LETTERS * MOST_COOKIES;
  const bytes = new TextEncoder().encode(edits.length && fits ? json : "");
  const text = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  const before = count;
  count = Math.ceil(text.length / LETTERS);
  if (!fits || count > MOST_COOKIES) return ((count = before), false);
  for (let n = 0; n < Math.max(before, count); n++) {
    setCookie(`unsaved-${OWN}-${n}`, text.slice(n * LETTERS, (n + 1) * LETTERS));
  }
  return navigator.cookieEnabled;
}

/** What other tabs have kept, oldest first. `use` must keep them before those copies go. */
export async function takeOver(use) {
  const cookies = await keptCookies();
  const names = Object.keys(cookies).filter((name) => /^unsaved-\d+-\d+$/.test(name));
  const keys = stored((s) => Object.keys(s).filter((key) => key.startsWith(PREFIX))) ?? [];
  const tabs = [
    ...keys.map((key) => key.slice(PREFIX.length)),
    ...names.map((n) => n.split("-")[1]),
  ];
  const edits = [...new Set(tabs)].sort().flatMap((tab) => {
    let text = "";
    for (let n = 0; cookies[`unsaved-${tab}-${n}`]; n++) text += cookies[`unsaved-${tab}-${n}`];
    try {
      const bytes = () => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
      return JSON.parse(
        stored((s) => s.getItem(PREFIX + tab)) ?? new TextDecoder().decode(bytes()),
      );
    } catch {
      return []; // An open tab is writing them just now, and still has them.
    }
  });
  use([...new Map(edits.map((edit) => [edit.id, edit])).values()]);
  for (const name of names) setCookie(name, "");
  for (const key of keys) stored((storage) => storage.removeItem(key));
}
