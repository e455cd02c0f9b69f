"""TFCNet's Tables 3a to 3d on CATER and Table 5 on Diving48, with the recipes of section 4.2."""

from __future__ import annotations

import statistics
from typing import Any

import numpy as np

from vidspan.evaluation.metrics.top_k import top_k_hits
from vidspan.experiments.benchmarks.benchmark import Benchmark, Case, run_benchmark
from vidspan.experiments.benchmarks.protocol import CENTRE, Answers, Protocol
from vidspan.experiments.downloads.cater import cell_distance, read_cater
from vidspan.experiments.downloads.diving48 import read_diving48
from vidspan.experiments.report import Reproduction
from vidspan.experiments.runs import PLAIN, Request

OPTIMISATION: dict[str, Any] = {
    "optimizer": "sgd",
    "lr": 0.01,
    "weight_decay": 1e-5,
    "batch_size": 64,
    "micro_batch": 8,
    "epochs": 90,
    "schedule": "step",
    "milestones": [35 / 90, 65 / 90],
    "warmup": 0,
    "validation": 0,
}
# A ResNet of the ordinary width starts from ImageNet's weights without being told to.
VIDEO_LEVEL = PLAIN | OPTIMISATION | {"momentum": 0.9, "precision": "float32"}
VIDEO_LEVEL |= {"sampler": "video", "frames": 32, "resize": [320, 240], "size": 224}
CLIP_LEVEL = VIDEO_LEVEL | {
    "sampler": "clip",
    "stride": 2,
    "resize": [320, 256],
    "test_clips": 10,
    "test_crops": 3,
}
HYBRID = VIDEO_LEVEL | {
    "sampler": "hybrid",
    "units": 4,
    "frames": 8,
    "stride": 4,
    "resize": [320, 256],
}
_DENSE = Protocol(clips=10, crops=3, full_height=True)

ASSUMPTIONS = (
    "ImageNet's weights are timm's resnet50.a1_in1k and resnet18.a1_in1k, with ImageNet's mean "
    "and deviation. A 2D kernel goes in the middle frame of a 3D one, and added layers start "
    "neutral.",
    'The only augmentation is the random crop. The paper says "random cropping of 224×224 and '
    'random crop", so nothing is flipped.',
    "Training takes a random frame from each equal part of a video, and testing the middle one.",
    "The eight GPUs' batch of 64 is eight passes of 8 clips, so each norm sees 8 as it did there.",
    "There is no warm-up, dropout, label smoothing or gradient clipping, and numbers are float32.",
    "The probabilities of several test clips or crops are averaged.",
)


def accuracies(answers: Answers) -> dict[str, float | None]:
    return {f"top{k}": float(top_k_hits(answers.truth, answers.scores, k).mean()) for k in (1, 5)}


def _case(
    model: str,
    *paper: float,
    recipe: dict[str, Any] = VIDEO_LEVEL,
    protocol: Protocol = CENTRE,
    headline: bool = False,
) -> Case:
    figures = dict(zip(("top1", "top5", "l1"), paper, strict=False))
    return Case(recipe | {"model": model}, figures, protocol, headline)


def cater_metrics(answers: Answers) -> dict[str, float | None]:
    """L1 is over the videos that could be read."""
    cells = [int(name) for name in answers.classes]
    distances = [
        cell_distance(cells[np.nanargmax(scores)], cells[truth.argmax()])
        for truth, scores in zip(answers.truth, answers.scores, strict=True)
        if not np.isnan(scores).all()
    ]
    return accuracies(answers) | {"l1": statistics.fmean(distances) if distances else None}


CATER = Benchmark(
    "TFCNet's Tables 3a to 3d, on CATER",
    (
        # Table 3a
        _case("tsn50", 0.341, 0.570, 2.33, headline=True),
        _case("tfc_tsn50", 0.736, 0.923, 0.68, headline=True),
        _case("v3d50", 0.779, 0.940, 0.54, headline=True),
        _case("tfc_v3d50", 0.795, 0.940, 0.50),
        _case("v3d_dw18", 0.761, 0.935, 0.57),
        _case("tfc_v3d_dw18", 0.774, 0.943, 0.52),
        _case("v3d_dw50", 0.766, 0.946, 0.51),
        _case("tfc_v3d_dw50", 0.797, 0.955, 0.47),
        # Table 3b
        _case("v3d50", 0.231, 0.464, recipe=CLIP_LEVEL, protocol=_DENSE, headline=True),
        _case("tfc_v3d50", 0.252, 0.540, recipe=CLIP_LEVEL, protocol=_DENSE),
        _case("v4d50", 0.434, 0.631, recipe=HYBRID, protocol=Protocol(full_height=True)),
        _case("v4d50", 0.472, 0.721, recipe=HYBRID, protocol=_DENSE),
        # Table 3c
        _case("v3d50", 0.552, recipe=VIDEO_LEVEL | {"frames": 8}),
        _case("tfc_v3d50", 0.546, recipe=VIDEO_LEVEL | {"frames": 8}),
        _case("v3d50", 0.697, recipe=VIDEO_LEVEL | {"frames": 16}),
        _case("tfc_v3d50", 0.702, recipe=VIDEO_LEVEL | {"frames": 16}),
        # Table 3d
        _case("se_v3d50", 0.770),
        _case("nl_v3d50", 0.786),
    ),
    read_cater,
    cater_metrics,
    (
        "The videos are those of all_actions, with the still camera. The list val is the test set.",
        *ASSUMPTIONS,
        "Clip-level and V4D training cut 224×224 from the 320×256 frame.",
        "A unit of V4D is 8 frames, 4 apart. V4D is tested at 256×256, as its cost implies, with "
        "all its units in one pass.",
    ),
    counts=(3850, 1650),
)
DIVING48 = Benchmark(
    "TFCNet's Table 5, on Diving48 V2",
    (
        _case("tfc_v3d_dw50", 0.879, 0.982, headline=True),
        _case("tfc_v3d_dw50", 0.883, 0.983, protocol=Protocol(crops=3), headline=True),
    ),
    read_diving48,
    accuracies,
    (
        *ASSUMPTIONS,
        "The three crops are 224×224, as their cost implies: the left, middle and right of the "
        "320×240 frame.",
        "The classifier has the 47 classes that occur in the labels, of the vocabulary's 48.",
    ),
    counts=(15_027, 1970),
)


def run(request: Request) -> Reproduction:
    return run_benchmark(request, CATER if request.name == "cater" else DIVING48)
