"""From a study to each animal's bouts and the time in which it was watched."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from vidspan.inference.results.summary import SegmentTimes, scored_segments
from vidspan.labels.labelled import LabelledVideo, Segment, Stretch
from vidspan.labels.model import OBSERVATION, RATER, SUBJECT, Event, Observation, Recording
from vidspan.labels.notes import Notes
from vidspan.labels.readers.label_file import info_of
from vidspan.labels.stretches import intersect, reaches, shift, subtract, union
from vidspan.labels.writers.table import video_name
from vidspan.video.view import Crop

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNFAMILIAR = "unfamiliar"
PLACES = ("arena", "track")
"""The columns that tell apart the recordings of one video."""
# Programs differ by less on a video's length, and a coder by less on the time of a scan.
_SLACK_SECONDS = 1.0
_HAIR_SECONDS = 1e-8


class Moved(NamedTuple):
    """A trial's movement in one bin."""

    bin_start: float
    bin_end: float
    distance: float
    still_seconds: float
    tracked_seconds: float
    scored_seconds: float


@dataclass(frozen=True)
class Trial:
    """One subject, arena or track of an observation, as one rater scored it."""

    path: Path
    """Of its first video."""
    origin: str
    values: dict[str, str]
    """By the column's name in lower case, with `video`, `arena` and `track`."""
    scored: tuple[Stretch, ...]
    segments: SegmentTimes
    is_open: bool = False
    """Whether more time was scored after `scored`, in a video of unknown length."""
    unknown: Mapping[str, tuple[Stretch, ...]] = field(default_factory=dict)
    """By class, the scored time in which nobody looked for it."""
    same_scene_as: Path | None = None
    videos: Sequence[tuple[Path, float, float]] = ()
    """Each with the time from its start to the next one's, on the trial's clock."""
    crop: Crop | None = None
    moved: Sequence[Moved] = ()

    @property
    def place(self) -> tuple[str | None, ...]:
        return tuple(map(self.values.get, PLACES))

    @property
    def name(self) -> str:
        parts = self.path.name, *self.place, *map(self.values.get, (SUBJECT, RATER))
        return " ".join(dict.fromkeys(filter(None, parts)))

    def scored_for(self, label: str) -> tuple[Stretch, ...]:
        return subtract(self.scored, self.unknown[label]) if label in self.unknown else self.scored

    def since(self, zero: float) -> Trial:
        """On a clock that starts at this time."""
        return replace(
            self,
            scored=shift(self.scored, -zero),
            segments={label: shift(times, -zero) for label, times in self.segments.items()},
            unknown={label: shift(times, -zero) for label, times in self.unknown.items()},
            videos=[(path, start - zero, end - zero) for path, start, end in self.videos],
        )


def ethogram_of(
    rows: Iterable[tuple[str, str, Trial]], classes: Sequence[str], known: Sequence[str] = ()
) -> Figure:
    """Each row has its group and its name."""
    from vidspan.plots.ethogram import EthogramRow, ethogram

    drawn = [EthogramRow(a, b, t.scored, t.segments, t.unknown) for a, b, t in rows]
    return ethogram(drawn, classes, known)


def values_in(recording: Recording | LabelledVideo) -> dict[str, str]:
    values = {name.casefold(): value for name, value in recording.columns if value}
    fields = {name: getattr(recording, name) for name in (*PLACES, "group", "split", "crop")}
    # A variable called `group` is the user's treatment, whatever validation keeps together.
    return {name: str(value) for name, value in fields.items() if value} | values


