"""The changed videos that an audit scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vidspan.auditing import time_edits
from vidspan.auditing.time_edits import Layout

Edit = Callable[[Layout, np.random.Generator], list[np.ndarray]]

_BLOCKS = {"reorder": 2, "reorder_4": 4, "reorder_8": 8}
_WINDOWS = 5


@dataclass(frozen=True)
class Probe:
    name: str
    title: str
    edit: Edit
    """The videos that are scored in place of one. Only timelines are joined from several."""
    frames: int | None = None
    """The length of a window."""


def choose_probes(usual: Layout, *, segments: bool, per_frame: bool) -> list[Probe]:
    """For videos like `usual`. `per_frame` says that timelines are scored, not whole videos."""
    return [
        Probe("original", "As recorded", lambda layout, _: [time_edits.unchanged(layout)]),
        Probe("freeze", "One frame frozen", lambda layout, _: [time_edits.frozen(layout)]),
        Probe("shuffle", "Frames shuffled", lambda layout, rng: [time_edits.shuffled(layout, rng)]),
        Probe("reverse", "Reversed", lambda layout, _: [time_edits.backwards(layout)]),
        *([_SUB_ACTIONS] if segments else _block_probes(usual)),
        Probe("faster", "Twice as fast", lambda layout, _: [time_edits.faster(layout)]),
        Probe("slower", "Half as fast", lambda layout, _: [time_edits.slower(layout)]),
        *(_window_probe(frames, per_frame) for frames in _window_lengths(usual, per_frame)),
    ]


_SUB_ACTIONS = Probe(
    "reorder", "Sub-actions reordered", lambda layout, rng: [time_edits.at_boundaries(layout, rng)]
)


def _block_probes(usual: Layout) -> list[Probe]:
    def probe(name: str, blocks: int) -> Probe:
        count = min(blocks, usual.runs)
        title = "Halves swapped" if blocks == 2 else f"{count} blocks reordered"
        return Probe(name, title, lambda layout, rng: [time_edits.in_blocks(layout, blocks, rng)])

    return [probe(name, n) for name, n in _BLOCKS.items() if n == 2 or usual.runs > n // 2]


def _window_lengths(usual: Layout, per_frame: bool) -> list[int]:
    # Every tile has a key frame of its own, so short ones would multiply the encoder's work.
    least = max(usual.key_step, usual.count / 20) if per_frame else 1
    lengths = [2**power for power in range(usual.count.bit_length())]
    return [frames for frames in lengths if least <= frames < usual.count][-_WINDOWS:]


def _window_probe(frames: int, per_frame: bool) -> Probe:
    def edit(layout: Layout, _: np.random.Generator) -> list[np.ndarray]:
        return (
            time_edits.tiles(layout, frames) if per_frame else [time_edits.middle(layout, frames)]
        )

    return Probe(f"window_{frames}", f"Cut to {frames} frame{'s' * (frames > 1)}", edit, frames)
