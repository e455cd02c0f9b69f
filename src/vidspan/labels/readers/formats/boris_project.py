"""A BORIS project, which unlike an export states every observation's interval and offset."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, FiniteFloat

from vidspan.labels.model import SUBJECT
from vidspan.labels.readers.documents import Items, shaped
from vidspan.labels.readers.entries import Entry, read_mark
from vidspan.labels.readers.formats.boris_observation import (
    Coding,
    observed_interval,
    playlist,
    read_codings,
)
from vidspan.labels.readers.formats.events import NO_SUBJECT, LoggedEvent, chosen_modifiers, paired
from vidspan.labels.readers.label_file import LabelFile, suffix_of
from vidspan.labels.readers.text import PartError


class _Behaviour(BaseModel):
    code: str
    type: str = Field(pattern="(?i)state|point")


class _Subject(BaseModel):
    name: str = ""


class _Variable(BaseModel):
    label: str = ""
    values: str = Field("", alias="possible values")


class _Project(BaseModel):
    subjects_conf: dict[str, _Subject] | None = None
    independent_variables: dict[str, _Variable] | None = None
    behaviors_conf: dict[str, _Behaviour]
    observations: dict[str, dict[str, Any]]


class _Media(BaseModel):
    length: dict[str, FiniteFloat] = {}
    media_creation_time: dict[str, FiniteFloat] = {}


class _Observation(BaseModel):
    file: dict[str, Items[str]]
    """By the number of the player."""
    events: Items[list[Any]] = []
    media_info: _Media = _Media()
    offset: FiniteFloat | None = Field(None, alias="time offset")
    interval: tuple[FiniteFloat | None, FiniteFloat | None] = Field(
        (0, 0), alias="observation time interval"
    )
    media_creation_date_as_offset: bool = False
    media_scan_sampling_duration: FiniteFloat = Field(0, ge=0)
    independent_variables: dict[str, str | int | float | None] | None = None


class _Event(NamedTuple):
    """A frame's number may follow."""

    time: FiniteFloat
    subject: str
    behaviour: str
    modifiers: str
    comment: str | None = ""


def find(file: LabelFile) -> Iterator[Entry] | None:
    fits = isinstance(file.json, dict) and {"observations", "behaviors_conf"} <= file.json.keys()
    return _read(file) if fits or suffix_of(file.path) == ".boris" else None


def _read(file: LabelFile) -> Iterator[Entry]:
    project = shaped(_Project, file.json, file.path)
    codes = [each.code.strip() for each in project.behaviors_conf.values()]
    subjects = [each.name.strip() for each in (project.subjects_conf or {}).values() if each.name]
    variables = (project.independent_variables or {}).values()
    file.ethogram = [code for code in codes if code and not read_mark(code)]
    file.listed = {v.label: [*map(str.strip, v.values.split(","))] for v in variables if v.label}
    file.listed[SUBJECT] = subjects
    is_state = {b.code: "state" in b.type.lower() for b in project.behaviors_conf.values()}
    codings = []
    for name, fields in project.observations.items():
        with file.or_left_out():
            codings += _coding(name, fields, is_state, file)
    yield from read_codings(codings, file, subjects)


def _coding(
    name: str, fields: dict[str, Any], is_state: dict[str, bool], file: LabelFile
) -> list[Coding]:
    where = f"{file.name}, observation {name}"
    is_media = fields.get("type") == "MEDIA" and fields.get("file")
    stated = shaped(_Observation, fields, where) if is_media else None
    if not stated or not (names := stated.file.get("1")):
        file.note("Left out, an observation without a video", where)
        return []
    if any(files for player, files in stated.file.items() if player != "1"):
        file.note("Left out, the videos of players after the first", where)
    given = (stated.independent_variables or {}).items()
    variables = ((key.strip(), str(value).strip()) for key, value in given if value is not None)
    observation = replace(
        playlist(file, where, names, [stated.media_info.length.get(name) for name in names]),
        name=name,
        variables=tuple(each for each in variables if all(each)),
        scan_seconds=stated.media_scan_sampling_duration or None,
    )
    events = paired(_events(stated, is_state, where), "BORIS")
    if stated.media_creation_date_as_offset:
        events = [_without_date(event, stated, names) for event in events]
    events = [event.earlier(stated.offset or 0.0) for event in events]
    return [Coding(where, observation, events, observed_interval(*stated.interval))]


def _events(stated: _Observation, is_state: dict[str, bool], where: str) -> Iterator[LoggedEvent]:
    """A project does not say which event starts a state and which stops it: they take turns."""
    events = []
    for number, fields in enumerate(stated.events, 1):
        origin = f"{where}, event {number}"
        time, subject, code, modifiers, comment = shaped(_Event, fields[:5], origin)
        if code not in is_state:
            raise PartError(
                f"{origin}: {code!r} is not in the ethogram, so it may be a state or a point"
                " event. Add it there in BORIS."
            )
        who, chosen = subject.strip() or NO_SUBJECT, chosen_modifiers([modifiers])
        events.append(LoggedEvent(origin, who, code, chosen, "POINT", time, time, comment or ""))
    turns: Counter[tuple[object, ...]] = Counter()
    for event in sorted(events, key=lambda event: event.start):
        key = event.subject, event.behaviour, event.modifiers
        turns[key] += 1
        kind = ("STOP", "START")[turns[key] % 2] if is_state[event.behaviour] else "POINT"
        yield replace(event, kind=kind, behaviour=event.behaviour.strip())


def _without_date(event: LoggedEvent, stated: _Observation, names: list[str]) -> LoggedEvent:
    """BORIS can add to each time the date at which the video on screen was made."""

    def playing(time: float) -> float:
        before = 0.0
        for name in names:
            made, length = stated.media_info.media_creation_time, stated.media_info.length
            if name not in made or name not in length:
                break
            if 0 <= time - (stated.offset or 0.0) - made[name] <= length[name]:
                return round(time - made[name] + before, 3)
            before += length[name]
        raise PartError(f"{event.origin}: by the dates of its videos, it lies in none of them.")

    return replace(event, start=playing(event.start), end=playing(event.end))
