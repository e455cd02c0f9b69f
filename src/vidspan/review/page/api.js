// Requests to the server.

const { token, kept } = document.documentElement.dataset;
export const keptPath = kept;
// A tunnel that has stalled gives no error. Other requests may rightly take long.
const [PROMPT, PATIENCE_MS] = [["edit", "labels", "status"], 20000];
const TOKEN_KEY = `token ${kept}`;

/** `status` is 0 if nothing answered. */
export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Storage may be switched off or full. */
export function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

// A review that is started again has a new token. Its page hands that to the tabs from before.
stored((storage) => storage.setItem(TOKEN_KEY, token));

export function address(name, query) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  const folder = stored((storage) => storage.getItem(TOKEN_KEY)) ?? token;
  return `/${folder}/api/${name}?${new URLSearchParams(given)}`;
}

async function request(name, query, options, read) {
  try {
    const signal = PROMPT.includes(name) ? AbortSignal.timeout(PATIENCE_MS) : null;
    const response = await fetch(address(name, query), { ...options, signal });
    if (response.ok) return await response[read]();
    throw new Failure(response.status, (await response.text()).replace(/^Value error, /, ""));
  } catch (error) {
    throw error instanceof Failure ? error : new Failure(0, "The server has stopped.");
  }
}

export const get = (name, query = {}) => request(name, query, {}, "json");
export const getBytes = (name, query) => request(name, query, {}, "arrayBuffer");
export const post = (name, body = {}) =>
  request(name, {}, { method: "POST", body: JSON.stringify(body) }, "json");
export const keptCookies = async () => (await fetch(`${kept}?token=${token}`)).json();

/** The JPEGs in a run of pictures. */
export function unpack(buffer, offset = 0) {
  const view = new DataView(buffer);
  const pictures = [];
  while (offset < buffer.byteLength) {
    const size = view.getUint32(offset, true);
    pictures.push(new Blob([new Uint8Array(buffer, offset + 4, size)], { type: "image/jpeg" }));
    offset += 4 + size;
  }
  return pictures;
}
