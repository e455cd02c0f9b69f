"""The page's retraining: the fit of `train --paths flow`, and what the page shows of it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from vidspan import __version__
from vidspan.datasets.marks import training_marks
from vidspan.datasets.scored import scored_for
from vidspan.engines.loading import write_model
from vidspan.errors import InputError
from vidspan.evaluation.intervals import FEW_GROUPS_NOTE
from vidspan.evaluation.metrics import average_precision
from vidspan.geometry import Pooling
from vidspan.inference.answer import probabilities
from vidspan.labels.labelled import Columns, LabelledVideo
from vidspan.labels.model import SOURCE, cell
from vidspan.labels.readers import ReadOptions
from vidspan.labels.stretches import subtract, total_seconds
from vidspan.models.base import VideoNet
from vidspan.models.zoo import create_model
from vidspan.review.disputes import Dispute, in_segments, in_whole_videos
from vidspan.review.footage import Footage
from vidspan.review.results import MADE_BY, HeldOutScore
from vidspan.store.records import Estimate, TrainingRecord
from vidspan.store.spec import ModelSpec
from vidspan.training.calibration import labelled, timeline
from vidspan.training.data.corpus import load_corpus
from vidspan.training.data.folds import Folds
from vidspan.training.data.frames import Frames
from vidspan.training.estimate import measure_held_out
from vidspan.training.extraction import Extracted
from vidspan.training.familiarity import with_familiarity
from vidspan.training.fit import fit
from vidspan.training.loop.budget import Budget
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.trials import tune
from vidspan.training.scores import Scored, by_video, examples, learnable
from vidspan.training.settings import Settings

_FOLDS = 4
_MOST_DISPUTES = 500
_FAMILIARITY_SECONDS = 2.0
_LEAST_BACKGROUND_SECONDS = 0.5
# The share of the progress bar that reading takes.
_READING = 0.5

Report = Callable[[str, float], None]
"""Is told the stage and the share that is done. It may raise an exception to cancel."""


@dataclass(frozen=True)
class Refit:
    net: VideoNet
    spec: ModelSpec
    """Its record of training has the held-out score, the warnings and the disputes."""
    _folds: Folds
    _extracted: list[Extracted]

    def save(self, out: Path, footage: Footage) -> None:
        frames = Frames(footage.cache, footage.fps)
        budget = Budget(_FAMILIARITY_SECONDS, time.monotonic())
        spec = with_familiarity(self.spec, self._extracted, self._folds, frames, budget)
        write_model(out, self.net, spec)


def refit(
    footage: Footage, labels: Sequence[LabelledVideo], report: Report = lambda *_: None
) -> Refit:
    """Only scored time is learnt from. What has not been read yet is read first."""
    labels = [video for video in labels if video.scored != ()]
    if not any(video.labels for video in labels):
        raise InputError("There are no labels yet, so there is nothing to learn.")
    report("Checking the labels", 0.0)
    warnings: list[str] = []
    settings, cache = Settings(), footage.cache
    read = ReadOptions(video_fps=footage.plan.view.video_fps)
    corpus = load_corpus(labels, read, settings, cache, most_folds=_FOLDS, warn=warnings.append)
    warnings += [f"Not used: {key}: {problem}" for key, problem in corpus.failed.items()]
    folds, task = Folds(corpus, footage.plan, every_fold=False), corpus.task
    pooling: Pooling = "max" if task.from_segments else "logsumexp"
    extracted = footage.extracted(
        folds.sections, lambda share: report("Reading the labelled video", _READING * share)
    )
    frozen = [Frozen(each, folds, pooling) for each in extracted]
    report("Choosing how to look at the videos", _READING)
    tune(frozen, footage.spans[-1], folds)

    report("Fitting the model", 0.75)
    first, count = [frozen[0].name], len(task.classes)
    nets = {
        s: create_model(f"small{s}", count, pooling=pooling, paths=first) for s in footage.spans
    }
    fitted = fit(frozen, folds, nets, task.applied_to(footage.spec))
    # The footage goes on giving every vector, so the model must take them all.
    fitted.complete(lean=False)
    net, spec, unselected = fitted.net, fitted.spec, fitted.held_out
    facts: dict[str, object] = {"vidspan": __version__, MADE_BY: footage.key, "warnings": warnings}
    facts["trained_on"] = training_marks(corpus.everything, corpus.looks)
    facts["disputes"] = [*map(asdict, _disputes(unselected, spec)[:_MOST_DISPUTES])]
    caveat = _without_counterexamples(corpus.everything, task.classes) * task.from_segments
    if score := _held_out_score([*_labelled_by_people(unselected)], spec, folds, caveat):
        estimate = Estimate(score.score, score.low, score.high, corpus.held_out)
        facts |= {"metric": score.metric, "score": score.score, "estimate": asdict(estimate)}
        facts["held_out"] = asdict(score)
    else:
        warnings += [caveat] * bool(caveat)
        warnings.append(
            "There is no score yet. It needs labels of your own in several places, both where a "
            "class is and where it is not. Accepted predictions do not count."
        )
    return Refit(net, replace(spec, training=TrainingRecord.read(facts)), folds, extracted)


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


def _held_out_score(
    scored: Sequence[Scored], spec: ModelSpec, folds: Folds, caveat: str
) -> HeldOutScore | None:
    """None where any model at all would score 1, and likewise for each class."""
    task = folds.task
    if not scored or (found := measure_held_out(scored, spec, folds)) is None or found.chance >= 1:
        return None
    truth, ranking = task.cases(*examples(learnable(scored), task))
    per_class: dict[str, float | None] = dict.fromkeys(task.classes)
    is_absent = ~truth & ~np.isnan(ranking)
    for column in np.flatnonzero(truth.any(0) & is_absent.any(0)):
        is_on, name = truth[:, column], task.classes[column]
        if task.multi_label:
            per_class[name] = average_precision(is_on, ranking[:, column])
        else:
            per_class[name] = float(np.mean(ranking[is_on].argmax(1) == column))
    if not (caveat or found.above_chance):
        doubt = "So far the labels cannot show that this is better than guessing. Label more."
        caveat = FEW_GROUPS_NOTE if found.above_chance_here else doubt
    figures = found.score, found.low, found.high
    return HeldOutScore(
        task.metric, *figures, folds.corpus.split.sentence, per_class, found.chance, caveat
    )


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
