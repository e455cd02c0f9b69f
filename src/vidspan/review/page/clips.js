// Short loops of whole videos, for the grid.

import { getBytes, unpack } from "./api.js";

// A longer video plays faster. The browser's other connections stay free for edits.
const [LONGEST_SECONDS, AT_ONCE] = [6, 2];
const clips = new Map();
let loading = 0;

/** Plays each {canvas, video, crop, failed, loaded} from now on, and forgets all others. */
export function playClips(wanted) {
  const kept = new Map();
  for (const each of wanted) {
    const key = `${each.video} ${each.crop}`;
    kept.set(key, Object.assign(clips.get(key) ?? {}, each, { shown: null }));
  }
  for (const [key, clip] of clips) {
    if (!kept.has(key))
      Object.assign(clip, { isDropped: true }).pictures?.forEach((p) => p.close());
  }
  clips.clear();
  for (const [key, clip] of kept) clips.set(key, clip);
  for (let n = 0; n < AT_ONCE; n++) load();
}

async function load() {
  const clip = [...clips.values()].find((each) => !each.isAsked);
  if (!clip || loading >= AT_ONCE) return;
  clip.isAsked = true;
  loading++;
  try {
    const buffer = await getBytes("clip", { video: clip.video, crop: clip.crop });
    clip.seconds = Math.min(LONGEST_SECONDS, new DataView(buffer).getFloat64(0, true));
    clip.pictures = await Promise.all(unpack(buffer, 8).map((each) => createImageBitmap(each)));
    if (clip.isDropped) clip.pictures.forEach((each) => each.close());
  } catch (failure) {
    clip.failure = failure;
  }
  loading--;
  clip.canvas.dispatchEvent(new Event("shown", { bubbles: true }));
  load();
}

setInterval(() => {
  for (const clip of document.hidden ? [] : clips.values()) {
    const { canvas, pictures, seconds, failure } = clip;
    if (failure && !clip.shown) clip.failed((clip.shown = failure));
    const picture =
      pictures?.[Math.floor(((performance.now() / 1000 / seconds) % 1) * pictures.length)];
    if (!picture || picture === clip.shown) continue;
    if (!clip.shown) [canvas.width, canvas.height] = [picture.width, picture.height];
    canvas.getContext("2d").drawImage((clip.shown = picture), 0, 0);
  }
}, 1000 / 24);
