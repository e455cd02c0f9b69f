"""BORIS exports: aggregated events, one row each, and tabular events, a row for START and STOP."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile

from vidspan.labels.labelled import Columns
from vidspan.labels.model import Observation
from vidspan.labels.readers.entries import Entry
from vidspan.labels.readers.formats.boris_observation import (
    Coding,
    observed_interval,
    playlist,
    read_codings,
)
from vidspan.labels.readers.formats.events import (
    NO_SUBJECT,
    LoggedEvent,
    chosen_modifiers,
    joined_comments,
    paired,
)
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.named_tables import named_tables
from vidspan.labels.readers.other_times import precision
from vidspan.labels.readers.sheets import Table, column_key
from vidspan.labels.readers.text import PartError
from vidspan.labels.readers.times import TimeParser
from vidspan.labels.stretches import WHOLE

_NO_VALUE = ("", "NA", "None")
_NO_MEDIA = ("", "NA", "LIVE", "Not found")
_MEDIA = ("mediafilename", "mediafilepath", "mediafile", "video")
_CODED = ("codingduration", "observationduration", "totalduration")
_MODIFIER = re.compile(r"modifiers?\d*")
_PLAYER = re.compile(r"(?:^|\|)player #(\d+): ?", re.IGNORECASE)
_FPS = ("fps", "fpsframes")
_DATE_SECONDS = 10**8
_GIVE_PROJECT = "Give the .boris project in place of the export."


def find(file: LabelFile) -> Iterator[Entry] | None:
    tables = file.tables(_is_header)
    return _read(tables, file) if tables and not named_tables(file) else None


def _is_header(keys: set[str]) -> bool:
    aggregated = {"starts", "stops", "observationid"} <= keys
    tabular = "time" in keys and not keys.isdisjoint(("status", "behaviortype"))
    return {"subject", "behavior"} <= keys and (aggregated or tabular)


def _read(tables: Sequence[Table], file: LabelFile) -> Iterator[Entry]:
    codings = []
    for exported in (each for table in tables for each in _observations(table, file)):
        with file.or_left_out():
            codings += exported.coding(file)
    yield from read_codings(codings, file)


def _observations(table: Table, file: LabelFile) -> Iterator[_Exported]:
    above = [cells for cells in table.grid.head[: table.header_index] if len(cells) > 1]
    preamble = {column_key(cells[0]): cells[1] for cells in reversed(above)}
    listed = [cells[1] for cells in above if column_key(cells[0]) == "player1" and cells[1]]
    keys = [*map(column_key, table.header)]
    times = [index for index, key in enumerate(keys) if key in ("starts", "stops", "time")]
    parser = TimeParser(cells[index] for cells in table.cells() for index in times)
    # The variables stand in the preamble, or in the columns between the frame rate and the subject.
    stated = [*dropwhile(lambda cells: column_key(cells[0]) != "variable", above)][1:]
    last = len(keys) - 1 - keys[::-1].index("subject")
    of_variables = range(next((n + 1 for n, key in enumerate(keys) if key in _FPS), last), last)
    observations: dict[str, _Exported] = {}
    for where, cells in table.rows(file.faults):
        row = {key: cells[index] for index, key in enumerate(keys) if index not in of_variables}
        name = " ".join(row.get("observationid", preamble.get("observationid", "")).split())
        if name not in observations:
            pairs = [*stated, *((table.header[index], cells[index]) for index in of_variables)]
            variables = tuple((a, b) for a, b, *_ in pairs if a and b not in ("", "NA"))
            observations[name] = _Exported(name, where, preamble | row, listed, variables)
        observations[name].add(where, row, parser)
    if listed and not observations:
        variables = tuple((a, b) for a, b, *_ in stated if a and b)
        yield _Exported(
            preamble.get("observationid", ""), table.origin, preamble, listed, variables
        )
    yield from observations.values()


def _event(where: str, row: dict[str, str], parser: TimeParser) -> LoggedEvent:
    if not row["behavior"]:
        raise PartError(f"{where}: the behaviour is empty.")
    if "starts" in row and "stops" in row:
        start, end = (parser.seconds(row[key], where) for key in ("starts", "stops"))
        kind = row.get("behaviortype", "").upper() or ("POINT" if start == end else "STATE")
        kinds = ["STATE", "POINT"]
        if kind == "STATE" and (length := row.get("durations", "")) not in _NO_VALUE:
            slack = 2 * max(map(precision, (length, row["starts"], row["stops"])))
            if abs(parser.seconds(length, where) - (end - start)) > slack:
                raise PartError(
                    f"{where}: the times do not agree: the event is from {start:g} to {end:g} s,"
                    f" but its duration is {length}. Correct one of them."
                )
    else:
        start = end = parser.seconds(row["time"], where)
        kind = row["behaviortype" if "behaviortype" in row else "status"].upper()
        kinds = ["START", "STOP", "POINT"]
    if kind not in kinds:
        raise PartError(f"{where}: the type of event is {kind!r}, none of {', '.join(kinds)}.")
    if end < start:
        raise PartError(f"{where}: the event from {start:g} to {end:g} s is reversed.")
    chosen = chosen_modifiers(cell for key, cell in row.items() if _MODIFIER.fullmatch(key))
    comment = joined_comments(*(cell for key, cell in row.items() if key.startswith("comment")))
    subject = row["subject"] or NO_SUBJECT
    return LoggedEvent(where, subject, row["behavior"], chosen, kind, start, end, comment)


class _Exported:
    """The rows of one observation."""

    def __init__(
        self, name: str, origin: str, fields: dict[str, str], listed: list[str], variables: Columns
    ) -> None:
        self._name, self._origin, self._fields = name, origin, fields
        self._listed, self._variables = listed, variables
        self._events: list[LoggedEvent] = []
        self._faults: list[str] = []
        self._media: dict[str, None] = {}

    def add(self, where: str, row: dict[str, str], parser: TimeParser) -> None:
        self._media[next((row[key] for key in _MEDIA if key in row), "")] = None
        try:
            self._events.append(_event(where, row, parser))
        except PartError as error:
            self._faults.append(str(error))

    def coding(self, file: LabelFile) -> list[Coding]:
        file.faults += self._faults
        events = paired(self._events, "BORIS, and export again over the whole observation")
        if self._faults and not events:
            return []
        if not (observation := self._playlist(file)):
            file.note("Left out, an observation without a video", self._origin)
            return []
        offset = self._seconds("timeoffsets", "timeoffset")
        if offset is None:
            file.note(
                "The export states no time offset, so there is taken to be none (the .boris"
                " project states it)",
                file.name,
            )
        events = [event.earlier(offset or 0.0) for event in events]
        if events and events[0].start > _DATE_SECONDS:
            raise PartError(
                f"{events[0].origin}: the times count from the date of each video, which an"
                f" export leaves out. {_GIVE_PROJECT}"
            )
        self._refuse_unnamed_videos(observation, events)
        interval = observed_interval(
            *(self._seconds(f"observationinterval{edge}") for edge in ("start", "stop"))
        )
        observation = replace(observation, name=self._name, variables=self._variables)
        coding = Coding(self._origin, observation, events, interval)
        return [self._as_exported(coding, offset or 0.0, file) if interval == WHOLE[0] else coding]

    def _refuse_unnamed_videos(self, found: Observation, events: Sequence[LoggedEvent]) -> None:
        """An older export names only the videos in which an event starts."""
        named, total = found.stated_seconds, self._seconds("totallength")
        if self._listed or "source" in self._fields or not named or not total:
            return
        if total > named + 1 and (last := events[-1]).start > named + 1:
            raise PartError(
                f"{last.origin}: the event starts at {last.start:g} s, but the videos that the"
                f" export names last {named:g} of the observation's {total:g} s, so another one"
                f" plays before it. {_GIVE_PROJECT}"
            )

    def _as_exported(self, coding: Coding, offset: float, file: LabelFile) -> Coding:
        """An export says how much time it covers, but not from when."""
        coded, total = self._seconds(*_CODED), coding.observation.stated_seconds
        if coded is None or total is None or not coding.events:
            return coding
        name = self._name or file.name
        first, last = coding.events[0].start, max(event.end for event in coding.events)
        if coded <= total - 0.1:
            if coded > last - first + 0.1:
                file.note(
                    "An export has fewer events than were coded. If it was limited to an interval,"
                    " a summary would count the time outside, so give the .boris project",
                    name,
                )
            return replace(coding, is_cut_short=True)
        # BORIS exports from 0 to the media's length on a clock that includes the offset.
        if not offset or first + offset < 0 or last + offset > total:
            return coding
        file.note(
            "An export over the full media duration lacks as much time as the offset, which does"
            " not count as scored (the .boris project has all of it)",
            f"{abs(offset):g} s in {name}",
        )
        end = max(total - offset, last) if offset > 0 else math.inf
        return replace(coding, interval=(max(min(-offset, first), 0.0), end))

    def _playlist(self, file: LabelFile) -> Observation | None:
        if not self._fields.get("observationtype", "media").lower().startswith("media"):
            return None
        _, *players = _PLAYER.split(self._fields.get("source", ""))
        if len(players) > 2 or self._fields.get("player2"):
            file.note("Left out, the videos of players after the first", self._origin)
        names = players[1].rstrip("|").split(";") if players else self._listed or [*self._media]
        if not (names := [name.strip() for name in names if name.strip() not in _NO_MEDIA]):
            return None
        cells = self._fields.get("mediadurations", "").partition("|")[0].split(";")
        lengths = [self._number(cell) for cell in cells] if len(cells) == len(names) else []
        return playlist(file, self._origin, names, lengths, self._seconds("totallength"))

    def _seconds(self, *keys: str) -> float | None:
        return self._number(next((self._fields[key] for key in keys if key in self._fields), ""))

    def _number(self, cell: str) -> float | None:
        return None if cell in _NO_VALUE else TimeParser(()).seconds(cell.strip(), self._origin)
