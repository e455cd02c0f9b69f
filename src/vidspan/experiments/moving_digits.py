"""Video BagNet, section 4.2: a long span learns the order of sub-actions; a short one cannot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vidspan.auditing.single_action_share import single_action_share
from vidspan.engines.loading import read_model
from vidspan.experiments.figures import figure3, figure4
from vidspan.experiments.generated.digits import digit_source
from vidspan.experiments.generated.example import FPS
from vidspan.experiments.generated.moving_digits import DURATIONS, moving_digits
from vidspan.experiments.generated_runs import GeneratedSet
from vidspan.experiments.report import Reproduction, Row, Table, over_seeds, write_report
from vidspan.experiments.runs import PLAIN, Request, Runs
from vidspan.models.zoo import BAGNETS

MODELS = ("r3d50", "bagnet9", "bagnet17", "bagnet33", "bagnet1")
_TESTS = {"same_order": "test", "permuted": "test_permuted"}
_Done = tuple[Path, dict[str, float]]
"""A model's folder, and its scores."""


@dataclass(frozen=True)
class Sizes:
    size: int
    train: int
    test: int
    width: float
    lr: float
    epochs: Mapping[int, int]
    batch_size: Mapping[int, int]
    """Both by the duration of a sub-action."""


SMALL = Sizes(24, 1200, 600, 0.125, 3e-3, {16: 8, 32: 5, 64: 6}, {16: 16, 32: 16, 64: 8})
FULL = Sizes(64, 3000, 3000, 1.0, 1e-3, dict.fromkeys(DURATIONS, 20), dict.fromkeys(DURATIONS, 16))


def run(request: Request) -> Reproduction:
    sizes, runs = FULL if request.scale == "full" else SMALL, Runs(request)
    quick = request.scale == "quick"
    digits, source = digit_source(request.data)
    shape = {"size": sizes.size, "train": sizes.train, "test": sizes.test, "seed": 0}
    sets = {
        duration: GeneratedSet(
            runs,
            {"digits": source, "duration": duration, **shape},
            partial(moving_digits, digits, duration=duration, **shape),
        )
        for duration in (DURATIONS[:1] if quick else DURATIONS)
    }
    for data in sets.values():
        data.draw()
    trials = [(name, duration) for duration in sets for name in (MODELS[:2] if quick else MODELS)]
    jobs = {f"{name}-{n}": partial(_run, sets[n], sizes, name, n) for name, n in trials}
    done = runs.with_seeds(jobs).values()
    rows = [_row(*trial, each) for trial, each in zip(trials, done, strict=True)]

    width = request.overrides.get("width", sizes.width)
    notes = [
        f"{'At full size' if sizes is FULL else 'Scaled down'}: {sizes.size}×{sizes.size} pixels, "
        f"width {width:g}, {sizes.train} videos for training and validation and {sizes.test} in "
        f"each test set. Digits: {source}. BagNet layout: {request.layout}.",
        "The paper: r3d50 and bagnet9 do well in the training order; permuted, r3d50 scores about "
        "0.66 and bagnet9 over 0.985.",
    ]
    if not quick:
        notes.append("bagnet1 sees single frames and so no motion. Chance is a third.")
    return write_report(
        runs,
        [Table("results", "Accuracy in the training order and with half of them permuted", rows)],
        notes=notes,
        figures={"figure3": figure3(rows), "figure4": figure4(rows)},
        settings=asdict(sizes) | {"digits": source, "layout": request.layout},
    )


def _run(data: GeneratedSet, sizes: Sizes, name: str, duration: int, seed: int) -> _Done:
    request = data.runs.request
    recipe: dict[str, Any] = {
        "model": name,
        "width": sizes.width,
        "pretrained": False,
        # Norms at zero shorten training. They leave a BagNet's temporal kernels on, but would
        # switch off 12 of r3d50's 17, and it would learn as if its span were short.
        "zero_norms": name in BAGNETS and sizes is not FULL,
        "size": sizes.size,
        "fps": FPS,
        "frames": 2 * duration,
        "epochs": sizes.epochs[duration],
        "batch_size": sizes.batch_size[duration],
        "lr": sizes.lr,
        "warmup": 0.1,
        **PLAIN,
    }
    if name in BAGNETS:
        recipe["layout"] = request.layout
    model = data.train(f"{name}-{duration}", recipe | {"seed": seed})
    test = partial(data.accuracies, model, _TESTS, np.arange(2 * duration)[None])
    return model, data.runs.test(model, "test", test)


def _row(name: str, duration: int, done: Sequence[_Done]) -> Row:
    models, scores = zip(*done, strict=True)
    net = read_model(models[0])[0]
    return {
        "model": name,
        "duration": duration,
        **over_seeds(scores),
        "span": net.span,
        "single_action_share": single_action_share(net, [duration, duration]),
    }
