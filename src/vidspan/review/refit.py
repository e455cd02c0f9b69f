"""The page's retraining: `train --paths flow`, and what the page shows of it."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from vidspan.datasets.scored import scored_for
from vidspan.engines.loading import write_model
from vidspan.errors import InputError
from vidspan.evaluation.intervals import FEW_GROUPS_NOTE
from vidspan.inference.answer import probabilities
from vidspan.labels.labelled import Columns, LabelledVideo
from vidspan.labels.model import SOURCE, cell
from vidspan.labels.readers import ReadOptions
from vidspan.labels.stretches import subtract, total_seconds
from vidspan.review.disputes import Dispute, in_segments, in_whole_videos
from vidspan.review.edits import Rename
from vidspan.review.results import MADE_BY, HeldOutScore, check_replaceable
from vidspan.store.records import TrainingRecord
from vidspan.store.spec import ModelSpec
from vidspan.training.calibration import labelled, timeline
from vidspan.training.fit import Fit
from vidspan.training.held_out import estimate_of, score_held_out
from vidspan.training.record import Record
from vidspan.training.scores import Scored, by_video, examples
from vidspan.training.settings import read_settings
from vidspan.training.train import Call, running

_MOST_DISPUTES = 500
_LEAST_BACKGROUND_SECONDS = 0.5
_NO_SCORE = (
    "There is no score yet. It needs labels of your own in several places, both where a class is "
    "and where it is not. Accepted predictions do not count."
)


def refit(
    labels: Sequence[LabelledVideo],
    out: Path,
    read: ReadOptions,
    renames: Sequence[Rename] = (),
    **settings: object,
) -> None:
    """The model in `out` is replaced only at the end, so that cancelling keeps the earlier one."""
    labels = [video for video in labels if video.scored != ()]
    if not any(video.labels for video in labels):
        raise InputError("There are no labels yet, so there is nothing to learn.")
    scratch = out.with_name(f".{out.name}.run")
    call = Call(time.monotonic(), labels, scratch, read, resume=False, overwrite=True)
    with running(call, Record(read_settings(None, settings))) as trained:
        assert trained
        fit, spec, facts = trained.fit, trained.spec, trained.spec.training
        # Training's own score counts the accepted predictions.
        warnings = [each for each in facts.warnings if each not in trained.doubts]
        warnings += [f"Not used: {name}: {problem}" for name, problem in facts.failed.items()]
        caveat = _without_counterexamples(labels, spec.classes) * spec.from_segments
        facts, score = _with_score(facts, fit, caveat)
        warnings += [] if score else filter(None, [caveat, _NO_SCORE])
        shown: dict[str, object] = {
            MADE_BY: True,
            "held_out": score and asdict(score),
            "renames": [*map(list, renames)],
        }
        shown["disputes"] = [*map(asdict, _disputes(fit.held_out, spec)[:_MOST_DISPUTES])]
        facts = TrainingRecord.read(facts.as_stored() | shown | {"warnings": warnings})
        check_replaceable(out)
        write_model(out, fit.net, replace(spec, training=facts))
    shutil.rmtree(scratch, ignore_errors=True)


def _without_counterexamples(videos: Sequence[LabelledVideo], classes: Sequence[str]) -> str:
    """A warning if a class is never known to be absent, other than during another class."""

    def background(video: LabelledVideo, label: str) -> float:
        segments = ((each.start_seconds, each.end_seconds) for each in video.segments or ())
        return total_seconds(subtract(scored_for(video, label), segments))

    def has_background(label: str) -> bool:
        return any(background(video, label) > _LEAST_BACKGROUND_SECONDS for video in videos)

    if not (names := [name for name in classes if not has_background(name)]):
        return ""
    return (
        f"The labels have no background for {', '.join(names)}, so the model may see "
        f"{'them' if names[1:] else 'it'} everywhere. If there are times when nothing happens, "
        "watch some of them and confirm them with C."
    )


def _labelled_by_people(scored: Sequence[Scored]) -> Iterator[Scored]:
    """Without accepted predictions: a model would be scored on agreeing with itself."""
    for each in scored:
        section, video = each.section, each.section.video
        if video.segments is None:
            is_mixed = SOURCE in map(str.casefold, video.varying_columns)
            if not (is_mixed or _is_accepted(video.columns)):
                yield each
            continue
        accepted = [s for s in section.segments if _is_accepted(s.columns)]
        marked = tuple(s for s in section.segments if not _is_accepted(s.columns))
        times = ((s.start_seconds, s.end_seconds) for s in accepted)
        for stretch in subtract([section.stretch], times):
            rows = slice(*each.seconds.searchsorted(stretch))
            start, stop = (round(edge * section.fps) for edge in stretch)
            if rows.stop > rows.start and stop > start:
                part = replace(section, start=start, stop=stop, segments=marked)
                kept = {n: getattr(each, n)[rows] for n in ("seconds", "windows", "targets")}
                yield replace(each, section=part, **kept)


def _is_accepted(columns: Columns) -> bool:
    return cell(columns, SOURCE).casefold() == "model"


def _with_score(
    facts: TrainingRecord, fit: Fit, caveat: str
) -> tuple[TrainingRecord, HeldOutScore | None]:
    """There is none where any model at all would score 1, and likewise for each class."""
    scored, folds = [*_labelled_by_people(fit.held_out)], fit.folds
    found = score_held_out(scored, fit.spec, folds, fit.net.pooling)
    if found is None or (found.chance or 0) >= 1:
        return replace(facts, score=None, estimate=None), None
    estimate = estimate_of(found, folds)
    truth, ranking = folds.task.cases(*examples(scored, folds.task))
    is_open = truth.any(0) & (~truth & ~np.isnan(ranking)).any(0)
    per_class = {
        name: found.per_class[name].score(found.metric) if is_open[column] else None
        for column, name in enumerate(folds.task.classes)
    }
    if not caveat and estimate.low <= (found.chance or 0):
        doubt = "So far the labels cannot show that this is better than guessing. Label more."
        caveat = FEW_GROUPS_NOTE if (found.low_here or 0) > (found.chance or 0) else doubt
    figures = estimate.score, estimate.low, estimate.high, folds.corpus.split.sentence
    score = HeldOutScore(found.metric, *figures, per_class, found.chance, caveat)
    return replace(facts, metric=found.metric, score=found.score, estimate=estimate), score


def _disputes(scored: Sequence[Scored], spec: ModelSpec) -> list[Dispute]:
    """The strongest first."""
    found: list[Dispute] = []
    for sections in by_video(each for each in scored if each.learnable):
        if spec.from_segments:
            found += in_segments(labelled(sections), timeline(sections, spec), spec.segment_rules)
        else:
            scores = probabilities(sections[0].pooled[0].numpy(), spec)
            seconds = sections[-1].section.stretch[1]
            found += in_whole_videos(labelled(sections), seconds, scores, spec)
    return sorted(found, key=lambda each: -each.score)
