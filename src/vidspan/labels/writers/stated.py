"""What a recording says, for formats that hold events and variables in place of rows."""

from __future__ import annotations

import math
from dataclasses import replace

from vidspan.errors import InputError
from vidspan.labels.labelled import Columns
from vidspan.labels.model import (
    OF_EVENTS,
    RATER,
    RATERS,
    Event,
    Observation,
    Recording,
    Video,
    cell,
)
from vidspan.labels.readers.details import PLACES
from vidspan.labels.readers.entries import SCORED, UNSCORED
from vidspan.labels.stretches import WHOLE, intersect
from vidspan.labels.writers.table import class_marks, has_marks


def facts_of(observation: Observation, recording: Recording) -> Columns:
    """The cells that hold for all of it."""
    facts = [each for each in recording.columns if each[0].casefold() not in OF_EVENTS]
    facts += [(RATER, "" if cell(recording.columns, *RATERS) else observation.rater)]
    facts += [(name, str(getattr(recording, field) or "")) for name, field in PLACES.items()]
    return tuple(each for each in facts if each[1])


def no_length(video: Video, recording: Recording) -> InputError:
    return InputError(
        f"{recording.origin}: this format needs the length of {video.path}, which is missing or"
        " unreadable. Say where the videos are with --videos."
    )


def statements(observation: Observation, recording: Recording, seconds: float) -> list[Event]:
    """Its marks and then its events, each with the cells that are its alone.

    `seconds` is its length. Scored time is always marked, so that no reader has to guess it.
    """
    scored = intersect(recording.scored, [(0.0, seconds)])
    marks = [Event(*each, SCORED if scored else UNSCORED) for each in scored or WHOLE]
    marks += [Event(*stretch, label, "", cells) for label, stretch, cells in class_marks(recording)]
    facts = facts_of(observation, recording)
    return [
        replace(
            event,
            end_seconds=event.end_seconds
            if event.end_seconds < math.inf
            else max(seconds, event.start_seconds),
            columns=tuple(each for each in event.columns if each not in facts),
        )
        for event in (*marks * has_marks(observation, recording), *recording.events)
    ]
