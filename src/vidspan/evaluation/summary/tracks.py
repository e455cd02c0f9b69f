"""From labels to each animal's bouts and the time in which it was watched."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vidspan.inference.results.summary import Bouts, find_bouts
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.readers.entries import SUBJECT
from vidspan.labels.readers.label_file import seconds_of
from vidspan.labels.stretches import WHOLE, intersect, reaches
from vidspan.labels.writers.table import video_name

_NAMED = 5


class Notes:
    """What the user should know. Each kind is said once, with the first places that it concerns."""

    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}

    def add(self, text: str, place: str) -> None:
        self._places.setdefault(text, {})[place] = None

    def add_lookalikes(self, names: Iterable[str]) -> None:
        first: dict[str, str] = {}
        for name in names:
            if (other := first.setdefault("".join(name.casefold().split()), name)) != name:
                text = "Kept apart, although they differ only in case or spacing"
                self.add(text, f"{other!r} and {name!r}")

    def sentences(self) -> list[str]:
        return [
            f"{text}: {'; '.join([*places][:_NAMED])}"
            + (f"; and {len(places) - _NAMED} more." if len(places) > _NAMED else ".")
            for text, places in self._places.items()
        ]


@dataclass(frozen=True)
class Track:
    """One video, or one arena or subject of it."""

    path: Path
    origin: str
    values: dict[str, str]
    """By the column's name in lower case, with `video` and `arena`."""
    scored: tuple[Stretch, ...]
    bouts: Bouts
    is_open: bool = False
    """Whether more time was scored after `scored`, in a video of unknown length."""

    @property
    def name(self) -> str:
        parts = self.path.name, self.values.get("arena"), self.values.get(SUBJECT)
        return " ".join(dict.fromkeys(filter(None, parts)))

    def from_start(self) -> Track:
        """On a clock that starts with the scored time."""
        zero = self.scored[0][0]

        def moved(stretches: Iterable[Stretch]) -> tuple[Stretch, ...]:
            return tuple((round(a - zero, 6), round(b - zero, 6)) for a, b in stretches)

        bouts = {label: moved(own) for label, own in self.bouts.items()}
        return replace(self, scored=moved(self.scored), bouts=bouts)


def values_in(video: LabelledVideo) -> dict[str, str]:
    own = {"arena": video.arena, "group": video.group, "split": video.split, "crop": video.crop}
    values = {name.casefold(): value for name, value in video.columns if value}
    return values | {name: str(value) for name, value in own.items() if value}


def make_tracks(
    videos: Sequence[LabelledVideo], table: Path, merge_gap: float, notes: Notes
) -> list[Track]:
    """Videos are named as a table at `table` would name them."""
    lengths = {path: seconds_of(path) for path in {video.path for video in videos}}
    ends: dict[Path, float] = {}
    for video in videos:
        own = (one.end_seconds for one in video.segments or ())
        ends[video.path] = max([ends.get(video.path, 0.0), *own])
    tracks = []
    for video in videos:
        seconds = lengths[video.path] or video.stated_seconds
        where = f"{video.name} ({video.origin})"
        marked = WHOLE if video.scored is None else video.scored
        scored = intersect(marked, [(0.0, round(seconds, 3) if seconds else math.inf)])
        if not scored:
            notes.add("Left out, with no scored time", where)
            continue
        if is_open := scored[-1][1] == math.inf:
            notes.add(
                "The video is missing or unreadable, so it is taken to end with its last segment,"
                " and scored_seconds is left empty there (give --videos, or a [scored] row)",
                where,
            )
            scored = (*scored[:-1], (scored[-1][0], max(scored[-1][0], ends[video.path])))
        bouts = find_bouts(video.segments or (), scored, merge_gap)
        _note_losses(video, scored, notes)
        values = values_in(video) | {"video": video_name(video.path, table)}
        tracks.append(Track(video.path, video.origin, values, scored, bouts, is_open))
    return tracks


def natural(values: Iterable[str]) -> list[tuple[object, ...]]:
    """A key by which `day 2` comes before `day 10`, 0.25 before 0.5, and -2 before -1."""
    parts = (re.split(r"((?:(?<!\S)-)?\d+(?:\.\d+)?)", value.casefold()) for value in values)
    return [tuple(float(part) if n % 2 else part for n, part in enumerate(own)) for own in parts]


def _note_losses(video: LabelledVideo, scored: Sequence[Stretch], notes: Notes) -> None:
    ends: dict[str, float] = {}
    for one in video.segments or ():
        start, end = one.start_seconds, one.end_seconds
        if not reaches(scored, math.nextafter(start, -math.inf), math.nextafter(end, math.inf)):
            notes.add("Left out, outside the video or its scored time", one.origin)
        elif start <= ends.get(one.label, -math.inf):
            notes.add("Segments of one class that overlap or touch count as one bout", one.origin)
        ends[one.label] = max(end, ends.get(one.label, end))
