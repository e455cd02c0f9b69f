"""Events as behavioural coding tools log them: states that start and stop, and points."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from vidspan.labels.labelled import Stretch
from vidspan.labels.model import MODIFIERS, SUBJECT
from vidspan.labels.names import fold
from vidspan.labels.readers.details import from_comment
from vidspan.labels.readers.entries import Entry
from vidspan.labels.readers.text import PartError

NO_SUBJECT = "No focal subject"


@dataclass(frozen=True, slots=True)
class LoggedEvent:
    """Times are seconds on the observation's clock, which runs on from one video to the next."""

    origin: str
    subject: str
    behaviour: str
    modifiers: tuple[str, ...]
    kind: str
    """STATE or POINT, or START or STOP until they are paired."""
    start: float
    end: float
    comment: str = ""

    @property
    def stretch(self) -> Stretch:
        return self.start, self.end

    def earlier(self, seconds: float) -> LoggedEvent:
        return replace(self, start=round(self.start - seconds, 9), end=round(self.end - seconds, 9))

    def entry(self, make: Callable[..., Entry], stretch: Stretch) -> Entry:
        """`make` is `Entry`, with the video filled in."""
        subject = "" if self.subject == NO_SUBJECT else self.subject
        cells = (SUBJECT, subject), (MODIFIERS, "|".join(self.modifiers))
        columns = (*(each for each in cells if each[1]), *from_comment(self.comment))
        is_point = self.start == self.end
        return make(self.origin, self.behaviour, stretch, columns=columns, is_point=is_point)


def joined_comments(*comments: str) -> str:
    return "; ".join(dict.fromkeys(filter(None, map(str.strip, comments))))


def chosen_modifiers(cells: Iterable[str]) -> tuple[str, ...]:
    values = (value.strip() for cell in cells for value in cell.split("|"))
    return tuple(value for value in values if value not in ("", "None"))


def paired(events: Iterable[LoggedEvent], tool: str) -> list[LoggedEvent]:
    """States and points in order of time, with each START joined to its STOP."""
    done = []
    running: dict[tuple[str, str], dict[tuple[str, ...], LoggedEvent]] = defaultdict(dict)
    for event in sorted(events, key=lambda event: event.start):
        started = running[event.subject, event.behaviour]
        if event.kind == "STOP" and not started:
            name = fold(event.subject), fold(event.behaviour)
            alike = (
                states for key, states in running.items() if states and (*map(fold, key),) == name
            )
            started = next(alike, started)
        if event.kind == "START":
            if event.modifiers in started:
                raise _unpaired(started[event.modifiers], "STOP", tool)
            started[event.modifiers] = event
        elif event.kind == "STOP":
            # A STOP need not repeat the modifiers of its START.
            key = next(iter(started)) if len(started) == 1 else event.modifiers
            if key not in started:
                raise _unpaired(event, "START", tool)
            start = started.pop(key)
            comment = joined_comments(start.comment, event.comment)
            done.append(replace(start, kind="STATE", end=event.start, comment=comment))
        else:
            done.append(event)
    for started in running.values():
        for event in started.values():
            raise _unpaired(event, "STOP", tool)
    return sorted(done, key=lambda event: event.start)


def _unpaired(event: LoggedEvent, missing: str, tool: str) -> PartError:
    return PartError(
        f"{event.origin}: the {event.kind} of {event.behaviour!r} ({event.subject}) has no"
        f" {missing}, so its observation is left out. Fix the unpaired events in {tool}."
    )
