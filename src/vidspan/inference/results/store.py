"""Each finished video's scores, kept on disk so that no video is read twice.

A file holds the timeline's rows, then the rest as JSON, then the length of that JSON.
"""

from __future__ import annotations

import json
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from vidspan.files import replacing
from vidspan.inference.answer import Prediction, interpret
from vidspan.inference.segments import FoundSegment
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import intersect
from vidspan.store.spec import ModelSpec
from vidspan.video.info import VideoInfo

_LENGTH_BYTES = 8
_CHUNK_BYTES = 200_000


class Scored(Protocol):
    """A `Scan`, or what stands for one."""

    notes: tuple[str, ...]

    @property
    def info(self) -> VideoInfo: ...

    def __iter__(self) -> Iterator[Timeline]: ...

    def logits(self) -> np.ndarray: ...

    def is_unfamiliar(self) -> bool | None: ...


@dataclass
class Finished:
    prediction: Prediction
    seconds: float
    key: str
    """Changes with anything that the scores depend on."""
    file: Path
    windows: int
    segments: list[FoundSegment] = field(default_factory=list)
    scored: tuple[Stretch, ...] | None = None
    """None means the whole video."""

    @property
    def stretches(self) -> tuple[Stretch, ...]:
        return self.scored or ((0.0, self.seconds),)

    def chunks(self) -> Iterator[Timeline]:
        classes = tuple(self.prediction.scores)
        row = _row_type(len(classes))
        size = _CHUNK_BYTES // row.itemsize + 1
        with self.file.open("rb") as file:
            for first in range(0, self.windows, size):
                rows = np.frombuffer(file.read(min(size, self.windows - first) * row.itemsize), row)
                yield Timeline(classes, rows["seconds"], rows["logits"], rows["scores"])


def save(file: Path, key: str, scan: Scored, *, timeline: bool) -> Generator[float, None, None]:
    """Reads the scan to its end, and yields how many of the video's seconds are done."""
    with replacing(file) as partial, partial.open("wb") as out:
        windows = 0
        for chunk in scan:
            if timeline:
                rows = np.empty(len(chunk.seconds), _row_type(len(chunk.classes)))
                for name in "seconds", "logits", "scores":
                    rows[name] = getattr(chunk, name)
                out.write(rows.tobytes())
                windows += len(rows)
            yield chunk.seconds.max(initial=0)
        rest = {
            "key": key,
            "windows": windows,
            "seconds": scan.info.seconds,
            "logits": scan.logits().tolist(),
            "notes": scan.notes,
            "unfamiliar": scan.is_unfamiliar(),
        }
        text = json.dumps(rest).encode()
        out.write(text + len(text).to_bytes(_LENGTH_BYTES, "little"))


def recall(file: Path, key: str, video: LabelledVideo, spec: ModelSpec) -> Finished | None:
    """None if the file is missing or damaged, or was made under another key."""
    try:
        with file.open("rb") as stored:
            end = stored.seek(-_LENGTH_BYTES, 2)
            start = stored.seek(end - int.from_bytes(stored.read(), "little"))
            rest = json.loads(stored.read(end - start))
        if rest["key"] != key or start != rest["windows"] * _row_type(len(spec.classes)).itemsize:
            return None
        logits, notes = np.array(rest["logits"]), tuple(rest["notes"])
        answer = interpret(video.path, logits, spec, notes, rest.get("unfamiliar")).of(video)
        scored = video.scored and intersect(video.scored, [(0.0, round(rest["seconds"], 3))])
        return Finished(answer, rest["seconds"], key, file, rest["windows"], scored=scored)
    except (OSError, ValueError, LookupError, TypeError, OverflowError):
        return None


def _row_type(classes: int) -> np.dtype:
    return np.dtype(
        [("seconds", "<f8"), ("logits", "<f4", (classes,)), ("scores", "<f4", (classes,))]
    )
