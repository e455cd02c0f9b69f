"""The result of an evaluation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from vidspan.errors import unknown
from vidspan.evaluation.confusion import Confusion
from vidspan.evaluation.headline import unit_of
from vidspan.evaluation.metrics import METRICS
from vidspan.evaluation.segment_metrics import ClassSegmentMetrics
from vidspan.evaluation.steps import StepScores
from vidspan.inference.answer import Prediction
from vidspan.labels.labelled import LabelledVideo, Stretch, key_of
from vidspan.labels.names import natural
from vidspan.notebook import Row, Tabular, chosen_table
from vidspan.video.info import VideoError
from vidspan.wording import counted

if TYPE_CHECKING:
    from pandas import DataFrame

    from vidspan.plots import Plot

Metric = Literal["top1", "map", "frame_map", "frame_accuracy"]
Outcome = Prediction | VideoError
_ByClass = dict[str, list[Stretch]]

METRIC_NAMES = {name: spec.title for name, spec in METRICS.items()}

VIDEO_COLUMNS = ("video", "truth", "predicted", "correct", "unsure", "problem")


@dataclass(frozen=True)
class ClassMetrics:
    """Of whole videos. A figure is None where it would divide by zero."""

    videos: int
    precision: float | None
    recall: float | None
    f1: float | None
    ap: float | None
    segments: ClassSegmentMetrics | None = None

    def score(self, metric: Metric) -> float | None:
        """This class's part of that metric. None if the class does not occur."""
        if not METRICS[metric].per_frame:
            return self.recall if metric == "top1" else self.ap
        assert self.segments
        return self.segments.frame_ap if metric == "frame_map" else self.segments.frame_recall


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
    arena: str | None = None
    left_out: bool = False
    """Whether the fault lies in the labels, so that its rows count for nothing."""
    track: str | None = None

    @classmethod
    def of(cls, video: LabelledVideo, problem: str = "") -> Failure:
        """Without a `problem`, it is the video's own `fault`."""
        text = video.with_origin(problem or video.fault)
        return cls(str(video.path), text, video.arena, not problem, video.track)

    @property
    def name(self) -> str:
        return str(key_of(Path(self.path).name, self.arena, self.track))

    def __str__(self) -> str:
        return f"{key_of(self.path, self.arena, self.track)}: {self.problem}"


@dataclass(frozen=True)
class VideoScore:
    """What the model said of one video, arena or track."""

    video: str
    name: str
    columns: dict[str, str]
    """Its arena, track, crop and the user's own columns."""
    group: str | None
    truth: tuple[str, ...]
    predicted: tuple[str, ...] = ()
    scores: dict[str, float] = field(default_factory=dict)
    unsure: bool = False
    problem: str = ""
    figures: dict[str, float | None] = field(default_factory=dict)
    """Its own score in each metric of frames."""
    ribbons: tuple[tuple[Stretch, ...], _ByClass, _ByClass] | None = None
    """Only for steps: its scored time, and the labelled and the found segments."""
    unknown: tuple[str, ...] = ()
    """The classes that its labels say nothing of."""


