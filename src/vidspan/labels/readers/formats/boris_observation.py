"""A BORIS observation, from a project or an export, as entries on one clock."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from vidspan.labels.labelled import Stretch
from vidspan.labels.model import SUBJECT, Observation, Video
from vidspan.labels.readers import limits
from vidspan.labels.readers.details import places_in, with_uncoded
from vidspan.labels.readers.entries import SCORED, UNSCORED, Entry
from vidspan.labels.readers.formats.events import NO_SUBJECT, LoggedEvent
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.text import PartError
from vidspan.labels.stretches import WHOLE, around, subtract, union

_SLACK_SECONDS = 1.0
_LONG_SECONDS = 10
_EMPTY = "Not used to train or evaluate, since an observation without events may be uncoded"
_STOPPED = (
    "Coding is taken to stop with an observation's last event, since the rest is longer than"
    f" {_LONG_SECONDS} s and than any pause between its events, so the rest is not used to train or"
    " evaluate (if it was watched, set the observation's time interval in BORIS)"
)
_BETWEEN_SCANS = "With scan sampling, the time between scans is not used to train or evaluate"
_OUTSIDE = (
    "An export that does not cover the full media duration is used to train or evaluate only from"
    " its first event to its last (the .boris project has all of it)"
)


def playlist(
    file: LabelFile,
    origin: str,
    names: Sequence[str],
    lengths: Sequence[float | None],
    total: float | None = None,
) -> Observation:
    """`lengths` and `total` are as the file states them. The videos tell what it leaves out."""
    paths = [file.find_video(origin, name, moved=True) for name in names]
    if not lengths or None in lengths:
        lengths = [file.seconds_of(path) for path in paths]
    known = sum(filter(None, lengths))
    if total is not None and lengths.count(None) == 1:
        lengths = [max(total - known, 0.0) if length is None else length for length in lengths]
    elif total is not None and None not in lengths and abs(total - known) > _SLACK_SECONDS:
        file.note(
            "Times may be shifted, since an observation is not as long as the videos that it"
            " names (a recent BORIS exports the name and length of every video)",
            f"{total:g} s against {known:g} s in {origin}",
        )
    videos: list[Video] = []
    offset: float | None = 0.0
    for path, length in zip(paths, lengths, strict=True):
        if offset is None and file.seconds_of(path) is not None:
            raise PartError(
                f"{origin}: the times in {path.name} run on from {paths[lengths.index(None)]},"
                " which is missing or unreadable, so its length is unknown. Say where it is with"
                " --videos."
            )
        videos.append(Video(path, offset, length))
        offset = None if offset is None or length is None else round(offset + length, 9)
    return Observation(tuple(videos), stated_seconds=total if offset is None else offset)


@dataclass(frozen=True)
class Coding:
    origin: str
    observation: Observation
    events: Sequence[LoggedEvent]
    """States and points, without the time offset."""
    interval: Stretch
    """Events are cut to it."""
    is_cut_short: bool = False
    """Whether events before the first or after the last may be missing."""

    @property
    def subjects(self) -> set[str]:
        return {event.subject for event in self.events}

    @property
    def is_marked(self) -> bool:
        """Whether it says itself who was watched, and when."""
        marks = ((event.behaviour.lower(), event.end) for event in self.events)
        return any(mark[0] == SCORED or mark == (UNSCORED, 0) for mark in marks)


def observed_interval(start: float | None, end: float | None) -> Stretch:
    """BORIS states it without the offset, and with 0 for an open end."""
    return start or 0.0, end or math.inf


def read_codings(
    codings: Sequence[Coding], file: LabelFile, declared: Collection[str] = ()
) -> Iterator[Entry]:
    """`declared` are the subjects that the project lists.

    If one observation has them all, they are roles such as male and female, and one who did
    nothing in another observation was there all the same.
    """
    acting = [event.subject for coding in codings for event in coding.events]
    chosen = file.choose_tiers([*acting, *declared], "subject", merge=True)
    roles = {*acting, *declared} - {NO_SUBJECT}
    if not any(roles <= coding.subjects for coding in codings):
        roles = set()
    in_video: dict[Path, set[str]] = defaultdict(set)
    for coding in codings:
        for video in coding.observation.videos:
            in_video[video.path] |= coding.subjects
    for coding in codings:
        # An observation for each focal subject says nothing of the others.
        elsewhere = {s for v in coding.observation.videos for s in in_video[v.path]}
        present = (coding.subjects | (set() if coding.is_marked else roles - elsewhere)) & chosen
        if present or not coding.events or not elsewhere & chosen:
            yield from with_uncoded(_entries(coding, sorted(present), file))


def _entries(coding: Coding, subjects: Sequence[str], file: LabelFile) -> Iterator[Entry]:
    (places, variables), (since, until) = places_in(coding.observation.variables), coding.interval
    observation = replace(coding.observation, variables=variables)
    entry: Callable[..., Entry] = partial(
        Entry, observation.videos[0].path, timed=True, observation=observation, **places
    )
    for video in observation.videos:
        yield replace(entry(coding.origin), path=video.path)
    for subject in (subject for subject in subjects if subject != NO_SUBJECT):
        yield entry(coding.origin, columns=((SUBJECT, subject),))
    for event in (event for event in coding.events if event.subject in subjects):
        start, end = max(event.start, since) if since else event.start, min(event.end, until)
        if start < end or (event.start == start == end == event.end):
            yield event.entry(entry, (start, end))
        else:
            file.note("Left out, outside its observation's interval", event.origin)
    for stretch in subtract(WHOLE, [coding.interval]):
        yield entry(coding.origin, UNSCORED, stretch)
    for stretch, reason in _uncoded(coding, file):
        yield entry(coding.origin, UNSCORED, stretch, uncoded=reason)


def _uncoded(coding: Coding, file: LabelFile) -> Iterator[tuple[Stretch, str]]:
    """BORIS does not record how far a coder got. By default it analyses up to the last event."""
    if not coding.events:
        yield WHOLE[0], _EMPTY
        return
    point, observation = file.options.point_seconds, coding.observation
    busy = union(around(e.start, point) if e.end == e.start else e.stretch for e in coding.events)
    first, last = busy[0][0], busy[-1][1]
    end = min(coding.interval[1], observation.stated_seconds or last)
    pauses = [after[0] - before[1] for before, after in pairwise(busy)]
    is_open = coding.interval[1] == math.inf and not coding.is_marked
    if is_open and coding.is_cut_short:
        yield from ((each, _OUTSIDE) for each in subtract(WHOLE, [(first, last)]))
    elif is_open and end - last > max([_LONG_SECONDS, *pauses]):
        yield (last, math.inf), _STOPPED
    if every := observation.scan_seconds:
        limits.check_limit(coding.origin, int(end / every), limits.MAX_ROWS, "scans")
        # The player stops within a second of each scan's time, and the events are coded there.
        scans = {number: number * every for number in range(math.ceil(end / every))}
        for event in coding.events:
            if abs(event.start - (number := round(event.start / every)) * every) <= _SLACK_SECONDS:
                scans[number] = event.start
        seen = [around(time, point) for time in scans.values()]
        yield from ((each, _BETWEEN_SCANS) for each in subtract(WHOLE, seen))
