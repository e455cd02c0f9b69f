"""ActivityNet JSON: for each video its subset, and segments in seconds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, FiniteFloat

from vidspan.labels.readers.documents import Items, shaped
from vidspan.labels.readers.entries import Entry, split_name
from vidspan.labels.readers.label_file import LabelFile


class _Annotation(BaseModel):
    segment: tuple[FiniteFloat, FiniteFloat]
    label: str | int


class _Video(BaseModel):
    subset: str = ""
    annotations: Items[_Annotation] = []


def find(file: LabelFile) -> Iterator[Entry] | None:
    # MMAction2 keeps the videos without the `database` around them.
    videos = file.json.get("database", file.json) if isinstance(file.json, dict) else None
    if isinstance(videos, dict) and any(
        isinstance(video, dict) and isinstance(video.get("annotations"), list)
        for video in videos.values()
    ):
        return _read(videos, file)
    return None


def _read(database: dict[str, Any], file: LabelFile) -> Iterator[Entry]:
    places = {name: f"{file.name}, {name}" for name in database}
    videos = {}
    for name, value in database.items():
        with file.or_left_out():
            videos[name] = shaped(_Video, value, places[name])
    annotated = {video.subset for video in videos.values() if video.annotations}
    for name, video in videos.items():
        where = places[name]
        split = split_name(video.subset)
        if split == "test" and video.subset not in annotated:
            file.note("Left out, a test video whose labels are withheld", where)
            continue
        # The data set's download script puts `v_` before each name.
        path = file.find_video(where, name, f"v_{name}")
        yield Entry(path, where, timed=True, split=split)
        for number, annotation in enumerate(video.annotations, 1):
            origin = f"{where}, annotation {number}"
            if label := str(annotation.label).strip():
                yield Entry(path, origin, label, annotation.segment, timed=True)
            else:
                file.faults.append(f"{origin}: the label is empty.")
