"""The event log that Noldus's The Observer XT exports: a row for each start, stop and point."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from vidspan.errors import InputError
from vidspan.labels.readers.entries import Entry
from vidspan.labels.readers.formats.events import NO_SUBJECT, Event, chosen_modifiers, paired
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.sheets import Table
from vidspan.labels.readers.times import TimeParser

_TIMES = ("timerelativesf", "timerelativehmsf", "timerelativehms")
_KINDS = {"state start": "START", "state stop": "STOP", "point": "POINT", "state point": "POINT"}
_MODIFIER = re.compile(r"modifier\d*")


def find(file: LabelFile) -> Iterator[Entry] | None:
    tables = file.tables(lambda keys: {"behavior", "eventtype"} <= keys and bool(keys & {*_TIMES}))
    return _read(tables, file) if tables else None


def _read(tables: Sequence[Table], file: LabelFile) -> Iterator[Entry]:
    logs: dict[tuple[str, str], list[Event]] = defaultdict(list)
    for table in tables:
        keys = (*_TIMES, "durationsf")
        parser = TimeParser(row.get(key, "") for _, row in table.records() for key in keys)
        for where, row in table.records():
            if not row["behavior"]:
                file.note("Left out, an event without a behaviour", where)
                continue
            name = row.get("observation", file.path.stem)
            logs[name, row.get("eventlog", "")].append(_event(where, row, parser))
    file.note("Each observation is taken to start with the video of its name", file.name)
    for (name, _), events in logs.items():
        path = file.find_video(events[0].origin, name)
        yield Entry(path, events[0].origin, timed=True)
        if not any(event.kind == "STOP" for event in events):
            # An export may keep just the starts, each with its duration.
            events = [replace(e, kind="STATE") if e.end > e.start else e for e in events]
        subjects = (event.subject for event in events)
        chosen = file.choose_tiers(subjects, "subject", merge=True)
        for event in paired(events, "The Observer, and export again"):
            if event.subject in chosen:
                label, stretch = event.label(file), event.stretch(file)
                yield Entry(path, event.origin, label, stretch, timed=True, columns=event.columns)


def _event(where: str, row: dict[str, str], parser: TimeParser) -> Event:
    if not (kind := _KINDS.get(row["eventtype"].lower())):
        raise InputError(
            f"{where}: the Event_Type is {row['eventtype']!r}, none of State start, State stop"
            " and Point."
        )
    key = next(key for key in _TIMES if key in row)
    start = parser.seconds(row[key], where)
    if key == "timerelativehms" and row.get("timerelativef"):
        start = round(start + parser.seconds(row["timerelativef"], where, 0.001), 9)
    duration = row.get("durationsf") if kind == "START" else None
    end = round(start + parser.seconds(duration, where), 9) if duration else start
    modifiers = chosen_modifiers(cell for key, cell in row.items() if _MODIFIER.fullmatch(key))
    subject = row.get("subject") or NO_SUBJECT
    return Event(where, subject, row["behavior"], modifiers, kind, start, end)
