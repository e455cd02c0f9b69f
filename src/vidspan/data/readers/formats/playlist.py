"""Videos that play in turn under one clock, as those of a BORIS observation do."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path

from vidspan.data.labelled import Stretch
from vidspan.data.readers.source import Source
from vidspan.errors import InputError

_SLACK_SECONDS = 1.0


class Playlist:
    """`lengths` and `total` are as the export states them. The videos tell what it leaves out."""

    def __init__(
        self,
        source: Source,
        origin: str,
        names: Sequence[str],
        lengths: Sequence[float | None],
        total: float | None,
    ) -> None:
        self.paths = [source.locator.find(name, origin, moved=True) for name in names]
        self._by_name = dict(zip(names, self.paths, strict=True))
        if not lengths or None in lengths:
            lengths = [source.seconds_of(path) for path in self.paths]
        known = sum(filter(None, lengths))
        if total is not None and lengths.count(None) == 1:
            lengths = [max(total - known, 0.0) if length is None else length for length in lengths]
        elif total is not None and None not in lengths and abs(total - known) > _SLACK_SECONDS:
            source.notes.add(
                "Times may be shifted, since an observation is not as long as the videos that it"
                " names (a recent BORIS exports the name and length of every video)",
                f"{total:g} s against {known:g} s in {origin}",
            )
        self.seconds = None if None in lengths else sum(filter(None, lengths))

        self._starts = [0.0]
        for length in lengths[:-1]:
            if length is None:
                break
            self._starts.append(self._starts[-1] + length)
        for path in self.paths[len(self._starts) :]:
            if source.seconds_of(path) is not None:
                raise InputError(
                    f"{origin}: the times in {path.name} run on from"
                    f" {self.paths[len(self._starts) - 1]}, which is missing or unreadable, so"
                    " its length is unknown. Say where it is with --videos."
                )

    def cut(self, stretch: Stretch, name: str = "") -> Iterator[tuple[Path, Stretch]]:
        """The part of a stretch in each video, in that video's own time.

        Without the videos, their lengths may be unknown. The stretch then stays as it is, with
        the video that the export names for it, which the checks will report as missing.
        """
        start, end = stretch
        first = max(bisect_right(self._starts, start) - 1, 0)
        last = max(bisect_left(self._starts, end) - 1, first)
        if len(self._starts) < len(self.paths) and last == len(self._starts) - 1:
            yield self._by_name.get(name, self.paths[first]), stretch
            return
        for index in range(first, last + 1):
            zero = self._starts[index]
            since = start if index == first else zero
            until = end if index == last else self._starts[index + 1]
            yield self.paths[index], (round(since - zero, 9), round(until - zero, 9))
