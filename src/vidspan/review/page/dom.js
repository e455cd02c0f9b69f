// Making elements and wording times. Text is only ever added as text, so no name becomes markup.

export const $ = (selector) => document.querySelector(selector);

/** `el("li.done", {onclick, "--colour": "red", "aria-current": true}, "text", child)`. */
export function el(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("--")) element.style.setProperty(key, value);
    else if (key.includes("-")) element.setAttribute(key, value);
    else element[key] = value;
  }
  return fill(element, ...children);
}

/** The same for a part of a drawing, which has attributes only. */
export function shape(name, attributes, ...children) {
  const element = document.createElementNS($("svg").namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return fill(element, ...children);
}

/** Replaces its children. Lists are flattened, and null and false are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(3).filter((each) => each || each === 0));
  return element;
}

/** From lists of cells, of which the first is the header. */
export function tableOf(rows) {
  const row = (cells, n) =>
    el(
      "tr",
      {},
      cells.map((cell) => el(n ? "td" : "th", {}, cell)),
    );
  return el("table", {}, rows.map(row));
}

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const counted = (n, word) => `${n.toLocaleString("en")} ${word}${n === 1 ? "" : "s"}`;

/** Typed text as a table would give it back. */
export const asName = (text) =>
  text
    .replace(/[\u200b\ufeff]/g, "")
    .trim()
    .normalize("NFC");

/** `1:23.40`, or `1:02:03` with no decimals. */
export function clockText(seconds, decimals = 0) {
  const [whole, part] = Math.max(0, seconds).toFixed(decimals).split(".");
  const two = (n) => String(n).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const head = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`;
  return `${head}:${two(whole % 60)}${part ? `.${part}` : ""}`;
}

let toastTimer;

export function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 2000 + 40 * text.length);
}

/** Calls `accept` when its form is sent, and stays open if that throws. */
export function dialog(title, body, { button = "Close", accept = null } = {}) {
  const problem = el("p.warning", { hidden: true });
  const close = () => (box.close(), box.remove());
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      const work = accept?.();
      if (work) await work;
      close();
    } catch (error) {
      Object.assign(problem, { hidden: false, textContent: error.message });
    }
  };
  const cancel = accept && el("button", { type: "button", onclick: close }, "Cancel");
  const menu = el("menu", {}, el("button.primary", {}, button), cancel);
  const form = el("form", { onsubmit }, el("h2", {}, title), body, problem, menu);
  const box = el("dialog", { onclose: close }, form);
  document.body.append(box);
  box.showModal();
}
