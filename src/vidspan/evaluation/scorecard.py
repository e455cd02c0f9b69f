"""From each video's labels and prediction to the figures of an evaluation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from vidspan.datasets.scored import unknown_in
from vidspan.evaluation.confusion import UNREADABLE, Confusion
from vidspan.evaluation.headline import Cases, headline
from vidspan.evaluation.metrics import METRICS, average_precision, precision_recall_f1, score_of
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
from vidspan.evaluation.segment_metrics import ClassSegmentMetrics, SegmentTally, over_classes
from vidspan.evaluation.steps import NO_STEP, step_scores
from vidspan.inference.answer import Prediction
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, is_multi_label, user_columns
from vidspan.labels.names import natural
from vidspan.store.spec import SegmentRules
from vidspan.video.info import VideoError, VideoInfo


class _Entry(NamedTuple):
    video: LabelledVideo
    outcome: Outcome
    group: str | None
    unknown: tuple[str, ...]
    """The classes that its labels say nothing of."""


class Scorecard:
    """Add each video, then ask for the result, once."""

    def __init__(
        self, classes: Sequence[str], multi_label: bool, rules: SegmentRules | None = None
    ) -> None:
        self.classes, self.multi_label = tuple(classes), multi_label
        self.rules = rules or SegmentRules()
        self._entries: list[_Entry] = []
        self._segments = SegmentTally(self.classes)
        self._timed: list[int] = []
        """The numbers of the videos in `_segments`, in its order."""

    def add(
        self,
        video: LabelledVideo,
        outcome: Outcome,
        timed: tuple[Timeline, VideoInfo] | None = None,
        group: str | None = None,
    ) -> None:
        """A readable video with segment labels needs `timed`.

        Videos of one `group` are resampled together. By default that is the video's own group.
        """
        if timed:
            self._timed.append(len(self._entries))
            self._segments.add(video, *timed, self.rules)
        unknown = tuple(compress(self.classes, unknown_in(video, self.classes)))
        self._entries.append(_Entry(video, outcome, group or video.group, unknown))

    def result(
        self, split: str, notes: Iterable[str] = (), by: str | None = None, *, new: bool = True
    ) -> Evaluation:
        """`by` says what the groups are, such as `subject`, and asks for the score of each.

        Unless the groups were `new` to the model, nothing is said of other new ones.
        """
        # Unreadable videos come last, as they take their frame rate from the others.
        for number, (video, outcome, *_) in enumerate(self._entries):
            if video.segments is not None and isinstance(outcome, VideoError):
                self._timed += [number] * self._segments.add_unreadable(video)
        videos, outcomes, groups, _ = zip(*self._entries, strict=True)
        cases, compared = self._cases(), self._segments.videos
        figures = {
            name: score_of(name, given.truth, given.scores)
            for name, spec in METRICS.items()
            if (given := cases.get(spec.labels)) and given.truth.any()
            if len(self.classes) >= spec.least_classes
        }
        metric: Metric = "top1" if "single" in cases and not self.multi_label else "map"
        if self._timed and ("frame_map" in figures or not figures):
            steps = self.rules.steps and "frame_accuracy" in figures
            metric = "frame_accuracy" if steps else "frame_map"
        main = cases[METRICS[metric].labels]

        intervals, caveats = headline(metric, main, groups, by, new)
        segments = self._segments.per_class() if self._timed else {}
        labels = Counter(label for video in videos for label in video.labels)
        answers = [each for each in outcomes if isinstance(each, Prediction)]
        remarks = dict.fromkeys(note for each in answers for note in each.notes)
        return Evaluation(
            split=split,
            videos=len(videos),
            metric=metric,
            score=figures.get(metric),
            **intervals,
            top1=figures.get("top1"),
            top5=figures.get("top5"),
            mean_class_accuracy=figures.get("balanced_top1"),
            map=figures.get("map"),
            frame_map=figures.get("frame_map"),
            **over_classes(list(segments.values()), self._segments.seconds),
            steps=step_scores(e.steps() for e in compared) if "frame_accuracy" in figures else None,
            unsure=sum(each.unsure for each in answers),
            per_class=self._per_class(cases["any"], segments),
            unknown_labels={k: n for k, n in labels.most_common() if k not in self.classes},
            problems=[
                Failure.of(video, each.problem)
                for video, each in zip(videos, outcomes, strict=True)
                if isinstance(each, VideoError)
            ],
            notes=[*notes, *caveats, *remarks],
            metrics=figures,
            by=by,
            per_group=self._per_group(metric, main) if by else None,
            per_video=self._per_video(cases, by),
            confusion=self._confusion().rows(),
        )

    def _cases(self) -> dict[str, Cases]:
        """Of each kind of labels that a metric may need, where these are of that kind."""
        videos, tally = [each.video for each in self._entries], self._segments
        truth = np.array([[name in video.labels for name in self.classes] for video in videos])
        scores = np.full(truth.shape, np.nan)
        for row, (_, outcome, _, unknown) in zip(scores, self._entries, strict=True):
            if isinstance(outcome, Prediction):
                row[:] = [np.nan if c in unknown else outcome.scores[c] for c in self.classes]
        cases = {"any": Cases(truth, scores, np.arange(len(videos)))}
        if not is_multi_label(videos):
            cases["single"] = cases["any"]
        if not self._timed:
            return cases
        truth = np.concatenate([each.truth[:, : len(self.classes)] for each in tally.videos])
        numbers = np.repeat(self._timed, [len(each.truth) for each in tally.videos])
        cases["segments"] = Cases(truth, np.concatenate([e.scores for e in tally.videos]), numbers)
        if tally.are_steps(self.rules):
            steps, columns = [each.steps() for each in tally.videos], np.arange(len(self.classes))
            true, said = np.concatenate(steps, axis=1)[..., None]
            chosen = np.where(said == NO_STEP, np.float32("nan"), said == columns)
            numbers = np.repeat(self._timed, [len(each) for each, _ in steps])
            cases["steps"] = Cases(true == columns, chosen, numbers)
        return cases

    def _confusion(self) -> Confusion:
        """In seconds where there are segment labels, and otherwise in videos."""
        if self._timed:
            return self._segments.confusion
        confusion = Confusion(self.classes, "videos")
        for video, outcome, _, unknown in self._entries:
            if isinstance(outcome, Prediction):
                confusion.add(video.labels, set(outcome.labels).difference(unknown))
            else:
                confusion.add(video.labels, [UNREADABLE])
        return confusion

    def _per_class(
        self, whole: Cases, segments: dict[str, ClassSegmentMetrics]
    ) -> dict[str, ClassMetrics]:
        answers = [getattr(each.outcome, "labels", ()) for each in self._entries]
        per_class = {}
        for name, truth, scores in zip(self.classes, whole.truth.T, whole.scores.T, strict=True):
            said, true = np.array([name in labels for labels in answers]), int(truth.sum())
            said &= ~np.isnan(scores)
            per_class[name] = ClassMetrics(
                true,
                *precision_recall_f1(int((truth & said).sum()), int(said.sum()), true),
                ap=average_precision(truth, scores) if true else None,
                segments=segments.get(name),
            )
        return per_class

    def _per_group(self, metric: Metric, cases: Cases) -> list[GroupScore]:
        groups = [each.group or "" for each in self._entries]
        names, numbers = np.unique(groups, return_inverse=True)
        scores = cases.scores_by(metric, numbers)
        found = map(GroupScore, names.tolist(), scores, np.bincount(numbers).tolist())
        # Mon and Tue keep the order of the labels, while G2 comes before G10.
        first = {word: n for n, word in enumerate(dict.fromkeys(natural(g)[0] for g in groups))}
        return sorted(found, key=lambda each: (first[natural(each.group)[0]], natural(each.group)))

    def _per_video(self, cases: dict[str, Cases], by: str | None) -> list[VideoScore]:
        videos = [each.video for each in self._entries]
        if by and all(each.video.group == each.group for each in self._entries):
            videos = [replace(video, group=None) for video in videos]
        figures = {
            name: cases[kind].scores_by(name, np.arange(len(videos)))
            for name, kind in (("frame_map", "segments"), ("frame_accuracy", "steps"))
            if kind in cases
        }
        taken = [*VIDEO_COLUMNS, "frame_map", *figures, *["group"] * bool(by)]
        columns = user_columns(videos, [*taken, *(f"score {name}" for name in self.classes)])
        ribbons = {
            number: (each.scored, each.labelled, {k: [*v] for k, v in each.found.items()})
            for number, each in zip(self._timed, self._segments.videos, strict=True)
            if "steps" in cases
        }
        found = []
        for number, (video, outcome, group, unknown) in enumerate(self._entries):
            row = VideoScore(str(video.path), video.name, columns[number], group, video.labels)
            row = replace(row, unknown=unknown, figures={k: v[number] for k, v in figures.items()})
            if isinstance(outcome, VideoError):
                row = replace(row, problem=outcome.problem)
            else:
                said = tuple(outcome.labels)
                row = replace(row, predicted=said, scores=outcome.scores, unsure=outcome.unsure)
            found.append(replace(row, ribbons=ribbons.get(number)))
        return found
