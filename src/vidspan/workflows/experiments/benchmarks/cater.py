"""TFCNet's Tables 3a to 3d: snitch localisation on CATER."""

from __future__ import annotations

import statistics
from typing import Any

import numpy as np

from vidspan.data.benchmarks.cater import cell_distance, read_cater
from vidspan.workflows.experiments.benchmarks import tfcnet
from vidspan.workflows.experiments.benchmarks.benchmark import Benchmark, Case, run_benchmark
from vidspan.workflows.experiments.benchmarks.protocol import CENTRE, Answers, Protocol
from vidspan.workflows.experiments.report import Reproduction
from vidspan.workflows.experiments.request import Request

_DENSE = Protocol(clips=10, crops=3, full_height=True)


def _case(
    model: str,
    *paper: float,
    recipe: dict[str, Any] = tfcnet.VIDEO_LEVEL,
    protocol: Protocol = CENTRE,
    headline: bool = False,
) -> Case:
    figures = dict(zip(("top1", "top5", "l1"), paper, strict=False))
    return Case(recipe | {"model": model}, figures, protocol, headline)


def metrics(answers: Answers) -> dict[str, float | None]:
    """L1 is over the videos that could be read."""
    cells = [int(name) for name in answers.classes]
    distances = [
        cell_distance(cells[np.nanargmax(scores)], cells[truth.argmax()])
        for truth, scores in zip(answers.truth, answers.scores, strict=True)
        if not np.isnan(scores).all()
    ]
    return tfcnet.accuracies(answers) | {"l1": statistics.fmean(distances) if distances else None}


BENCHMARK = Benchmark(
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
        _case("v3d50", 0.231, 0.464, recipe=tfcnet.CLIP_LEVEL, protocol=_DENSE, headline=True),
        _case("tfc_v3d50", 0.252, 0.540, recipe=tfcnet.CLIP_LEVEL, protocol=_DENSE),
        _case("v4d50", 0.434, 0.631, recipe=tfcnet.HYBRID, protocol=Protocol(full_height=True)),
        _case("v4d50", 0.472, 0.721, recipe=tfcnet.HYBRID, protocol=_DENSE),
        # Table 3c
        _case("v3d50", 0.552, recipe=tfcnet.VIDEO_LEVEL | {"frames": 8}),
        _case("tfc_v3d50", 0.546, recipe=tfcnet.VIDEO_LEVEL | {"frames": 8}),
        _case("v3d50", 0.697, recipe=tfcnet.VIDEO_LEVEL | {"frames": 16}),
        _case("tfc_v3d50", 0.702, recipe=tfcnet.VIDEO_LEVEL | {"frames": 16}),
        # Table 3d
        _case("se_v3d50", 0.770),
        _case("nl_v3d50", 0.786),
    ),
    metrics,
    (
        "The videos are those of all_actions, with the still camera. The list val is the test set.",
        *tfcnet.ASSUMPTIONS,
        "Clip-level and V4D training cut 224×224 from the 320×256 frame.",
        "A unit of V4D is 8 frames, 4 apart. V4D is tested at 256×256, as its cost implies, with "
        "all its units in one pass.",
    ),
    counts=(3850, 1650),
)


def run(request: Request) -> Reproduction:
    return run_benchmark(request, BENCHMARK, read_cater)
