"""Writing labels as a BORIS project, in its format 7."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, zip_longest
from pathlib import Path
from typing import Any

from vidspan.files import write_json
from vidspan.labels.labelled import Columns
from vidspan.labels.model import ACTORS, MODIFIERS, Event, Observation, Recording, Study, cell
from vidspan.labels.notes import Notes
from vidspan.labels.readers.details import as_comment
from vidspan.labels.readers.entries import UNSCORED
from vidspan.labels.readers.label_file import info_of
from vidspan.labels.writers.stated import facts_of, no_length, statements
from vidspan.labels.writers.table import video_name

_PLAYERS = 8
_Logged = tuple[str, Event]
"""An event with its subject."""


def write_boris(path: Path, project: Path, study: Study, notes: Notes) -> None:
    """Write to `path` a project that will lie at `project`. Arenas and tracks stand apart."""
    observations: dict[str, dict[str, Any]] = {}
    for observation in study.observations:
        places = defaultdict(list)
        for recording in observation.recordings:
            places[recording.arena, recording.track].append(recording)
        for place, recordings in places.items():
            name, rater = observation.name, "" if observation.name else observation.rater
            title = " ".join(filter(None, [name or observation.videos[0].path.stem, *place, rater]))
            names = (f"{title} {number}" if number > 1 else title for number in count(1))
            name = next(name for name in names if name not in observations)
            observations[name] = _observed(observation, recordings, project, study, notes)

    logged = [each for observed in observations.values() for each in observed["events"]]
    behaviours: dict[str, list[Event]] = {name: [] for name in study.classes}
    for _, event in logged:
        behaviours.setdefault(event.label, []).append(event)
    ethogram = {name: _behaviour(name, events) for name, events in behaviours.items()}
    for observed in observations.values():
        rows = (row for who, event in observed["events"] for row in _rows(who, event, ethogram))
        observed["events"] = sorted(rows, key=lambda row: row[0])
    subjects = dict.fromkeys(subject for subject, _ in logged if subject)
    variables = dict.fromkeys(n for o in observations.values() for n in o["independent_variables"])
    blank = {"description": "", "default value": "", "possible values": ""}
    document = {
        "project_format_version": "7.0",
        "project_name": project.stem,
        "project_date": "",
        "project_description": "",
        "time_format": "hh:mm:ss",
        "subjects_conf": _numbered([{"key": "", "name": n, "description": ""} for n in subjects]),
        "behaviors_conf": _numbered([*ethogram.values()]),
        "independent_variables": _numbered(
            [{"label": n, "type": "text"} | blank for n in variables]
        ),
        "observations": observations,
        "behavioral_categories": [],
        "behavioral_categories_config": {},
        "coding_map": {},
        "behaviors_coding_map": [],
        "converters": {},
    }
    write_json(path, document)


def _observed(
    observation: Observation,
    recordings: Sequence[Recording],
    project: Path,
    study: Study,
    notes: Notes,
) -> dict[str, Any]:
    lengths, rates = {}, {}
    for video in observation.videos:
        info = info_of(video.path, study.video_fps)
        alone = None if observation.videos[1:] else observation.stated_seconds
        seconds = video.stated_seconds or (info and info.seconds) or alone or math.inf
        if seconds == math.inf and video is not observation.videos[-1]:
            raise no_length(video, recordings[0])
        name = video_name(video.path, project, climb=True)
        lengths[name], rates[name] = round(seconds, 3), round(info.fps, 3) if info else 0
    facts = [facts_of(observation, each) for each in recordings]
    shared = [pair for pair in facts[0] if all(pair in each for each in facts)]
    variables = tuple(pair for pair in shared if pair[0].casefold() != ACTORS[0])
    events: list[_Logged] = []
    for recording, stated in zip(recordings, facts, strict=True):
        subject = recording.subject or cell(stated, *ACTORS)
        # BORIS has no variables of a subject, so those go in the comment of its first mark.
        further = tuple(p for p in stated if p not in shared and p[0].casefold() != ACTORS[0])
        said = statements(observation, recording, sum(lengths.values()))
        if math.inf in lengths.values():
            # An empty mark says that the coding did not stop with the last event.
            said.insert(0, Event(0, 0, UNSCORED, is_point=True))
        said[:1] = [replace(each, columns=(*each.columns, *further)) for each in said[:1]]
        events += ((subject, each) for each in _without_overlaps(said, notes))
    return {
        "type": "MEDIA",
        "date": "",
        "description": "",
        "file": {str(n): [*lengths] if n == 1 else [] for n in range(1, _PLAYERS + 1)},
        "media_info": {
            # BORIS measures a video whose length it lacks.
            "length": {name: each for name, each in lengths.items() if each < math.inf},
            "fps": rates,
            "hasVideo": dict.fromkeys(lengths, True),
            "hasAudio": dict.fromkeys(lengths, False),
            "offset": {"1": 0.0},
        },
        "time offset": 0.0,
        "observation time interval": [0, 0],
        "media_scan_sampling_duration": observation.scan_seconds or 0,
        "independent_variables": dict(variables),
        "events": events,
    }


def _without_overlaps(events: Sequence[Event], notes: Notes) -> list[Event]:
    """BORIS takes the events of a state in turn as its start and its stop."""
    kept: list[Event] = []
    latest: dict[tuple[str, str], int] = {}
    for event in sorted(events, key=lambda each: (each.start_seconds, each.end_seconds)):
        key = event.label, cell(event.columns, MODIFIERS)
        if key in latest and event.start_seconds < (last := kept[latest[key]]).end_seconds:
            kept[latest[key]] = replace(last, end_seconds=max(last.end_seconds, event.end_seconds))
            notes.add("Joined, since a state in BORIS cannot overlap itself", event.origin)
        else:
            latest[key] = len(kept)
            kept.append(event)
    return kept


def _behaviour(name: str, events: Sequence[Event]) -> dict[str, Any]:
    chosen = zip_longest(*{tuple(_modifiers(each.columns)) for each in events})
    sets = [
        {"name": f"set {number}", "type": 0, "values": sorted({*values} - {None})}
        for number, values in enumerate(chosen, 1)
    ]
    is_point = bool(events) and all(each.is_point for each in events)
    blank = dict.fromkeys(("key", "description", "color", "category", "excluded", "coding map"), "")
    kind = "Point event" if is_point else "State event"
    return {"type": kind, "code": name, "modifiers": _numbered(sets)} | blank


def _rows(subject: str, event: Event, ethogram: dict[str, dict[str, Any]]) -> Iterator[list[Any]]:
    behaviour, chosen = ethogram[event.label], _modifiers(event.columns)
    modifiers = "|".join([*chosen, *["None"] * (len(behaviour["modifiers"]) - len(chosen))])
    comment = as_comment(tuple(c for c in event.columns if c[0].casefold() != MODIFIERS))
    yield [round(event.start_seconds, 3), subject, event.label, modifiers, comment]
    if behaviour["type"] == "State event":
        yield [round(event.end_seconds, 3), subject, event.label, modifiers, ""]


def _modifiers(columns: Columns) -> list[str]:
    return [*filter(None, map(str.strip, cell(columns, MODIFIERS).split("|")))]


def _numbered(items: Sequence[object]) -> dict[str, object]:
    return {str(number): item for number, item in enumerate(items)}
