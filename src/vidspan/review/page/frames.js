// One recording's pictures. The server decodes them, so any codec plays and each frame is exact.

import { get, getBytes, unpack } from "./api.js";
import { el, shape } from "./dom.js";

const KEPT = 400;
const BATCH = 6;
const BACKWARDS = 12;

/** One whole frame for a dialog to draw on, with the video's `size` and the `scale` that fits. */
export async function still(video, first) {
  const size = await get("size", { video });
  const [jpeg] = unpack(await getBytes("frames", { video, first }));
  const scale = Math.min((innerWidth * 0.55) / size.width, (innerHeight * 0.6) / size.height);
  const canvas = el("canvas", { width: size.width * scale, height: size.height * scale });
  const picture = await createImageBitmap(jpeg);
  canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
  const viewBox = `0 0 ${size.width} ${size.height}`;
  const overlay = shape("svg", { class: "overlay", viewBox, "font-size": 14 / scale });
  return { size, scale, canvas, overlay, drawing: el("div.drawing", {}, canvas, overlay) };
}

export class Frames {
  /** `arrived` is called after each answer, with its failure if it had one. */
  constructor(query, count, arrived) {
    Object.assign(this, { query, count, arrived, pictures: new Map(), wish: null, isBusy: false });
  }

  /** Fetches `frame`, and then `ahead` more, `stride` apart. Only the latest wish counts. */
  async want(wish) {
    this.wish = wish;
    if (this.isBusy) return;
    this.isBusy = true;
    for (let run; (run = this.#missing());) {
      try {
        const pictures = unpack(await getBytes("frames", { ...this.query, ...run }));
        if (!pictures.length) throw new Error("The video has changed. Reload the page.");
        pictures.forEach((picture, n) => this.pictures.set(run.first + n * run.stride, picture));
        const extra = Math.max(0, this.pictures.size - KEPT);
        for (const oldest of [...this.pictures.keys()].slice(0, extra))
          this.pictures.delete(oldest);
        this.arrived();
      } catch (failure) {
        // A damaged frame further on is reported when it is reached.
        const { frame } = this.wish ?? {};
        if (run.first === frame && run.count === 1) {
          this.wish = null;
          this.arrived(failure);
        } else this.wish &&= { frame, single: true };
      }
    }
    this.isBusy = false;
  }

  /** A picture from shortly before `frame` that is quick to decode, if there is one. */
  async nearby(frame) {
    const [picture] = unpack(await getBytes("nearby", { ...this.query, first: frame }));
    return picture;
  }

  #missing() {
    if (!this.wish) return null;
    const { frame, ahead = 0, stride = 1, backwards, single } = this.wish;
    if (!this.pictures.has(frame)) {
      // A decoder cannot go back, so the frames before are fetched while it passes them.
      const first = backwards ? Math.max(0, frame - BACKWARDS + 1) : frame;
      const count = backwards ? frame - first + 1 : ahead > BATCH && !single ? BATCH : 1;
      return { first, count, stride };
    }
    for (let n = 1; n <= ahead && frame + n * stride < this.count; n++) {
      const first = frame + n * stride;
      if (!this.pictures.has(first)) return { first, count: Math.min(BATCH, ahead), stride };
    }
    return null;
  }
}
