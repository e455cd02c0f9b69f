"""Training's access to pixels: through the cache, and past a video that turns out to be damaged."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from vidspan.distributed import ALONE, Processes
from vidspan.features.store import FeatureStore
from vidspan.labels.labelled import LabelledVideo
from vidspan.progress import say, track
from vidspan.threads import DECODERS, ahead
from vidspan.training.data.sections import Section, interleave
from vidspan.training.loop.budget import Budget
from vidspan.video.cache import BLOCK_FRAMES, FrameCache
from vidspan.video.decode import VideoError, count_frames
from vidspan.video.view import Crop, View

_DECODE_SHARE = 0.3
# The rest of the cache is for features and stills, and for the slack that it evicts at a time.
_CACHE_SHARE = 0.8
_LEAST_ROOM_BYTES = 200_000_000

T = TypeVar("T")


class Frames:
    """What is decoded for one arena of these `videos` goes into the cache for the others too."""

    def __init__(
        self, cache: FrameCache, fps: float | None, videos: Iterable[LabelledVideo] = ()
    ) -> None:
        self.cache, self.fps, self.features = cache, fps, FeatureStore(cache)
        self.failed: dict[Path, str] = {}
        self._crops: dict[Path, list[Crop]] = defaultdict(list)
        for video in videos:
            if video.crop and cache.limit_bytes:
                self._crops[video.path].append(video.crop)

    def read(self, section: Section, view: View, indices: np.ndarray) -> np.ndarray | None:
        """(n, H, W, 3) at places within the section, or None where the video cannot be decoded."""
        places = section.start + indices.clip(0, section.frames - 1)
        path, (view, *also) = section.video.path, self._views(section, view)
        return self.guarded(lambda: self.cache.read(path, view, self.fps, places, also))

    def stills(self, section: Section, view: View, indices: np.ndarray) -> np.ndarray | None:
        """As `read`, for a few frames far apart."""
        path, seconds = section.video.path, section.seconds(indices).tolist()
        return self.guarded(lambda: self.cache.stills(path, _cropped(section, view), seconds))

    def count(self, view: View, section: Section) -> int:
        """The frames of its whole video."""
        return count_frames(self.cache.info(section.video.path, view.video_fps), self.fps)

    def fail(self, error: VideoError) -> None:
        """It is said once for each video."""
        if error.path not in self.failed:
            self.failed[error.path] = error.problem
            say(f"{error} Training goes on without what cannot be read of it.")

    def _views(self, section: Section, view: View) -> list[View]:
        """That of the section's arena comes first."""
        crops = self._crops.get(section.video.path, [])
        others = (replace(view, crop=crop) for crop in crops if crop != section.video.crop)
        return [_cropped(section, view), *others]

    def guarded(self, read: Callable[[], T]) -> T | None:
        """None where a video cannot be decoded."""
        try:
            return read()
        except VideoError as error:
            self.fail(error)
            return None


def _cropped(section: Section, view: View) -> View:
    return replace(view, crop=section.video.crop) if section.video.crop else view


def decode_ahead(
    frames: Frames,
    sides: tuple[Sequence[Section], Sequence[Section]],
    view: View,
    budget: Budget,
    processes: Processes = ALONE,
    *,
    may_drop: bool,
    warn: Callable[[str], None] = say,
) -> tuple[int, int]:
    """Fill the cache from the front of the training and validation sections.

    Returns how many of each to use: all, unless `may_drop` and the time or the cache runs out.
    """
    turns = interleave(len(sides[0]), len(sides[1]), 0.15)
    deadline = budget.after(began := budget.sync(), _DECODE_SHARE)
    room = processes.agree(max(_CACHE_SHARE * frames.cache.limit_bytes, _LEAST_ROOM_BYTES))
    everything = len(sides[0]), len(sides[1])

    def decode(turn: tuple[int, int]) -> tuple[int, int]:
        section = sides[turn[0]][turn[1]]
        if processes.local_turn(turn[1]):
            frames.read(section, view, np.arange(0, section.frames + BLOCK_FRAMES, BLOCK_FRAMES))
        blocks = section.stop - section.start // BLOCK_FRAMES * BLOCK_FRAMES
        return turn[0], blocks * view.width * view.height * 3

    if not may_drop and sum(p.frames for p in sides[0]) * view.width * view.height * 3 > room:
        return everything
    done = [0, 0]
    with closing(ahead(decode, turns, DECODERS)) as decoded:
        for side, size in track(decoded, "Decoding", len(turns)):
            done[side] += 1
            room -= size
            if sum(done) >= 8 and (room < 0 or budget.sync() > deadline):
                break
    # Where decoding everything is a small part of the budget, it can be done again and again.
    whole_seconds = (budget.sync() - began) * len(turns) / sum(done)
    if not may_drop or whole_seconds < 0.05 * budget.total or sum(done) == len(turns):
        return everything
    if done[0] == everything[0]:
        return done[0], done[1]
    used, total = (sum(p.frames / p.fps for p in part) for part in (sides[0][: done[0]], sides[0]))
    more = "A larger VIDSPAN_CACHE_GB" if room < 0 else "A longer --time"
    warn(
        f"Training on {used / 60:.1f} of {total / 60:.1f} minutes of video ({done[0]} of "
        f"{everything[0]} videos or stretches), drawn from every class in turn. "
        f"{more} would use more."
    )
    return done[0], done[1]