def make_trials(
    observations: Sequence[Observation],
    table: Path,
    merge_gap: float,
    video_fps: float | None,
    notes: Notes,
    faults: list[object],
) -> list[Trial]:
    """Videos are named as a table at `table` would name them. Adds to `faults`."""
    trials = []
    for observation in sorted(observations, key=lambda each: each.videos[0].path.parts):
        path, filmed = observation.videos[0].path, union(_filmed(observation, video_fps))
        coded = [event for each in observation.recordings for event in each.events]
        if coded and filmed and all(event.start_seconds > filmed[-1][1] for event in coded):
            faults.append(
                f"{coded[0].origin}: every event of {path.name} comes after its end at"
                f" {filmed[-1][1]:g} s. Are the times in another unit, or has a spreadsheet taken"
                " minutes for hours?"
            )
            continue
        last = max((event.end_seconds for event in coded), default=0.0)
        videos = [(video.path, start, end) for video, start, end in observation.extents()]
        names = {"video": video_name(path, table)}
        names |= {OBSERVATION: observation.name, RATER: observation.rater}
        for recording in observation.recordings:
            values = {name: value for name, value in names.items() if value} | values_in(recording)
            values["video"] = names["video"]
            if UNFAMILIAR in map(str.casefold, recording.varying_columns):
                values[UNFAMILIAR] = "true"
            scored = intersect(recording.scored, filmed)
            trial = Trial(path, recording.origin, values, scored, {}, False, recording.unknown)
            where = f"{trial.name} ({recording.origin})"
            if not scored:
                notes.add("Left out, with no scored time", where)
                continue
            if scored[-1][1] == math.inf:
                notes.add(
                    "The video is missing or unreadable, so it is taken to end with its last"
                    " segment, and scored_seconds is left empty there (give --videos, or a [scored]"
                    " row)",
                    where,
                )
                scored = (*scored[:-1], (scored[-1][0], max(scored[-1][0], last)))
                trial = replace(trial, scored=scored, is_open=True)
            events = _as_scans(recording.events, observation.scan_seconds, notes, where)
            segments = segments_by_class(events, trial, merge_gap)
            trial = replace(trial, segments=segments, videos=videos, crop=recording.crop)
            trials.append(replace(trial, same_scene_as=observation.same_scene_as))
            _note_doubts(observation, recording, trials[-1], notes)
    return trials


def _filmed(observation: Observation, video_fps: float | None) -> Iterator[Stretch]:
    """The time on the observation's clock that its videos show."""
    for video, start, following in observation.extents():
        info = info_of(video.path, video_fps)
        end = start + (info.seconds if info else video.stated_seconds or math.inf)
        if end == following == math.inf:
            end = observation.stated_seconds or end
        end = following if end > following - _SLACK_SECONDS else round(end, 3)
        yield from subtract([(start, end)], shift(info.gaps if info else (), start))


def _as_scans(
    events: Sequence[Event], every: float | None, notes: Notes, where: str
) -> Iterator[Segment]:
    """What was seen at a scan stands for the time until the next, and is still counted singly."""
    for event in events:
        scan = round(event.start_seconds / every) * every if every else math.inf
        if every and event.is_point and abs(event.start_seconds - scan) <= _SLACK_SECONDS:
            notes.add("With scan sampling, each scan stands for the time until the next", where)
            yield Segment(scan, scan + every - _HAIR_SECONDS, event.label)
        else:
            yield event


def segments_by_class(
    events: Iterable[Segment], trial: Trial, merge_gap: float = 0.0
) -> SegmentTimes:
    by_label: dict[str, list[Segment]] = {}
    for event in events:
        by_label.setdefault(event.label, []).append(event)
    each = (scored_segments(by_label[name], trial.scored_for(name), merge_gap) for name in by_label)
    return {label: segments for found in each for label, segments in found.items()}


def _note_doubts(
    observation: Observation, recording: Recording, trial: Trial, notes: Notes
) -> None:
    where = f"{trial.name} ({recording.origin})"
    may_stop = any(end == math.inf for (_, end), _ in recording.uncoded)
    if recording.events and may_stop and not observation.scan_seconds:
        text = "Counted to the end of the video, although the coding may have stopped before it"
        notes.add(f"{text} (BORIS's time interval, or `end` in --recordings, says where)", where)
    if trial.values.get(UNFAMILIAR, "").casefold() == "true":
        notes.add("Unlike the videos that the model learnt from, so its bouts may be wrong", where)
    ends: dict[str, float] = {}
    joins = {video.offset_seconds for video in observation.videos[1:]}
    for one in recording.events:
        start, end = one.start_seconds, one.end_seconds
        if not reaches(
            trial.scored, math.nextafter(start, -math.inf), math.nextafter(end, math.inf)
        ):
            notes.add("Left out, outside the video or its scored time", one.origin)
        elif start <= ends.get(one.label, -math.inf) and start not in joins:
            notes.add("Segments of one class that overlap or touch count as one bout", one.origin)
        ends[one.label] = max(end, ends.get(one.label, end))
