"""Parameters, multiply-adds and spans of the papers' models, and TFCNet's Table 2."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

import torch
from torch import nn

from vidspan.experiments.figures import new_figure
from vidspan.experiments.report import Reproduction, Row, Table, write_report
from vidspan.experiments.runs import Request, Runs
from vidspan.geometry import Span
from vidspan.models.costs import count_multiply_adds, count_parameters
from vidspan.models.papers import layers
from vidspan.models.zoo import BAGNETS, create_model, option_defaults
from vidspan.progress import track

# Video BagNet, Table 1: millions of parameters for 3 classes, and the span.
_BAGNET_PAPER = {
    "r3d50": (46.2, 217),
    "bagnet1": (45.9, 1),
    "bagnet9": (46.7, 9),
    "bagnet17": (45.6, 17),
    "bagnet33": (46.5, 33),
}
# TFCNet, Table 3: model, frames, side, clips × crops, millions of parameters, "GFLOPs".
_TFCNET_PAPER = (
    ("tsn50", 32, 224, 1, 23.58, 131.5),
    ("tfc_tsn50", 32, 224, 1, 26.65, 132.1),
    ("v3d50", 32, 224, 1, 31.63, 167.7),
    ("tfc_v3d50", 32, 224, 1, 32.68, 168.0),
    ("v3d_dw18", 32, 224, 1, 11.19, 58.3),
    ("tfc_v3d_dw18", 32, 224, 1, 11.97, 58.6),
    ("v3d_dw50", 32, 224, 1, 23.59, 131.6),
    ("tfc_v3d_dw50", 32, 224, 1, 24.64, 132.0),
    ("se_v3d50", 32, 224, 1, 34.14, 167.9),
    ("nl_v3d50", 32, 224, 1, 34.62, 195.4),
    ("v4d50", 32, 256, 1, 36.42, 373.6),
    ("v4d50", 80, 256, 1, 36.42, 934.0),
    ("v3d50", 32, 256, 30, 31.63, 6571.1),
    ("tfc_v3d50", 32, 256, 30, 32.68, 6582.9),
    ("v3d50", 8, 224, 1, 31.63, 41.9),
    ("tfc_v3d50", 8, 224, 1, 31.70, 41.9),
    ("v3d50", 16, 224, 1, 31.63, 83.8),
    ("tfc_v3d50", 16, 224, 1, 31.90, 83.9),
)
_HEADLINE = ("r3d50", "bagnet9", "tsn50", "tfc_tsn50")
_PROBE_FRAMES = 256

_NOTES = (
    "Columns that start with paper_ are the papers' figures. The others are counted on the built "
    "networks, with 3 classes for Video BagNet and 36 for TFCNet.",
    "gmac is billions of multiply-adds in convolutions and matrix products. TFCNet calls that "
    "GFLOPs, and its figures are under 1% higher. Most of its parameter counts leave out the "
    "classifier, as backbone_parameters does.",
    "span is measured: the frames that the gradient of one window reaches, in a narrow copy with "
    f"random weights and a clip of {_PROBE_FRAMES} frames. The published BagNets (layout table1) "
    "have shorter spans than their names say.",
    "Table 3b gives V4D with 10 units and 3 crops the cost of one crop. Table 2's formula for "
    "temporal non-local lacks a factor T in its last term.",
)


def run(request: Request) -> Reproduction:
    cases = [case for case in _cases() if request.scale != "quick" or case["model"] in _HEADLINE]
    rows = [_count(**case) for case in track(cases, "Counting", len(cases))]
    tables = [
        Table("results", "Video BagNet's Table 1 and TFCNet's Table 3", rows),
        Table(
            "operations",
            "TFCNet's Table 2, in res4: 1024 channels in, 256 out, 32×14×14",
            list(operations(1024, 256, 32, 14)),
        ),
    ]
    figure = new_figure()
    axes = figure.subplots()
    names = [row["operation"] for row in tables[1].rows]
    axes.barh(names, [row["multiply_adds"] for row in tables[1].rows], log=True)
    axes.invert_yaxis()
    axes.set_xlabel("multiply-adds in res4, on a log scale")
    return write_report(Runs(request), tables, notes=_NOTES, figures={"operations": figure})


def _cases() -> Iterator[dict[str, Any]]:
    for model, (millions, span) in _BAGNET_PAPER.items():
        for layout in ("default", "table1") if model in BAGNETS else (None,):
            clip = {"classes": 3, "frames": 64, "side": 64, "views": 1}
            yield {"model": model, "layout": layout, **clip, "paper": (millions, None, span)}
    for model, frames, side, views, millions, gmac in _TFCNET_PAPER:
        clip = {"classes": 36, "frames": frames, "side": side, "views": views}
        yield {"model": model, "layout": None, **clip, "paper": (millions, gmac, None)}


def _count(
    model: str,
    layout: str | None,
    classes: int,
    frames: int,
    side: int,
    views: int,
    paper: tuple[float, float | None, int | None],
) -> Row:
    options: dict[str, Any] = {"layout": layout, "complete_tail": False} if layout else {}
    if "frames" in option_defaults(model):
        options["frames"] = frames
    with torch.device("meta"):
        net = create_model(model, classes, **options)
    return {
        "model": model,
        "layout": layout,
        "input": f"{frames}×{side}×{side}",
        "views": views,
        "parameters": count_parameters(net),
        "backbone_parameters": count_parameters(net) - count_parameters(net.fc),
        "paper_millions": paper[0],
        "gmac": views * count_multiply_adds(net, 1, 3, frames, side, side) / 1e9,
        "paper_gmac": paper[1],
        "span": measure_span(model, layout),
        "paper_span": paper[2],
    }


@cache
def measure_span(model: str, layout: str | None = None) -> Span:
    """From the first to the last frame on which the middle window depends."""
    options: dict[str, Any] = {"layout": layout} if layout else {}
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        net = create_model(model, 1, width=0.0625, **options).eval().requires_grad_(False)
        clip = torch.randn(1, 3, _PROBE_FRAMES, 8, 8, requires_grad=True)
        features = net.window_features(clip)
        features[:, :, features.shape[2] // 2].sum().backward()
    assert clip.grad is not None
    reached = clip.grad.abs().amax((0, 1, 3, 4)).nonzero()
    frames = int(reached[-1] - reached[0]) + 1
    return "video" if frames == _PROBE_FRAMES else frames


def operations(c_in: int, c_out: int, t: int, side: int) -> Iterator[Row]:
    """Each layer's counts beside the formulas of Table 2, for one clip and a kernel of 3 frames."""
    n, half, quarter = t * side * side, c_in // 2, c_in // 4
    with torch.device("meta"):
        table: list[tuple[str, nn.Module, int, int]] = [
            (
                "temporal convolution, Equation 2",
                nn.Conv3d(c_in, c_out, (3, 1, 1), padding=(1, 0, 0), bias=False),
                c_out * c_in * 3,
                c_out * n * c_in * 3,
            ),
            (
                "full TFC, Equation 3",
                layers.FullTFC(c_in, c_out, t),
                c_out * c_in * t * t,
                c_out * n * c_in * t,
            ),
            ("TFC, Equation 6", layers.TFC(c_out, t), c_out * t * t, c_out * n * t),
            ("SE", layers.SqueezeExcite3d(c_in), c_in * c_in // 8, c_in * c_in // 8),
            (
                "non-local",
                layers.NonLocal(c_in),
                c_in * half * 4,
                half * n * c_in * 4 + c_in * n * n,
            ),
            (
                "temporal non-local",
                layers.TemporalNonLocal(c_in),
                c_in * quarter * 3 + quarter * quarter,
                round(quarter * n * c_in * 3.25) + half * n,
            ),
        ]
    for name, layer, parameters, multiply_adds in table:
        yield {
            "operation": name,
            "parameters": count_parameters(layer),
            "paper_parameters": parameters,
            "multiply_adds": count_multiply_adds(layer, 1, c_in, t, side, side),
            "paper_multiply_adds": multiply_adds,
        }
