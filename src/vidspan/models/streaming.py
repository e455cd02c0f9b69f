"""Running a network on frames that arrive in chunks, with the result of one whole pass.

Each stage of the network keeps only the input that its next window needs, so overlapping windows
share their work across chunks as they do within one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from vidspan.models.geometry import Geometry


class Stage(NamedTuple):
    """A function along axis 2, and the inputs that each of its outputs depends on."""

    run: Callable[[Tensor], Tensor]
    geometry: Geometry


class Stream(Protocol):
    def push(self, chunk: Tensor | None, *, last: bool = False) -> Tensor | None:
        """Take the next frames, and return the outputs that they complete, if any."""


def repeat_edges(clip: Tensor, before: int, after: int) -> Tensor:
    """Repeat the first and last entries of axis 2."""
    if before <= 0 and after <= 0:
        return clip
    first = clip[:, :, :1].repeat_interleave(max(before, 0), dim=2)
    last = clip[:, :, -1:].repeat_interleave(max(after, 0), dim=2)
    return torch.cat([first, clip, last], dim=2)


def _join(earlier: Tensor | None, later: Tensor | None) -> Tensor | None:
    if earlier is None or later is None:
        return later if earlier is None else earlier
    return torch.cat([earlier, later], dim=2)


class StageStream:
    def __init__(self, stage: Stage) -> None:
        self._run, self._geometry = stage
        self._kept: Tensor | None = None
        self._received = 0
        self._emitted = 0

    def _start(self) -> int:
        """The latest whole step from which a run still gives the next output correctly."""
        step, padding = self._geometry.step, self._geometry.padding
        return max(self._emitted * step - padding, 0) // step * step

    def push(self, chunk: Tensor | None, *, last: bool = False) -> Tensor | None:
        geometry = self._geometry
        kept = _join(self._kept, chunk)
        if kept is None:
            return None
        self._received += 0 if chunk is None else chunk.shape[2]
        offset = self._received - kept.shape[2]
        if last:
            ready, stop = geometry.count(self._received), self._received
        else:
            ready = (self._received - geometry.end(0)) // geometry.step + 1
            stop = geometry.end(ready - 1)
        output = None
        if ready > self._emitted:
            start = self._start()
            skipped = start // geometry.step
            output = self._run(kept[:, :, start - offset : stop - offset])
            output = output[:, :, self._emitted - skipped : ready - skipped]
            self._emitted = ready
        self._kept = kept[:, :, self._start() - offset :]
        return output


class EdgeStream:
    """Repeats the first and last frame of a video as far as the windows of `geometry` reach."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._newest: Tensor | None = None
        self._received = 0

    def push(self, chunk: Tensor | None, *, last: bool = False) -> Tensor | None:
        if chunk is not None:
            before = 0 if self._received else self._geometry.padding
            self._received += chunk.shape[2]
            self._newest = chunk[:, :, -1:]
            chunk = repeat_edges(chunk, before, 0)
        if last and self._newest is not None:
            missing = self._geometry.end(self._geometry.count(self._received) - 1) - self._received
            if missing > 0:
                chunk = _join(chunk, repeat_edges(self._newest, 0, missing - 1))
        return chunk


class Chain:
    def __init__(self, streams: Sequence[Stream]) -> None:
        self._streams = streams

    def push(self, chunk: Tensor | None, *, last: bool = False) -> Tensor | None:
        for stream in self._streams:
            chunk = stream.push(chunk, last=last)
        return chunk


class SideBySide:
    """Two streams of the same frames, joined along the channels.

    Each output of `slow` serves `repeats` outputs of `fast`.
    """

    def __init__(self, fast: Stream, slow: Stream, repeats: int) -> None:
        self._fast, self._slow, self._repeats = fast, slow, repeats
        self._waiting: list[Tensor | None] = [None, None]

    def push(self, chunk: Tensor | None, *, last: bool = False) -> Tensor | None:
        fast, slow = self._fast.push(chunk, last=last), self._slow.push(chunk, last=last)
        if slow is not None:
            slow = slow.repeat_interleave(self._repeats, dim=2)
        fast, slow = _join(self._waiting[0], fast), _join(self._waiting[1], slow)
        self._waiting = [fast, slow]
        if fast is None or slow is None or not (ready := min(fast.shape[2], slow.shape[2])):
            return None
        self._waiting = [fast[:, :, ready:], slow[:, :, ready:]]
        return torch.cat([fast[:, :, :ready], slow[:, :, :ready]], dim=1)