@dataclass(frozen=True)
class Evaluation(Tabular):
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
    """The 95% interval of `score`: that for new groups if there is one, else that for these."""
    groups: int | None
    """How many groups were resampled for that; None if videos or parts of them were."""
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
    """The videos that could not be read, which count as wrong, and the rows `left_out`."""
    notes: list[str]
    chance: float | None = None
    """The `score` of a model that knows only how common each class is."""
    low_here: float | None = None
    high_here: float | None = None
    """The 95% interval for more video of these very groups. One clip alone gives none."""
    low_new: float | None = None
    high_new: float | None = None
    """That for the mean of new groups, or without groups of new videos. It takes three."""
    estimate: float | None = None
    """What training expected, in the same metric and over the classes that occur here."""
    steps: StepScores | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    """Every one of `METRICS` that the labels allow."""
    bout_f1: float | None = None
    false_alarms_per_hour: float | None = None
    """The sum of each class's."""
    scored_seconds: float | None = None
    by: str | None = None
    per_group: list[GroupScore] | None = None
    trained_on: list[str] = field(default_factory=list)
    """The videos that the model is known to have been trained on, and their copies."""
    copies: list[str] = field(default_factory=list)
    """Those of them that were left out. The others were asked for, and are in the figures."""
    per_video: list[VideoScore] = field(default_factory=list, repr=False)
    confusion: list[tuple[str, str, float]] = field(default_factory=list, repr=False)
    """The true class, the predicted one, and their videos or seconds."""

    def as_dict(self) -> dict[str, Any]:
        """For JSON, without the figures that the labels do not allow, or the long tables."""
        kept = ("score", "low", "high", "groups")
        fields = asdict(replace(self, per_video=[], confusion=[]))
        document = {k: v for k, v in fields.items() if v is not None or k in kept}
        del document["per_video"], document["confusion"]
        for figures in document["per_class"].values():
            if figures["segments"] is None:
                del figures["segments"]
        return document

    def to_pandas(self, table: str = "videos") -> DataFrame:
        """A row for each of the `videos`, as in predictions.csv, or `classes` or `groups`."""
        tables = {"videos": self.video_rows, "classes": self._class_rows}
        return chosen_table(table, tables | ({"groups": self._group_rows} if self.by else {}))

    def plot(self, kind: str | None = None) -> Plot:
        """The `confusion` matrix, the `steps` as ribbons, or the scores of the `groups`.

        The default is `groups` with `by`, and otherwise `confusion`.
        """
        kinds = ["groups"] * bool(self.by) + ["confusion"] + ["steps"] * bool(self.steps)
        if (kind := kind or kinds[0]) not in kinds:
            raise unknown("plot", kind, kinds)
        if kind == "confusion":
            return self.matrix().figure(self.title)
        return self._ribbons() if kind == "steps" else self._group_figure()

    def _ribbons(self) -> Plot:
        from vidspan.plots.ethogram import ribbons

        drawn = [
            (score, each.name, each.ribbons)
            for each in self.per_video
            if (score := each.figures["frame_accuracy"]) is not None and each.ribbons
        ]
        drawn.sort(key=lambda each: each[0])
        classes = sorted([*self.per_class, *self.unknown_labels], key=natural)
        return ribbons([(f"{name}, {score:.0%}", *seen) for score, name, seen in drawn], classes)

    def _group_figure(self) -> Plot:
        from vidspan.plots.dots import dot_figure

        groups, title = self.per_group or (), self.title
        ranked = sorted((each.score, each.group) for each in groups if each.score is not None)
        if empty := len(groups) - len(ranked):
            title += f"\n{empty:,} of {len(groups):,} have no labels, and so no score"
        return dot_figure(
            {group: score for score, group in ranked},
            {"all videos": self.score, "chance": self.chance},
            title=title,
            metric=METRIC_NAMES[self.metric],
            rows_are=self.by or "",
            band=(self.low, self.high),
        )

    def matrix(self) -> Confusion:
        unit = "videos" if self.scored_seconds is None else "seconds"
        return Confusion.of(list(self.per_class), unit, self.confusion)

    def video_rows(self) -> Iterator[Row]:
        for each in self.per_video:
            read, lists = not each.problem, ("; ".join(each.truth), "; ".join(each.predicted))
            right = int(read and set(each.truth) == set(each.predicted) - set(each.unknown))
            cells = each.video, *lists, right, int(each.unsure) if read else None, each.problem
            row: dict[str, object] = dict(zip(VIDEO_COLUMNS, cells, strict=True))
            for name in self.per_class:
                row[f"score {name}"] = round(each.scores.get(name, 0.0), 6) if read else None
            row |= {"group": each.group} if self.by else {}
            yield row | each.figures | each.columns

    def _class_rows(self) -> Iterator[Row]:
        for name, figures in self.per_class.items():
            row = {"class": name, **asdict(figures)}
            row |= row.pop("segments") or {}
            yield row | {f"segment_ap {iou}": ap for iou, ap in row.pop("segment_ap", {}).items()}

    def _group_rows(self) -> Iterator[Row]:
        return map(asdict, self.per_group or ())

    def _rows(self) -> Sequence[Row]:
        shown = ["class", "videos", "precision", "recall", "f1", "ap"]
        if self.scored_seconds is not None:
            shown[1:] = "labelled_seconds", "found_seconds", "frame_ap", "frame_f1", "bout_f1"
        return [{name: row.get(name) for name in shown} for row in self._class_rows()]

    def _sentences(self) -> Sequence[str]:
        headline = f"{self.title} ({self.interval})" if self.interval else self.title
        if self.chance is not None:
            headline += f"; chance is {self.chance:.3f}"
        return [f"{headline}.", *self.notes, *(f"Failed: {each}" for each in self.problems)]

    @property
    def interval(self) -> str:
        """In words, or empty."""
        if self.low is None:
            return ""
        text = f"95% interval {self.low:.3f} to {self.high:.3f}"
        unit = unit_of(self.by if self.groups else "video")
        if self.low_new is None:
            return f"{text}, for these subjects only"
        here = f"{self.low_here:.3f} to {self.high_here:.3f}"
        if here in text or (unit == "video" and not METRICS[self.metric].per_frame):
            return text + f", for new {unit}s" * (unit != "video")
        return f"{text} for new {unit}s, and {here} for these {self.groups or self.videos:,}"

    @property
    def title(self) -> str:
        title = f"{self.split}: {counted(self.videos, 'video')}"
        score = "" if self.score is None else f", {METRIC_NAMES[self.metric]} {self.score:.3f}"
        return title + score
