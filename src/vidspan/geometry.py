"""Which frames each window sees."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

Span = int | Literal["video"]
Pooling = Literal["mean", "max", "logsumexp", "feature_max"]
POOLINGS: tuple[str, ...] = get_args(Pooling)
Run = tuple[int, ...]
"""The numbers of the frames that one vector depends on."""
Look = Callable[[Mapping[int, np.ndarray], Sequence[Run]], Any]
"""From pictures by their numbers, and some runs of them, to a vector for each run."""


class Window(NamedTuple):
    """The first and last frame that a window sees, and the frame that its scores describe."""

    first: int
    last: int
    centre: float


@dataclass(frozen=True)
class Geometry:
    """Window `i` covers `span` frames from frame `i * step - padding`.

    `tail` says where the windows stop. `padded`: one window starts in every step of the video.
    `completed`: the last frame is repeated to fill a last window. `dropped`: frames that fill no
    window are left out, unless there would be no window at all.
    """

    span: int = 1
    step: int = 1
    padding: int = 0
    tail: Literal["padded", "completed", "dropped"] = "padded"

    def then(self, after: Geometry) -> Geometry:
        """The geometry of this operation followed by `after`."""
        return Geometry(
            span=self.span + (after.span - 1) * self.step,
            step=self.step * after.step,
            padding=self.padding + after.padding * self.step,
            tail=after.tail,
        )

    def count(self, frames: int) -> int:
        steps = -(-frames // self.step)
        spare = max(frames - self.span, 0)
        if self.tail == "completed":
            return min(-(-spare // self.step) + 1, steps)
        return spare // self.step + 1 if self.tail == "dropped" else steps

    def complete(self, frames: int) -> int:
        """How many windows lie within the first frames of a longer video."""
        return max((frames - self.end(0)) // self.step + 1, 0)

    def counts(self, lengths: Any) -> Any:
        """`count` of each entry of a tensor, if there is one."""
        return None if lengths is None else lengths.new_tensor([*map(self.count, lengths.tolist())])

    def frames(self, frames: int) -> list[int]:
        """The frames that all the windows cover, with the first and last repeated as needed."""
        places = range(-self.padding, self.end(self.count(frames) - 1))
        return [min(max(place, 0), frames - 1) for place in places]

    def end(self, window: int) -> int:
        """One past the last frame of a window, were the video long enough."""
        return window * self.step - self.padding + self.span

    def centre(self, window: int) -> float:
        return window * self.step - self.padding + (self.span - 1) / 2

    def windows(self, frames: int) -> list[Window]:
        last = frames - 1
        return [
            Window(
                max(self.end(i) - self.span, 0),
                min(self.end(i) - 1, last),
                min(self.centre(i), last),
            )
            for i in range(self.count(frames))
        ]


@dataclass(frozen=True)
class Runs:
    """The frames that a part makes its vectors of. The first and last frame repeat at the ends.

    Run `i` has `span` frames from frame `i * step - padding`. A video has one for each step, and
    `extra` more, half of which lie before its first window's centre.
    """

    span: int = 1
    step: int = 1
    padding: int = 0
    extra: int = 0

    def count(self, frames: int) -> int:
        return -(-frames // self.step) + self.extra

    def complete(self, frames: int) -> int:
        """How many lie within the first frames of a longer video."""
        return Geometry(self.span, self.step, self.padding).complete(frames)

    def places(self, frames: int, first: int = 0, stop: int | None = None) -> np.ndarray:
        """(runs, span): the frames of these runs, or of all, in a video of this length."""
        starts = np.arange(first, self.count(frames) if stop is None else stop) * self.step
        return (starts[:, None] - self.padding + np.arange(self.span)).clip(0, frames - 1)


@dataclass(frozen=True)
class Looker:
    """A part, as far as its vectors go."""

    name: str
    runs: Runs
    key: str | None = None
    """That of its vectors in the feature store. Without one, they are not kept."""
    batch_runs: int = 1
    keyed: bool = False
    reads_track: bool = False


def convolution(kernel: int, stride: int = 1, *, padded: bool) -> Geometry:
    """The geometry of a temporal convolution or pooling layer."""
    if padded:
        return Geometry(kernel, stride, kernel // 2)
    return Geometry(kernel, stride, tail="dropped")
