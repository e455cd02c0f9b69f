"""A small drawn study: four recordings of two arenas each, with two treatments."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from vidspan.experiments.generated.example import FPS, is_written
from vidspan.files import write_csv
from vidspan.labels.readers.entries import SCORED
from vidspan.outputs import ResultFolder
from vidspan.progress import track
from vidspan.video.encode import write_video

SPLITS = {"train": 2, "test": 2}

_ARENAS = ("left", "right")
# How likely each segment is to be of circling rather than grooming.
_TREATMENTS = {"saline": 0.2, "drug": 0.8}
_RECORDING_COLUMNS = ("video", "arena", "crop", "start", "subject", "treatment")
_LABEL_COLUMNS = ("video", "arena", "crop", "subject", "start", "end", "label")
# The recordings that each table labels, and the standard deviation of its edges in frames.
_LABEL_TABLES = {"labels.csv": ((0, 1), 0), "rater-a.csv": ((2,), 3), "rater-b.csv": ((2,), 6)}

_Segment = tuple[int, int, str]
"""First frame, one past the last, and label."""


def write_study(out: Path, *, size: int, frames: int, seed: int, overwrite: bool) -> None:
    """The videos that `out` lacks, `recordings.csv`, and the labels of three simulated raters.

    `size` is an arena's side. The animals are put in after a twentieth of the recording.
    """
    headers = {"recordings.csv": _RECORDING_COLUMNS} | dict.fromkeys(_LABEL_TABLES, _LABEL_COLUMNS)
    tables = ResultFolder(out, overwrite, headers, kind="generate")
    rows: dict[str, list[Sequence[object]]] = {name: [] for name in headers}
    first, count = frames // 20, sum(SPLITS.values())
    for number in track(range(count), "Drawing videos", count):
        video, arenas = f"session{number + 1}.mp4", []
        for side, arena in enumerate(_ARENAS):
            script, look, errors = np.random.default_rng([seed, number, side]).spawn(3)
            treatment = list(_TREATMENTS)[(number + side) % 2]
            segments = list(_segments(first, frames, _TREATMENTS[treatment], script))
            arenas.append(_draw(segments, first, frames, size, look))
            place = video, arena, f"{side * size},0,{size},{size}"
            subject = f"m{len(_ARENAS) * number + side + 1}"
            rows["recordings.csv"].append((*place, first / FPS, subject, treatment))
            for name, (labelled, error) in _LABEL_TABLES.items():
                if number in labelled:
                    marked = [(first, frames, SCORED), *_rated(segments, error, frames, errors)]
                    rows[name] += [(*place, subject, a / FPS, b / FPS, c) for a, b, c in marked]
        if not is_written(out / video):
            write_video(out / video, map(np.hstack, zip(*arenas, strict=True)), FPS)
    for name, header in headers.items():
        tables.write(name, partial(write_csv, header=header, rows=rows[name]))


def _segments(
    first: int, frames: int, circling: float, rng: np.random.Generator
) -> Iterator[_Segment]:
    end = first
    while (start := end + int(rng.integers(FPS, 3 * FPS))) < frames:
        end = min(start + int(rng.integers(FPS, 3 * FPS)), frames)
        yield start, end, "circle" if rng.random() < circling else "groom"


def _rated(
    segments: Sequence[_Segment], error: float, frames: int, rng: np.random.Generator
) -> Iterator[_Segment]:
    """A rater who places edges less exactly also misses more segments."""
    for start, end, label in segments:
        start, end = np.clip(rng.normal((start, end), error).round(), 0, frames).tolist()
        if end > start and rng.random() >= error / 60:
            yield start, end, label


def _draw(
    segments: Sequence[_Segment], first: int, frames: int, size: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """(size, size, 3) uint8 frames of an animal from above, which walks between its segments."""
    blotches = Image.fromarray(rng.integers(170, 215, (4, 4), np.uint8))
    floor = blotches.resize((size, size), Image.Resampling.BICUBIC).convert("RGB")
    ImageDraw.Draw(floor).rectangle((0, 0, size - 1, size - 1), outline="gray", width=size // 32)
    doing = {frame: label for start, end, label in segments for frame in range(start, end)}
    # Places are complex numbers, from 0 to 1 across the arena.
    place, heading, fur = 0.5 + 0.5j, rng.uniform(0, math.tau), (int(rng.integers(30, 70)),) * 3
    for frame in range(frames):
        nod = 0.0
        if doing.get(frame) == "circle":
            heading += 0.3
        elif doing.get(frame) == "groom":
            nod = 0.8 * math.sin(frame)
        else:
            inwards = np.angle((0.5 + 0.5j - place) / np.exp(1j * heading))
            heading += rng.normal(0, 0.03) + 0.05 * np.sign(inwards) * (
                abs(place - 0.5 - 0.5j) > 0.1
            )
            place += 0.005 * np.exp(1j * heading)
        picture, ahead = floor.copy(), np.exp(1j * heading)
        head = place + 0.06 * ahead + 0.1 * ahead * np.exp(1j * nod)
        parts = (place - 0.07 * ahead, 0.09), (place + 0.03 * ahead, 0.08), (head, 0.05)
        for centre, radius in parts if frame >= first else ():
            low, high = size * (centre - radius * (1 + 1j)), size * (centre + radius * (1 + 1j))
            ImageDraw.Draw(picture).ellipse((low.real, low.imag, high.real, high.imag), fur)
        yield np.asarray(picture)
