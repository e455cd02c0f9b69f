"""What a video holds, which frame is on screen when, and the error for a video that is unusable."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.video.clock import frames_before

MAX_PIXELS = 8192 * 8192
MAX_SIDE = 16384


class VideoError(InputError):
    """A video that cannot be read as asked."""

    def __init__(self, path: PathLike, problem: str) -> None:
        super().__init__(path, problem)
        self.path = Path(path)
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.path}: {self.problem}"


@dataclass(frozen=True)
class VideoInfo:
    """Stored frames, their size in pixels as a player shows them, and how long they play."""

    frames: int
    width: int
    height: int
    seconds: float
    notes: tuple[str, ...] = field(default=(), compare=False)
    """What a user should know about how it is read. Each is a sentence to follow its path."""
    gaps: tuple[tuple[float, float], ...] = field(default=(), compare=False)
    """The stretches, in seconds, in which nothing was recorded. They are unscored time."""
    first_seconds: float = field(default=0.0, compare=False, repr=False)
    """When the first picture appears, which is after 0 where the sound starts first."""
    bits: int | None = field(default=None, compare=False, repr=False)
    """How many bits its own values need, if its frames have more than 8 and name no white."""
    video_fps: float | None = field(default=None, compare=False, repr=False)
    """The `--video-fps` by which its times count. A `View` of it needs the same."""

    @property
    def fps(self) -> float:
        """The mean rate of the time in which it has pictures."""
        paused = sum(end - start for start, end in self.gaps if start)
        return self.frames / (self.seconds - self.first_seconds - paused)


def slack_seconds(info: VideoInfo) -> float:
    """How much before its timestamp a frame already counts as being on screen.

    At half a file's rate, every sample falls exactly on a change of frame. Containers round
    timestamps to as little as 1/600 s, which would decide each of those ties at random.
    """
    return min(0.002, 0.1 / info.fps)


def count_frames(info: VideoInfo, fps: float | None) -> int:
    """How many frames the video has when read at `fps`; None means every stored frame."""
    if fps is None:
        return info.frames
    check_fps(fps)
    return max(1, frames_before(info.seconds - slack_seconds(info), fps))


def check_fps(fps: float) -> None:
    if not 0 < fps < math.inf:
        raise InputError(f"A frame rate must be a number above 0; got {fps}.")


def check_size(path: PathLike, width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise too_large(path, f" ({width}×{height})")


def too_large(path: PathLike, size: str = "") -> VideoError:
    return VideoError(
        path,
        f"its frames are too large{size}. The limit is {MAX_PIXELS // 10**6} million pixels, and "
        f"{MAX_SIDE} a side. Scale the video down.",
    )
