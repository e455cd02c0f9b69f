// Following the learner: its progress, its held-out score, and its view of what is on screen.

import { get, post } from "./api.js";
import { $, el, fill, toast } from "./dom.js";
import { notice, whenSaved } from "./saving.js";
import { colourOf, on, samePlace, set, state } from "./state.js";

const [IDLE_MS, TRAINING_MS] = [1000, 300];
let timer;
let fetched = null; // What the predictions on screen are of.

export async function poll() {
  clearTimeout(timer);
  const asked = state.table.version;
  try {
    const status = await get("status", { ...state.place, start: state.clock?.edges[state.frame] });
    notice(asked, status.table);
    set({ status });
    await fetchPredictions();
  } catch (failure) {
    notice(asked, failure);
  }
  clearTimeout(timer);
  timer = setTimeout(poll, state.status?.training ? TRAINING_MS : IDLE_MS);
}

async function fetchPredictions() {
  const { looks, place, status, view } = state;
  const now = JSON.stringify([place, status?.version, [...looks.keys()]]);
  if (!status?.model || view !== "player" || now === fetched) return;
  const predictions = await get("predictions", place);
  if (!samePlace(place, state.place)) return;
  for (const curve of predictions?.curves ?? []) {
    curve[1] = Uint8Array.from(atob(curve[1]), (letter) => letter.charCodeAt(0));
  }
  fetched = now;
  set({ predictions });
}

on("clock", () => {
  fetched = null;
  if (state.clock) fetchPredictions().catch(() => {}); // The next poll reports it.
});

export async function retrain() {
  if (state.status?.training) return;
  if (!(await whenSaved())) return;
  await post("retrain");
  await poll();
}

export async function cancel() {
  if (!state.status?.training) return toast("No retraining is under way.");
  await post("cancel");
  await poll();
}

const figure = (score) => (score === null ? "–" : score.toFixed(2));

function describe({ model, held_out: heldOut, error, notes, warnings }) {
  const cautions = [error, heldOut?.caveat, ...warnings].filter(Boolean);
  const parts = cautions.map((text) => el("p.warning", {}, text));
  if (heldOut) {
    const { metric, score, low, high, chance, per_class: perClass, sentence, caveat } = heldOut;
    const guessing = Number.isFinite(chance) ? `; guessing: ${figure(chance)}` : "";
    const interval = `${figure(low)} to ${figure(high)}${guessing}`;
    const what = metric.replaceAll("_", " ").replace("top1", "accuracy").replace("map", "mAP");
    parts.push(
      el(
        "p",
        { id: "held-out", title: sentence },
        el(caveat ? "b.doubted" : "b", {}, figure(score)),
        el("small", {}, interval),
      ),
    );
    parts.push(el("small", {}, `Held-out ${what}, and by class:`));
    for (const [name, classScore] of perClass) {
      const meter = el("span.meter", { "--share": classScore ?? 0, "--colour": colourOf(name) });
      parts.push(
        el("div.row", {}, el("span.whole", {}, name), meter, el("span", {}, figure(classScore))),
      );
    }
  } else if (!cautions.length) {
    const advice = "Label a few examples of each class, and then train a first model.";
    const next = "Once there are enough labels, a retraining gives each class a held-out score.";
    parts.push(el("p.dim", {}, model ? next : advice));
  }
  const sentences = [heldOut?.sentence, ...notes, model && `The model is in ${model}.`];
  const count = notes.length;
  const summary = el("summary", {}, count ? `Details, with ${count} to note` : "Details");
  const details = sentences.filter(Boolean).map((text) => el("p", {}, text));
  return [
    parts,
    details.length > 0 && el("details", { open: $("#score details")?.open }, summary, details),
  ];
}

let described;
on("status looks", () => {
  if (!state.status) return;
  const { training, job, read_share: share, version, table, ...rest } = state.status;
  rest.error = job.error || rest.error;
  $("#reading").textContent = share < 1 ? `reading videos, ${Math.floor(100 * share)}%` : "";
  if (job.state === "cancelled" && !$("#training").hidden) toast("The retraining is cancelled.");
  $("#training").hidden = !training;
  $("#retrain").hidden = training;
  $("#retrain").firstChild.textContent = rest.model ? "Retrain" : "Train";
  const isMeasured = job.share > 0 && job.share < 1;
  $("#step").textContent = isMeasured ? job.stage : job.stage ? "Fitting the model" : "Starting";
  if (isMeasured) $("#training progress").value = job.share;
  else $("#training progress").removeAttribute("value");
  const now = JSON.stringify([rest, [...state.looks]]);
  if (now !== described) fill($("#score"), describe(rest));
  described = now;
});
