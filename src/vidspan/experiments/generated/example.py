"""A generated video before it is drawn, and writing a set of them as files and tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vidspan.files import write_csv
from vidspan.labels.labelled import LabelledVideo
from vidspan.outputs import ResultFolder
from vidspan.progress import track
from vidspan.video.encode import write_video

FPS = 25

_SEGMENT_COLUMNS = ("video", "start", "end", "label", "split")
_TABLES = ("labels.csv", "segments.csv")


@dataclass(frozen=True)
class Example:
    split: str
    number: int
    label: str
    draw: Callable[[], np.ndarray]
    """Gives (frames, height, width, 3) uint8."""
    segments: tuple[tuple[int, int, str], ...] = ()
    """First frame, one past the last, and label."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """Further columns of the label table."""

    @property
    def file(self) -> str:
        return f"{self.split}/{self.number:05}.mp4"


def write_examples(
    out: Path, examples: Sequence[Example], *, lossless: bool = False, overwrite: bool = False
) -> list[LabelledVideo]:
    """Write the videos that `out` lacks, `labels.csv`, and `segments.csv` if there are segments."""
    tables = ResultFolder(out, overwrite, _TABLES, kind="generate")
    draw_examples(out, undrawn(out, examples), lossless=lossless)
    segments = [
        (example.file, first / FPS, end / FPS, label, example.split)
        for example in examples
        for first, end, label in example.segments
    ]
    if segments:
        tables.write("segments.csv", lambda path: write_csv(path, _SEGMENT_COLUMNS, segments))
    header = ("video", "label", "split", *examples[0].facts)
    rows = ((each.file, each.label, each.split, *each.facts.values()) for each in examples)
    tables.write("labels.csv", lambda path: write_csv(path, header, rows))
    # Each is drawn apart from the rest, and saying so spares training the search for copies.
    return [
        LabelledVideo(out / each.file, (each.label,), each.split, group=each.file)
        for each in examples
    ]


def undrawn(out: Path, examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if not is_written(out / example.file)]


def draw_examples(out: Path, examples: Sequence[Example], *, lossless: bool) -> None:
    for example in track(examples, "Drawing videos", len(examples)):
        write_video(out / example.file, example.draw(), FPS, lossless=lossless)


def is_written(path: Path) -> bool:
    # A power cut can leave an empty file, since videos are not flushed to the disk one by one.
    return path.is_file() and path.stat().st_size > 0
