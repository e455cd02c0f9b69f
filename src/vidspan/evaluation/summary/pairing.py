"""Finding the same video and animal in two tables, which may come from different machines."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vidspan.evaluation.summary.tracks import Notes, values_in
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers.entries import SUBJECT, as_named
from vidspan.labels.readers.locate import has_video_suffix
from vidspan.labels.stretches import WHOLE, intersect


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
        for side, own in enumerate(left):
            for path in own:
                name = path.stem if has_video_suffix(path.name) else path.name
                sides[as_named("/".join([*path.parts[-depth:-1], name])).casefold()][side].append(
                    path
                )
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
    videos: Sequence[LabelledVideo], recordings: Sequence[LabelledVideo], notes: Notes, name: str
) -> list[LabelledVideo]:
    """The labels with the arena, columns and scored time of their rows in a recordings table."""
    same = same_videos((video.path for video in videos), (row.path for row in recordings), notes)
    rows_of = defaultdict(list)
    for row in recordings:
        rows_of[row.path].append(row)
    animals, joined, used = Counter(video.key for video in videos), [], set()
    for video in videos:
        rows = rows_of[same[video.path]] if video.path in same else []
        rows = [row for row in rows if _agree(video.arena, row.arena)]
        if len(rows) > 1 or animals[video.key] > 1:
            # BORIS knows no arenas, so its subjects may be named after them.
            subject = values_in(video).get(SUBJECT)
            exact = [row for row in rows if subject and row.arena and _agree(subject, row.arena)]
            rows = exact or [row for row in rows if _agree(subject, values_in(row).get(SUBJECT))]
        if len(rows) == 1:
            used.add(id(rows[0]))
            joined.append(_with_row(video, rows[0], notes))
            continue
        how = "Several rows of the recordings table fit" if rows else "The recordings table lacks"
        advice = " (give the labels an arena or a subject)" if rows else ""
        notes.add(f"{how} these labels{advice}", f"{video.name} ({video.origin})")
        joined.append(video)
    for row in recordings:
        if id(row) not in used:
            notes.add(f"Left out, a recording that {name} lacks", f"{row.name} ({row.origin})")
    return joined


def _agree(first: str | None, second: str | None) -> bool:
    return not first or not second or first.casefold() == second.casefold()


def _with_row(video: LabelledVideo, row: LabelledVideo, notes: Notes) -> LabelledVideo:
    old, new = values_in(video), values_in(row)
    for name in (old.keys() & new.keys()) - {"crop"}:
        if not _agree(old[name], new[name]):
            place = f"the {name} {new[name]!r} for {old[name]!r} in {row.origin}"
            notes.add("Where the labels differ from the recordings table, the table holds", place)
    marks = (WHOLE if each.scored is None else each.scored for each in (video, row))
    return replace(
        video,
        # The table's path may lead to the video where that of another machine does not.
        path=row.path,
        arena=row.arena or video.arena,
        group=row.group or (None if "group" in new else video.group),
        split=row.split or (None if "split" in new else video.split),
        scored=intersect(*marks),
        columns=(*video.columns, *row.columns),
        varying_columns=tuple(n for n in video.varying_columns if n.casefold() not in new),
    )
