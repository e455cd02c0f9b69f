"""The report of a cross-validation: the audit's page, from held-out predictions alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from vidspan.datasets.scored import unknown_in
from vidspan.evaluation.excerpts import Answer, cut
from vidspan.evaluation.report import ClassMetrics, Evaluation, GroupScore
from vidspan.inference.answer import Prediction
from vidspan.inference.source import Source
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.names import natural
from vidspan.reports.page import Page, mistakes, write_page
from vidspan.reports.page.findings import (
    NOTHING_LEARNT,
    Finding,
    Score,
    count_examples,
    of_interval,
    of_score,
)
from vidspan.reports.page.records import HELD_OUT, damage_notes, of_paths, of_records
from vidspan.reports.page.weak_classes import of_weakest, rank_classes
from vidspan.store.spec import ModelSpec, SegmentRules
from vidspan.video.clock import middle_seconds
from vidspan.video.info import VideoError
from vidspan.wording import counted, percent


@dataclass(frozen=True, eq=False)
class HeldOutAnswer:
    """What a model that never saw this video said of it."""

    video: LabelledVideo
    prediction: Prediction
    timeline: Timeline | None = None
    """In the file's own time. Segment labels need it, and that model's `rules`."""
    rules: SegmentRules = SegmentRules()  # noqa: RUF009


def write_crossval_report(
    path: Path,
    result: Evaluation,
    answers: Sequence[HeldOutAnswer],
    spec: ModelSpec,
    *,
    methods: str,
    data: str | None = None,
) -> None:
    """`spec` is the final model's. It says how videos are read, and holds training's records."""
    records, confusion = spec.training, result.matrix()
    scores = {name: _class_score(each, result.metric) for name, each in result.per_class.items()}
    ranked = rank_classes({n: score for n, score in scores.items() if score is not None}, confusion)
    chance, high = result.chance or 0, 1 if result.high is None else result.high
    examples = count_examples([each.video for each in answers], result.metric)
    figures = result.score or 0, result.low or 0, high, chance
    score = Score(result.metric, *figures, result.videos, examples)
    groups = [each for each in result.per_group or () if each.score is not None]
    groups.sort(key=lambda each: (each.score, natural(each.group)))
    findings = [of_score(score, "In cross-validation, the model", "video"), NOTHING_LEARNT]
    if score.beats_chance:
        held_out = records.estimate.held_out if records.estimate else "videos"
        findings[1:] = of_paths(records), of_interval(score, HELD_OUT[held_out])
    findings += [*_of_groups(groups, result.by), *of_weakest(ranked)]
    findings += of_records(records, score.beats_chance)

    cases = list(_wrong_cases(answers, spec, tuple(result.per_class), result.metric == "frame_map"))
    errors = {number: case.error for number, case in enumerate(cases)}
    worst = [cases[n] for n in mistakes.pick(errors, [case.excerpt for case in cases])]
    page = Page(
        data=data,
        names=tuple(result.per_class),
        metric=result.metric,
        chance=chance,
        findings=findings,
        records=records,
        classes=ranked,
        confusion=confusion,
        worst=worst,
        wrong=len(cases),
        notes=[*result.notes, *damage_notes(records)],
        problems=result.problems,
    )
    write_page(path, "crossval.html", page, result=result, groups=groups, methods=methods)


def _class_score(figures: ClassMetrics, metric: str) -> float | None:
    if metric == "frame_map":
        return figures.segments.frame_ap if figures.segments else None
    return figures.recall if metric == "top1" else figures.ap


def _of_groups(groups: Sequence[GroupScore], by: str | None) -> Iterator[Finding]:
    if len(groups) > 1:
        low, high = (percent(each.score or 0) for each in (groups[0], groups[-1]))
        claim = f"From one {by} to another, the score runs from {low} to {high}."
        evidence = f"The lowest is “{groups[0].group}”, on {counted(groups[0].videos, 'video')}."
        if low == high:
            claim, evidence = f"Every {by} scores {low}.", f"There are {len(groups):,}."
        yield Finding("model", claim, evidence, "groups")


def _wrong_cases(
    answers: Sequence[HeldOutAnswer], spec: ModelSpec, classes: tuple[str, ...], per_frame: bool
) -> Iterator[mistakes.Case]:
    for each in answers:
        video, prediction = each.video, each.prediction
        said = np.isin(classes, prediction.labels) & ~unknown_in(video, classes)
        if each.timeline is None if per_frame else {*compress(classes, said)} == {*video.labels}:
            continue
        scores = np.array([prediction.scores.get(name, 0.0) for name in classes])
        # A file that has gone since it was scored cannot be shown, and its figures still stand.
        with suppress(VideoError):
            for excerpt in cut(video, Source(video, spec, None), per_frame):
                timeline, order = None, np.arange(excerpt.count)
                if each.timeline is not None:
                    # A fold's model may lack a class.
                    columns = np.equal.outer(each.timeline.classes, classes)
                    values = each.timeline.at(excerpt.seconds) @ columns
                    timeline = Timeline(
                        classes, middle_seconds(order, excerpt.rate), values, values
                    )
                answer = Answer(scores, timeline)
                case = mistakes.Case(excerpt, order, answer, said, classes, each.rules)
                if not per_frame or case.faults():
                    yield case
