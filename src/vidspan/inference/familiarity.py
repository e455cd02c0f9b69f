"""Whether a video is further from a model's training videos than held-out ones were.

A video is described in up to three ways, and is unfamiliar if it is too far in any one of them.
Stored models hold such descriptions, so a way that changes needs a new name.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from vidspan.geometry import Looker, Run, Runs
from vidspan.store.spec import ModelSpec

COLUMNS = {"picture": slice(0, -4), "borders": slice(-4, None)}
DESCRIBER = Looker("", Runs(), "describe_frames 1")
"""Stands for a part, so that the feature store keeps the descriptions of a file's frames."""

_NEIGHBOURS = 3
_FRAMES, _SIDE, _CELLS, _RIM = 6, 48, 3, 6
# Of a stream, at least half this many frames are held.
_HELD_FRAMES = 48
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def describe_frames(frames: np.ndarray) -> np.ndarray:
    """The mean statistics of uint8 (frames, height, width, 3), in `COLUMNS`.

    `picture` has its light, sharpness, direction of edges, colour and layout. `borders` says how
    dark each side is, which shows the bars around a video of another shape.
    """
    small = [Image.fromarray(each).resize((_SIDE, _SIDE), Image.Resampling.BOX) for each in frames]
    rgb, every = np.stack([np.asarray(each, np.float32) for each in small]), (1, 2)
    grey = rgb @ _LUMA
    mean, spread = grey.mean(every), grey.std(every)
    ranks = (np.array([0.1, 0.5, 0.9, 0.99]) * _SIDE**2).astype(int)
    levels = np.sort(grey.reshape(len(grey), -1))[:, ranks].T

    def edges(down: int, across: int) -> np.ndarray:
        change = np.abs(grey - np.roll(grey, (down, across), every))[:, 4:-4, 4:-4]
        return np.log(change.mean(every) + 0.1)

    down, across, falling, rising = edges(1, 0), edges(0, 1), edges(1, 1), edges(1, -1)
    fine = (down + across + falling + rising) / 4
    hues = (np.moveaxis(rgb, -1, 0)[::2] - grey) / (mean + 8)[:, None, None]
    cells = grey.reshape(len(grey), _CELLS, -1, _CELLS, _SIDE // _CELLS).mean((2, 4))
    picture = [
        *np.sqrt(levels),
        *(np.log(spread + 1), fine, fine - edges(4, 4), down - across, falling - rising),
        *hues.mean((2, 3)),
        *np.log(hues.std((2, 3)) + 0.005),
        *(cells.reshape(len(grey), -1).T - mean) / (spread + 2),
    ]
    sides = grey[:, :_RIM], grey[:, -_RIM:], grey[:, :, :_RIM], grey[:, :, -_RIM:]
    borders = [np.log((side.max(every) + 8) / (levels[-1] + 8)) for side in sides]
    return np.mean([*picture, *borders], 1)


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def remoteness(distances: np.ndarray) -> np.ndarray:
    """The mean of the few least along the last axis, leaving out those that are infinite."""
    nearest = np.sort(distances)[..., :_NEIGHBOURS]
    return nearest.mean(-1, where=np.isfinite(nearest))


def unexplained(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The length of what is left of each vector outside these orthonormal directions."""
    return np.linalg.norm(vectors - vectors @ directions.T @ directions, axis=-1)


class Impression:
    """Gathers a video's description while it is scored."""

    def __init__(self, spec: ModelSpec) -> None:
        self._view, self._references = spec.view, spec.familiarity
        self._frames: list[np.ndarray] = []
        self._vectors = np.zeros(1)
        self._seen, self._stride = 0, 1
        self.described: np.ndarray | None = None
        """That of a file's frames. A stream's are seen one by one."""

    def look(self, pictures: Mapping[int, np.ndarray], runs: Sequence[Run]) -> np.ndarray:
        """The description of each frame."""
        return np.stack([self._describe([pictures[number]]) for (number,) in runs])

    def see(self, frame: np.ndarray) -> None:
        """The next of a stream of unknown length. Those that are kept stay evenly spaced."""
        if self._references and not self._seen % self._stride:
            self._frames.append(frame)
        self._seen += 1
        if len(self._frames) > _HELD_FRAMES:
            self._frames, self._stride = self._frames[::2], 2 * self._stride

    def add(self, features: np.ndarray) -> None:
        """(crops, features, windows). The encoder's are the last."""
        if reference := self._references.get("encoder"):
            vectors = unit_vectors(np.moveaxis(features[:, -reference.columns :], 1, -1))
            self._vectors = self._vectors + vectors.sum((0, 1), np.float64)

    def is_unfamiliar(self) -> bool | None:
        found = self.described
        if self._frames:
            found = self._describe([self._frames[number] for number in spread(len(self._frames))])
        if found is None or ("encoder" in self._references and not self._vectors.any()):
            return None
        for name, reference in self._references.items():
            if name == "encoder":
                distance = unexplained(unit_vectors(self._vectors), reference.points())
            else:
                apart = reference.points() - found[COLUMNS[name]] / reference.scale
                distance = remoteness(np.linalg.norm(apart, axis=1))
            if distance > reference.limit:
                return True
        return False

    def _describe(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        """Frames that hold several test crops are wider than those of training."""
        height, width = self._view.height, self._view.width
        top, left = (frames[0].shape[0] - height) // 2, (frames[0].shape[1] - width) // 2
        return describe_frames(np.stack(frames)[:, top : top + height, left : left + width])


def spread(frames: int) -> np.ndarray:
    """Those of a video by which it is described."""
    return np.unique((2 * np.arange(_FRAMES) + 1) * frames // (2 * _FRAMES))
