"""The event log that Noldus's The Observer XT exports: a row for each start, stop and point."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from vidspan.labels.model import Observation, Video
from vidspan.labels.readers.entries import Entry
from vidspan.labels.readers.formats.events import NO_SUBJECT, LoggedEvent, chosen_modifiers, paired
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.named_tables import named_tables
from vidspan.labels.readers.other_times import precision
from vidspan.labels.readers.sheets import Table, column_key
from vidspan.labels.readers.text import PartError
from vidspan.labels.readers.times import TimeParser

_TIMES = ("timerelativesf", "timerelativehmsf", "timerelativehms")
_KINDS = {"state start": "START", "state stop": "STOP", "point": "POINT", "state point": "POINT"}
_FIXED = re.compile(
    r"date.*|time(?:absolute|relative).*|duration.*|observation|eventlog|subject|behavior|eventtype|comment|modifier.*|"
)
_MODIFIER = re.compile(r"modifier\d*")


def find(file: LabelFile) -> Iterator[Entry] | None:
    tables = file.tables(lambda keys: {"behavior", "eventtype"} <= keys and bool(keys & {*_TIMES}))
    return _read(tables, file) if tables and not named_tables(file) else None


def _read(tables: Sequence[Table], file: LabelFile) -> Iterator[Entry]:
    logs: dict[tuple[str, str], list[LoggedEvent]] = defaultdict(list)
    variables = {}
    for table in tables:
        keys = (*_TIMES, "durationsf")
        parser = TimeParser(row.get(key, "") for _, row in table.records([]) for key in keys)
        user_columns = {
            name: key for name in table.header if not _FIXED.fullmatch(key := column_key(name))
        }
        for where, row in table.records(file.faults):
            if not row["behavior"]:
                file.note("Left out, an event without a behaviour", where)
                continue
            name = row.get("observation", "").replace("\xa0", " ") or file.path.stem
            variables[name] = tuple(
                (title, row[key]) for title, key in user_columns.items() if row[key]
            )
            with file.or_left_out():
                event = _event(where, row, parser)
                logs[name, row.get("eventlog", "")].append(event)
    file.note("Each observation is taken to start with the video of its name", file.name)
    observations: dict[tuple[str, str], Observation] = {}
    used: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for (name, log), events in logs.items():
        with file.or_left_out():
            if not any(event.kind == "STOP" for event in events):
                # An export may keep just the starts, each with its duration.
                events = [replace(e, kind="STATE") if e.end > e.start else e for e in events]
            events = paired(events, "The Observer, and export again")
            # A further log adds other subjects or behaviours, or else is another rater's.
            seen = {(event.subject, event.behaviour) for event in events}
            place = name, log if seen & used[name] else ""
            used[name] |= seen
            path = file.find_video(events[0].origin, name)
            first = Observation((Video(path),), " ".join(place).strip(), variables[name])
            entry = partial(
                Entry, path, timed=True, observation=observations.setdefault(place, first)
            )
            yield entry(events[0].origin)
            chosen = file.choose_tiers((e.subject for e in events), "subject", merge=True)
            yield from (e.entry(entry, e.stretch) for e in events if e.subject in chosen)


def _event(where: str, row: dict[str, str], parser: TimeParser) -> LoggedEvent:
    if not (kind := _KINDS.get(" ".join(row["eventtype"].lower().split()))):
        raise PartError(
            f"{where}: the Event_Type is {row['eventtype']!r}, none of State start, State stop"
            " and Point."
        )
    key, *others = (key for key in _TIMES if key in row)
    start = parser.seconds(row[key], where)
    if key == "timerelativehms" and row.get("timerelativef"):
        start = round(start + parser.seconds(row["timerelativef"], where, 0.001), 9)
    # A spreadsheet that saves the file again drops the hours of a time with parts of a second.
    for cell in (row[other] for other in others if row[other].count(":") == 2):
        if abs(parser.seconds(cell, where) - start) > precision(cell) + precision(row[key]):
            raise PartError(f"{where}: the times do not agree: {row[key]} and {cell}.")
    duration = row.get("durationsf") if kind == "START" else None
    end = round(start + parser.seconds(duration, where), 9) if duration else start
    modifiers = chosen_modifiers(cell for key, cell in row.items() if _MODIFIER.fullmatch(key))
    subject, comment = row.get("subject") or NO_SUBJECT, row.get("comment", "")
    return LoggedEvent(where, subject, row["behavior"], modifiers, kind, start, end, comment)
