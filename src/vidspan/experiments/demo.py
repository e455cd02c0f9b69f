"""`demo`: two models that agree until the order changes, from nothing and with no download."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations
from pathlib import Path
from typing import Any

import numpy as np

from vidspan.auditing.evaluate import evaluate
from vidspan.auditing.run import audit
from vidspan.errors import InputError
from vidspan.evaluation.report_files import REPORT_FILES
from vidspan.experiments.demo_videos import FPS, MOVEMENTS, draw_frames
from vidspan.files import PathLike, write_text
from vidspan.geometry import Span
from vidspan.inference.predict import predict
from vidspan.outputs import ResultFile, ResultFolder
from vidspan.progress import say
from vidspan.store.folder import check_destination, foreign_model_files
from vidspan.training.saving import RUN_FILES
from vidspan.training.train import train
from vidspan.video.encode import write_video

_VIDEOS_PER_CLASS = {"train": 32, "test": 12}
_MOVEMENT_SECONDS = 1.6
# Each class is a pair of movements. Their order is no part of it, but is always the one named.
_CLASSES = {"-and-".join(pair): pair for pair in combinations(MOVEMENTS, 2)}
_SETTINGS: dict[str, Any] = {"epochs": 10, "size": 40, "pooling": "mean", "pretrained": False}
_SETTINGS |= {"paths": "motion", "folds": 1}
_MODELS: dict[Span, tuple[str, str]] = {
    9: ("model", "report-span9.html"),
    "video": ("model-whole", "report.html"),
}
_NAMES = ("videos", "new", "timeline.png", *chain(*_MODELS.values()))
_MARKER = ".vidspan-demo"
# Those in `new` are outside the data set, and have their movements in the other order.
_VIDEOS = {
    f"videos/{split}/{name}/{number:02}.mp4": pair
    for split, count in _VIDEOS_PER_CLASS.items()
    for name, pair in _CLASSES.items()
    for number in range(count)
} | {f"new/{name}.mp4": pair[::-1] for name, pair in _CLASSES.items()}


@dataclass(frozen=True)
class DemoAnswer:
    video: Path
    label: str
    score: float


@dataclass(frozen=True)
class DemoModel:
    model: Path
    span: Span
    top1: float
    swapped_top1: float
    """On the same test videos, with their two movements swapped."""
    report: Path
    predictions: list[DemoAnswer]
    """For a new video of each class, named after it, whose movements come in the other order."""


@dataclass(frozen=True)
class DemoResult:
    data: Path
    models: list[DemoModel]
    """At span 9, then with the whole video."""
    picture: Path
    """The span-9 model's timeline of a new video."""
    seconds: float


def demo(out: PathLike = "demo", *, overwrite: bool = False) -> DemoResult:
    """Write labelled videos into `out`; train, evaluate, audit and run two models on them.

    It replaces what an earlier demo wrote there. Any other file in its way needs `overwrite`.
    """
    started, folder = time.monotonic(), Path(out)
    data, picture = folder / "videos", folder / "timeline.png"
    if others := [path for path in data.glob("*/*/") if path.name not in _CLASSES]:
        raise InputError(f"{others[0]} is not of this demo. Remove {data}, or give another --out.")
    files = _claim(folder, overwrite)
    say(f"Writing videos of a shape that makes two movements, always in one order, to {data}.")
    rng = np.random.default_rng(0)
    for name, movements in _VIDEOS.items():
        frames = draw_frames(movements, _MOVEMENT_SECONDS, rng)
        files.write(name, partial(write_video, frames=frames, fps=FPS))
    new = [folder / name for name in _VIDEOS if name.startswith("new/")]

    models = []
    for span, names in _MODELS.items():
        model, report = (folder / name for name in names)
        say(f"\nTraining {model}.")
        train(data, model, overwrite=True, span=span, **_SETTINGS)
        top1 = evaluate(model, data, out=model / "evaluation", overwrite=overwrite).score
        assert top1 is not None  # Every test video has a label.
        say(f"Auditing {model}.")
        swapped = audit(model, data, report, overwrite=overwrite).probes["reorder"].score
        answers = [
            DemoAnswer(one.video, one.label, one.scores[one.label])
            for one in predict(model, new).predictions
        ]
        models.append(DemoModel(model, span, top1, swapped, report, answers))
    predict(models[0].model, new[0], picture=picture, overwrite=overwrite)
    return DemoResult(data, models, picture, round(time.monotonic() - started, 1))


def _claim(folder: Path, overwrite: bool) -> ResultFolder:
    """Refuses now whatever any step would. Gives the videos' files."""
    again = (folder / _MARKER).exists()
    for name in () if again or overwrite else _NAMES:
        if (folder / name).exists():
            raise InputError(
                f"{folder / name} exists, and no demo wrote it. Give another --out, or add "
                "--overwrite."
            )
    for model, report in _MODELS.values():
        check_destination(folder / model, overwrite or not foreign_model_files(folder / model))
        ResultFolder(folder / model, overwrite, RUN_FILES, kind="train")
        ResultFolder(folder / model / "evaluation", overwrite, REPORT_FILES, kind="evaluate")
        ResultFile(folder / report, overwrite, kind="audit")
    ResultFile(folder / "timeline.png", overwrite, kind="predict --picture")
    files = ResultFolder(folder, overwrite, _VIDEOS, kind="demo")
    if not again:
        write_text(folder / _MARKER, f"`vidspan demo` replaces these here: {', '.join(_NAMES)}\n")
    return files
