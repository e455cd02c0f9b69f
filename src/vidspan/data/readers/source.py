"""A label file being read, with what all formats need to know about it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from vidspan import progress
from vidspan.data.labelled import Stretch
from vidspan.data.readers.column_option import ColumnOption
from vidspan.data.readers.frames import FrameClock
from vidspan.data.readers.locate import Locator
from vidspan.data.readers.notes import Notes
from vidspan.data.readers.options import ReadOptions
from vidspan.errors import InputError, unknown
from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoError, VideoInfo


class Tiers:
    """Applies `--tier` to the files of one data set, each of which may lack some of the tiers."""

    def __init__(self, wanted: tuple[str, ...]) -> None:
        self._wanted = wanted
        self._seen: dict[str, None] = {}

    def choose(self, path: Path, names: Iterable[str], kind: str, *, merge: bool) -> set[str]:
        """Without `--tier`, several tiers are all read if `merge`, and are refused otherwise."""
        present = dict.fromkeys(names)
        self._seen |= present
        if self._wanted:
            return {name for name in present if any(_matches(name, p) for p in self._wanted)}
        if len(present) > 1 and not merge:
            raise InputError(
                f"{path} has {len(present)} {kind}s. Say which hold the classes with --tier:"
                f" {', '.join(present)}. Repeat it for several; '*' matches any text."
            )
        return set(present)

    def check_all_found(self, data: Path) -> None:
        if self._wanted and not self._seen:
            progress.say(f"{data} has no tiers, so --tier has no effect.")
            return
        for pattern in self._wanted:
            if not any(_matches(name, pattern) for name in self._seen):
                raise unknown("tier", pattern, self._seen)


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


@dataclass(frozen=True)
class Source:
    path: Path
    options: ReadOptions
    locator: Locator
    tiers: Tiers
    notes: Notes
    columns: ColumnOption
    frames: FrameClock

    def info_of(self, video: Path) -> VideoInfo | None:
        """What a video holds, if it is here and readable. The checks name it if not."""
        try:
            return FrameCache().info(video)
        except (VideoError, OSError):
            return None

    def seconds_of(self, video: Path) -> float | None:
        return info.seconds if (info := self.info_of(video)) else None

    def around(self, seconds: float) -> Stretch:
        """The segment that stands for a point event."""
        half = self.options.point_seconds / 2
        return round(max(seconds - half, min(seconds, 0.0)), 9), round(seconds + half, 9)
