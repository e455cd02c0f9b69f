"""A study as its label files state it. Times are seconds on an observation's clock."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from vidspan.labels.labelled import Columns, Segment, Stretch
from vidspan.labels.stretches import WHOLE, clip, shift, subtract
from vidspan.video.view import Crop

SUBJECT, RATER, MODIFIERS, COMMENT = "subject", "rater", "modifiers", "comment"
SOURCE = "source"
"""The column that says which labels came from a model."""
OBSERVATION, OFFSET = "observation", "observation_offset"
"""The columns with which a table puts several videos on one clock."""
UNCODED = "uncoded"
"""The `SOURCE` of an unscored mark whose time does not train, but counts in a summary."""
_ENDINGS = ("", "id", " id", "_id", " name", "_name")
RATERS = (
    *(who + end for who in (RATER, "observer", "coder", "scorer", "annotator") for end in _ENDINGS),
    *(f"{how}{space}by" for how in ("scored", "coded") for space in " _"),
)
ACTORS = tuple(
    who + end
    for who in (SUBJECT, "animal", "individual", "participant", "actor", "mouse", "rat")
    for end in _ENDINGS
)
"""Columns by which a summary keeps two animals in one picture apart."""
OF_EVENTS = (MODIFIERS, COMMENT, SOURCE)
"""An empty cell in one of these is a value. In any other column it repeats the recording's."""


def cell(columns: Columns, *names: str) -> str:
    """The value under any of these names, which are in lower case."""
    return next((value for name, value in columns if name.casefold() in names), "")


@dataclass(frozen=True)
class Event(Segment):
    """Its `columns` hold its modifiers, comment and source. A whole video's label never ends."""

    is_point: bool = False


@dataclass(frozen=True)
class Recording:
    """One subject's part of an observation."""

    origin: str
    events: tuple[Event, ...] = ()
    scored: tuple[Stretch, ...] = WHOLE
    unknown: Mapping[str, tuple[Stretch, ...]] = field(default_factory=dict)
    """By class, the scored time in which nobody looked for it."""
    uncoded: tuple[tuple[Stretch, str], ...] = ()
    """Scored time that may lack its events, and so must not train, with the reason."""
    arena: str | None = None
    crop: Crop | None = None
    split: str | None = None
    group: str | None = None
    columns: Columns = ()
    """The user's columns that have one value for it."""
    varying_columns: tuple[str, ...] = ()
    track: str | None = None

    @property
    def subject(self) -> str:
        return cell(self.columns, SUBJECT)

    @property
    def coded(self) -> tuple[Stretch, ...]:
        uncoded = [stretch for stretch, _ in self.uncoded]
        return subtract(self.scored, uncoded) if uncoded else self.scored


@dataclass(frozen=True)
class Video:
    path: Path
    offset_seconds: float | None = 0.0
    """Where it begins on its observation's clock. None after a video of unknown length."""
    stated_seconds: float | None = None
    """Its length, where the label file says."""


@dataclass(frozen=True, eq=False)
class Observation:
    """Videos that play in turn on one clock, as one rater scored them."""

    videos: tuple[Video, ...]
    name: str = ""
    variables: Columns = ()
    """They are also among the `columns` of its recordings."""
    scan_seconds: float | None = None
    """With scan sampling, the time from one look to the next."""
    stated_seconds: float | None = None
    same_scene_as: Path | None = None
    """For a further camera's view, the first one's video."""
    rater: str = ""
    recordings: tuple[Recording, ...] = ()

    def extents(self) -> Iterator[tuple[Video, float, float]]:
        """Each video with a known place, and the time from its start to the next one's."""
        placed = [(v, v.offset_seconds) for v in self.videos if v.offset_seconds is not None]
        ends = [*(start for _, start in placed[1:]), math.inf]
        return ((video, start, end) for (video, start), end in zip(placed, ends, strict=True))

    def by_video(self) -> Iterator[tuple[Video, Recording]]:
        """Each recording cut at the joins, in each video's own time.

        What comes after a video of unknown length stays with that video, which is missing anyway.
        """
        extents = list(self.extents())
        starts = [start for _, start, _ in extents]
        for whole in self.recordings:
            if starts == [0] and len(self.videos) == 1:
                yield self.videos[0], whole
                continue
            for (video, *extent), events in zip(extents, _cut(whole.events, starts), strict=True):
                unknown = {name: _inside(times, *extent) for name, times in whole.unknown.items()}
                uncoded = [
                    (s, why) for stretch, why in whole.uncoded for s in _inside([stretch], *extent)
                ]
                yield (
                    video,
                    replace(
                        whole,
                        events=tuple(events),
                        scored=_inside(whole.scored, *extent),
                        unknown={name: times for name, times in unknown.items() if times},
                        uncoded=tuple(uncoded),
                    ),
                )
            for video in self.videos[len(extents) :]:
                yield video, replace(whole, events=(), scored=(), unknown={}, uncoded=())


@dataclass(frozen=True)
class Fault:
    """A row, observation or file that is left out."""

    path: Path
    origin: str
    problem: str
    arena: str | None = None
    track: str | None = None

    def __str__(self) -> str:
        return f"{self.origin}: {self.problem}."


@dataclass(frozen=True)
class Study:
    classes: tuple[str, ...]
    """All that its sources know, though some may never occur."""
    observations: tuple[Observation, ...]
    has_segments: bool = True
    faults: tuple[Fault, ...] = ()
    notes: tuple[str, ...] = ()
    """What was joined or left out while reading, in sentences."""
    video_fps: float | None = None
    """The `--video-fps` by which its times count."""


def _inside(stretches: Sequence[Stretch], start: float, end: float) -> tuple[Stretch, ...]:
    inside = clip(stretches, [(start, end)])
    return WHOLE if inside == ((start, end),) else shift(inside, -start)


def _cut(events: Sequence[Event], starts: Sequence[float]) -> list[list[Event]]:
    parts: list[list[Event]] = [[] for _ in starts]
    for event in events:
        first = max(bisect_right(starts, event.start_seconds) - 1, 0)
        last = max(bisect_left(starts, event.end_seconds) - 1, first)
        for index in range(first, last + 1):
            since = event.start_seconds if index == first else starts[index]
            until = event.end_seconds if index == last else starts[index + 1]
            ((start, end),) = shift([(since, until)], -starts[index])
            parts[index].append(replace(event, start_seconds=start, end_seconds=end))
    return parts
