"""Each finished video's scores, kept on disk so that no video is read twice.

A file holds the timeline's rows, then the rest as JSON, then the length of that JSON, and last
a checksum of all that.
"""

from __future__ import annotations

import json
import zlib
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
from vidspan.labels.stretches import WHOLE, intersect, subtract
from vidspan.store.spec import ModelSpec
from vidspan.video.info import VideoInfo

_LENGTH_BYTES, _CHECKSUM_BYTES = 8, 4
_CHUNK_BYTES = 200_000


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
    asked: tuple[Stretch, ...] | None = None
    """What was to be scored, before the video's end and gaps were known."""

    @classmethod
    def without_scores(
        cls, row: LabelledVideo, key: str = "", unfamiliar: bool | None = None
    ) -> Finished:
        """A video that is still being scored or, without a `key`, one that failed."""
        answer = Prediction(row.path, "", {}, (), False, (), unfamiliar).of(row)
        return cls(answer, 0.0, key, Path(), 0, asked=row.scored)

    @property
    def has_failed(self) -> bool:
        return not self.key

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


class Scanning(Protocol):
    """A `Scan`, or a recording that is being followed."""

    notes: tuple[str, ...]

    @property
    def info(self) -> VideoInfo: ...
    @property
    def gaps(self) -> tuple[Stretch, ...]: ...
    def __iter__(self) -> Iterator[Timeline]: ...
    def logits(self) -> np.ndarray: ...
    def is_unfamiliar(self) -> bool | None: ...


def save(file: Path, key: str, scan: Scanning, *, timeline: bool) -> Generator[float, None, None]:
    """Reads the scan to its end, and yields the share of the video that is done."""
    with replacing(file) as partial, partial.open("wb") as out:
        windows = checksum = 0
        for chunk in scan:
            if timeline:
                rows = np.empty(len(chunk.seconds), _row_type(len(chunk.classes)))
                for name in "seconds", "logits", "scores":
                    rows[name] = getattr(chunk, name)
                out.write(rows.tobytes())
                windows, checksum = windows + len(rows), zlib.crc32(rows.tobytes(), checksum)
            yield chunk.seconds.max(initial=0) / (scan.info.seconds or 1)
        rest = {
            "key": key,
            "windows": windows,
            "seconds": scan.info.seconds,
            "gaps": scan.gaps,
            "logits": scan.logits().tolist(),
            "notes": scan.notes,
            "unfamiliar": scan.is_unfamiliar(),
        }
        text = json.dumps(rest).encode()
        text += len(text).to_bytes(_LENGTH_BYTES)
        out.write(text + zlib.crc32(text, checksum).to_bytes(_CHECKSUM_BYTES))


def recall(file: Path, key: str, video: LabelledVideo, spec: ModelSpec) -> Finished | None:
    """None if the file is missing or damaged, or was made under another key."""
    try:
        with file.open("rb") as stored:
            checksum, size = 0, file.stat().st_size - _CHECKSUM_BYTES
            for first in range(0, size, _CHUNK_BYTES):
                checksum = zlib.crc32(stored.read(min(_CHUNK_BYTES, size - first)), checksum)
            if stored.read() != checksum.to_bytes(_CHECKSUM_BYTES):
                return None
            end = stored.seek(size - _LENGTH_BYTES)
            start = stored.seek(end - int.from_bytes(stored.read(_LENGTH_BYTES)))
            rest = json.loads(stored.read(end - start))
    except (OSError, ValueError):
        return None
    if rest["key"] != key:
        return None
    logits, notes = np.array(rest["logits"]), tuple(rest["notes"])
    answer = interpret(video.path, logits, spec, notes, rest["unfamiliar"]).of(video)
    done = Finished(answer, rest["seconds"], key, file, rest["windows"], asked=video.scored)
    if video.scored or rest["gaps"]:
        recorded = subtract([(0.0, round(done.seconds, 3))], map(tuple, rest["gaps"]))
        done.scored = intersect(video.scored or WHOLE, recorded)
    return done


def _row_type(classes: int) -> np.dtype:
    return np.dtype(
        [("seconds", "<f8"), ("logits", "<f4", (classes,)), ("scores", "<f4", (classes,))]
    )
