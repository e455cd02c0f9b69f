"""Events as behavioural coding tools log them: states that start and stop, and points."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from vidspan.errors import InputError
from vidspan.labels.labelled import Columns, Stretch
from vidspan.labels.readers.entries import SUBJECT, as_named
from vidspan.labels.readers.label_file import LabelFile

NO_SUBJECT = "No focal subject"


@dataclass(frozen=True, slots=True)
class Event:
    """Times are seconds on the observation's clock, which runs on from one video to the next."""

    origin: str
    subject: str
    behaviour: str
    modifiers: tuple[str, ...]
    kind: str
    """STATE or POINT, or START or STOP until they are paired."""
    start: float
    end: float
    media: str = ""

    @property
    def columns(self) -> Columns:
        return () if self.subject == NO_SUBJECT else ((SUBJECT, self.subject),)

    def label(self, file: LabelFile) -> str:
        if file.options.modifiers and self.modifiers:
            return f"{self.behaviour} ({', '.join(self.modifiers)})"
        return self.behaviour

    def stretch(self, file: LabelFile, offset: float = 0.0) -> Stretch:
        start, end = self.start - offset, self.end - offset
        return file.around(start) if self.kind == "POINT" else (start, end)


def chosen_modifiers(cells: Iterable[str]) -> tuple[str, ...]:
    values = (value.strip() for cell in cells for value in cell.split("|"))
    return tuple(value for value in values if value not in ("", "None"))


def paired(events: Iterable[Event], tool: str) -> list[Event]:
    """States and points in order of time, with each START joined to its STOP."""
    done = []
    running: dict[tuple[str, str], dict[tuple[str, ...], Event]] = defaultdict(dict)
    for event in sorted(events, key=lambda event: event.start):
        started = running[as_named(event.subject), as_named(event.behaviour)]
        if event.kind == "START":
            if event.modifiers in started:
                raise _unpaired(started[event.modifiers], "STOP", tool)
            started[event.modifiers] = event
        elif event.kind == "STOP":
            # A STOP need not repeat the modifiers of its START.
            key = next(iter(started)) if len(started) == 1 else event.modifiers
            if key not in started:
                raise _unpaired(event, "START", tool)
            done.append(replace(started.pop(key), kind="STATE", end=event.start))
        else:
            done.append(event)
    for started in running.values():
        for event in started.values():
            raise _unpaired(event, "STOP", tool)
    return sorted(done, key=lambda event: event.start)


def _unpaired(event: Event, missing: str, tool: str) -> InputError:
    return InputError(
        f"{event.origin}: the {event.kind} of {event.behaviour!r} ({event.subject}) has no"
        f" {missing}. Fix the unpaired events in {tool}."
    )
