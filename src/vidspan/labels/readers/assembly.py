"""How the entries of label files add up to a study."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from vidspan import progress
from vidspan.errors import InputError
from vidspan.labels.labelled import Stretch
from vidspan.labels.model import (
    ACTORS,
    OF_EVENTS,
    RATERS,
    SUBJECT,
    Event,
    Fault,
    Observation,
    Recording,
    Study,
    Video,
    cell,
)
from vidspan.labels.notes import Notes
from vidspan.labels.pictures import one_value
from vidspan.labels.readers.arenas import ArenaRows, divide, sort_into_arenas
from vidspan.labels.readers.entries import Entry, FileLabels, scored_time
from vidspan.labels.readers.knowledge import known_classes, with_modifiers
from vidspan.labels.readers.label_file import seconds_of
from vidspan.labels.readers.options import ReadOptions
from vidspan.labels.readers.raters import by_rater, choose_rater
from vidspan.labels.readers.sources import Labels, name_of, read_sources
from vidspan.labels.readers.spelling import join_names
from vidspan.labels.stretches import WHOLE, intersect, subtract, union

_DEFAULTS = ReadOptions()


def read_study(
    data: Labels,
    options: ReadOptions = _DEFAULTS,
    *,
    by_name: bool = False,
    apart: Sequence[str] = (),
    classes: Sequence[str] = (),
    alike: bool = False,
) -> Study:
    """From class folders, a label file, a folder of those or a DataFrame, or from several.

    Paths are absolute, and a video may be missing. `classes` says how to spell those classes, and
    `alike` that all sources were coded for the same ones. For work that looks at no pictures,
    `by_name` tells arenas apart even without crops, and the columns `apart` divide a recording as
    its subjects do.
    """
    try:
        files = read_sources(data, options)
    except OSError as error:
        name = error.filename or name_of(data)
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None
    notes, faults = Notes(), [fault for file in files for fault in file.faults]
    timed = _make_one_kind(files, options, notes)
    join_names(files, classes, options, notes)
    behaviours = with_modifiers(files) if options.modifiers else {}
    known = known_classes(files, behaviours, alike, notes)
    every = tuple(dict.fromkeys(name for names in known.values() for name in names))
    lacking = {scope: set(every) - set(names) for scope, names in known.items()}

    observations, sources = [], []
    dividers = [RATERS, [SUBJECT], ACTORS[1:] * by_name, *([c.casefold()] for c in apart)]
    for (place, rival), entries in by_rater(files, timed).items():
        # A row that was left out says nothing of the rest of its video.
        if all(entry.uncoded for entry in entries):
            continue
        header = place if isinstance(place, Observation) else Observation((Video(place),))
        raters = defaultdict(list)
        for arena in sort_into_arenas(entries, notes.add, by_name=by_name):
            if arena.fault:
                first = arena.entries[0]
                faults.append(Fault(first.path, first.origin, arena.fault, arena.name, arena.track))
                continue
            for part in divide(arena, dividers):
                recording = _recording(part, header, every, lacking)
                raters[cell(recording.columns, *RATERS) or rival].append(recording)
        for rater, recordings in raters.items():
            observations.append(replace(header, rater=rater, recordings=tuple(recordings)))
            sources.append(files[entries[0].scope].source)
    if faults and not observations:
        more = f" {len(faults) - 1} more cannot be read either." * (len(faults) > 1)
        raise InputError(f"{faults[0]}{more}")
    if not by_name:
        observations = _grouped(observations, sources)
    observations = choose_rater(observations, options.rater, notes)
    said = tuple(notes.sentences())
    return Study(every, tuple(observations), timed, tuple(faults), said, options.video_fps)


def _make_one_kind(files: Sequence[FileLabels], options: ReadOptions, notes: Notes) -> bool:
    """Whether the study has segments. Beside those, a whole video's label is one segment."""
    kinds: dict[int, dict[bool, str]] = defaultdict(dict)
    for file in files:
        for entry in file.entries:
            kinds[file.source].setdefault(entry.timed, entry.origin)
    for origins in (origins for origins in kinds.values() if len(origins) > 1):
        raise InputError(
            f"{origins[True]} has segments, but {origins[False]} labels a whole video. A data set"
            " has one kind or the other: give one file, or choose with --tier."
        )
    if not any(True in origins for origins in kinds.values()):
        return False
    clips = [file for file in files if False in kinds[file.source]]
    segmented = {e.path for file in files for e in file.entries if e.timed} if clips else set()
    for file in clips:
        text = "Each label is taken to last for all of its video, which is right only for trimmed"
        notes.add(f"{text} clips, since other sources label segments", file.name)
        kept = []
        for entry in file.entries:
            if entry.path not in segmented:
                # A video that cannot be read is named by the checks.
                stretch = (
                    (0.0, seconds_of(entry.path, options.video_fps) or 0.0) if entry.label else None
                )
                kept.append(replace(entry, timed=True, stretch=stretch))
            elif entry.label:
                text = "Left out, the label of a whole video whose segments another source has"
                notes.add(text, entry.origin)
        file.entries = kept
    return True


