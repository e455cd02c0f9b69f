"""Recognising the videos that a model was trained on, without storing their names."""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from vidspan.data.duplicates import are_apart
from vidspan.files import PathLike
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import WHOLE, intersect, total_seconds
from vidspan.video.names import numbered_frames
from vidspan.video.view import Crop

_SAMPLE_BYTES = 4096
_SAMPLES = 4
# Stretches that only meet may overlap by this much, once their ends are rounded to frames.
_TOUCHING_SECONDS = 0.2


def video_mark(path: PathLike) -> str:
    """A short hash of a video's size and a few stretches of its bytes. Empty if it is unreadable.

    It survives copying and renaming, but not encoding again.
    """
    path, mark = Path(path), hashlib.blake2b(digest_size=8)
    try:
        files = [path / name for name in numbered_frames(path)] if path.is_dir() else [path]
        mark.update(f"{len(files)} ".encode())
        for file in (files[number] for number in _spread(len(files) - 1)):
            # Opening a pipe would wait for ever.
            if not file.is_file():
                return ""
            with file.open("rb") as content:
                size = content.seek(0, os.SEEK_END)
                mark.update(f"{size} ".encode())
                for start in _spread(max(size - _SAMPLE_BYTES, 0)):
                    content.seek(start)
                    mark.update(content.read(_SAMPLE_BYTES))
    except OSError:
        return ""
    return mark.hexdigest() if files else ""


def training_marks(videos: Iterable[LabelledVideo]) -> list[str]:
    """What a model stores as `trained_on`: `MARK`, or `MARK;CROP;START END START END...`.

    A video of which only a part was used must have that part as its `crop` or `scored`.
    """
    entries = set()
    for video in videos:
        if video.scored != () and (mark := video_mark(video.path)):
            times = " ".join(str(round(time, 3)) for each in video.scored or () for time in each)
            entries.add(f"{mark};{video.crop or ''};{times}".rstrip(";"))
    return sorted(entries)


def trained_on(videos: Sequence[LabelledVideo], entries: object) -> list[LabelledVideo]:
    """The videos that share time and place with one of `training_marks`.

    Nothing checks the record of training when a model is opened, so other entries are passed over.
    """
    used: dict[str, list[tuple[Crop | None, Sequence[Stretch]]]] = defaultdict(list)
    for entry in entries if isinstance(entries, list) else ():
        mark, crop, times, *_ = f"{entry};;".split(";")
        with suppress(ValueError):
            edges = [float(time) for time in times.split()]
            stretches = list(zip(edges[::2], edges[1::2], strict=True))
            used[mark].append((Crop.parse(crop) if crop else None, stretches or WHOLE))
    used.pop("", None)
    if not used:
        return []
    return [
        video
        for video in videos
        if any(_shares(video, *part) for part in used.get(video_mark(video.path), ()))
    ]


def uncropped_note(videos: Sequence[LabelledVideo], entries: object) -> str:
    """For a model without a crop of its own, if every one of its `training_marks` has one."""
    crops = [f"{entry};".split(";")[1] for entry in entries] if isinstance(entries, list) else []
    whole = [video.name for video in videos if video.crop is None]
    if not (whole and crops and all(crops)):
        return ""
    which = f"{whole[0]} and {len(whole) - 1} more have" if whole[1:] else f"{whole[0]} has"
    return (
        f"The model was trained on arenas, such as the crop {crops[0]}, but {which} no crop, so the"
        " whole picture is scored. Unless it shows just one arena, give each arena's crop."
    )


def _shares(video: LabelledVideo, crop: Crop | None, stretches: Sequence[Stretch]) -> bool:
    if are_apart(crop, video.crop):
        return False
    shared = intersect(stretches, WHOLE if video.scored is None else video.scored)
    return total_seconds(shared) > _TOUCHING_SECONDS


def _spread(last: int) -> list[int]:
    """Places from 0 to `last`, both included."""
    return sorted({last * number // (_SAMPLES - 1) for number in range(_SAMPLES) if last >= 0})
