"""The result of an evaluation, and the files that hold it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, field
from typing import Any, Literal

from vidspan.data.labelled import LabelledVideo
from vidspan.evaluation.confusion import Confusion
from vidspan.evaluation.drawing import draw_groups
from vidspan.evaluation.metrics import METRICS
from vidspan.evaluation.segment_metrics import ClassSegmentMetrics
from vidspan.files import write_csv, write_json
from vidspan.inference.answer import Prediction
from vidspan.outputs import ResultFolder, begins_with, drawn_beside, has_keys
from vidspan.video.info import VideoError

Metric = Literal["top1", "map", "frame_map"]
Outcome = Prediction | VideoError

METRIC_NAMES = {name: spec.title for name, spec in METRICS.items()}

_COLUMNS = ("video", "truth", "predicted", "correct", "unsure", "problem")
_IS_CONFUSION = begins_with("truth,predicted,videos\n", "truth,predicted,seconds\n")
REPORT_FILES = {
    "predictions.csv": begins_with(f"{','.join(_COLUMNS)},"),
    "evaluation.json": has_keys("split", "metric", "score", "per_class", "unknown_labels"),
    "confusion.csv": _IS_CONFUSION,
    "confusion.png": drawn_beside("confusion.csv", _IS_CONFUSION),
}
_IS_GROUPS = begins_with("group,score,videos\n")
GROUP_FILES = {"groups.csv": _IS_GROUPS, "groups.png": drawn_beside("groups.csv", _IS_GROUPS)}


@dataclass(frozen=True)
class ClassMetrics:
    """Of whole videos. A figure is None where it would divide by zero."""

    videos: int
    precision: float | None
    recall: float | None
    f1: float | None
    ap: float | None
    segments: ClassSegmentMetrics | None = None


@dataclass(frozen=True)
class GroupScore:
    group: str
    score: float | None
    """In the evaluation's main metric. None where no class is labelled in the group."""
    videos: int


@dataclass(frozen=True)
class Failure:
    path: str
    problem: str


@dataclass(frozen=True)
class Evaluation:
    """Scores are from 0 to 1. One that the labels do not allow is None."""

    split: str
    videos: int
    """Unreadable ones included."""
    metric: Metric
    """The main figure, which `score` repeats."""
    score: float | None
    """None only for recordings in which nothing is labelled."""
    low: float | None
    high: float | None
    """The 95% interval of `score`. One video alone gives none."""
    groups: int | None
    """How many groups were resampled for the interval; None if single videos were."""
    top1: float | None
    top5: float | None
    mean_class_accuracy: float | None
    map: float | None
    frame_map: float | None
    frame_f1: float | None
    segment_map: dict[str, float | None] | None
    time_agreement: float | None
    unsure: int
    per_class: dict[str, ClassMetrics]
    unknown_labels: dict[str, int]
    """Labels that the model has no class for, and the number of videos with each."""
    problems: list[Failure]
    """The videos that could not be read. They count as wrong."""
    notes: list[str]
    chance: float | None = None
    """The `score` of a model that knows only how common each class is."""
    metrics: dict[str, float] = field(default_factory=dict)
    """Every one of `METRICS` that the labels allow."""
    bout_f1: float | None = None
    false_alarms_per_hour: float | None = None
    """Of all classes together, in `scored_seconds`."""
    scored_seconds: float | None = None
    by: str | None = None
    per_group: list[GroupScore] | None = None
    trained_on: list[str] = field(default_factory=list)
    """The videos that the model is known to have been trained on."""

    def as_dict(self) -> dict[str, Any]:
        """For JSON, without the figures that the labels do not allow."""
        kept = ("score", "low", "high", "groups")
        document = {k: v for k, v in asdict(self).items() if v is not None or k in kept}
        for figures in document["per_class"].values():
            if figures["segments"] is None:
                del figures["segments"]
        return document


def write_report(
    folder: ResultFolder,
    result: Evaluation,
    videos: Sequence[LabelledVideo],
    outcomes: Sequence[Outcome],
    groups: Sequence[str | None],
    confusion: Confusion,
) -> None:
    classes = list(result.per_class)
    header = [*_COLUMNS, *(f"score {name}" for name in classes)]
    rows = _rows(videos, outcomes, len(classes))
    if result.by:
        header.append("group")
        rows = ([*row, group] for row, group in zip(rows, groups, strict=True))
    folder.write("predictions.csv", lambda path: write_csv(path, header, rows))
    folder.write("evaluation.json", lambda path: write_json(path, result.as_dict()))
    folder.write("confusion.csv", confusion.write_table)
    count = f"{result.videos:,} video{'s' * (result.videos != 1)}"
    name = METRIC_NAMES[result.metric]
    title = f"{result.split}: {count}"
    if result.score is not None:
        title += f", {name} {result.score:.3f}"
    folder.write("confusion.png", lambda path: confusion.draw(path, title))
    if result.by and (each := result.per_group):
        columns, scores = ["group", "score", "videos"], {one.group: one.score for one in each}
        folder.write("groups.csv", lambda path: write_csv(path, columns, map(astuple, each)))
        marks = result.score, result.low, result.high, result.chance
        words = title, result.by, name
        folder.write("groups.png", lambda path: draw_groups(path, scores, *marks, *words))


def _rows(
    videos: Sequence[LabelledVideo], outcomes: Sequence[Outcome], classes: int
) -> Iterator[list[object]]:
    for video, outcome in zip(videos, outcomes, strict=True):
        start = [video.path, "; ".join(video.labels)]
        if isinstance(outcome, VideoError):
            yield [*start, "", 0, "", outcome.problem, *[""] * classes]
        else:
            correct = set(outcome.labels) == set(video.labels)
            scores = (round(score, 6) for score in outcome.scores.values())
            yield [
                *start,
                "; ".join(outcome.labels),
                int(correct),
                int(outcome.unsure),
                "",
                *scores,
            ]
