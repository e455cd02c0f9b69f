"""BORIS exports: aggregated events, one row each, and tabular events, a row for START and STOP."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence

from vidspan.errors import InputError
from vidspan.labels.labelled import Stretch
from vidspan.labels.readers.entries import SCORED, Entry
from vidspan.labels.readers.formats.boris_observation import (
    Observation,
    Playlist,
    observed_interval,
    read_observations,
)
from vidspan.labels.readers.formats.events import NO_SUBJECT, Event, chosen_modifiers, paired
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.sheets import Table, column_key
from vidspan.labels.readers.times import TimeParser
from vidspan.labels.stretches import WHOLE

_NO_VALUE = ("", "NA", "None")
_NO_MEDIA = ("", "NA", "LIVE", "Not found")
_MEDIA = ("mediafilename", "mediafilepath", "mediafile", "video")
_CODED = ("codingduration", "observationduration", "totalduration")
_MODIFIER = re.compile(r"modifiers?\d*")
_PLAYER = re.compile(r"(?:^|\|)player #(\d+): ?", re.IGNORECASE)
_DATE_SECONDS = 10**8
_GIVE_PROJECT = "Give the .boris project in place of the export."


def find(file: LabelFile) -> Iterator[Entry] | None:
    tables = file.tables(_is_header)
    return _read(tables, file) if tables else None


def _is_header(keys: set[str]) -> bool:
    aggregated = {"starts", "stops", "observationid"} <= keys
    tabular = "time" in keys and not keys.isdisjoint(("status", "behaviortype"))
    return {"subject", "behavior"} <= keys and (aggregated or tabular)


def _read(tables: Sequence[Table], file: LabelFile) -> Iterator[Entry]:
    found = (rows.observation(file) for table in tables for rows in _observations(table))
    yield from read_observations(filter(None, found), file)


def _observations(table: Table) -> Iterator[_Exported]:
    above = [cells for cells in table.grid.head[: table.header_index] if len(cells) > 1]
    preamble = {column_key(cells[0]): cells[1] for cells in above}
    listed = [cells[1] for cells in above if column_key(cells[0]) == "player1" and cells[1]]
    modifiers = [key for key in map(column_key, table.header) if _MODIFIER.fullmatch(key)]
    times = ("starts", "stops", "time")
    parser = TimeParser(row.get(key, "") for _, row in table.records() for key in times)
    observations: dict[str, _Exported] = {}
    for where, row in table.records():
        name = row.get("observationid", preamble.get("observationid", ""))
        if name not in observations:
            observations[name] = _Exported(name, where, preamble | row, listed)
        observations[name].events.append(_event(where, row, modifiers, parser))
    if listed and not observations:
        yield _Exported(preamble.get("observationid", ""), table.origin, preamble, listed)
    yield from observations.values()


def _event(where: str, row: dict[str, str], modifiers: list[str], parser: TimeParser) -> Event:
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
    chosen = chosen_modifiers(row[key] for key in modifiers)
    media = next((row[key] for key in _MEDIA if key in row), "")
    subject = row["subject"] or NO_SUBJECT
    return Event(where, subject, row["behavior"], chosen, kind, start, end, media)


class _Exported:
    """The rows of one observation."""

    def __init__(self, name: str, origin: str, fields: dict[str, str], listed: list[str]) -> None:
        self.events: list[Event] = []
        self._name = name
        self._origin = origin
        self._fields = fields
        self._listed = listed

    def observation(self, file: LabelFile) -> Observation | None:
        events = paired(self.events, "BORIS, and export again over the whole observation")
        playlist = self._playlist(file, events)
        if playlist is None:
            file.note("Left out, an observation without a video", self._origin)
            return None
        offset = self._seconds("timeoffsets", "timeoffset")
        if offset is None:
            file.note(
                "The export states no time offset, so there is taken to be none (the .boris"
                " project states it)",
                file.name,
            )
        offset = offset or 0.0
        if events and events[0].start - offset > _DATE_SECONDS:
            raise InputError(
                f"{events[0].origin}: the times count from the date of each video, which an"
                f" export leaves out. {_GIVE_PROJECT}"
            )
        self._refuse_unnamed_videos(playlist, events, offset)
        interval = observed_interval(
            *(self._seconds(f"observationinterval{edge}") for edge in ("start", "stop"))
        )
        if interval == WHOLE[0] and not any(e.behaviour.lower() == SCORED for e in events):
            interval = self._coded(file, playlist, events, offset)
        return Observation(self._origin, playlist, events, offset, interval)

    def _refuse_unnamed_videos(
        self, playlist: Playlist, events: Sequence[Event], offset: float
    ) -> None:
        """An older export names only the videos in which an event starts."""
        named, total = playlist.seconds, self._seconds("totallength")
        if self._listed or "source" in self._fields or not named or not total:
            return
        if total > named + 1 and (last := events[-1]).start - offset > named + 1:
            raise InputError(
                f"{last.origin}: the event starts at {last.start - offset:g} s, but the videos"
                f" that the export names last {named:g} of the observation's {total:g} s, so"
                f" another one plays before it. {_GIVE_PROJECT}"
            )

    def _coded(
        self, file: LabelFile, playlist: Playlist, events: Sequence[Event], offset: float
    ) -> Stretch:
        """An export says for how long the coding went on, but not from when.

        What counts is the time that lies inside it wherever it began.
        """
        coded, total = self._seconds(*_CODED), playlist.seconds
        if coded is None or total is None or not events:
            return WHOLE[0]
        name = self._name or file.name
        stretches = [event.stretch(file, offset) for event in events]
        first, last = min(start for start, _ in stretches), max(end for _, end in stretches)
        if coded > total - 0.1:
            # BORIS exports from 0 to the media's length on a clock that includes the offset.
            if not offset or events[0].start < 0 or max(e.end for e in events) > total:
                return WHOLE[0]
            start = max(min(-offset, first), 0.0)
            end = max(total - offset, last) if offset > 0 else math.inf
            file.note(
                "An export over the full media duration lacks as much time as the offset, which"
                " does not count as scored (the .boris project has all of it)",
                f"{abs(offset):g} s in {name}",
            )
            return start, end
        start, end = min(total - coded, first), max(coded, last)
        file.note(
            "Only the coded part of an observation counts as scored (the .boris project states"
            " which part was observed)",
            f"{start:g} to {end:g} of {total:g} s in {name}",
        )
        if coded > last - first + 0.1:
            file.note(
                "An export has fewer events than were coded. If it was limited to an interval,"
                " the time outside would count as background, so give the .boris project",
                name,
            )
        return start, end

    def _playlist(self, file: LabelFile, events: list[Event]) -> Playlist | None:
        if not self._fields.get("observationtype", "media").lower().startswith("media"):
            return None
        _, *players = _PLAYER.split(self._fields.get("source", ""))
        if len(players) > 2 or self._fields.get("player2"):
            file.note("Left out, the videos of players after the first", self._origin)
        if players:
            names = players[1].rstrip("|").split(";")
        else:
            names = self._listed or list(dict.fromkeys(event.media for event in events))
        if not (names := [name.strip() for name in names if name.strip() not in _NO_MEDIA]):
            return None
        cells = self._fields.get("mediadurations", "").partition("|")[0].split(";")
        lengths = [self._number(cell) for cell in cells] if len(cells) == len(names) else []
        return Playlist(file, self._origin, names, lengths, self._seconds("totallength"))

    def _seconds(self, *keys: str) -> float | None:
        return self._number(next((self._fields[key] for key in keys if key in self._fields), ""))

    def _number(self, cell: str) -> float | None:
        return None if cell in _NO_VALUE else TimeParser(()).seconds(cell.strip(), self._origin)
