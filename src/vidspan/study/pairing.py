"""Finding the same video and animal in two tables, which may come from different machines."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.model import SUBJECT, Observation, Recording
from vidspan.labels.names import fold, respellings
from vidspan.labels.notes import Notes
from vidspan.labels.readers.entries import as_named
from vidspan.labels.readers.locate import has_video_suffix
from vidspan.labels.stretches import shift, subtract
from vidspan.study.trials import values_in


def same_videos(paths: Iterable[Path], others: Iterable[Path], notes: Notes) -> dict[Path, Path]:
    """The one of `others` that each path stands for, where there is exactly one.

    Without the same path, that is the one of the same name whose folders agree furthest. Two
    files that are both here must also be equally large.
    """
    mine, theirs = set(paths), set(others)
    found = {path: path for path in mine & theirs}
    left = sorted(mine - theirs), sorted(theirs - mine)
    for depth in range(max((len(path.parts) for path in left[0]), default=0), 0, -1):
        sides: defaultdict[object, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
        for side, unpaired in enumerate(left):
            for path in unpaired:
                name = path.stem if has_video_suffix(path.name) else path.name
                tail = "/".join([*path.parts[-depth:-1], name])
                sides[as_named(tail).casefold()][side].append(path)
        left = [], []
        for ones, twos in sides.values():
            if not ones or not twos:
                left[0].extend(ones)
                left[1].extend(twos)
            elif len(pair := ones + twos) == 2 and len(_sizes(pair)) < 2:
                found[ones[0]] = twos[0]
                notes.add("Taken for one video, by their name", f"{ones[0]} and {twos[0]}")
    return found


def _sizes(paths: Iterable[Path]) -> set[int]:
    sizes = set()
    for path in paths:
        with suppress(OSError):
            sizes.add(path.stat().st_size)
    return sizes


def join_recordings(
    observations: Sequence[Observation], table: Sequence[LabelledVideo], notes: Notes, name: str
) -> list[Observation]:
    """The labels with the place, columns and scored time of their rows in a recordings table."""
    paths = Counter(video.path for each in observations for video in each.videos)
    same = same_videos(paths, (row.path for row in table), notes)
    rows_of = defaultdict(list)
    for row in with_one_spelling(table, notes):
        rows_of[row.path].append(row)
    animals = defaultdict(set)
    for each in observations:
        for recording in each.recordings:
            animals[each.videos[0].path, recording.arena, recording.track].add(recording.subject)
    joined, used = [], set()
    for observation in observations:
        path, first = observation.videos[0].path, observation.recordings[0]
        is_shared = any(len(animals[path, r.arena, r.track]) > 1 for r in observation.recordings)
        # The table's path may lead to the video where that of another machine does not.
        videos = tuple(replace(v, path=same.get(v.path, v.path)) for v in observation.videos)
        scene = observation.same_scene_as and same.get(observation.same_scene_as)
        observation = replace(observation, videos=videos, same_scene_as=scene)
        recordings = []
        for recording in observation.recordings:
            where, count = f"{videos[0].path.name} ({recording.origin})", 0
            for video in videos:
                rows = _fitting(recording, rows_of[video.path], is_shared)
                count += len(rows)
                if rows[1:]:
                    text = "Several rows of the recordings table fit these labels"
                    notes.add(f"{text} (give the labels an arena, track or subject)", where)
                elif rows:
                    used.add(id(rows[0]))
                    recording = _with_row(recording, rows[0], observation, notes)
            if not count:
                notes.add("The recordings table lacks these labels", where)
            recordings.append(recording)
        # Only the table knows of an animal that did nothing beside one that did something.
        if paths[path] == 1 and recordings[0].subject and not (first.track or recordings[0].arena):
            for row in rows_of[videos[0].path]:
                if id(row) not in used and values_in(row).get(SUBJECT):
                    used.add(id(row))
                    idle = Recording(row.origin, (), first.scored, columns=observation.variables)
                    recordings.append(_with_row(idle, row, observation, notes))
        joined.append(replace(observation, recordings=tuple(recordings)))
    for row in (row for rows in rows_of.values() for row in rows if id(row) not in used):
        notes.add(f"Left out, a recording that {name} lacks", f"{row.name} ({row.origin})")
    return joined


def with_one_spelling(table: Sequence[LabelledVideo], notes: Notes) -> Iterator[LabelledVideo]:
    used: dict[str, Counter[str]] = defaultdict(Counter)
    for column, value in (pair for row in table for pair in row.columns):
        used[column][value] += 1
    changes = {
        column: respellings(counts, where=column, notes=notes) for column, counts in used.items()
    }
    for row in table:
        yield replace(row, columns=tuple((c, changes[c].get(v, v)) for c, v in row.columns))


def _fitting(
    recording: Recording, rows: Sequence[LabelledVideo], is_shared: bool
) -> list[LabelledVideo]:
    rows = [row for row in rows if _agree(recording.arena, row.arena)]
    rows = [row for row in rows if _agree(recording.track, row.track)]
    if len(rows) < 2 and not is_shared:
        return rows
    # BORIS knows no arenas or tracks, so its subjects may be named after them.
    subject = recording.subject
    exact = [
        r for r in rows if subject and fold(subject) in {fold(r.arena or ""), fold(r.track or "")}
    ]
    return exact or [row for row in rows if _agree(subject, values_in(row).get(SUBJECT))]


def _agree(first: str | None, second: str | None) -> bool:
    return not first or not second or fold(first) == fold(second)


def _with_row(
    recording: Recording, row: LabelledVideo, observation: Observation, notes: Notes
) -> Recording:
    old, new = values_in(recording), values_in(row)
    for name in (old.keys() & new.keys()) - {"crop"}:
        if not _agree(old[name], new[name]):
            place = f"the {name} {new[name]!r} for {old[name]!r} in {row.origin}"
            notes.add("Where the labels differ from the recordings table, the table holds", place)
    scored = recording.scored
    for video, start, end in observation.extents() if row.scored is not None else ():
        if video.path == row.path:
            scored = subtract(scored, subtract([(start, end)], shift(row.scored or (), start)))
    kept = (each for each in recording.columns if each[0].casefold() not in new)
    return replace(
        recording,
        arena=row.arena or recording.arena,
        track=row.track or recording.track,
        group=row.group or (None if "group" in new else recording.group),
        split=row.split or (None if "split" in new else recording.split),
        scored=scored,
        columns=(*kept, *row.columns),
        varying_columns=tuple(n for n in recording.varying_columns if n.casefold() not in new),
    )
