"""What a recording says, as the facts, marks and events that every format is written from."""

from __future__ import annotations

import math
from dataclasses import replace

from vidspan.errors import InputError
from vidspan.labels import model
from vidspan.labels.labelled import Columns
from vidspan.labels.model import Event, Observation, Recording, Study, Video
from vidspan.labels.readers.details import PLACES
from vidspan.labels.readers.entries import SCORED, UNSCORED
from vidspan.labels.readers.label_file import seconds_of
from vidspan.labels.stretches import WHOLE, intersect, subtract


def length_of(video: Video, study: Study) -> float:
    """Infinite if it is unknown."""
    return seconds_of(video.path, study.video_fps) or video.stated_seconds or math.inf


def cells_of(observation: Observation, recording: Recording) -> Columns:
    """The user's cells that hold for all of it, and its rater."""
    cells = [each for each in recording.columns if each[0].casefold() not in model.OF_EVENTS]
    is_unnamed = observation.rater and not model.cell(recording.columns, *model.RATERS)
    return *cells, *[(model.RATER, observation.rater)] * bool(is_unnamed)


def facts_of(observation: Observation, recording: Recording) -> Columns:
    """With its arena, split and the like, for formats that hold them as variables."""
    places = ((name, str(getattr(recording, field) or "")) for name, field in PLACES.items())
    return tuple(each for each in (*cells_of(observation, recording), *places) if each[1])


def clock_cells(
    observation: Observation, video: Video, recording: Recording, is_shared: bool
) -> Columns:
    """`is_shared` says whether another observation of that rater has the video too."""
    if video.offset_seconds is None:
        raise InputError(
            f"{recording.origin}: the times in {video.path.name} run on from a video that is"
            " missing, so they cannot be written. Say where the videos are with --videos."
        )
    if not (observation.name and (is_shared or observation.videos[1:])):
        return ()
    offset = f"{video.offset_seconds:.6f}".rstrip("0").rstrip(".")
    return (model.OBSERVATION, observation.name), (model.OFFSET, offset)


def marks_of(observation: Observation, recording: Recording) -> list[Event]:
    """Of the time that was scored, that does not train, or in which a class was not looked for."""
    place, scored = (recording.arena, recording.track), recording.scored
    siblings = (each for each in observation.recordings if (each.arena, each.track) == place)
    # Events of no subject in particular were scored whenever any subject was.
    if not recording.subject and any(each.subject for each in siblings):
        return []
    if scored and scored[-1][1] < math.inf:
        marks = [Event(*stretch, SCORED) for stretch in scored]
    else:
        marks = [Event(*stretch, UNSCORED) for stretch in subtract(WHOLE, scored)]
    source = ((model.SOURCE, model.UNCODED),)
    marks += [Event(*stretch, UNSCORED, "", source) for stretch, _ in recording.uncoded]
    for label, times in sorted(recording.unknown.items()):
        marks += [Event(*t, f"{UNSCORED} {label}") for t in (WHOLE if times == scored else times)]
    return marks


def closed(event: Event, seconds: float) -> Event:
    """Files hold only finite times, so what never ends lasts for the `seconds` of its video."""
    end = max(event.start_seconds, seconds)
    return event if event.end_seconds < math.inf else replace(event, end_seconds=end)


def statements(observation: Observation, recording: Recording, seconds: float) -> list[Event]:
    """Its marks and then its events, each with the cells that are its alone.

    `seconds` is its length, or infinite if that is unknown.
    """
    scored = intersect(recording.scored, [(0.0, seconds)])
    marks = marks_of(observation, replace(recording, scored=scored))
    said = [closed(each, seconds) for each in (*marks, *recording.events)]
    if any(each.end_seconds == math.inf for each in said):
        raise no_length(observation.videos[-1], recording)
    facts = facts_of(observation, recording)
    return [replace(e, columns=tuple(c for c in e.columns if c not in facts)) for e in said]


def no_length(video: Video, recording: Recording) -> InputError:
    return InputError(
        f"{recording.origin}: this format needs the length of {video.path}, which is missing or"
        " unreadable. Say where the videos are with --videos."
    )
