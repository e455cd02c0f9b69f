"""A BORIS observation, from a project or an export, as labels of the videos that it plays."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vidspan.errors import InputError
from vidspan.labels.labelled import Stretch
from vidspan.labels.readers.entries import NOWHERE, SCORED, Entry
from vidspan.labels.readers.formats.events import Event
from vidspan.labels.readers.label_file import LabelFile, seconds_of
from vidspan.labels.stretches import WHOLE

_SLACK_SECONDS = 1.0


class Playlist:
    """Videos that play in turn under one clock.

    `lengths` and `total` are as the export states them. The videos tell what it leaves out.
    """

    def __init__(
        self,
        file: LabelFile,
        origin: str,
        names: Sequence[str],
        lengths: Sequence[float | None],
        total: float | None,
    ) -> None:
        self.paths = [file.find_video(origin, name, moved=True) for name in names]
        self._by_name = dict(zip(names, self.paths, strict=True))
        if not lengths or None in lengths:
            lengths = [seconds_of(path) for path in self.paths]
        known = sum(filter(None, lengths))
        if total is not None and lengths.count(None) == 1:
            lengths = [max(total - known, 0.0) if length is None else length for length in lengths]
        elif total is not None and None not in lengths and abs(total - known) > _SLACK_SECONDS:
            file.note(
                "Times may be shifted, since an observation is not as long as the videos that it"
                " names (a recent BORIS exports the name and length of every video)",
                f"{total:g} s against {known:g} s in {origin}",
            )
        self.seconds = None if None in lengths else sum(filter(None, lengths))
        self.lengths = dict(zip(self.paths, lengths, strict=True))

        self._starts = [0.0]
        for length in lengths[:-1]:
            if length is None:
                break
            self._starts.append(self._starts[-1] + length)
        for path in self.paths[len(self._starts) :]:
            if seconds_of(path) is not None:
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


@dataclass(frozen=True)
class Observation:
    origin: str
    playlist: Playlist
    events: Sequence[Event]
    """States and points, whose times include the offset."""
    offset: float
    scored: Stretch
    """In the playlist's time. Events are cut to it."""


def observed_interval(start: float | None, end: float | None) -> Stretch:
    """BORIS states it without the offset, and with 0 for an open end."""
    return start or 0.0, end or math.inf


def read_observations(observations: Iterable[Observation], file: LabelFile) -> Iterator[Entry]:
    seen: set[Path] = set()
    for observation in observations:
        videos = set(observation.playlist.paths)
        for video in sorted(videos & seen):
            file.note("Several observations of one video are added together", video)
        seen |= videos
        yield from _entries(observation, file)


def _entries(observation: Observation, file: LabelFile) -> Iterator[Entry]:
    origin, playlist, events = observation.origin, observation.playlist, observation.events
    chosen = file.choose_tiers((e.subject for e in events), "subject", merge=True)
    # The videos of one observation are one recording, which validation must not divide.
    group = playlist.paths[0].stem if len(playlist.paths) > 1 else None
    for path in playlist.paths:
        yield Entry(path, origin, timed=True, group=group, stated_seconds=playlist.lengths[path])

    is_whole = observation.scored == WHOLE[0]
    since, until = observation.scored
    for event in events:
        if event.subject not in chosen:
            continue
        start, end = event.stretch(file, observation.offset)
        if not is_whole and start <= end:
            if start < end and (end <= since or start >= until):
                file.note("Left out, outside its observation's interval", event.origin)
                continue
            start, end = max(start, since) if since else start, min(end, until)
        for path, part in playlist.cut((start, end), event.media):
            label = event.label(file)
            yield Entry(path, event.origin, label, part, timed=True, columns=event.columns)

    if not any(event.behaviour.lower() == SCORED for event in events):
        parts = dict(playlist.cut(observation.scored))
        for path in playlist.paths:
            # An empty stretch marks a video as scored nowhere, unless another observation says so.
            stretch = None if is_whole else parts.get(path, NOWHERE)
            yield Entry(path, origin, SCORED, stretch, timed=True)
