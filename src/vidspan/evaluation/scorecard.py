"""From each video's labels and prediction to the figures and files of an evaluation."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from vidspan.datasets.scored import unknown_in
from vidspan.evaluation.confusion import Confusion, Other
from vidspan.evaluation.intervals import FEW_GROUPS_NOTE, measure
from vidspan.evaluation.metrics import (
    METRICS,
    average_precision,
    mean_over_labelled,
    precision_recall_f1,
    score_of,
)
from vidspan.evaluation.report import (
    VIDEO_COLUMNS,
    ClassMetrics,
    Evaluation,
    Failure,
    GroupScore,
    Metric,
    Outcome,
    VideoScore,
)
from vidspan.evaluation.segment_metrics import ClassSegmentMetrics, SegmentTally
from vidspan.inference.answer import Prediction
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, is_multi_label, user_columns
from vidspan.labels.names import natural
from vidspan.store.spec import SegmentRules
from vidspan.video.info import VideoError, VideoInfo

_FEW_GROUPS = 10
_PLAIN_RULES = SegmentRules()


@dataclass(frozen=True, eq=False)
class _Cases:
    truth: np.ndarray
    scores: np.ndarray
    """These two are (cases, classes), where a case is a video or a frame."""
    videos: np.ndarray
    """(cases,) the number of each one's video."""


