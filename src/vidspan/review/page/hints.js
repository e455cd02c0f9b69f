// Says what is selected or under the playhead, and which keys apply to it.

import { chip, guessChip } from "./classes.js";
import { $, clockText, counted, el, fill } from "./dom.js";
import { ACTIONS, kbd } from "./keys.js";
import { atPlayhead, isPrediction, openPredictions } from "./marking.js";
import { isTimed, on, sheetOf, state } from "./state.js";

const span = ({ start, end }) => `${clockText(start, 2)} to ${clockText(end, 2)}`;

/** A sentence, and a word for each action. `digits` stands for the keys of the classes. */
function hint() {
  const { open, picked, range, selected, table, view } = state;
  if (!table.classes.length) {
    return [
      "Start by naming the classes.",
      { newClass: "add classes", arenas: "draw arenas", help: "all keys" },
    ];
  }
  if (!isTimed()) {
    const words = {
      digits: "label",
      acceptClips: "accept",
      clear: "clear",
      similar: "find similar",
    };
    if (view !== "grid")
      return ["Label this video.", { ...words, video: "other videos", view: "grid" }];
    const what = picked
      ? `${counted(picked, "video")} selected.`
      : "Label the outlined video, or select several.";
    return [what, { ...words, pick: "select", pickAll: "select the page", next: "queue" }];
  }
  if (open?.label)
    return [
      `${open.label} has begun. Go to its last frame.`,
      { end: "end it", digits: "end it, or go on with another class", deselect: "drop it" },
    ];
  if (open)
    return [
      "A stretch has begun. Go to its last frame.",
      { digits: "make it a bout", end: "end it", deselect: "drop it" },
    ];
  const edges = { start: "start here", end: "end here" };
  if (isPrediction(selected)) {
    const text = `The model sees ${selected.label} from ${span(selected)}, with a score of ${selected.score.toFixed(2)}.`;
    return [
      text,
      {
        accept: "accept",
        remove: "reject",
        digits: "another class",
        ...edges,
        neighbour: "others",
        deselect: "let go",
      },
    ];
  }
  if (selected) {
    const text = `${selected.label} from ${span(selected)}${selected.source === "model" ? ", accepted from the model" : ""}.`;
    return [
      text,
      {
        ...edges,
        edge: "go to an edge",
        digits: "change class",
        remove: "delete",
        similar: "find similar",
        deselect: "let go",
      },
    ];
  }
  if (range?.isOffered) {
    const accept = range.label ? `all of it is ${range.label}` : "accept";
    return [
      `${span(range)}: ${range.reason}. Label all that happens in it.`,
      {
        digits: "begin or end a bout",
        accept,
        looked: "done, next",
        next: "skip",
        play: "play",
        edge: "go to an edge",
      },
    ];
  }
  if (range) {
    return [
      `${span(range)} is marked.`,
      {
        digits: "make it a bout",
        looked: "looked at",
        similar: "find similar",
        ...edges,
        deselect: "let go",
      },
    ];
  }
  return [
    "Mark each bout, then confirm what you have watched. The rest of that time is background.",
    {
      digits: "begin or end a bout",
      looked: "confirm",
      step: "frame",
      neighbour: "select",
      similar: "find similar",
      next: "next in the queue",
    },
  ];
}

let said;
on("table selected range open view picked", () => {
  const [text, words] = hint();
  if (said === (said = JSON.stringify([text, words]))) return;
  const buttons = Object.entries(words).map(([name, word]) => {
    if (name === "digits") return el("span.plain", {}, kbd("1–9"), word);
    const isPair = ["step", "neighbour", "edge", "video"].includes(name);
    const keys = ACTIONS[name].keys.slice(0, isPair ? 2 : 1).map(kbd);
    return isPair
      ? el("span.plain", {}, keys, word)
      : el("button.bare", { "data-action": name }, keys, word);
  });
  fill($("#hints"), el("b.name", {}, text), buttons);
});

on("table frame clock open predictions", () => {
  const sheet = state.clock && sheetOf();
  if (!sheet) return fill($("#now"));
  const bouts = isTimed() ? atPlayhead(sheet.bouts) : sheet.bouts;
  const labels = new Set([...bouts, state.open].map((each) => each?.label).filter(Boolean));
  const guesses = isTimed() ? atPlayhead(openPredictions()) : [state.predictions?.whole];
  const news = guesses.filter((each) => each && !labels.has(each.label));
  fill(
    $("#now"),
    [...labels].map((each) => chip(each)),
    news.map(guessChip),
  );
});
