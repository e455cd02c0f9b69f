"""Ways to change a video. Each gives, for every frame of the new video, its number in the old."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

_TRIES = 30


@dataclass(frozen=True, eq=False)
class FrameLayout:
    """A video's frames at the model's rate, and which of them the model favours."""

    count: int
    key_step: int = 1
    """An encoder reads one key frame in each run of this many frames.

    Edits bring those frames to such places again, so that none is encoded anew. For that they
    cut between runs, and hold the first or last frame for less than a run.
    """
    keys_first: bool = False
    """Whether the key frame is the first of its run. Otherwise it is the middle one."""
    read: np.ndarray | None = None
    """The only frames that a span-1 model reads, if it skips any. A new order keeps them read."""
    segments: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))
    """(segments, 2): the first frame and the end of each labelled sub-action."""

    @property
    def runs(self) -> int:
        return -(-self.count // self.key_step)

    @property
    def before_key(self) -> int:
        """How many frames of a run come before its key frame."""
        return 0 if self.keys_first else self.key_step // 2

    @property
    def keys(self) -> np.ndarray:
        return self.held(np.arange(self.runs) * self.key_step + self.before_key)

    def held(self, frames: np.ndarray) -> np.ndarray:
        return frames.clip(0, self.count - 1)


def unchanged(layout: FrameLayout) -> np.ndarray:
    return np.arange(layout.count)


def frozen(layout: FrameLayout) -> np.ndarray:
    return np.full(layout.count, _middle_key(layout))


def frozen_parts(layout: FrameLayout) -> np.ndarray:
    """Each sub-action, and each gap between them, as its middle frame."""
    pieces = np.split(unchanged(layout), np.setdiff1d(layout.segments, [0, layout.count]))
    return np.concatenate([np.full(len(each), each[len(each) // 2]) for each in pieces])


def shuffled(layout: FrameLayout, rng: np.random.Generator) -> np.ndarray:
    favoured = layout.keys if layout.read is None else layout.read
    return _keeping(rng.permutation(layout.count), favoured)


def backwards(layout: FrameLayout) -> np.ndarray:
    if layout.key_step > 1:
        return layout.held(np.arange(layout.runs * layout.key_step, 0, -1))
    return _keeping(np.arange(layout.count)[::-1], layout.read)


def in_blocks(layout: FrameLayout, blocks: int, rng: np.random.Generator) -> np.ndarray:
    """Equal blocks in a new order; fewer, if the video has fewer runs than that."""
    cuts = np.unique(np.arange(1, blocks) * layout.runs // blocks) * layout.key_step
    frames = layout.held(np.arange(layout.runs * layout.key_step))
    return _keeping(_rearranged(np.split(frames, cuts[cuts > 0]), rng), layout.read)


def at_boundaries(layout: FrameLayout, rng: np.random.Generator) -> np.ndarray:
    """Sub-actions and the gaps between them in a new order, each whole where that is possible."""
    cuts = np.setdiff1d(layout.segments, [0, layout.count])
    if not len(cuts):
        return in_blocks(layout, 2, rng)
    starts, ends = layout.segments.T[:, :, None]
    clean = cuts[~((starts < cuts) & (cuts < ends)).any(0)]
    pieces = np.split(np.arange(layout.count), clean if len(clean) else cuts)
    return _keeping(_rearranged(pieces, rng), layout.read)


def faster(layout: FrameLayout) -> np.ndarray:
    frames = layout.held(np.arange(-layout.before_key, layout.count + 1, 2))
    return frames[: -(-layout.runs // 2) * layout.key_step]


def slower(layout: FrameLayout) -> np.ndarray:
    """A half stands for the picture between two frames."""
    return (np.arange(-layout.before_key, 2 * layout.count) / 2).clip(0)


def middle(layout: FrameLayout, frames: int) -> np.ndarray:
    """The `frames` around the middle, a power of two of them."""
    step = layout.key_step
    if frames >= layout.count:
        return unchanged(layout)
    if frames < step:
        start = max(_middle_key(layout) - (0 if layout.keys_first else frames - 1), 0)
    else:
        start = (layout.count - frames + step - 1) // 2 // step * step
    return np.arange(start, min(start + frames, layout.count))


def tiles(layout: FrameLayout, frames: int) -> list[np.ndarray]:
    return np.split(unchanged(layout), range(frames, layout.count, frames))


def _middle_key(layout: FrameLayout) -> int:
    keys = layout.keys
    return int(keys[np.abs(keys - (layout.count - 1) / 2).argmin()])


def _rearranged(pieces: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Of some random orders, the one in which the fewest pieces keep their place or neighbour."""
    usual = np.arange(len(pieces))
    orders = [usual[::-1], *(rng.permutation(usual) for _ in range(_TRIES))][::-1]
    best = min(orders, key=lambda order: ((np.diff(order) == 1).sum(), (order == usual).sum()))
    return np.concatenate([pieces[number] for number in best])


def _keeping(order: np.ndarray, places: np.ndarray | None) -> np.ndarray:
    """The permutation, changed so that the frames at `places` trade places only with each other."""
    if places is None:
        return order
    here, from_there = np.isin(np.arange(len(order)), places), np.isin(order, places)
    kept = np.empty_like(order)
    kept[here], kept[~here] = order[from_there], order[~from_there]
    return kept
