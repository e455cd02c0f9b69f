// Arithmetic on lists of [start, end], as in `labels/stretches.py`. Results are sorted and disjoint.

export function union(stretches) {
  const merged = [];
  for (const [start, end] of [...stretches].sort((a, b) => a[0] - b[0])) {
    const last = merged.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else if (end > start) merged.push([start, end]);
  }
  return merged;
}

export function subtract(stretches, removed) {
  const holes = union(removed);
  const rest = [];
  let next = 0;
  for (let [start, end] of union(stretches)) {
    while (next < holes.length && holes[next][1] <= start) next++;
    for (let n = next; n < holes.length && holes[n][0] < end; n++) {
      if (holes[n][0] > start) rest.push([start, holes[n][0]]);
      start = holes[n][1];
    }
    if (end > start) rest.push([start, end]);
  }
  return rest;
}

export const intersect = (first, second) => subtract(first, subtract(first, second));
export const total = (stretches) => stretches.reduce((sum, [start, end]) => sum + end - start, 0);

/** How many of `count` sorted things come before the first for which `isBefore` is false. */
export function search(count, isBefore) {
  let low = 0;
  while (low < count) {
    const middle = (low + count) >> 1;
    if (isBefore(middle)) low = middle + 1;
    else count = middle;
  }
  return low;
}

/** Whether a result of `union` holds all of a stretch, but for rounding. */
export function covers(stretches, { start, end }, slack = 0.002) {
  const found = stretches[search(stretches.length, (n) => stretches[n][1] < end - slack)];
  return Boolean(found) && found[0] <= start + slack;
}

/** A prediction's edges are rough, so it may reach a little past the time that was looked at. */
export const isJudged = (looked, found) => covers(looked, found, 0.1 * (found.end - found.start));
