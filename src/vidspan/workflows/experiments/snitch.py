"""TFCNet's Tables 3a to 3d on a stand-in for CATER, and TFC at lengths it was not trained on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from vidspan.models.papers.blocks import UNIT_FRAMES
from vidspan.workflows.experiments.benchmarks.tfcnet import OPTIMISATION
from vidspan.workflows.experiments.report import Reproduction, Row, Table, new_figure, write_report
from vidspan.workflows.experiments.runs import PLAIN, Request, Runs
from vidspan.workflows.experiments.snitch_runs import (
    LAST_FRAME,
    TEST_CLIPS,
    Case,
    Sizes,
    SnitchRuns,
    Trial,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SMALL = Sizes(
    size=24,
    video_frames=64,
    train=4200,
    test=1000,
    frames=16,
    stride=1,
    recipe={
        **PLAIN,
        "width": 0.125,
        "pretrained": False,
        "epochs": 6,
        "batch_size": 16,
        "lr": 4e-3,
        "warmup": 0.1,
        "validation": 0.05,
    },
)
FULL = Sizes(
    size=224,
    video_frames=300,
    train=3850,
    test=1650,
    frames=32,
    stride=2,
    recipe=PLAIN | OPTIMISATION | {"width": 1.0, "pretrained": True},
)
LENGTHS = (8, 16, 32)
_PAIRS = ("tsn50", "v3d50", "v3d_dw18", "v3d_dw50")
# v3d50 has no TFC, and shows what another frame rate alone costs.
_ANY_LENGTH = ("tfc_tsn50", "tfc_v3d50", "v3d50")
_V4D = Trial("v4d50", "hybrid", 4 * UNIT_FRAMES)


def run(request: Request) -> Reproduction:
    sizes, runs = FULL if request.scale == "full" else SMALL, Runs(request)
    own, snitch = sizes.frames, SnitchRuns(runs, sizes)
    cases = [*_video(own, "tsn50", "tfc_tsn50", "v3d50"), _as_trained(Trial("v3d50", "clip", own))]
    ablations, others = {}, []
    if request.scale != "quick":
        ablations, others = _ablations(own), _other_lengths(own)
        cases += [case for listed in ablations.values() for case in listed]
        cases += [case for frames in LENGTHS for case in _video(frames, *_ANY_LENGTH)]
    scores = snitch.scores([*cases, *others, _as_trained(LAST_FRAME)])
    rows = {case: case.trial._asdict() | {"frames": case.frames} | scores[case] for case in cases}

    baselines = [
        {"baseline": "where it was last seen", **snitch.last_seen()},
        {"baseline": "tsn50 on the last frame", **scores[_as_trained(LAST_FRAME)]},
    ]
    tables = [_ablation(*key, [rows[case] for case in listed]) for key, listed in ablations.items()]
    if others:
        tables.append(_any_length(scores, own))

    width = request.overrides.get("width", sizes.recipe["width"])
    notes = [
        "This task is a generated stand-in for CATER, so no figure here is one of the paper's.",
        f"{'At full size' if sizes is FULL else 'Scaled down'}: {sizes.video_frames} frames of "
        f"{sizes.size}×{sizes.size} pixels, width {width:g}, {sizes.train} videos for training "
        f"and {sizes.test} for testing, of which {snitch.hidden_share():.0%} end hidden.",
        "The last frame alone shows the snitch, or the cones that may hide it. Only a score "
        "above that baseline shows that a model follows objects.",
        "A difference of a few points says nothing until several --seeds show it.",
    ]
    every = list(rows.values())
    return write_report(
        runs,
        [
            Table("results", "Snitch localisation (a stand-in for CATER)", every),
            Table("baselines", "Baselines on the stand-in", baselines),
            *tables,
        ],
        notes=notes,
        figures={"snitch": _figure(every, baselines)},
        settings=asdict(sizes),
    )


def _as_trained(trial: Trial) -> Case:
    return Case(trial, trial.frames)


def _video(frames: int, *models: str) -> list[Case]:
    return [_as_trained(Trial(model, "video", frames)) for model in models]


def _ablations(own: int) -> dict[tuple[str, str], list[Case]]:
    """By each table's letter and subject."""
    both = ("v3d50", "tfc_v3d50")
    pairs = (prefix + model for model in _PAIRS for prefix in ("", "tfc_"))
    sampled = [_as_trained(Trial(model, kind, own)) for model in both for kind in ("clip", "video")]
    return {
        ("a", "with and without TFC"): _video(own, *pairs),
        ("b", "sampling"): [*sampled, _as_trained(_V4D), Case(_V4D, TEST_CLIPS * UNIT_FRAMES)],
        ("c", "frames"): [case for frames in LENGTHS for case in _video(frames, *both)],
        ("d", "SE and non-local"): _video(own, "v3d50", "se_v3d50", "nl_v3d50", "tfc_v3d50"),
    }


def _ablation(letter: str, subject: str, rows: Sequence[Row]) -> Table:
    brief = [{k: v for k, v in row.items() if k.removesuffix("_sd").isalnum()} for row in rows]
    return Table(f"table3{letter}", f"Table 3{letter} on the stand-in: {subject}", brief)


def _other_lengths(own: int) -> list[Case]:
    return [Case(Trial(model, "video", own), frames) for model in _ANY_LENGTH for frames in LENGTHS]


def _any_length(scores: Mapping[Case, Row], own: int) -> Table:
    rows = [
        {
            "model": case.trial.model,
            "trained_frames": own,
            "frames": case.frames,
            **_top1(scores[case], "top1"),
            **_top1(scores[_as_trained(case.trial._replace(frames=case.frames))], "retrained_top1"),
        }
        for case in _other_lengths(own)
    ]
    return Table("any_length", "Another number of frames than in training, on the stand-in", rows)


def _top1(scores: Row, name: str) -> Row:
    return {name + end: scores[f"top1{end}"] for end in ("", "_sd") if f"top1{end}" in scores}


def _figure(rows: Sequence[Row], baselines: Sequence[Row]) -> Figure:
    names = [f"{row['model']}, {row['sampling']}, {row['frames']} frames" for row in rows]
    named = [*zip(names, rows, strict=True), *((row["baseline"], row) for row in baselines)]
    named.sort(key=lambda pair: pair[1]["top1"])
    figure = new_figure(7.0, 1.3 + 0.22 * len(named))
    axes = figure.subplots()
    for column, label, colour, marker in (
        ("top1_hidden", "hidden endings", "#D55E00", "s"),
        ("top1", "all", "black", "|"),
        ("top1_visible", "visible endings", "#0072B2", "o"),
    ):
        values = [row[column] for _, row in named]
        axes.plot(values, [name for name, _ in named], marker, color=colour, label=label)
    axes.set(xlabel="Top-1 on the stand-in for CATER", xlim=(0, 1.03))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure
