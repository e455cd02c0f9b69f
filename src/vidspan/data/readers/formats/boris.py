"""BORIS exports: aggregated events, one row each, and tabular events, a row for START and STOP."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vidspan.data.labelled import Stretch
from vidspan.data.readers.entries import NOWHERE, SCORED, Entry
from vidspan.data.readers.formats.playlist import Playlist
from vidspan.data.readers.sheets import Table, column_key
from vidspan.data.readers.source import Source
from vidspan.data.readers.times import TimeParser
from vidspan.errors import InputError

_NO_SUBJECT = "No focal subject"
_NO_VALUE = ("", "NA", "None")
_NO_MEDIA = ("", "NA", "LIVE", "Not found")
_MEDIA = ("mediafilename", "mediafilepath", "mediafile", "video")
_CODED = ("codingduration", "observationduration", "totalduration")
_MODIFIER = re.compile(r"modifiers?\d*")
_PLAYER = re.compile(r"(?:^|\|)player #(\d+): ?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class _Event:
    """Times are seconds on the observation's clock, which runs on from one video to the next."""

    origin: str
    subject: str
    behaviour: str
    modifiers: tuple[str, ...]
    kind: str
    start: float
    end: float
    media: str


def is_header(keys: set[str]) -> bool:
    aggregated = {"starts", "stops", "observationid"} <= keys
    tabular = "time" in keys and not keys.isdisjoint(("status", "behaviortype"))
    return {"subject", "behavior"} <= keys and (aggregated or tabular)


def read_boris(tables: Sequence[Table], source: Source) -> Iterator[Entry]:
    seen: set[Path] = set()
    for table in tables:
        for observation in _observations(table):
            videos = set()
            for entry in observation.entries(source):
                videos.add(entry.path)
                yield entry
            for video in sorted(videos & seen):
                source.notes.add("Several observations of one video are added together", video)
            seen |= videos


def _observations(table: Table) -> Iterator[_Observation]:
    above = [cells for cells in table.grid.head[: table.header_index] if len(cells) > 1]
    preamble = {column_key(cells[0]): cells[1] for cells in above}
    listed = [cells[1] for cells in above if column_key(cells[0]) == "player1" and cells[1]]
    modifiers = [key for key in map(column_key, table.header) if _MODIFIER.fullmatch(key)]
    times = ("starts", "stops", "time")
    parser = TimeParser(row.get(key, "") for _, row in table.records() for key in times)
    observations: dict[str, _Observation] = {}
    for where, row in table.records():
        name = row.get("observationid", preamble.get("observationid", ""))
        if name not in observations:
            observations[name] = _Observation(name, where, preamble | row, listed)
        observations[name].events.append(_event(where, row, modifiers, parser))
    if listed and not observations:
        yield _Observation(preamble.get("observationid", ""), table.origin, preamble, listed)
    yield from observations.values()


def _event(where: str, row: dict[str, str], modifiers: list[str], parser: TimeParser) -> _Event:
    if not row["behavior"]:
        raise InputError(f"{where}: the behaviour is empty.")
    if "starts" in row and "stops" in row:
        start, end = (parser.seconds(row[key], where) for key in ("starts", "stops"))
        kind = row.get("behaviortype", "").upper() or ("POINT" if start == end else "STATE")
        kinds = ["STATE", "POINT"]
    else:
        start = end = parser.seconds(row["time"], where)
        # In the older layout, `Status` is last. In the newer, it can only be a user's variable.
        kind = row["behaviortype" if "behaviortype" in row else "status"].upper()
        kinds = ["START", "STOP", "POINT"]
    if kind not in kinds:
        raise InputError(f"{where}: the type of event is {kind!r}, none of {', '.join(kinds)}.")
    values = (value.strip() for key in modifiers for value in row[key].split("|"))
    chosen = tuple(value for value in values if value not in ("", "None"))
    media = next((row[key] for key in _MEDIA if key in row), "")
    subject = row["subject"] or _NO_SUBJECT
    return _Event(where, subject, row["behavior"], chosen, kind, start, end, media)