class Scorecard:
    """Add each video, then ask for the result. The answers may come from different models.

    `classes` holds every class of every model. One that a model lacks scores 0.
    """

    def __init__(self, classes: Sequence[str], multi_label: bool) -> None:
        self.caveats: list[str] = []
        """The notes of the last result that say how far its score can be trusted."""
        self.verdicts: list[str] = []
        """Those of them that say whether it is above chance."""
        self._classes, self._multi_label = tuple(classes), multi_label
        self._videos: list[LabelledVideo] = []
        self._outcomes: list[Outcome] = []
        self._unknown: list[tuple[str, ...]] = []
        self._groups: list[str | None] = []
        self._segments = SegmentTally(classes)
        self._frame_counts: dict[int, int] = {}
        """By the video's number, in the order in which their frames were added."""

    def add(
        self,
        video: LabelledVideo,
        outcome: Outcome,
        timed: tuple[Timeline, VideoInfo] | None = None,
        *,
        rules: SegmentRules = _PLAIN_RULES,
        group: str | None = None,
    ) -> None:
        """A readable video with segment labels needs `timed`, and its model's `rules`.

        Videos of one `group` are resampled together. By default that is the video's own group.
        """
        if timed:
            self._frame_counts[len(self._videos)] = self._segments.add(video, *timed, rules)
        self._videos.append(video)
        self._outcomes.append(outcome)
        self._unknown.append(tuple(compress(self._classes, unknown_in(video, self._classes))))
        self._groups.append(video.group if group is None else group)

    def result(self, split: str, notes: Iterable[str] = (), by: str | None = None) -> Evaluation:
        """`by` says what the groups are, such as `subject`, and asks for the score of each."""
        whole, frames = self._whole_videos(), self._frames()
        single = not is_multi_label(self._videos)
        cases = {"single": whole if single else None, "any": whole, "segments": frames}
        figures = {
            name: score_of(name, given.truth, given.scores)
            for name, spec in METRICS.items()
            if (given := cases[spec.labels]) and given.truth.any()
            if len(self._classes) >= spec.least_classes
        }
        metric: Metric = "top1" if single and not self._multi_label else "map"
        if frames and (frames.truth.any() or not whole.truth.any()):
            metric = "frame_map"
        main = frames if frames and metric == "frame_map" else whole

        headline, self.caveats = self._headline(metric, main, by)
        segments = self._segments.per_class() if frames else {}
        labels = Counter(label for video in self._videos for label in video.labels)
        answers = [each for each in self._outcomes if isinstance(each, Prediction)]
        remarks = dict.fromkeys(note for each in answers for note in each.notes)
        return Evaluation(
            split=split,
            videos=len(self._videos),
            metric=metric,
            score=figures.get(metric),
            **headline,
            top1=figures.get("top1"),
            top5=figures.get("top5"),
            mean_class_accuracy=figures.get("balanced_top1"),
            map=figures.get("map"),
            frame_map=figures.get("frame_map"),
            **_over_classes(list(segments.values()), self._segments.seconds),
            unsure=sum(each.unsure for each in answers),
            per_class=self._per_class(whole, segments),
            unknown_labels={k: n for k, n in labels.most_common() if k not in self._classes},
            problems=[
                Failure.of(video, each.problem)
                for video, each in zip(self._videos, self._outcomes, strict=True)
                if isinstance(each, VideoError)
            ],
            notes=[*notes, *self.caveats, *remarks],
            metrics=figures,
            by=by,
            per_group=self._per_group(metric, main) if by else None,
            per_video=self._per_video(frames, by),
            confusion=self._confusion().rows(),
        )

    def _confusion(self) -> Confusion:
        """In seconds where there are segment labels, and otherwise in videos."""
        if self._frames():
            return self._segments.confusion
        confusion = Confusion(self._classes, "videos")
        for video, outcome, unknown in zip(
            self._videos, self._outcomes, self._unknown, strict=True
        ):
            if isinstance(outcome, Prediction):
                confusion.add(video.labels, set(outcome.labels).difference(unknown))
            else:
                confusion.add(video.labels, [Other.UNREADABLE])
        return confusion

    def _whole_videos(self) -> _Cases:
        truth = [[name in video.labels for name in self._classes] for video in self._videos]
        scores = np.full((len(truth), len(self._classes)), np.nan)
        for row, outcome, unknown in zip(scores, self._outcomes, self._unknown, strict=True):
            if isinstance(outcome, Prediction):
                by_class = outcome.scores | dict.fromkeys(unknown, np.nan)
                row[:] = [by_class.get(name, 0.0) for name in self._classes]
        return _Cases(np.array(truth), scores, np.arange(len(truth)))

    def _frames(self) -> _Cases | None:
        """Unreadable videos come last, as they take their frame rate from the others."""
        for number, video in enumerate(self._videos):
            missed = video.segments is not None and isinstance(self._outcomes[number], VideoError)
            if missed and number not in self._frame_counts:
                self._frame_counts[number] = self._segments.add_unreadable(video)
        if not (counts := self._frame_counts):
            return None
        return _Cases(*self._segments.frames(), np.repeat(list(counts), list(counts.values())))

    def _headline(
        self, metric: Metric, cases: _Cases, by: str | None
    ) -> tuple[dict[str, Any], list[str]]:
        """The main score's interval and chance level, and what a reader should know of them."""
        numbers: dict[str | int, int] = {}
        keys = (group or number for number, group in enumerate(self._groups))
        groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        grouped = len(numbers) > 1 and any(self._groups)
        count, unit = (len(numbers), "groups") if grouped else (len(groups), "videos")
        headline: dict[str, Any] = dict.fromkeys(["low", "high", "chance"])
        headline["groups"] = count if grouped else None
        if not cases.truth.any():
            return headline, ["None of the classes is labelled, so only false alarms are measured."]

        units = groups[cases.videos] if grouped else cases.videos
        found = measure(metric, cases.truth, cases.scores, units)
        headline["chance"] = found.chance
        caveats = []
        if by and by != "video" and count > 1 and not grouped:
            caveats.append(f"All the videos have the same {by}, so the interval is over videos.")
        if count > 1:
            headline |= {"low": found.low, "high": found.high}
        if 1 < count < _FEW_GROUPS:
            caveats.append(f"The interval rests on only {count} {unit}, and is widened for that.")
        self.verdicts = []
        if found.above_chance_here:
            self.verdicts += [FEW_GROUPS_NOTE] * (count > 1 and not found.above_chance)
        elif count > 1 or found.score <= found.chance:
            reason = (
                "The model may have learnt nothing that holds for these videos."
                if found.score - found.chance < (1 - found.chance) / 2
                else f"There are too few {unit} to tell."
            )
            self.verdicts.append(
                f"The score of {found.score:.3f} is not measurably above chance, which is "
                f"{found.chance:.3f}. {reason}"
            )
        return headline, caveats + self.verdicts

    def _per_class(
        self, whole: _Cases, segments: dict[str, ClassSegmentMetrics]
    ) -> dict[str, ClassMetrics]:
        answers = [each.labels if isinstance(each, Prediction) else () for each in self._outcomes]
        per_class = {}
        for name, truth, scores in zip(self._classes, whole.truth.T, whole.scores.T, strict=True):
            said, true = np.array([name in labels for labels in answers]), int(truth.sum())
            said &= ~np.isnan(scores)
            per_class[name] = ClassMetrics(
                true,
                *precision_recall_f1(int((truth & said).sum()), int(said.sum()), true),
                ap=average_precision(truth, scores) if true else None,
                segments=segments.get(name),
            )
        return per_class

    def _per_group(self, metric: Metric, cases: _Cases) -> list[GroupScore]:
        names, numbers = np.unique([group or "" for group in self._groups], return_inverse=True)
        scores = _scores_by(metric, cases, numbers)
        rows = zip(names.tolist(), scores, np.bincount(numbers).tolist(), strict=True)
        found = {row[0]: GroupScore(*row) for row in rows}
        # Mon and Tue keep the order of the labels, while G2 comes before G10.
        first: dict[object, int] = {}
        for group in self._groups:
            first.setdefault(natural(group or "")[0], len(first))
        order = sorted(found, key=lambda name: (first[natural(name)[0]], natural(name)))
        return [found[name] for name in order]

    def _per_video(self, frames: _Cases | None, by: str | None) -> list[VideoScore]:
        videos = self._videos
        if by and all(v.group == group for v, group in zip(videos, self._groups, strict=True)):
            videos = [replace(video, group=None) for video in videos]
        taken = [*VIDEO_COLUMNS, "frame_map", *["group"] * bool(by)]
        columns = user_columns(videos, [*taken, *(f"score {name}" for name in self._classes)])
        scores = _scores_by("frame_map", frames, np.arange(len(videos))) if frames else None
        found = []
        for number, (video, outcome) in enumerate(zip(videos, self._outcomes, strict=True)):
            row = VideoScore(str(video.path), columns[number], self._groups[number], video.labels)
            row = replace(row, unknown=self._unknown[number])
            if isinstance(outcome, VideoError):
                row = replace(row, problem=outcome.problem)
            else:
                said = tuple(outcome.labels)
                row = replace(row, predicted=said, scores=outcome.scores, unsure=outcome.unsure)
            found.append(replace(row, frame_map=scores[number]) if scores else row)
        return found


