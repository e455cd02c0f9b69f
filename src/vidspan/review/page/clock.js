// Between a video's frames and its seconds, by the rule that training follows.

import { clamp } from "./dom.js";
import { search } from "./stretches.js";

/** Of the videos that have been opened. */
export const clocks = new Map();

export class Clock {
  constructor(buffer) {
    const numbers = new Float64Array(buffer);
    [this.width, this.height, this.slack] = numbers;
    this.edges = numbers.subarray(3); // Each frame's start, and then the video's end.
    this.frames = this.edges.length - 1;
    this.seconds = this.edges[this.frames];
  }

  /** The frame on screen at that time. */
  frameAt(seconds) {
    return Math.max(0, search(this.frames, (n) => this.edges[n] <= seconds + this.slack) - 1);
  }

  /** The last frame of a stretch that ends then. */
  frameBefore(seconds) {
    return Math.max(0, search(this.frames, (n) => this.edges[n] < seconds - this.slack) - 1);
  }

  /** The time of these two frames and those between them. */
  stretch(a, b) {
    const [first, last] = [Math.min(a, b), Math.max(a, b)].map((n) => clamp(n, 0, this.frames - 1));
    return { start: this.edges[first], end: this.edges[last + 1] };
  }

  /** Widened to whole frames. */
  snapped({ start, end }) {
    const first = this.frameAt(start);
    return this.stretch(first, Math.max(first, this.frameBefore(end)));
  }

  holds({ start, end }, frame) {
    if (start === end) return this.frameAt(start) === frame;
    return this.edges[frame + 1] > start + this.slack && this.edges[frame] < end - this.slack;
  }
}
