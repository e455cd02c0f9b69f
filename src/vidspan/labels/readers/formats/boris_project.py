"""A BORIS project, which unlike an export states every observation's interval and offset."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, FiniteFloat

from vidspan.errors import InputError
from vidspan.labels.readers.documents import Items, shaped
from vidspan.labels.readers.entries import Entry
from vidspan.labels.readers.formats.boris_observation import (
    Observation,
    Playlist,
    observed_interval,
    read_observations,
)
from vidspan.labels.readers.formats.events import NO_SUBJECT, Event, chosen_modifiers, paired
from vidspan.labels.readers.label_file import LabelFile


class _Behaviour(BaseModel):
    code: str
    type: str = Field(pattern="(?i)state|point")


class _Project(BaseModel):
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


class _Event(NamedTuple):
    """A comment and a frame's number may follow."""

    time: FiniteFloat
    subject: str
    behaviour: str
    modifiers: str


def find(file: LabelFile) -> Iterator[Entry] | None:
    fits = isinstance(file.json, dict) and {"observations", "behaviors_conf"} <= file.json.keys()
    return _read(file) if fits or file.path.suffix.lower() == ".boris" else None


def _read(file: LabelFile) -> Iterator[Entry]:
    project = shaped(_Project, file.json, file.path)
    yield from read_observations(_observations(project, file), file)


def _observations(project: _Project, file: LabelFile) -> Iterator[Observation]:
    is_state = {b.code: "state" in b.type.lower() for b in project.behaviors_conf.values()}
    for name, fields in project.observations.items():
        where = f"{file.name}, observation {name}"
        is_media = fields.get("type") == "MEDIA" and fields.get("file")
        stated = shaped(_Observation, fields, where) if is_media else None
        if not stated or not (names := stated.file.get("1")):
            file.note("Left out, an observation without a video", where)
            continue
        if not stated.events:
            file.note("Left out, an observation without events", where)
            continue
        if any(files for player, files in stated.file.items() if player != "1"):
            file.note("Left out, the videos of players after the first", where)
        lengths = [stated.media_info.length.get(name) for name in names]
        playlist = Playlist(file, where, names, lengths, None)
        events = paired(_events(stated, is_state, where), "BORIS")
        if stated.media_creation_date_as_offset:
            events = [_without_date(event, stated, names) for event in events]
        interval = observed_interval(*stated.interval)
        yield Observation(where, playlist, events, stated.offset or 0.0, interval)


def _events(stated: _Observation, is_state: dict[str, bool], where: str) -> Iterator[Event]:
    """A project does not say which event starts a state and which stops it: they take turns."""
    events = []
    for number, fields in enumerate(stated.events, 1):
        origin = f"{where}, event {number}"
        time, subject, code, modifiers = shaped(_Event, fields[:4], origin)
        if code not in is_state:
            raise InputError(
                f"{origin}: {code!r} is not in the ethogram, so it may be a state or a point"
                " event. Add it there in BORIS."
            )
        chosen = chosen_modifiers([modifiers])
        events.append(Event(origin, subject or NO_SUBJECT, code, chosen, "POINT", time, time))
    turns: Counter[tuple[object, ...]] = Counter()
    for event in sorted(events, key=lambda event: event.start):
        key = event.subject, event.behaviour, event.modifiers
        turns[key] += 1
        kind = "START" if turns[key] % 2 else "STOP"
        yield replace(event, kind=kind) if is_state[event.behaviour] else event


def _without_date(event: Event, stated: _Observation, names: list[str]) -> Event:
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
        raise InputError(f"{event.origin}: by the dates of its videos, it lies in none of them.")

    return replace(event, start=playing(event.start), end=playing(event.end))
