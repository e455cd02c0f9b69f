"""From each video's labels and prediction to the figures of an evaluation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vidspan.data.labelled import LabelledVideo, is_multi_label
from vidspan.evaluation.confusion import Confusion, Other
from vidspan.evaluation.frame_metrics import FrameMetrics
from vidspan.evaluation.intervals import Bootstrap
from vidspan.evaluation.metrics import average_precision, mean_average_precision, top_k_hits
from vidspan.evaluation.report import ClassMetrics, Evaluation, Failure, Metric, Outcome
from vidspan.inference.answer import Prediction
from vidspan.store.spec import ModelSpec
from vidspan.video.info import VideoError


def figures(
    spec: ModelSpec,
    videos: Sequence[LabelledVideo],
    outcomes: Sequence[Outcome],
    bootstrap: Bootstrap,
    frames: FrameMetrics | None,
    *,
    split: str,
    groups: int | None,
    unknown_labels: dict[str, int],
    notes: list[str],
) -> Evaluation:
    columns = {name: number for number, name in enumerate(spec.classes)}
    truth, said = np.zeros((2, len(videos), len(columns)), bool)
    scores = np.full(truth.shape, np.nan)
    for row, (video, outcome) in enumerate(zip(videos, outcomes, strict=True)):
        truth[row, [columns[label] for label in video.labels if label in columns]] = True
        if isinstance(outcome, Prediction):
            said[row, [columns[label] for label in outcome.labels]] = True
            scores[row] = list(outcome.scores.values())

    single = not is_multi_label(videos)
    hits = top_k_hits(truth, scores, 1)
    mean_ap = mean_average_precision(truth, scores)
    segments = frames.segments.result() if frames else None
    metric: Metric
    if frames and segments and segments.frame_map is not None:
        metric, score = "frame_map", segments.frame_map
        low, high = frames.interval(score)
    elif single and not spec.multi_label:
        metric, score = "top1", float(hits.mean())
        low, high = bootstrap.accuracy(hits)
    else:
        metric, score = "map", mean_ap
        low, high = bootstrap.video_map(truth, scores, score)

    per_class = {
        name: replace(
            _class_metrics(truth[:, column], said[:, column], scores[:, column]),
            segments=segments.per_class[name] if segments else None,
        )
        for name, column in columns.items()
    }
    accuracies = [hits[rows].mean() for rows in truth.T if rows.any()]
    return Evaluation(
        split=split,
        videos=len(videos),
        metric=metric,
        score=score,
        low=low if len(videos) > 1 else None,
        high=high if len(videos) > 1 else None,
        groups=groups,
        top1=float(hits.mean()) if single else None,
        top5=float(top_k_hits(truth, scores, 5).mean()) if single and len(columns) > 5 else None,
        mean_class_accuracy=float(np.mean(accuracies)) if single else None,
        map=mean_ap,
        frame_map=segments.frame_map if segments else None,
        frame_f1=segments.frame_f1 if segments else None,
        segment_map=segments.segment_map if segments else None,
        time_agreement=segments.time_agreement if segments else None,
        unsure=sum(isinstance(each, Prediction) and each.unsure for each in outcomes),
        per_class=per_class,
        unknown_labels=unknown_labels,
        problems=[Failure(str(o.path), o.problem) for o in outcomes if isinstance(o, VideoError)],
        notes=notes,
    )


def _class_metrics(truth: np.ndarray, said: np.ndarray, scores: np.ndarray) -> ClassMetrics:
    true, given, right = int(truth.sum()), int(said.sum()), int((truth & said).sum())
    return ClassMetrics(
        videos=true,
        precision=right / given if given else None,
        recall=right / true if true else None,
        f1=2 * right / (true + given) if true + given else None,
        ap=average_precision(truth, scores) if true else None,
    )


def video_confusion(
    classes: Sequence[str], videos: Sequence[LabelledVideo], outcomes: Sequence[Outcome]
) -> Confusion:
    confusion = Confusion(classes, "videos")
    for video, outcome in zip(videos, outcomes, strict=True):
        given = outcome.labels if isinstance(outcome, Prediction) else [Other.UNREADABLE]
        confusion.add(video.labels, given)
    return confusion