def _recording(
    arena: ArenaRows, header: Observation, classes: Sequence[str], lacking: Mapping[int, set[str]]
) -> Recording:
    """`lacking` has the classes that each scope does not know."""
    entries, video = arena.entries, arena.entries[0].path
    events = [
        Event(*entry.stretch or WHOLE[0], entry.label, entry.origin, entry.columns, entry.is_point)
        for entry in entries
        if entry.label and not entry.is_mark
    ]
    if entries[0].timed:
        events.sort(key=lambda event: (event.start_seconds, event.end_seconds, event.label))
    scored, unknown = _scored(entries, classes, lacking)
    columns = _further_columns(entries)
    for name, value in header.variables:
        columns.setdefault(name, {value})
    return Recording(
        entries[0].origin,
        tuple(events),
        scored,
        unknown,
        uncoded=tuple(
            (stretch, entry.uncoded)
            for entry in entries
            if entry.uncoded
            for stretch in intersect([entry.stretch or WHOLE[0]], scored)
        ),
        arena=arena.name,
        track=arena.track,
        crop=one_value(entries, "crop", video),
        split=one_value(entries, "split", video),
        group=one_value(entries, "group", video),
        columns=tuple((name, min(values)) for name, values in columns.items() if len(values) == 1),
        varying_columns=tuple(name for name, values in columns.items() if len(values) > 1),
    )


def _scored(
    entries: Sequence[Entry], classes: Sequence[str], lacking: Mapping[int, set[str]]
) -> tuple[tuple[Stretch, ...], dict[str, tuple[Stretch, ...]]]:
    """The marks of one source do not limit what another has scored."""
    marks: dict[int, list[Entry]] = {entry.scope: [] for entry in entries}
    for entry in (entry for entry in entries if entry.is_mark):
        marks[entry.scope].append(entry)
    scored = union(stretch for rows in marks.values() for stretch in scored_time(rows))
    is_by_class = any(entry.marked_class for rows in marks.values() for entry in rows)

    def known(label: str) -> Iterator[Stretch]:
        for scope, rows in marks.items():
            yield from () if label in lacking[scope] else scored_time(rows, label)

    doubtful = classes if is_by_class else set().union(*(lacking[scope] for scope in marks))
    unknown = {label: subtract(scored, known(label)) for label in doubtful}
    return scored, {label: times for label, times in unknown.items() if times}


def _further_columns(entries: Sequence[Entry]) -> dict[str, set[str]]:
    columns = defaultdict(set)
    for entry in entries:
        for name, value in entry.columns:
            columns[name].add(value)
    for name in (name for name in columns if name.casefold() in OF_EVENTS):
        if any(entry.has_class and name not in dict(entry.columns) for entry in entries):
            columns[name].add("")
    return columns


def _grouped(observations: list[Observation], sources: Sequence[int]) -> list[Observation]:
    """In a source without groups, a picture's one subject is its group, or else its observation."""
    pictures: dict[int, dict[object, set[str]]] = defaultdict(lambda: defaultdict(set))
    pairs = [*zip(sources, observations, strict=True)]
    has_groups = {source for source, each in pairs if any(r.group for r in each.recordings)}
    for source, observation in pairs:
        for each in (each for each in observation.recordings if each.coded):
            place = observation.videos[0].path, each.arena, each.track
            pictures[source][place] |= {each.subject} - {""}
    named = {s: each for s, each in pictures.items() if s not in has_groups and any(each.values())}
    subjects = {s: each for s, each in named.items() if {*map(len, each.values())} == {1}}
    if subjects:
        progress.say("Each video's subject is its group.")
    if len(subjects) < len(named):
        progress.say("The subjects are not used as groups, since not every video has exactly one.")

    # Validation must not divide what was recorded in turn, or by several cameras at once.
    scenes: dict[Path, str] = {}
    stems = Counter(path.stem for path in {each.videos[0].path for each in observations})
    for observation in observations:
        paths = [*filter(None, [observation.same_scene_as]), *(v.path for v in observation.videos)]
        name = paths[0].stem if stems[paths[0].stem] < 2 else paths[0].as_posix()
        name = next((scenes[path] for path in paths if path in scenes), name)
        scenes |= {path: scenes.get(path, name) for path in paths if paths[1:]}

    def grouped(source: int, observation: Observation) -> Iterator[Recording]:
        video = observation.videos[0].path
        for each in observation.recordings:
            place = video, each.arena, each.track
            subject = min(subjects.get(source, {}).get(place, ()), default=None)
            group = each.group or subject or scenes.get(video)
            yield each if group == each.group else replace(each, group=group)

    return [replace(each, recordings=tuple(grouped(source, each))) for source, each in pairs]
