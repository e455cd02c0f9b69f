"""The patches in which frames differ from a background. Lengths are in samples of a `Grid`.

Several frames are worked on at once, since a call to NumPy costs more than a frame's few patches.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy

# How far outside a patch its surroundings are looked at.
_REACH = 3
_EIGHT = np.ones((3, 3), bool)


@dataclass(frozen=True)
class Blobs:
    """In the order of their frames. An array has a row for each blob, unless it says otherwise."""

    frame: np.ndarray
    area: np.ndarray
    centre: np.ndarray
    """(blobs, 2): x and y."""
    spread: np.ndarray
    """(blobs, 3): the variance of x, the covariance, and the variance of y."""
    tone: np.ndarray
    """(blobs, channels): its mean value."""
    contrast: np.ndarray
    outline: np.ndarray
    """1 if its outline is an edge in the frame only, as a subject's is. -1 if it is an edge in the
    background only, as where a subject has been. Light and shifted edges give about 0."""
    owner: np.ndarray
    """(samples,) the blob of each sample that is in one."""
    points: np.ndarray
    """(samples, 2) its x and y."""
    weight: np.ndarray
    """(samples,) how much it counts, which fades towards the outline."""
    values: np.ndarray
    """(channels, samples) int16."""
    starts: np.ndarray
    """(frames + 1,) where each frame's samples start."""

    def samples_in(self, frame: int) -> slice:
        return slice(self.starts[frame], self.starts[frame + 1])

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Of a value for each sample."""
        return np.bincount(self.owner, values, len(self.area)) / self.area


def difference(frames: np.ndarray, background: np.ndarray) -> np.ndarray:
    """(n, rows, columns) int16 from (n, channels, rows, columns): nine times how far each 3×3
    neighbourhood is from the background, apart from a flicker of the whole picture."""
    change = np.subtract(frames, background, dtype=np.int16)
    rows, columns = change.shape[2:]
    few = change[:, :, :: rows // 16 + 1, :: columns // 16 + 1].reshape(*change.shape[:2], -1)
    flicker = np.sort(few, 2)[:, :, few.shape[2] // 2, None, None]
    if flicker.any():
        change -= flicker
    # Flat sums are several times quicker. They are wrong only on the border, which is mended.
    flat, summed = change.reshape(-1), np.empty(change.size, np.int16)
    for source, target, step in ((flat, summed, 1), (summed, flat, columns)):
        np.add(source[: -2 * step], source[2 * step :], out=target[step:-step])
        target[step:-step] += source[step:-step]
    change[..., 0, :], change[..., -1, :] = change[..., 1, :], change[..., -2, :]
    change[..., 0], change[..., -1] = change[..., 1], change[..., -2]
    change[0, 0, :2, :2], change[-1, -1, -2:, -2:] = 0, 0
    np.abs(change, out=change)
    return change[:, 0] if change.shape[1] == 1 else change.max(1)


def find_blobs(frames: np.ndarray, background: np.ndarray, threshold: float) -> Blobs:
    """Where `frames` (n, channels, rows, columns) differ by more than `threshold` levels."""
    strength = difference(frames, background)
    mask = strength > int(9 * threshold)
    places = np.flatnonzero(mask)
    channels, rows, columns = background.shape
    line, x = np.divmod(places, columns)
    frame, y = np.divmod(line, rows)
    owner, total = _connect(frame * (rows + 4) + y, x, columns)

    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(owner, values, total)

    area, levels = np.bincount(owner, minlength=total), strength.reshape(-1)[places] / 9
    weight = np.minimum(levels / threshold - 0.8, 2.0)
    mass = summed(weight)
    centre = np.stack([summed(weight * x), summed(weight * y)], 1) / mass[:, None]
    across, down = x - centre[owner, 0], y - centre[owner, 1]
    products = across * across + 1 / 12, across * down, down * down + 1 / 12
    spread = np.stack([summed(weight * each) for each in products], 1) / mass[:, None]

    inner = y * columns + x
    first = frame * (channels * rows * columns)
    pictures, ground = frames.reshape(-1), background.reshape(-1)
    planes = range(0, ground.size, rows * columns)
    values = np.array([pictures[first + plane + inner] for plane in planes], np.int16)
    steps = np.array([[-_REACH], [_REACH]])
    around = np.concatenate(
        [(x + steps).clip(0, columns - 1) - x, ((y + steps).clip(0, rows - 1) - y) * columns]
    )
    side, rim = np.nonzero(~mask.reshape(-1)[places + around])
    inside, outside = inner[rim], inner[rim] + around[side, rim]
    edges = np.zeros((2, total))
    for plane in planes:
        for edge, source, at in zip(
            edges, (pictures, ground), (first[rim] + plane, plane), strict=True
        ):
            jump = np.subtract(source[at + inside], source[at + outside], dtype=np.int16)
            edge += np.bincount(owner[rim], abs(jump), total)

    frames_of = np.zeros(total, int)
    frames_of[owner] = frame
    return Blobs(
        frames_of,
        area,
        centre,
        spread,
        np.stack([*map(summed, values)], 1) / area[:, None],
        summed(levels * levels) / summed(levels),
        (edges[0] - edges[1]) / (edges.sum(0) + area * threshold / 4),
        owner,
        np.stack([x, y], 1),
        weight,
        values,
        frame.searchsorted(np.arange(len(frames) + 1)),
    )


def _connect(lines: np.ndarray, x: np.ndarray, columns: int) -> tuple[np.ndarray, int]:
    """Each sample's blob, and how many there are. Cells of 2×2 samples bridge small gaps."""
    if not len(x):
        return x, 0
    # Most lines are empty, and one of each run of those is enough to keep blobs apart.
    packed = np.diff(lines // 2, prepend=lines[0] // 2).clip(max=2).cumsum()
    cells = np.zeros((packed[-1] + 1, columns // 2 + 1), bool)
    cells[packed, x // 2] = True
    labels, total = scipy.ndimage.label(cells, _EIGHT)
    return labels[packed, x // 2].astype(int) - 1, total
