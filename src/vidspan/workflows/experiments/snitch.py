"""TFCNet's Tables 3a to 3d on a stand-in for CATER, and TFC at lengths it was not trained on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from vidspan.models.blocks import UNIT_FRAMES
from vidspan.workflows.experiments.report import Reproduction, Row, Table, new_figure, write_report
from vidspan.workflows.experiments.request import Request
from vidspan.workflows.experiments.runs import Runs
from vidspan.workflows.experiments.snitch_runs import TEST_CLIPS, Sizes, SnitchRuns, Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLAIN: dict[str, Any] = {"augment": (), "label_smoothing": 0, "balance": False}
SMALL = Sizes(
    size=24,
    video_frames=64,
    train=4200,
    test=1000,
    frames=16,
    stride=1,
    recipe={
        **_PLAIN,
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
    recipe={
        **_PLAIN,
        "width": 1.0,
        "pretrained": True,
        "epochs": 90,
        "batch_size": 64,
        "micro_batch": 8,
        "optimizer": "sgd",
        "lr": 0.01,
        "weight_decay": 1e-5,
        "schedule": "step",
        "milestones": (35 / 90, 65 / 90),
        "warmup": 0,
        "validation": 0,
    },
)
LENGTHS = (8, 16, 32)
_PAIRS = ("tsn50", "v3d50", "v3d_dw18", "v3d_dw50")
_V4D = Trial("v4d50", "hybrid", 4 * UNIT_FRAMES)


def run(request: Request) -> Reproduction:
    sizes, runs = FULL if request.scale == "full" else SMALL, Runs(request)
    quick, snitch = request.scale == "quick", SnitchRuns(runs, sizes)
    rows: dict[tuple[Trial, int | None], Row] = {}

    def row(trial: Trial, test_frames: int | None = None) -> Row:
        if (trial, test_frames) not in rows:
            names = trial._replace(frames=test_frames or trial.frames)._asdict()
            rows[trial, test_frames] = names | snitch.scores(trial, test_frames)
        return rows[trial, test_frames]

    def video(*models: str, frames: int = sizes.frames) -> list[Row]:
        return [row(Trial(model, "video", frames)) for model in models]

    video("tsn50", "tfc_tsn50", "v3d50")
    row(Trial("v3d50", "clip", sizes.frames))
    baselines = [{"baseline": "where it was last seen", **snitch.last_seen()}]
    ablations = []
    if not quick:
        baselines.append({"baseline": "tsn50 on the last frame", **snitch.last_frame()})
        both = ("v3d50", "tfc_v3d50")
        sampled = [row(Trial(m, kind, sizes.frames)) for m in both for kind in ("clip", "video")]
        sampled += [row(_V4D), row(_V4D, TEST_CLIPS * UNIT_FRAMES)]
        lengths = [each for frames in LENGTHS for each in video(*both, frames=frames)]
        pairs = video(*(prefix + model for model in _PAIRS for prefix in ("", "tfc_")))
        rivals = video("v3d50", "se_v3d50", "nl_v3d50", "tfc_v3d50")
        ablations = [
            _ablation("a", "with and without TFC", pairs),
            _ablation("b", "sampling", sampled),
            _ablation("c", "frames", lengths),
            _ablation("d", "SE and non-local", rivals),
            _any_length(snitch, sizes.frames),
        ]

    width = request.overrides.get("width", sizes.recipe["width"])
    notes = [
        "This task is a generated stand-in for CATER, so no figure here is one of the paper's.",
        f"{'At full size' if sizes is FULL else 'Scaled down'}: {sizes.video_frames} frames of "
        f"{sizes.size}×{sizes.size} pixels, width {width:g}, {sizes.train} videos for training "
        f"and {sizes.test} for testing, of which {snitch.hidden_share():.0%} end hidden.",
        "A difference of a few points says nothing until several --seeds show it.",
    ]
    every = list(rows.values())
    return write_report(
        runs,
        [
            Table("results", "Snitch localisation (a stand-in for CATER)", every),
            Table("baselines", "Baselines on the stand-in", baselines),
            *ablations,
        ],
        notes=notes,
        figures={"snitch": _figure(every, baselines)},
        settings=asdict(sizes),
    )


def _ablation(letter: str, subject: str, rows: Sequence[Row]) -> Table:
    brief = [{k: v for k, v in row.items() if k.removesuffix("_sd").isalnum()} for row in rows]
    return Table(f"table3{letter}", f"Table 3{letter} on the stand-in: {subject}", brief)


def _any_length(snitch: SnitchRuns, own: int) -> Table:
    """`v3d50` has no TFC, and shows what another frame rate alone costs."""
    rows = [
        {
            "model": model,
            "trained_frames": own,
            "frames": frames,
            **_top1(snitch.scores(Trial(model, "video", own), frames), "top1"),
            **_top1(snitch.scores(Trial(model, "video", frames)), "retrained_top1"),
        }
        for model in ("tfc_tsn50", "tfc_v3d50", "v3d50")
        for frames in LENGTHS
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
