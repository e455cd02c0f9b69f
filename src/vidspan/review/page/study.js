// The study's steps that are commands: starting and following their jobs, and their results.

import { address, get, post } from "./api.js";
import { $, clockText, counted, el, fill, tableOf, toast } from "./dom.js";
import { nameSubjects, usedColumns } from "./facts.js";
import { playBouts } from "./queues.js";
import { whenSaved } from "./saving.js";
import { sheetOf, stated } from "./sheets.js";
import { isTimed, on, places, set, state } from "./state.js";

const POLL_MS = 700;
const MOST_PICTURES = 24;
const forms = [...document.querySelectorAll("form[data-step]")];
const isRunning = (step) => ["running", "cancelling"].includes(step.job?.state);
const said = (failure) => toast(failure.message);
const listed = (words) => new Intl.ListFormat("en").format(words);
let [timer, folder] = [null, ""];

/** The server runs the jobs, so any tab, however new, finds them as they are. */
export async function followSteps() {
  clearTimeout(timer);
  const found = await get("steps").catch(() => null); // The top of the page reports it.
  if (found) {
    folder = found.folder;
    set({ steps: found.steps });
  }
  clearTimeout(timer);
  const isBusy = Object.values(state.steps ?? {}).some(isRunning);
  if (state.isStudy || isBusy) timer = setTimeout(followSteps, POLL_MS);
}

function chosen({ elements }) {
  const found = { by: [] };
  for (const { name, type, value, checked } of [...elements].filter((each) => each.name)) {
    if (name === "by") found.by.push(...(checked ? [value] : []));
    else if (type === "checkbox") found[name] = checked;
    else if (value) found[name] = value;
  }
  return found;
}

for (const form of forms) {
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.dataset.step === "train") nameSubjects();
    if (!(await whenSaved())) return;
    await post("run", { step: form.dataset.step, chosen: chosen(form) }).catch(said);
    followSteps();
  };
  form.after(el("div.job"), el("p.warning.outdated", { role: "status" }), el("div.result"));
}

function commandOf(line) {
  const onclick = () => navigator.clipboard.writeText(line).then(() => toast("Copied."), said);
  const copy = el("button.bare", { onclick }, "Copy");
  return el(
    "div.command",
    {},
    el("small", {}, `The command, in ${folder}:`),
    copy,
    el("code", {}, line),
  );
}

const log = (lines) =>
  lines.length > 0 &&
  el("details", {}, el("summary", {}, "What the command said"), el("pre", {}, lines.join("\n")));

function timeLeft({ seconds_left: seconds, is_limit: isLimit }) {
  if (seconds === null) return "";
  return seconds < 1 ? "finishing" : `${isLimit ? "at most" : "about"} ${clockText(seconds)} left`;
}

/** Its parts stay in place while it runs, so that a click on Cancel is never lost. */
function showJob(box, step) {
  const { job } = step;
  const kind = isRunning(step) ? "running" : job?.state;
  if (box.shown !== (box.shown = JSON.stringify([kind, job?.line, job?.error]))) {
    box.dataset.state = kind;
    const earlier = step.result && el("p.dim", {}, "The results below are from an earlier run.");
    const onclick = () => post("stop").then(followSteps, said);
    const parts = {
      running: () => [
        el("div.row", {}, el("progress"), el("span.left"), el("button", { onclick }, "Cancel")),
        el("p.dim.stage"),
        commandOf(job.line),
      ],
      failed: () => [el("p.warning", {}, job.error), commandOf(job.line), log(job.said), earlier],
      cancelled: () => [el("p.dim", {}, "It was cancelled."), earlier],
    };
    fill(box, parts[kind]?.());
  }
  if (kind !== "running") return;
  if (job.share) box.querySelector("progress").value = job.share;
  box.querySelector(".left").textContent = timeLeft(job);
  box.querySelector(".stage").textContent = job.said.at(-1) ?? (job.stage || "Starting");
}

function table(rows) {
  const names = Object.keys(rows[0]).filter((name) => rows.some((row) => (row[name] ?? "") !== ""));
  const text = (cell) =>
    typeof cell === "number" ? +cell.toPrecision(Math.abs(cell) < 1000 ? 3 : 9) : (cell ?? "");
  const body = rows.map((row) => names.map((name) => String(text(row[name]))));
  return el("div.sheet", {}, tableOf([names, ...body]));
}

/** The figure is a document of its own, without scripts. Each of its bars leads to its bouts. */
function figure(src, bars) {
  const onload = ({ target }) => {
    const drawing = target.contentDocument.documentElement;
    const { width, height } = drawing.viewBox.baseVal;
    Object.assign(target.style, { aspectRatio: width / height, maxWidth: `${1.5 * width}px` });
    for (const side of ["width", "height"]) drawing.setAttribute(side, "100%");
    // A click must not take the keys away from the page.
    drawing.addEventListener("click", () => (target.blur(), focus()));
    for (const [id, [label, group]] of Object.entries(bars)) {
      const bar = drawing.getElementById(id);
      bar?.setAttribute("cursor", "pointer");
      bar?.addEventListener("click", () => playBouts(label, group).catch(said));
    }
  };
  const button = ([label, group]) =>
    el("button", { onclick: () => playBouts(label, group).catch(said) }, `${label} · ${group}`);
  const buttons = Object.values(bars).map(button);
  return [
    el("iframe", { src, onload, title: "The figure" }),
    buttons.length > 0 && el("div.files", {}, "Click a bar to play its bouts, or choose:", buttons),
  ];
}

function describe({ id, line, files, sentences, methods, tables, bars, said }) {
  const link = (file) => address("file", { file, id });
  const base = (file) => file.split("/").at(-1);
  const those = (end) => files.filter((file) => file.endsWith(end));
  const picture = (file) =>
    el(
      "figure",
      {},
      el("img", { src: link(file), alt: "", loading: "lazy" }),
      el("figcaption.dim", {}, base(file)),
    );
  const open = (file) => el("a", { href: link(file), target: "_blank" }, "Open the report");
  const download = (file) => el("a", { href: link(file), download: base(file) }, base(file));
  return [
    sentences.map((text) => el("p", {}, text)),
    those(".html").map((file) => el("p", {}, open(file))),
    those(".svg").map((file) => figure(link(file), bars)),
    Object.entries(tables).map(
      ([title, rows]) => rows.length > 0 && [el("h3", {}, title), table(rows)],
    ),
    el("div.pictures", {}, those(".png").slice(0, MOST_PICTURES).map(picture)),
    methods && [el("h3", {}, "Methods"), el("p.methods", {}, methods)],
    el("div.files", {}, "Download:", files.map(download)),
    commandOf(line),
    log(said),
  ];
}

async function showResult(box, form, id) {
  if (!id || box.dataset.id === id) return;
  const isFirst = !form.nextElementSibling.dataset.state?.match(/done/);
  box.dataset.id = id;
  const result = await get("result", { step: form.dataset.step }).catch(() => null);
  if (!result) return delete box.dataset.id;
  fill(box, describe(result).flat());
  // A new tab shows what the result was made with.
  for (const field of isFirst ? [...form.elements].filter((each) => each.name) : []) {
    const value = result.chosen[field.name];
    if (field.type !== "checkbox") field.value = value ?? "";
    else field.checked = field.name === "by" ? value.includes(field.value) : value;
  }
}

on("steps", () => {
  const running = forms.find((form) => isRunning(state.steps[form.dataset.step]));
  const job = running && state.steps[running.dataset.step].job;
  $("#busy").textContent = job
    ? [running.dataset.doing, timeLeft(job)].filter(Boolean).join(", ")
    : "";
  for (const form of state.isStudy ? forms : []) {
    const step = state.steps[form.dataset.step];
    const [jobBox, outdated, resultBox] = form.parentElement.querySelectorAll(
      ".job, .outdated, .result",
    );
    form.querySelector(".primary").disabled = Boolean(running);
    showJob(jobBox, step);
    const reasons = [
      step.changed.length && `there has been a change to ${listed(step.changed)}`,
      step.behind.length && `so ${step.behind[0].endsWith("s") ? "are" : "is"} ${step.behind[0]}`,
    ].filter(Boolean);
    outdated.textContent = reasons.length ? `These results are out of date: ${reasons[0]}.` : "";
    showResult(resultBox, form, step.result);
  }
});

let offered;
on("table isStudy", () => {
  if (!state.isStudy) return;
  const begun = places().filter((place) => stated(sheetOf(place)).length);
  const labels = begun.flatMap((place) => sheetOf(place).bouts).length;
  $("#labelled").textContent =
    `So far there ${labels === 1 ? "is" : "are"} ${counted(labels, isTimed() ? "bout" : "label")}, ` +
    `in ${begun.length} of ${counted(places().length, "recording")}.`;
  const names = usedColumns().filter((name) => !["subject", "split"].includes(name));
  if (offered === (offered = JSON.stringify(names))) return;
  const { by } = chosen($("[data-step=summarize]"));
  const isOn = (name) => (by.length ? by.includes(name) : name.toLowerCase() === "treatment");
  const box = (value) =>
    el(
      "label",
      {},
      el("input", { type: "checkbox", name: "by", value, checked: isOn(value) }),
      value,
    );
  fill(
    $("#by"),
    names.length ? names.map(box) : el("span.dim", {}, "Fill in the treatments above."),
  );
});

on("isStudy", () => {
  document.body.classList.toggle("study", state.isStudy);
  for (const button of $("#screens").children)
    button.ariaPressed = (button.dataset.action === "study") === state.isStudy;
  followSteps();
});
