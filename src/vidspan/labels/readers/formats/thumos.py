"""THUMOS and MultiTHUMOS: a file of `video start end` lines for each class, or one JSON file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, FiniteFloat

from vidspan.errors import InputError
from vidspan.labels.readers.documents import Items, shaped
from vidspan.labels.readers.entries import UNSCORED, Entry, split_name, standard_split
from vidspan.labels.readers.formats.lists import class_index
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.locate import has_video_suffix
from vidspan.labels.readers.text import numbered_lines, read_text

_TIME = re.compile(r"-?[0-9]{1,10}(\.[0-9]*)?")
_FILE = re.compile(r"(.+?)(?:_(train|val|validation|test))?", re.IGNORECASE | re.DOTALL)
_VIDEO = re.compile(r"video_(validation|test)_\d+")


class _Video(BaseModel):
    subset: str = ""
    actions: Items[tuple[int | str, FiniteFloat, FiniteFloat]]


def find_class_file(file: LabelFile) -> Iterator[Entry] | None:
    fits = not file.columns.no_times and _is_class_file(file.path, file.head)
    return _read_class_file(file) if fits else None


def _is_class_file(path: Path, head: Sequence[str]) -> bool:
    """Two whole numbers after a name can also be two labels, or a count of frames and a label."""
    rows = [row for row in map(_fields, head) if row]
    if not head or _fields(head[0]) is None:
        return False
    return any("." in start + end for _, start, end in rows) or (
        len(rows) == len(head)
        and "rawframes" not in path.name
        and all(int(start) < int(end) and not has_video_suffix(name) for name, start, end in rows)
    )


def _fields(line: str) -> list[str] | None:
    fields = line.rsplit(maxsplit=2)
    if len(fields) != 3 or not all(map(_TIME.fullmatch, fields[1:])):
        return None
    # After a name with its extension, anything more is another column.
    has_more = any(map(has_video_suffix, fields[0].split()[:-1]))
    return None if has_more and not has_video_suffix(fields[0]) else fields


def _read_class_file(file: LabelFile) -> Iterator[Entry]:
    named = _FILE.fullmatch(file.path.stem)
    assert named
    label = UNSCORED if named[1].lower() == "ambiguous" else named[1]
    has_train = file.path.with_name(f"{named[1]}_train{file.path.suffix}").exists()
    for where, line in numbered_lines(file.path, file.text):
        if not (fields := _fields(line)):
            file.faults.append(f"{where}: expected a video, a start and an end; got {line[:80]!r}.")
            continue
        name, start, end = fields
        video = _VIDEO.match(name)
        split = standard_split(named[2] or (video[1] if video else ""))
        # The format has no training videos of its own: the validation videos are trained on.
        split = "train" if split == "val" and not has_train else split
        path = file.find_video(where, name)
        yield Entry(path, where, label, (float(start), float(end)), timed=True, split=split)


def find_document(file: LabelFile) -> Iterator[Entry] | None:
    videos = file.json.values() if isinstance(file.json, dict) else ()
    fits = any(isinstance(video, dict) and "actions" in video for video in videos)
    return _read_document(file) if fits else None


def _read_document(file: LabelFile) -> Iterator[Entry]:
    listing = file.path.with_name("class_list.txt")
    names = class_index(listing, read_text(listing)) if listing.is_file() else None
    for name, value in file.json.items():
        where = f"{file.name}, {name}"
        video = shaped(_Video, value, where)
        path = file.find_video(where, name)
        yield Entry(path, where, timed=True, split=split_name(video.subset))
        for number, (label, start, end) in enumerate(video.actions, 1):
            if names and isinstance(label, int):
                if label not in names:
                    raise InputError(f"{where}: the class {label} is not in {listing}.")
                label = names[label]
            yield Entry(path, f"{where}, action {number}", str(label), (start, end), timed=True)
