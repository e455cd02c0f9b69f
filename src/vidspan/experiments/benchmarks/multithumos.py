"""Video BagNet's Table 2: which of 65 actions occur in a MultiTHUMOS video."""

from __future__ import annotations

import math
from typing import Any

from vidspan.evaluation.metrics import score_of
from vidspan.experiments.benchmarks.benchmark import Benchmark, Case, run_benchmark
from vidspan.experiments.benchmarks.protocol import Answers
from vidspan.experiments.downloads.multithumos import read_multithumos
from vidspan.experiments.report import Reproduction
from vidspan.experiments.runs import PLAIN, Request

_PAPER = {
    "r3d50": 0.2245,
    "bagnet9": 0.3021,
    "bagnet1": 0.1260,
    "bagnet17": 0.2897,
    "bagnet33": 0.2637,
}
_RECIPE: dict[str, Any] = {
    # From the paper.
    "frames": 512,
    "batch_size": 4,
    "pretrained": False,
    **PLAIN,
    # The defaults of its release.
    "zero_norms": False,
    "sampler": "clip",
    "stride": 1,
    "size": 64,
    "fit": "fill",
    "optimizer": "sgd",
    "lr": 0.1,
    "momentum": 0.9,
    "weight_decay": 1e-3,
    "epochs": 200,
    "schedule": "step",
    "milestones": [50 / 200, 100 / 200, 150 / 200],
    "warmup": 0,
    "validation": 0,
    "precision": "float32",
}
_ASSUMPTIONS = (
    "THUMOS'14's 200 validation videos are trained on, and its 213 test videos tested on. A video "
    "has every class with a segment in it, whether or not the clip shows that segment.",
    "The paper names no optimiser or picture size, so they are its release's defaults: SGD at 0.1 "
    "with momentum 0.9 and weight decay 0.001, 200 epochs, the rate divided by 10 after 50, 100 "
    "and 150, binary cross-entropy, float32, and the central square at 64×64.",
    "The 512 frames are consecutive and start at random, as in the release. Testing takes the "
    "central 512, where the release's default is another random clip. A shorter video repeats "
    "its last frame.",
    "The BagNets take the maximum of features and drop the last frames, as in the release.",
    "Unlike the release, training uses ImageNet's mean and deviation, starts the classifier's "
    "bias at -2, and skips frames that never reach the output, which changes the norms' "
    "statistics.",
    "mAP is the mean over classes of the average precision over all test videos, not "
    "interpolated. The release's log averages a figure for each batch.",
)


def metrics(answers: Answers) -> dict[str, float | None]:
    score = score_of("frame_map", answers.truth, answers.scores)
    return {"map": None if math.isnan(score) else score}


def benchmark(layout: str) -> Benchmark:
    bagnet = {"layout": layout, "pooling": "feature_max", "complete_tail": False}
    cases = [
        Case(
            _RECIPE | {"model": model} | ({} if model == "r3d50" else bagnet),
            {"map": paper},
            headline=model in ("r3d50", "bagnet9"),
        )
        for model, paper in _PAPER.items()
    ]
    title = "Video BagNet's Table 2, on MultiTHUMOS (the paper's BagNets have --layout table1)"
    return Benchmark(title, cases, read_multithumos, metrics, _ASSUMPTIONS, counts=(200, 213))


def run(request: Request) -> Reproduction:
    return run_benchmark(request, benchmark(request.layout))
