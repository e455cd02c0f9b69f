"""The changed videos that an audit scores."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from vidspan.auditing import picture_edits, time_edits
from vidspan.auditing.time_edits import FrameLayout
from vidspan.evaluation.excerpts import Excerpt, Footage
from vidspan.video.decode import read_stills
from vidspan.video.info import VideoError
from vidspan.video.view import View
from vidspan.wording import counted

Edit = Callable[[FrameLayout, np.random.Generator], list[np.ndarray]]
Repaint = Callable[[Footage, np.random.Generator], Footage | None]

_DEGREES, _SHIFT, _SCALE = 15, 0.1, 0.8
_BLOCKS = {"reorder": 2, "reorder_4": 4, "reorder_8": 8}
_WINDOWS = 5


@dataclass(frozen=True)
class Probe:
    name: str
    title: str
    edit: Edit = lambda layout, _: [time_edits.unchanged(layout)]
    """The videos that are scored in place of one. Only timelines are joined from several."""
    frames: int | None = None
    """The length of a window."""
    repaint: Repaint | None = None
    """Changes the picture. It gives None for a video that it does not suit."""

    def orders(self, layout: FrameLayout, excerpt: Excerpt) -> list[np.ndarray]:
        return self.edit(layout, self._random(excerpt))

    def footage(self, recorded: Footage) -> Footage | None:
        return self.repaint(recorded, self._random(recorded.excerpt)) if self.repaint else recorded

    def _random(self, excerpt: Excerpt) -> np.random.Generator:
        """The same for one video in every audit, wherever its folder is."""
        name = ascii((excerpt.video.name, excerpt.stretch[0], self.name))
        return np.random.default_rng(zlib.crc32(name.encode()))


def time_probes(usual: FrameLayout, *, segments: bool, per_frame: bool) -> list[Probe]:
    """For videos like `usual`. `per_frame` says that timelines are scored, not whole videos."""
    return [
        Probe("original", "As recorded"),
        Probe("freeze", "One frame frozen", lambda layout, _: [time_edits.frozen(layout)]),
        *([_STILLS] if per_frame else []),
        Probe("shuffle", "Frames shuffled", lambda layout, rng: [time_edits.shuffled(layout, rng)]),
        Probe("reverse", "Reversed", lambda layout, _: [time_edits.backwards(layout)]),
        *([_SUB_ACTIONS] if segments else _block_probes(usual)),
        Probe("faster", "Twice as fast", lambda layout, _: [time_edits.faster(layout)]),
        Probe("slower", "Half as fast", lambda layout, _: [time_edits.slower(layout)]),
        *(_window_probe(frames, per_frame) for frames in _window_lengths(usual, per_frame)),
    ]


def picture_probes(excerpts: Sequence[Excerpt]) -> list[Probe]:
    """`excerpts` lend each other the colours of their backgrounds."""

    def swapped(footage: Footage, rng: np.random.Generator) -> Footage | None:
        other = _other_picture(footage.excerpt, excerpts, rng)
        colour = np.median(footage.pictures[0] if other is None else other, (0, 1))

        def paint(pictures: np.ndarray, view: View) -> np.ndarray | None:
            share = footage.excerpt.subject_share if view.follows else None
            return picture_edits.with_background(pictures, colour, deepcopy(rng), share)

        return _repainted(footage, paint)

    changes: dict[str, tuple[str, Repaint]] = {
        "light": ("Half as bright", lambda each, _: _repainted(each, lambda p, _: p // 2)),
        "mirror": ("Mirrored", lambda each, _: _mirrored(each)),
        "rotate": (
            f"Rotated by {_DEGREES}°",
            lambda each, rng: _warped(each, degrees=rng.choice([-_DEGREES, _DEGREES])),
        ),
        "shift": (
            f"Shifted by {_SHIFT:.0%}",
            lambda each, rng: _warped(each, shift=rng.choice([-_SHIFT, _SHIFT], 2).tolist()),
        ),
        "scale": (f"Shrunk to {_SCALE:.0%}", lambda each, _: _warped(each, scale=_SCALE)),
        "background": ("Background swapped", swapped),
    }
    return [Probe(name, title, repaint=repaint) for name, (title, repaint) in changes.items()]


def _repainted(
    footage: Footage,
    paint: Callable[[np.ndarray, View], np.ndarray | None],
    move: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Footage | None:
    """In every view, and without the pictures between the frames."""
    excerpt, views = footage.excerpt, {}
    for view, pictures in footage.views.items():
        if (painted := paint(pictures[: excerpt.count], view)) is None:
            return None
        views[view] = painted
    return Footage(excerpt, next(iter(views.values())), False, views, move)


def _mirrored(footage: Footage) -> Footage | None:
    source = footage.excerpt.source
    right = (source.view.crop or source.info).width, 0
    return _repainted(footage, lambda p, _: p[:, :, ::-1].copy(), lambda xy: xy * (-1, 1) + right)


def _warped(footage: Footage, **how: Any) -> Footage | None:
    """A view that follows a subject keeps it in the middle, wherever the camera points."""
    arena = footage.excerpt.source.view.crop or footage.excerpt.source.info

    def paint(pictures: np.ndarray, view: View) -> np.ndarray:
        return picture_edits.warped(pictures, **(how | {"shift": (0, 0)} if view.follows else how))

    move = partial(picture_edits.warped_points, size=(arena.width, arena.height), **how)
    return _repainted(footage, paint, move)


def _other_picture(
    excerpt: Excerpt, excerpts: Sequence[Excerpt], rng: np.random.Generator
) -> np.ndarray | None:
    """From a video with other labels, where there is one."""
    others = [each for each in excerpts if each.video.key != excerpt.video.key]
    others = [each for each in others if each.video.labels != excerpt.video.labels] or others
    if not others:
        return None
    other = others[rng.integers(len(others))]
    try:
        return read_stills(other.source.path, other.source.view, [other.seconds[0]])[0]
    except VideoError:
        return None  # It is named when its own turn comes.


_STILLS = Probe(
    "freeze_each", "Each sub-action frozen", lambda layout, _: [time_edits.frozen_parts(layout)]
)
_SUB_ACTIONS = Probe(
    "reorder", "Sub-actions reordered", lambda layout, rng: [time_edits.at_boundaries(layout, rng)]
)


def _block_probes(usual: FrameLayout) -> list[Probe]:
    def probe(name: str, blocks: int) -> Probe:
        count = min(blocks, usual.runs)
        title = "Halves swapped" if blocks == 2 else f"{count} blocks reordered"
        return Probe(name, title, lambda layout, rng: [time_edits.in_blocks(layout, blocks, rng)])

    return [probe(name, n) for name, n in _BLOCKS.items() if n == 2 or usual.runs > n // 2]


def _window_lengths(usual: FrameLayout, per_frame: bool) -> list[int]:
    # Every tile has a key frame of its own, so short ones would multiply the encoder's work.
    least = max(usual.key_step, usual.count / 20) if per_frame else 1
    lengths = [2**power for power in range(usual.count.bit_length())]
    return [frames for frames in lengths if least <= frames < usual.count][-_WINDOWS:]


def _window_probe(frames: int, per_frame: bool) -> Probe:
    def edit(layout: FrameLayout, _: np.random.Generator) -> list[np.ndarray]:
        return (
            time_edits.tiles(layout, frames) if per_frame else [time_edits.middle(layout, frames)]
        )

    return Probe(f"window_{frames}", f"Cut to {counted(frames, 'frame')}", edit, frames)