def _scores_by(metric: Metric, cases: _Cases, numbers: np.ndarray) -> list[float | None]:
    """Of each set of videos, where `numbers` (videos,) says which set each is in."""
    of_case = numbers[cases.videos]
    ends = np.bincount(of_case, minlength=numbers.max() + 1).cumsum()
    members = np.split(np.argsort(of_case, kind="stable"), ends[:-1])
    scores = (score_of(metric, cases.truth[rows], cases.scores[rows]) for rows in members)
    return [None if math.isnan(score) else score for score in scores]


def _over_classes(each: Sequence[ClassSegmentMetrics], seconds: float) -> dict[str, Any]:
    """The figures of segments for all classes together. Means are over those that occur."""
    ious = each[0].segment_ap if each else {}
    rates = [one.false_alarms_per_hour or 0.0 for one in each]

    def mean(figures: Iterable[float | None]) -> float | None:
        return mean_over_labelled(figures, (one.labelled_segments for one in each))

    return {
        "frame_f1": mean(one.frame_f1 for one in each),
        "bout_f1": mean(one.bout_f1 for one in each),
        "segment_map": {iou: mean(one.segment_ap[iou] for one in each) for iou in ious} or None,
        "time_agreement": mean(one.time_agreement for one in each),
        "scored_seconds": round(seconds, 3) if each else None,
        "false_alarms_per_hour": sum(rates) if seconds else None,
    }
