"""From frame numbers to seconds, by each video's own timestamps."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from vidspan import progress
from vidspan.errors import InputError
from vidspan.labels.readers import limits
from vidspan.labels.readers.entries import SCORED, UNSCORED, Entry
from vidspan.labels.readers.options import FIXED_FRAMES, ReadOptions
from vidspan.labels.readers.text import PartError
from vidspan.video.decode import VideoError, frame_edges

# Wide enough for a camera that runs a little slow, and narrower than 24 against 25.
_SAME_RATE = 0.02


class FrameClock:
    """Serves one data set. With `FIXED_FRAMES`, `--label-fps` outranks all timestamps."""

    def __init__(self, options: ReadOptions, note: Callable[..., None]) -> None:
        self.used = False
        self._fps = options.label_fps
        self._note = note
        self._fixed = options.column_option.unit == FIXED_FRAMES
        self._unreadable: str | None = None
        self._any_readable = False
        self._edges = lru_cache(1)(partial(_edges, video_fps=options.video_fps))

    def in_seconds(self, entries: Iterable[Entry], *, every_frame: bool = False) -> list[Entry]:
        """The same entries in order, whose stretches were a first frame and the one after the last.

        `every_frame` says that they come from a row for each frame, so that their ends can be
        compared with the video's.
        """
        self.used = True
        done: list[Entry] = []
        places = defaultdict(list)
        for entry in entries:
            if entry.stretch:
                places[entry.path].append(len(done))
            done.append(entry)
            limits.check_limit(entry.origin, len(done), limits.MAX_ROWS, "rows of labels")
        for path in progress.track(places, "Reading timestamps", len(places)):
            timed = self._of_video(path, [done[place] for place in places[path]], every_frame)
            for place, entry in zip(places[path], timed, strict=True):
                done[place] = entry
        return done

    def time_of(self, path: Path, frame: float) -> tuple[float, float] | None:
        """When a frame appears, and how long one lasts. None if only a missing video could tell."""
        self.used = True
        if self._fps:
            return frame / self._fps, 1 / self._fps
        if isinstance(found := self._edges(path), VideoError):
            return None
        edges, step = found
        inside = min(max(int(frame), 0), len(edges) - 1)
        return float(edges[inside]) + (frame - inside) * step, step

    def seconds_at(self, path: Path, frame: float, origin: str) -> float:
        """For a single frame, among times that do not count frames."""
        self.used = True
        if not isinstance(found := self._edges(path), VideoError):
            return round(self._seconds(path, np.array([frame], float), *found, origin).item(), 9)
        if not self._fps:
            raise PartError(
                f"{origin}: the times count frames, but the video is missing or unreadable."
            )
        return round(frame / self._fps, 9)

    def check_any_readable(self) -> None:
        if self._unreadable and not self._any_readable:
            raise InputError(
                f"{self._unreadable} The labels count frames, which become times by the video's"
                " own timestamps. Say where the videos are with --videos. Without them,"
                " --label-fps gives the right times only if no video has another rate or dropped"
                " frames."
            )

    def _of_video(self, path: Path, entries: list[Entry], every_frame: bool) -> list[Entry]:
        numbers = np.array([entry.stretch for entry in entries], float)
        origin = entries[int(numbers.argmax()) // 2].origin
        if isinstance(found := self._edges(path), VideoError):
            if self._fps:
                return _with_times(entries, numbers / self._fps, math.inf)
            self._unreadable = self._unreadable or f"{entries[0].origin}: {found}"
            self._note("Left unscored, since frames have no times without their video", found)
            return [
                replace(entry, label=UNSCORED, stretch=None, is_point=False) for entry in entries
            ]
        self._any_readable, (edges, step) = True, found
        if every_frame and (numbers.min(), numbers.max()) == (1, len(edges)):
            self._note("Frames count from 1 where the rows run from 1 to the last", path.name)
            numbers -= 1
        seconds = self._seconds(path, numbers, edges, step, origin)
        return _with_times(entries, seconds, edges[-1] - 1e-3 if every_frame else math.inf)

    def _seconds(
        self, path: Path, numbers: np.ndarray, edges: np.ndarray, step: float, origin: str
    ) -> np.ndarray:
        """`edges` (frames + 1,) are the times at which each frame appears, and the video's end."""
        inside = numbers.clip(0, frames := len(edges) - 1)
        stamped: np.ndarray = np.interp(inside, np.arange(frames + 1), edges)
        stamped += (numbers - inside) * step
        if not self._fps:
            if numbers.max() > frames:
                self._note(
                    "Labels go past a video's last frame (frames count from 0 and include the"
                    " end; if they were counted on a copy at another rate, give that as"
                    " --label-fps)",
                    f"frame {numbers.max() - 1:.0f} in {origin}, but {path.name} has {frames}",
                )
            return stamped
        even: np.ndarray = numbers / self._fps
        apart = np.abs(even - stamped).max()
        rates = np.array([1 / step, frames / edges[-1]])
        same_rate = (np.abs(rates / self._fps - 1) < _SAME_RATE).any()
        if same_rate and apart <= step / 2:
            return even
        uneven = np.abs(edges - np.arange(frames + 1) * step).max() > step / 2
        start = f"--label-fps {self._fps:g} disagrees with"
        example = f"{path.name}, at {1 / step:.5g} frames a second, by up to {apart:.3g} s"
        # Numbers well past the last stored frame were counted on a copy with its gaps filled.
        if same_rate and uneven and numbers.max() <= frames + 1 and not self._fixed:
            self._note(
                f"{start} a video that has dropped or uneven frames, whose timestamps are used"
                " (for labels made on a copy with the gaps filled, add --columns"
                " unit=fixed-frames)",
                example,
            )
            return stamped
        self._note(
            f"{start} a video's timestamps, and is used as given (leave it out unless the labels"
            " were made on a copy at that rate)",
            example,
        )
        return even


def _edges(path: Path, video_fps: float | None) -> tuple[np.ndarray, float] | VideoError:
    """With the seconds from one frame to the next, without the gaps."""
    try:
        edges = frame_edges(path, video_fps)
    except VideoError as error:
        return error
    steps = np.diff(edges)
    usual = np.sort(steps[steps > 0])
    # A mean undoes their rounding.
    return edges, float(usual[usual < 1.5 * usual[(len(usual) - 1) // 2]].mean())


def _with_times(entries: list[Entry], seconds: np.ndarray, end_of_video: float) -> list[Entry]:
    """A mark that reaches `end_of_video` stays open, so that a fully scored video counts whole."""
    timed = []
    for entry, (start, end) in zip(entries, seconds.tolist(), strict=True):
        is_open = end >= end_of_video and entry.label in (SCORED, UNSCORED)
        stretch = round(start, 9), math.inf if is_open else round(end, 9)
        timed.append(replace(entry, stretch=stretch))
    return timed
