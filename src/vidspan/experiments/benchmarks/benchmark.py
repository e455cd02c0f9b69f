"""What the benchmarks share: train each row, test it, and set it beside the paper's figure."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from vidspan.engines.loading import read_model
from vidspan.errors import InputError
from vidspan.experiments.benchmarks.protocol import CENTRE, Answers, Protocol, answer
from vidspan.experiments.figures import bars
from vidspan.experiments.report import Reproduction, Row, Table, over_seeds, write_report
from vidspan.experiments.runs import Request, Runs, identity_of
from vidspan.labels.labelled import LabelledVideo
from vidspan.progress import say

_SHRINK = 4
_BAR = "{model}, {sampling}, {frames} frames × {clips} clips × {crops} crops"
_SCALED_DOWN = (
    "Scaled down: narrow models without pretrained weights, a quarter of the frames and of each "
    "side, one epoch. This shows that the data reads and the recipe runs. Its scores say nothing "
    "about the paper's."
)
_EVERY_BENCHMARK = (
    "Columns that start with paper_ are the paper's figures. Scores are from 0 to 1.",
    "Nothing is chosen on the test videos: the weights are those of the last epoch.",
)


@dataclass(frozen=True)
class Case:
    """One row. Rows with the same recipe share a training."""

    recipe: Mapping[str, Any]
    paper: Mapping[str, float]
    protocol: Protocol = CENTRE
    headline: bool = False


@dataclass(frozen=True)
class Benchmark:
    title: str
    cases: Sequence[Case]
    read: Callable[[Path], list[LabelledVideo]]
    metrics: Callable[[Answers], dict[str, float | None]]
    """The first is the one that the figure shows."""
    assumptions: Sequence[str]
    counts: tuple[int, int]
    """Of the training and test videos, as distributed."""


def run_benchmark(request: Request, benchmark: Benchmark) -> Reproduction:
    """The report is written again after each row, since all of them can take days."""
    assert request.data is not None
    videos = benchmark.read(request.data)
    notes = _caveats(request, benchmark, _count(videos, request.data))
    for note in notes:
        say(note)
    ours = "this run, with other settings or data" if notes else "this run"
    notes += [*_EVERY_BENCHMARK, *(f"Assumed: {text}" for text in benchmark.assumptions)]

    cases = [case for case in benchmark.cases if case.headline or request.scale != "quick"]
    runs, rows, failed = Runs(request), [], dict[str, str]()
    for case in sorted(cases, key=lambda case: not case.headline):
        recipe = request.recipe(
            **(shrunk(case.recipe) if request.scale == "quick" else case.recipe)
        )
        results = [
            _train_and_test(runs, benchmark, videos, recipe | {"seed": seed}, case.protocol)
            for seed in request.seeds
        ]
        for result in results:
            failed |= result["failed"]
        scores = over_seeds([result["scores"] for result in results])
        paper = {f"paper_{name}": case.paper.get(name) for name in results[0]["scores"]}
        rows.append(_names(recipe, case.protocol) | scores | paper)
        tables = [Table("results", benchmark.title, rows)]
        if failed:
            problems = [{"path": path, "problem": why} for path, why in failed.items()]
            title = "Damaged videos: what cannot be read is skipped in training, wrong in testing"
            tables.append(Table("problems", title, problems))
        unfinished = [f"Unfinished: {len(rows)} of {len(cases)} rows."] * (len(rows) < len(cases))
        metric, named = next(iter(scores)), {_BAR.format(**row): row for row in rows}
        series = {ours: metric, "the paper": f"paper_{metric}"}
        report = write_report(
            runs,
            tables,
            notes=[*unfinished, *notes],
            figures={"results": bars(named, series, f"{metric} on {request.name}")},
            settings={"data": str(request.data), "overrides": dict(request.overrides)},
        )
    return report


def shrunk(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """The recipe at a size for a CPU."""
    small = {"width": 0.125, "epochs": 1, "batch_size": min(recipe["batch_size"], 8)}
    small |= {name: recipe[name] // _SHRINK for name in ("size", "frames")}
    if "resize" in recipe:
        small["resize"] = [side // _SHRINK for side in recipe["resize"]]
    if "zero_norms" in recipe:
        # From the paper's start, a few steps leave the norms' statistics too far off to test with.
        small["zero_norms"] = True
    return {**recipe, **small}


def _count(videos: Sequence[LabelledVideo], folder: Path) -> tuple[int, int]:
    """The training and test videos that are there. Refuses before any time is spent."""
    counts = []
    for split in "train", "test":
        listed = [video for video in videos if video.split == split]
        if not listed:
            raise InputError(f"The labels in {folder} list no {split} video. Download them again.")
        counts.append(sum(video.path.is_file() for video in listed))
        if not counts[-1]:
            raise InputError(
                f"None of the {len(listed):,} {split} videos, such as {listed[0].path.name}, is in "
                f"or below {folder}. Unpack them there, or link to their folder."
            )
    return counts[0], counts[1]


def _caveats(request: Request, benchmark: Benchmark, counts: tuple[int, int]) -> list[str]:
    notes = [_SCALED_DOWN] if request.scale == "quick" else []
    if request.overrides:
        changes = ", ".join(f"{name} = {value}" for name, value in request.overrides.items())
        notes.append(f"Not the paper's recipe: {changes}.")
    if counts != benchmark.counts:
        notes.append(
            "Not the paper's data: {:,} training and {:,} test videos are here, where the data "
            "set has {:,} and {:,}.".format(*counts, *benchmark.counts)
        )
    return notes


def _train_and_test(
    runs: Runs,
    benchmark: Benchmark,
    videos: Sequence[LabelledVideo],
    recipe: Mapping[str, Any],
    protocol: Protocol,
) -> dict[str, Any]:
    training, tests = ([v for v in videos if v.split == split] for split in ("train", "test"))
    name = "{model}-{sampler}{frames}".format(**recipe)
    model = runs.train(name, recipe, data=identity_of(training), videos=lambda: videos)

    def work() -> dict[str, Any]:
        answers = answer(model, tests, protocol, recipe.get("resize"), runs.request.device)
        untrained = read_model(model)[1].training.failed
        return {"scores": benchmark.metrics(answers), "failed": untrained | answers.failed}

    return runs.test(model, "test", work, data=identity_of(tests), **asdict(protocol))


def _names(recipe: Mapping[str, Any], protocol: Protocol) -> Row:
    clips = protocol.clips
    if recipe["sampler"] == "hybrid" and clips == 1:
        clips = recipe["units"]
    names = {"model": recipe["model"], "sampling": recipe["sampler"], "frames": recipe["frames"]}
    layout = {"layout": recipe["layout"]} if "layout" in recipe else {}
    return names | {"clips": clips, "crops": protocol.crops} | layout
