"""Recognising the videos that a model was trained on, without storing their names or pictures.

An entry that is not understood is passed over.
"""

from __future__ import annotations

import base64
import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vidspan.datasets.duplicates import show_the_same
from vidspan.datasets.signatures import Signature
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.labels.labelled import Key, LabelledVideo
from vidspan.video.names import numbered_frames
from vidspan.video.view import Crop

if TYPE_CHECKING:
    from vidspan.store.records import TrainingRecord
    from vidspan.store.spec import ModelSpec

_SAMPLE_BYTES, _FRAME_FILES = 4096, 4
# Models of format 2 took few samples, which may all be background in an uncompressed video.
_SAMPLES, _FORMAT_2_SAMPLES = 64, 4
_MOTION_BITS, _EDGE_BITS = 384, 256
# The shares of bits in which a copy agrees. Few other videos do, even under one fixed camera.
_SAME_MOTION, _SAME_EDGES = 0.75, 0.9


def video_mark(path: PathLike, samples: int = _SAMPLES) -> str:
    """A short hash of a video's size and some stretches of its bytes. Empty if it is unreadable.

    It survives copying and renaming, but not encoding again.
    """
    path, mark = Path(path), hashlib.blake2b(digest_size=8)
    try:
        files = [path / name for name in numbered_frames(path)] if path.is_dir() else [path]
        mark.update(f"{len(files)} ".encode())
        for file in (files[number] for number in _spread(len(files) - 1, _FRAME_FILES)):
            # Opening a pipe would wait for ever.
            if not file.is_file():
                return ""
            with file.open("rb") as content:
                size = content.seek(0, os.SEEK_END)
                mark.update(f"{size} ".encode())
                for start in _spread(max(size - _SAMPLE_BYTES, 0), samples):
                    content.seek(start)
                    mark.update(content.read(_SAMPLE_BYTES))
    except OSError:
        return ""
    return mark.hexdigest() if files else ""


def video_look(signature: Signature) -> str:
    """The signs of a video's motion and edges, which survive encoding again. Empty if all plain."""
    # Squared, so that noise on a plain wall has no say beside the true edges.
    edges = signature.edges * np.abs(signature.edges)
    bits = np.concatenate([signature.motion, edges @ _directions(len(edges))]) > 0
    return base64.b64encode(np.packbits(bits).tobytes()).decode() if bits.any() else ""


def training_marks(
    videos: Iterable[LabelledVideo], looks: Mapping[Key, str] | None = None
) -> list[str]:
    """What a model stores as `trained_on`: `MARK;CROP;START END START END...;LOOK`, or its start.

    A video of which only a part was used must have that part as its `crop` or `scored`.
    """
    entries = set()
    for video in videos:
        if video.scored != () and (mark := video_mark(video.path)):
            times = " ".join(str(round(time, 3)) for each in video.scored or () for time in each)
            look = (looks or {}).get(video.key, "")
            entries.add(f"{mark};{video.crop or ''};{times};{look}".rstrip(";"))
    return sorted(entries)


def marks_record(
    videos: Sequence[LabelledVideo],
    looks: Mapping[Key, str],
    unlearnt: Collection[Key],
    earlier: TrainingRecord,
) -> dict[str, Any]:
    """For the record of training, with that of the `earlier` model which it started from.

    `unlearnt` are the videos that only served for validation.
    """
    learnt = {*training_marks((v for v in videos if v.key not in unlearnt), looks)}
    learnt.update(_learnt_entries(earlier))
    every = {*learnt, *training_marks((v for v in videos if v.key in unlearnt), looks)}
    every.update(earlier.trained_on)
    return {
        "trained_on": sorted(every),
        "only_validated_on": sorted({*map(_mark_in, every)} - {*map(_mark_in, learnt)}),
        "arenas": all(video.crop for video in videos),
    }


def trained_on(videos: Sequence[LabelledVideo], entries: Iterable[str]) -> list[LabelledVideo]:
    """The videos that share time and place with one of `training_marks`."""
    used = defaultdict(list)
    for mark, crop, times, *_ in map(_fields, entries):
        with suppress(ValueError):
            edges = [float(time) for time in times.split()]
            scored = tuple(zip(edges[::2], edges[1::2], strict=True)) or None
            part = Crop.parse(crop) if crop else None
            used[mark].append(LabelledVideo(Path(), (), crop=part, scored=scored))
    used.pop("", None)

    def is_used(video: LabelledVideo) -> bool:
        marks = (video_mark(video.path, samples) for samples in (_SAMPLES, _FORMAT_2_SAMPLES))
        return any(show_the_same(video, part) for mark in marks for part in used.get(mark, ()))

    return list(filter(is_used, videos)) if used else []


def learnt_by(
    training: TrainingRecord, videos: Sequence[LabelledVideo], looks: Mapping[Key, str]
) -> set[Key]:
    """The videos that a model has learnt from, and those that look like copies of them."""
    entries = _learnt_entries(training)
    learnt = {video.key for video in trained_on(videos, entries)}
    marks = {video.key: video_mark(video.path) for video in videos}
    known = [(mark, bits) for mark, _, _, look in map(_fields, entries) if len(bits := _bits(look))]
    if not known:
        return learnt
    files, stored = np.array([mark for mark, _ in known]), np.stack([bits for _, bits in known])
    for key in (key for key in marks if key not in learnt and looks.get(key)):
        # Another time or arena of the very same file is new, however alike it looks.
        motion, edges = np.hsplit(stored[files != marks[key]] == _bits(looks[key]), [_MOTION_BITS])
        if ((motion.mean(1) >= _SAME_MOTION) & (edges.mean(1) >= _SAME_EDGES)).any():
            learnt.add(key)
    return learnt


def refuse_whole_pictures(videos: Iterable[LabelledVideo], spec: ModelSpec) -> None:
    """If the model was trained on arenas, and has no crop of its own."""
    crops = [_fields(entry)[1] for entry in spec.training.trained_on]
    arenas = all(crops) if spec.training.arenas is None else spec.training.arenas
    if spec.view.crop or not (any(crops) and arenas):
        return
    if whole := [video.name for video in videos if video.crop is None]:
        which = f"{whole[0]} and {len(whole) - 1} more have" if whole[1:] else f"{whole[0]} has"
        raise InputError(
            f"The model was trained on arenas, such as the crop {max(crops)}, but {which} no crop, "
            "and scores of a whole picture would mean nothing. Give each arena as X,Y,W,H in a "
            "table's `crop` column, or to `predict` with one --crop for each. If a picture shows "
            "just one arena, add --one-arena."
        )


def _learnt_entries(training: TrainingRecord) -> list[str]:
    spared = set(training.only_validated_on)
    return [each for each in training.trained_on if _mark_in(each) not in spared]


def _fields(entry: str) -> list[str]:
    return f"{entry};;;".split(";")[:4]


def _mark_in(entry: str) -> str:
    return _fields(entry)[0]


def _bits(look: str) -> np.ndarray:
    """Empty for anything but a `video_look`."""
    with suppress(ValueError):
        if 8 * len(packed := base64.b64decode(look)) == _MOTION_BITS + _EDGE_BITS:
            return np.unpackbits(np.frombuffer(packed, np.uint8))
    return np.zeros(0, np.uint8)


@cache
def _directions(size: int) -> np.ndarray:
    """Stored looks depend on these, and NumPy never changes what `RandomState` draws."""
    return np.random.RandomState(0).standard_normal((size, _EDGE_BITS))


def _spread(last: int, count: int) -> list[int]:
    """Places from 0 to `last`, both included."""
    return sorted({last * number // (count - 1) for number in range(count) if last >= 0})
