"""`demo`: from nothing to a trained model and its answers, with no download."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vidspan.errors import InputError
from vidspan.files import PathLike, write_text
from vidspan.inference.evaluation import evaluate
from vidspan.inference.prediction import predict
from vidspan.progress import say
from vidspan.training.run import train
from vidspan.video.encode import write_video
from vidspan.workflows.demo_videos import FPS, MOVEMENTS, draw_frames

_VIDEOS_PER_CLASS = {"train": 40, "test": 15}
_VIDEO_SECONDS = 2
# The movement lasts the whole video, so every window is asked to show it: mean pooling.
_SETTINGS: dict[str, Any] = {"epochs": 8, "size": 48, "pooling": "mean", "pretrained": False}
_SPANS = {"model-span1": 1, "model": 17}
_IN_TURN = ("clockwise", "up-and-down", "anticlockwise", "side-to-side")
_NAMES = ("videos", "new", "all-four.mp4", "all-four.png", *_SPANS)
_MARKER = ".vidspan-demo"


@dataclass(frozen=True)
class DemoAnswer:
    video: Path
    label: str
    score: float


@dataclass(frozen=True)
class DemoResult:
    data: Path
    model: Path
    span: int
    top1: float
    single_frame_top1: float
    """On the same test videos, of a model trained in the same way at span 1."""
    predictions: list[DemoAnswer]
    """For a new video of each class, named after it."""
    picture: Path
    """The timeline of a video that shows each class in turn."""
    seconds: float


def demo(out: PathLike = "demo") -> DemoResult:
    """Write labelled videos into `out`, train at spans 1 and 17, evaluate, and label new videos.

    It replaces what an earlier demo wrote there, and nothing else.
    """
    started, folder = time.monotonic(), Path(out)
    _claim(folder)
    data, model, picture = folder / "videos", folder / "model", folder / "all-four.png"
    say(f"Writing videos of a shape that moves in one of four ways to {data}.")
    new = _write_videos(folder)

    top1 = []
    for name, span in _SPANS.items():
        say(f"\nTraining at span {span}.")
        train(data, folder / name, overwrite=True, span=span, **_SETTINGS)
        top1.append(evaluate(folder / name, data, out=folder / name / "evaluation").top1)

    answers = predict(model, new).predictions
    predict(model, folder / "all-four.mp4", picture=picture, overwrite=True)
    single_frame, spanning = top1
    if single_frame is None or spanning is None:
        raise InputError(f"{data} holds videos of other classes or with several labels. Remove it.")
    return DemoResult(
        data=data,
        model=model,
        span=_SPANS[model.name],
        top1=spanning,
        single_frame_top1=single_frame,
        predictions=[DemoAnswer(one.video, one.label, one.scores[one.label]) for one in answers],
        picture=picture,
        seconds=round(time.monotonic() - started, 1),
    )


def _claim(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. --out names a folder for the demo.")
    if (folder / _MARKER).exists():
        return
    for name in _NAMES:
        if (folder / name).exists():
            raise InputError(
                f"{folder / name} exists, and no demo wrote it. Name another folder with --out."
            )
    write_text(folder / _MARKER, f"`vidspan demo` replaces these here: {', '.join(_NAMES)}\n")


def _write_videos(folder: Path) -> list[Path]:
    """Returns the videos that are outside the data set."""
    rng = np.random.default_rng(0)

    def write(path: Path, *movements: str) -> Path:
        write_video(path, draw_frames(movements, _VIDEO_SECONDS, rng), FPS)
        return path

    for split, count in _VIDEOS_PER_CLASS.items():
        for movement in MOVEMENTS:
            for number in range(count):
                write(folder / "videos" / split / movement / f"{number:02}.mp4", movement)
    write(folder / "all-four.mp4", *_IN_TURN)
    return [write(folder / "new" / f"{movement}.mp4", movement) for movement in MOVEMENTS]
