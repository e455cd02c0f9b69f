// Starts the page. Each part below follows the shared state by itself.

import { $, el, fill } from "./dom.js";
import "./header.js";
import "./keys.js";
import { poll } from "./model.js";
import { open } from "./player.js";
import { chooseQueue } from "./queues.js";
import "./recordings.js";
import { start } from "./saving.js";
import { places } from "./state.js";
import { followSteps } from "./study.js";

// The first poll sets the learner to work, which would hold up the first picture.
const MOST_WAIT_MS = 3000;

try {
  await start();
  chooseQueue("suggested");
  open(places()[0]);
  await new Promise((resume) => {
    addEventListener("shown", resume, { once: true, capture: true });
    setTimeout(resume, MOST_WAIT_MS);
  });
  poll();
  followSteps();
} catch (error) {
  fill(
    $("#banners"),
    el("div", {}, el("p", {}, `${error.message} Put that right, and reload the page.`)),
  );
  throw error;
}
