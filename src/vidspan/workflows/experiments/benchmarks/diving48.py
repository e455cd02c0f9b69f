"""TFCNet's Table 5: Diving48, version 2 of its labels."""

from __future__ import annotations

from vidspan.data.benchmarks.diving48 import read_diving48
from vidspan.workflows.experiments.benchmarks import tfcnet
from vidspan.workflows.experiments.benchmarks.benchmark import Benchmark, Case, run_benchmark
from vidspan.workflows.experiments.benchmarks.protocol import Protocol
from vidspan.workflows.experiments.report import Reproduction
from vidspan.workflows.experiments.request import Request

_RECIPE = tfcnet.VIDEO_LEVEL | {"model": "tfc_v3d_dw50"}

BENCHMARK = Benchmark(
    "TFCNet's Table 5, on Diving48 V2",
    (
        Case(_RECIPE, {"top1": 0.879, "top5": 0.982}, headline=True),
        Case(_RECIPE, {"top1": 0.883, "top5": 0.983}, Protocol(crops=3), headline=True),
    ),
    tfcnet.accuracies,
    (
        *tfcnet.ASSUMPTIONS,
        "The three crops are 224×224, as their cost implies: the left, middle and right of the "
        "320×240 frame.",
        "The classifier has the 47 classes that occur in the labels, of the vocabulary's 48.",
    ),
    counts=(15_027, 1970),
)


def run(request: Request) -> Reproduction:
    return run_benchmark(request, BENCHMARK, read_diving48)
