"""Training's access to pixels: through the cache, and past a video that turns out to be damaged."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import numpy as np

from vidspan.distributed import ALONE, Processes
from vidspan.features.store import FeatureStore
from vidspan.features.subjects import Subjects
from vidspan.geometry import Run
from vidspan.labels.labelled import LabelledVideo
from vidspan.progress import say, track
from vidspan.threads import DECODERS, ahead
from vidspan.training.data.sections import Section, interleave
from vidspan.training.loop.budget import Budget
from vidspan.video.cache import BLOCK_FRAMES, FrameCache
from vidspan.video.decode import VideoError, count_frames
from vidspan.video.view import View

_DECODE_SHARE = 0.3
# The rest of the cache is for features and stills, and for the slack that it evicts at a time.
_CACHE_SHARE = 0.8
_LEAST_ROOM_BYTES = 200_000_000

T = TypeVar("T")


class Frames:
    """What is decoded for one arena or track of these `videos` is cached for the others too."""

    def __init__(
        self,
        cache: FrameCache,
        fps: float | None,
        videos: Iterable[LabelledVideo] = (),
        subjects: Subjects | None = None,
    ) -> None:
        self.cache, self.fps, self.features = cache, fps, FeatureStore(cache)
        self.subjects = subjects or Subjects(None, cache=cache)
        self.failed: dict[Path, str] = {}
        self._rows: dict[Path, list[LabelledVideo]] = defaultdict(list)
        for video in videos if cache.limit_bytes else ():
            self._rows[video.path].append(video)

    def read(self, section: Section, view: View, indices: np.ndarray) -> np.ndarray | None:
        """(n, H, W, 3) at places within the section, or None where the video cannot be decoded."""
        video, places = section.video, section.start + indices.clip(0, section.frames - 1)

        def read() -> np.ndarray:
            others = (row for row in self._rows[video.path] if row.key != video.key)
            first, *also = (self.subjects.view(view, row) for row in (video, *others))
            return self.cache.read(video.path, first, self.fps, places, also)

        return self.guarded(read)

    def stills(self, section: Section, view: View, indices: np.ndarray) -> np.ndarray | None:
        """As `read`, for a few frames far apart."""
        video, seconds = section.video, section.seconds(indices).tolist()
        return self.guarded(
            lambda: self.cache.stills(video.path, self.subjects.view(view, video), seconds)
        )

    def numbers(self, section: Section, runs: Sequence[Run]) -> np.ndarray:
        """(runs, channels): the mean of its track's numbers over each run."""
        numbers = self.subjects.numbers(section.video, self.fps, indices=np.ravel(runs))
        return np.asarray(numbers.reshape(len(runs), -1, numbers.shape[1]).mean(1))

    def count(self, view: View, section: Section) -> int:
        """The frames of its whole video."""
        return count_frames(self.cache.info(section.video.path, view.video_fps), self.fps)

    def guarded(self, read: Callable[[], T]) -> T | None:
        """None where a video cannot be decoded, which is said once for each."""
        try:
            return read()
        except VideoError as error:
            if error.path not in self.failed:
                self.failed[error.path] = error.problem
                say(f"{error} Training goes on without what cannot be read of it.")
            return None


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
