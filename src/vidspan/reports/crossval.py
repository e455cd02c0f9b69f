"""The report of a cross-validation: the audit's page, from held-out predictions alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from vidspan.datasets.scored import unknown_in
from vidspan.evaluation.excerpts import Answer, cut
from vidspan.evaluation.headline import unit_of
from vidspan.evaluation.report import Evaluation, GroupScore
from vidspan.inference.answer import Prediction
from vidspan.inference.source import Source
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.names import natural
from vidspan.reports.page import Page, media, mistakes, write_page
from vidspan.reports.page.findings import NOTHING_LEARNT, Finding, Score, count_examples, of_score
from vidspan.reports.page.records import damage_notes, of_paths, of_records
from vidspan.reports.page.weak_classes import of_weakest, rank_classes
from vidspan.store.spec import ModelSpec
from vidspan.video.clock import middle_seconds
from vidspan.video.info import VideoError
from vidspan.wording import counted, percent

HeldOutAnswer = tuple[LabelledVideo, Prediction, Timeline]
"""A video, and what a model that never saw it said of it, in the file's own time."""


def write_crossval_report(
    path: Path,
    result: Evaluation,
    answers: Sequence[HeldOutAnswer],
    spec: ModelSpec,
    methods: str,
    data: str | None = None,
) -> None:
    """`spec` is the final model's. It says how videos are read, and holds training's records."""
    records, confusion = spec.training, result.matrix()
    scores = {name: each.score(result.metric) for name, each in result.per_class.items()}
    ranked = rank_classes({n: score for n, score in scores.items() if score is not None}, confusion)
    examples = count_examples([video for video, *_ in answers], result.metric)
    figures = result.score or 0, result.low_here or 0, result.high_here or 1, result.chance or 0
    score = Score(result.metric, *figures, result.videos, examples)
    groups = [each for each in result.per_group or () if each.score is not None]
    groups.sort(key=lambda each: (each.score, natural(each.group)))
    findings = [of_score(score, "In cross-validation, the model", "video"), NOTHING_LEARNT]
    if score.beats_chance:
        findings[1:] = of_paths(records), *_of_intervals(result)
    findings += [*_of_groups(groups, result.by), *of_weakest(ranked)]
    findings += of_records(records, score.beats_chance)

    cases = list(_wrong_cases(answers, spec))
    errors = {number: case.error for number, case in enumerate(cases)}
    page = Page(
        data=data,
        names=spec.classes,
        metric=result.metric,
        chance=score.chance,
        findings=findings,
        records=records,
        classes=ranked,
        confusion=confusion,
        worst=[cases[n] for n in mistakes.pick(errors, [case.excerpt for case in cases])],
        wrong=len(cases),
        notes=[*result.notes, *damage_notes(records)],
        problems=result.problems,
    )
    ribbons = media.plot_address(result.plot("steps")) if result.steps else None
    write_page(
        path, "crossval.html", page, result=result, groups=groups, methods=methods, ribbons=ribbons
    )


def _of_intervals(result: Evaluation) -> Iterator[Finding]:
    units, evidence = f"{unit_of(result.by)}s", "That is the 95% interval of the score."
    if result.low_new is not None:
        reach = f"{result.low_new:.0%} to {result.high_new:.0%}"
        yield Finding("model", f"On new {units} like these, expect {reach} on average.", evidence)
    if result.low_here is not None and (units != "videos" or result.low_new is None):
        claim = "On more video of the same subjects"
        reach = f"{result.low_here:.0%} to {result.high_here:.0%}"
        evidence += " Nothing can be said of new ones." * (result.low_new is None)
        yield Finding("model", f"{claim}, expect {reach}.", evidence)


def _of_groups(groups: Sequence[GroupScore], by: str | None) -> Iterator[Finding]:
    if len(groups) > 1:
        low, high = (percent(each.score or 0) for each in (groups[0], groups[-1]))
        claim = f"From one {by} to another, the score runs from {low} to {high}."
        evidence = f"The lowest is “{groups[0].group}”, on {counted(groups[0].videos, 'video')}."
        if low == high:
            claim, evidence = f"Every {by} scores {low}.", f"There are {len(groups):,}."
        yield Finding("model", claim, evidence, "groups")


def _wrong_cases(answers: Sequence[HeldOutAnswer], spec: ModelSpec) -> Iterator[mistakes.Case]:
    # The whole picture is shown, so nothing need be tracked.
    classes, per_frame, plain = spec.classes, spec.from_segments, replace(spec, zoom=None)
    for video, prediction, windows in answers:
        said = np.isin(classes, prediction.labels) & ~unknown_in(video, classes)
        if not per_frame and {*compress(classes, said)} == {*video.labels}:
            continue
        scores = np.array([*prediction.scores.values()])
        # A file that has gone since it was scored cannot be shown, and its figures still stand.
        with suppress(VideoError):
            for excerpt in cut(video, Source(video, plain, None), per_frame):
                order, values = np.arange(excerpt.count), windows.at(excerpt.seconds)
                timeline = Timeline(classes, middle_seconds(order, excerpt.rate), values, values)
                answer = Answer(scores, timeline)
                case = mistakes.Case(excerpt, order, answer, said, classes, spec.segment_rules)
                if not per_frame or case.faults():
                    yield case
