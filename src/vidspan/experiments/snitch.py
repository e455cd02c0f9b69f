"""TFCNet's Tables 3a to 3d on either stand-in for CATER, and TFC at other lengths."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from vidspan.experiments.benchmarks.tfcnet import OPTIMISATION
from vidspan.experiments.figures import endings_figure, hidden_for_figure
from vidspan.experiments.report import Reproduction, Row, Table, write_report
from vidspan.experiments.runs import PLAIN, Request, Runs
from vidspan.experiments.snitch_claims import (
    BACKBONES,
    DENSE_V4D,
    LENGTHS,
    V4D,
    comparisons,
)
from vidspan.experiments.snitch_runs import (
    HIDDEN_FOR,
    LAST_FRAME,
    Case,
    Sizes,
    SnitchRuns,
    Trial,
    as_trained,
)
from vidspan.experiments.verdicts import HOW, interval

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
# Following a cone takes more videos and a quicker optimiser to learn than the recipe above has.
SMALL_SHELL = replace(
    SMALL,
    train=12_000,
    recipe={
        **SMALL.recipe,
        "optimizer": "muon",
        "epochs": 2,
        "batch_size": 32,
        "lr": 0.015,
        "weight_decay": 0.2,
        "validation": 0,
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
# v3d50 has no TFC, and shows what another frame rate alone costs.
_ANY_LENGTH = ("tfc_tsn50", "tfc_v3d50", "v3d50")


def run(request: Request) -> Reproduction:
    shell, runs = request.name == "shell-game", Runs(request)
    sizes = FULL if request.scale == "full" else SMALL_SHELL if shell else SMALL
    usual, seeds, snitch = sizes.frames, len(request.seeds), SnitchRuns(runs, sizes)
    headline = [
        *_video(usual, "tsn50", "tfc_tsn50", "v3d50"),
        as_trained(Trial("v3d50", "clip", usual)),
    ]
    cases, ablations, others = [*headline], {}, []
    if request.scale != "quick":
        ablations = _ablations(usual)
        cases += [case for listed in ablations.values() for case in listed]
        if not shell:
            others = _other_lengths(usual)
            cases += [case for frames in LENGTHS for case in _video(frames, *_ANY_LENGTH)]
    scores = snitch.scores([*cases, *others, as_trained(LAST_FRAME)])
    rows = {
        case: case.trial._asdict() | {"frames": case.frames} | _overall(scores[case])
        for case in cases
    }
    (last_seen, *rules), hidden = snitch.rules().items(), snitch.hidden_endings()
    last_frame = "tsn50 on the last frame", scores[as_trained(LAST_FRAME)]
    shortcuts = dict([last_seen, last_frame, *rules])
    shortcuts["tsn50, which ignores order"] = scores[headline[0]]
    models = {str(case): scores[case] for case in cases if case != headline[0]}

    baselines = [{"baseline": name} | _overall(row) for name, row in shortcuts.items()]
    tables = [
        Table("results", "Snitch localisation (a stand-in for CATER)", list(rows.values())),
        Table("baselines", "Shortcuts on the stand-in", baselines),
        *(_ablation(*key, [rows[case] for case in each], seeds) for key, each in ablations.items()),
        comparisons(scores, usual, seeds=seeds, videos=sizes.test, hidden=hidden),
    ]
    if others:
        tables.append(_any_length(scores, usual))
    figures = {"snitch": endings_figure(models, shortcuts)}
    if shell:
        tables.append(_hidden_for(models | shortcuts))
        shown = {str(case): scores[case] for case in headline[1:]}
        figures["hidden_for"] = hidden_for_figure(shown, shortcuts, HIDDEN_FOR)

    width = request.overrides.get("width", sizes.recipe["width"])
    notes = [
        "This task is a generated stand-in for CATER, so no score here is one of the paper's.",
        f"{'At full size' if sizes is FULL else 'Scaled down'}: {sizes.video_frames} frames of "
        f"{sizes.size}×{sizes.size} pixels, width {width:g}, {sizes.train} videos for training "
        f"and {sizes.test} for testing, of which {hidden / sizes.test:.0%} end hidden.",
        "Only a score above every shortcut's shows that a model follows objects.",
        HOW,
    ]
    if hidden:
        best = f"the best model scores {_best(models)}, and the best shortcut {_best(shortcuts)}"
        notes.insert(2, f"On hidden endings, {best}.")
    return write_report(runs, tables, notes=notes, figures=figures, settings=asdict(sizes))


def _overall(scores: Row) -> Row:
    return {k: v for k, v in scores.items() if k.removesuffix("_sd") not in HIDDEN_FOR}


def _best(rows: Mapping[str, Row]) -> str:
    name = max(rows, key=lambda name: rows[name]["top1_hidden"])
    return f"{rows[name]['top1_hidden']:.3f} ({name})"


def _video(frames: int, *models: str) -> list[Case]:
    return [as_trained(Trial(model, "video", frames)) for model in models]


def _ablations(usual: int) -> dict[tuple[str, str], list[Case]]:
    """By each table's letter and subject."""
    both = ("v3d50", "tfc_v3d50")
    pairs = (prefix + model for model in BACKBONES for prefix in ("", "tfc_"))
    sampled = [
        as_trained(Trial(model, kind, usual)) for model in both for kind in ("clip", "video")
    ]
    return {
        ("a", "with and without TFC"): _video(usual, *pairs),
        ("b", "sampling"): [*sampled, V4D, DENSE_V4D],
        ("c", "frames"): [case for frames in LENGTHS for case in _video(frames, *both)],
        ("d", "SE and non-local"): _video(usual, "v3d50", "se_v3d50", "nl_v3d50", "tfc_v3d50"),
    }


def _ablation(letter: str, subject: str, rows: Sequence[Row], seeds: int) -> Table:
    brief = [
        {k: v for k, v in row.items() if k.removesuffix("_sd").isalnum()}
        | interval(row, "top1", seeds)
        for row in rows
    ]
    return Table(f"table3{letter}", f"Table 3{letter} on the stand-in: {subject}", brief)


def _other_lengths(usual: int) -> list[Case]:
    return [
        Case(Trial(model, "video", usual), frames) for model in _ANY_LENGTH for frames in LENGTHS
    ]


def _any_length(scores: Mapping[Case, Row], usual: int) -> Table:
    rows = [
        {
            "model": case.trial.model,
            "trained_frames": usual,
            "frames": case.frames,
            **_top1(scores[case], "top1"),
            **_top1(scores[as_trained(case.trial._replace(frames=case.frames))], "retrained_top1"),
        }
        for case in _other_lengths(usual)
    ]
    return Table("any_length", "Another number of frames than in training, on the stand-in", rows)


def _top1(scores: Row, name: str) -> Row:
    return {name + end: scores[f"top1{end}"] for end in ("", "_sd") if f"top1{end}" in scores}


def _hidden_for(rows: Mapping[str, Row]) -> Table:
    columns = ("top1_visible", *HIDDEN_FOR)
    split = [
        {"model": name} | {k: v for k, v in row.items() if k.removesuffix("_sd") in columns}
        for name, row in rows.items()
    ]
    title = "Top-1 on the stand-in, by the turns for which the snitch has been hidden at the end"
    return Table("hidden_for", title, split)
