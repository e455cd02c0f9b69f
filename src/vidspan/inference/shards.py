"""`predict --shard I/N`: parts of about equal length, on which separate runs agree."""

from __future__ import annotations

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av

from vidspan.errors import InputError
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.stretches import WHOLE, intersect, total_seconds
from vidspan.video.container import open_video
from vidspan.video.decode import probe
from vidspan.video.info import VideoError


class Shard(NamedTuple):
    number: int
    """From 1."""
    of: int

    @classmethod
    def parse(cls, given: str | tuple[int, int]) -> Shard:
        text = "/".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
        found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise InputError(f"--shard is I/N, such as 3/8, with I from 1 to N; got {text}.")
        return cls(int(found[1]), int(found[2]))

    def videos(self, rows: Iterable[LabelledVideo], unread: Iterable[Path]) -> set[Path]:
        """The longest video goes to the part that has least so far, with all of its arenas.

        Those that cannot be read have no length, and are reported by one part each.
        """
        by_video: dict[Path, list[LabelledVideo]] = defaultdict(list, {p: [] for p in unread})
        for row in rows:
            by_video[row.path].append(row)
        seconds = {path: _scored_seconds(path, each) for path, each in by_video.items()}
        parts = [(0.0, 0, number) for number in range(1, min(self.of, len(seconds)) + 1)]
        chosen = set()
        for path in sorted(seconds, key=lambda path: (-seconds[path], path.parts)):
            total, count, number = parts[0]
            heapq.heapreplace(parts, (total + seconds[path], count + 1, number))
            if number == self.number:
                chosen.add(path)
        return chosen


def _scored_seconds(path: Path, rows: list[LabelledVideo]) -> float:
    whole = [(0.0, _stated_seconds(path))]
    return sum(total_seconds(intersect(row.scored or WHOLE, whole)) for row in rows)


def _stated_seconds(path: Path) -> float:
    """From the header where that says, since every shard asks this of every video."""
    with suppress(VideoError, OSError):
        if path.is_file():
            with open_video(path, threads=False) as (container, _):
                if container.duration:
                    return container.duration / av.time_base
    with suppress(VideoError):
        return probe(path).seconds
    return 0.0