def _paired(events: Sequence[_Event]) -> list[_Event]:
    """States and points in order of time, with each START joined to its STOP."""
    done = []
    running: dict[tuple[str, str], dict[tuple[str, ...], _Event]] = defaultdict(dict)
    for event in sorted(events, key=lambda event: event.start):
        started = running[event.subject, event.behaviour]
        if event.kind == "START":
            if event.modifiers in started:
                raise _unpaired(started[event.modifiers], "STOP")
            started[event.modifiers] = event
        elif event.kind == "STOP":
            # A STOP need not repeat the modifiers of its START.
            key = next(iter(started)) if len(started) == 1 else event.modifiers
            if key not in started:
                raise _unpaired(event, "START")
            done.append(replace(started.pop(key), kind="STATE", end=event.start))
        else:
            done.append(event)
    for started in running.values():
        for event in started.values():
            raise _unpaired(event, "STOP")
    return sorted(done, key=lambda event: event.start)


def _unpaired(event: _Event, missing: str) -> InputError:
    return InputError(
        f"{event.origin}: the {event.kind} of {event.behaviour!r} ({event.subject}) has no"
        f" {missing}. Fix the unpaired events in BORIS and export again."
    )


class _Observation:
    def __init__(self, name: str, origin: str, fields: dict[str, str], listed: list[str]) -> None:
        self.events: list[_Event] = []
        self._name = name
        self._origin = origin
        self._fields = fields
        self._listed = listed

    def entries(self, source: Source) -> Iterator[Entry]:
        events = _paired(self.events)
        playlist = self._playlist(source, events)
        if playlist is None:
            source.notes.add("Left out, an observation without a video", self._origin)
            return
        subjects = (event.subject for event in events)
        chosen = source.tiers.choose(source.path, subjects, "subject", merge=True)
        # The videos of one observation are one recording, which validation must not divide.
        group = playlist.paths[0].stem if len(playlist.paths) > 1 else None
        for path in playlist.paths:
            yield Entry(path, self._origin, timed=True, group=group)

        offset = self._seconds("timeoffsets") or 0.0
        stretches = []
        for event in events:
            start, end = event.start - offset, event.end - offset
            stretches.append(source.around(start) if event.kind == "POINT" else (start, end))
            if event.subject in chosen:
                label = event.behaviour
                if source.options.modifiers and event.modifiers:
                    label += f" ({', '.join(event.modifiers)})"
                for path, part in playlist.cut(stretches[-1], event.media):
                    yield Entry(path, event.origin, label, part, timed=True)
        if not any(event.behaviour.lower() == SCORED for event in events):
            yield from self._scored(source, playlist, stretches)

    def _scored(
        self, source: Source, playlist: Playlist, stretches: list[Stretch]
    ) -> Iterator[Entry]:
        """An export says for how long the coding went on, but not from when.

        What counts is the time that lies inside it wherever it began.
        """
        coded, total = self._seconds(*_CODED), playlist.seconds
        if coded is None or total is None or not stretches or coded > total - 0.1:
            yield from (Entry(path, self._origin, SCORED, timed=True) for path in playlist.paths)
            return
        start = min(total - coded, *(start for start, _ in stretches))
        end = max(coded, *(end for _, end in stretches))
        source.notes.add(
            "Only the coded part of an observation counts as scored (export it over the full"
            " media duration to count all of it)",
            f"{start:g} to {end:g} of {total:g} s in {self._name or source.path.name}",
        )
        parts = dict(playlist.cut((start, end)))
        for path in playlist.paths:
            # An empty stretch marks a video as scored nowhere, unless another observation says so.
            yield Entry(path, self._origin, SCORED, parts.get(path, NOWHERE), timed=True)

    def _playlist(self, source: Source, events: list[_Event]) -> Playlist | None:
        if not self._fields.get("observationtype", "media").lower().startswith("media"):
            return None
        _, *players = _PLAYER.split(self._fields.get("source", ""))
        if len(players) > 2 or self._fields.get("player2"):
            source.notes.add("Left out, the videos of players after the first", self._origin)
        if players:
            names = players[1].rstrip("|").split(";")
        else:
            names = self._listed or list(dict.fromkeys(event.media for event in events))
        if not (names := [name.strip() for name in names if name.strip() not in _NO_MEDIA]):
            return None
        cells = self._fields.get("mediadurations", "").partition("|")[0].split(";")
        lengths = [self._number(cell) for cell in cells] if len(cells) == len(names) else []
        return Playlist(source, self._origin, names, lengths, self._seconds("totallength"))

    def _seconds(self, *keys: str) -> float | None:
        return self._number(next((self._fields[key] for key in keys if key in self._fields), ""))

    def _number(self, cell: str) -> float | None:
        return None if cell in _NO_VALUE else TimeParser(()).seconds(cell.strip(), self._origin)
