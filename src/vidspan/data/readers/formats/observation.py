"""A BORIS observation, from a project or an export, as labels of the videos that it plays."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vidspan.data.labelled import Stretch
from vidspan.data.readers.entries import NOWHERE, SCORED, Entry
from vidspan.data.readers.formats.events import Event
from vidspan.data.readers.formats.playlist import Playlist
from vidspan.data.readers.source import Source
from vidspan.data.stretches import WHOLE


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


def read_observations(observations: Iterable[Observation], source: Source) -> Iterator[Entry]:
    seen: set[Path] = set()
    for observation in observations:
        videos = set(observation.playlist.paths)
        for video in sorted(videos & seen):
            source.notes.add("Several observations of one video are added together", video)
        seen |= videos
        yield from _entries(observation, source)


def _entries(observation: Observation, source: Source) -> Iterator[Entry]:
    origin, playlist, events = observation.origin, observation.playlist, observation.events
    chosen = source.tiers.choose(source.path, (e.subject for e in events), "subject", merge=True)
    # The videos of one observation are one recording, which validation must not divide.
    group = playlist.paths[0].stem if len(playlist.paths) > 1 else None
    for path in playlist.paths:
        yield Entry(path, origin, timed=True, group=group)

    is_whole = observation.scored == WHOLE[0]
    since, until = observation.scored
    for event in events:
        if event.subject not in chosen:
            continue
        start, end = event.stretch(source, observation.offset)
        if not is_whole and start <= end:
            if start < end and (end <= since or start >= until):
                source.notes.add("Left out, outside its observation's interval", event.origin)
                continue
            start, end = max(start, since) if since else start, min(end, until)
        for path, part in playlist.cut((start, end), event.media):
            label = event.label(source)
            yield Entry(path, event.origin, label, part, timed=True, columns=event.columns)

    if not any(event.behaviour.lower() == SCORED for event in events):
        parts = dict(playlist.cut(observation.scored))
        for path in playlist.paths:
            # An empty stretch marks a video as scored nowhere, unless another observation says so.
            stretch = None if is_whole else parts.get(path, NOWHERE)
            yield Entry(path, origin, SCORED, stretch, timed=True)
