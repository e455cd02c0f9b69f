"""Fitting a model of frozen paths alone, by the steps of `train` that take seconds."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from vidspan import __version__
from vidspan.data.marks import training_marks
from vidspan.engines.loading import write_model
from vidspan.errors import InputError
from vidspan.evaluation.metrics import average_precision
from vidspan.geometry import Pooling, Span
from vidspan.inference.answer import probabilities
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers import ReadOptions
from vidspan.labels.stretches import WHOLE, subtract, total_seconds
from vidspan.models.base import VideoNet
from vidspan.models.small.encoder import Encoder
from vidspan.models.small.network import SmallNet
from vidspan.models.zoo import create_model
from vidspan.review.disputes import in_segments, in_whole_videos
from vidspan.review.footage import Footage
from vidspan.review.results import MADE_BY, HeldOutScore, Suggestion
from vidspan.store.spec import ModelSpec
from vidspan.training.assembly import with_familiarity
from vidspan.training.calibration import calibrate, labelled, timeline
from vidspan.training.data.corpus import load_corpus
from vidspan.training.data.folds import Folds
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.estimate import measure_held_out
from vidspan.training.loop.budget import Budget
from vidspan.training.paths.frozen import Frozen, turns_of
from vidspan.training.paths.preparing import choose_augmentation, choose_regard
from vidspan.training.paths.weighting import PathScores, Weights
from vidspan.training.scores import Scored, by_video, examples, learnable
from vidspan.training.settings import Settings
from vidspan.training.summary import Estimate

_FOLDS = 4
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
    held_out: HeldOutScore | None
    disputes: list[Suggestion]
    warnings: list[str]
    _folds: Folds
    _encoder: Frozen | None

    def save(self, out: Path, footage: Footage) -> None:
        frames = Frames(footage.cache, footage.fps)
        budget = Budget(_FAMILIARITY_SECONDS, time.monotonic())
        spec = with_familiarity(self.spec, self._encoder, self._folds, frames, budget)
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
    corpus = load_corpus(
        labels, ReadOptions(), settings, cache, most_folds=_FOLDS, warn=warnings.append
    )
    warnings += [f"Not used: {key}: {problem}" for key, problem in corpus.failed.items()]
    folds, task = Folds(corpus, footage.plan, every_fold=False), corpus.task
    if task.from_segments and not any(map(_has_background, corpus.everything)):
        warnings.append(
            "The labels have no background, so the model sees a class everywhere. If there are "
            "times when nothing happens, mark some of them as looked at."
        )
    pooling: Pooling = "max" if task.from_segments else "logsumexp"
    frozen = _frozen_paths(footage, folds, pooling, report)

    span = footage.spans[-1]
    report("Choosing how to look at the videos", _READING)
    turns = turns_of(choose_augmentation(frozen, span, folds) or ())
    for each in frozen:
        report("Choosing how to look at the videos", 0.6)
        each.turns = turns
        choose_regard(each, span, folds)
    options = {}
    for span in footage.spans:
        report("Scoring held-out labels", 0.75)
        options[span] = PathScores.of_frozen({each: each.held_out(span) for each in frozen}, folds)
    span, weights = _choose(options, None)
    unselected = _unselected(options, folds)

    report("Fitting the model", 0.9)
    net = _assemble(frozen, span, weights, pooling, footage.spec, len(task.classes))
    kinds = {name: getattr(task, name) for name in ("multi_label", "from_segments", "competing")}
    spec = replace(footage.spec, classes=task.classes, **kinds)
    spec = calibrate(spec, pooling, task, options[span].scored(weights))
    facts: dict[str, object] = {"vidspan": __version__, MADE_BY: footage.key, "warnings": warnings}
    facts["trained_on"] = training_marks(corpus.everything)
    if score := _held_out_score(unselected, spec, folds):
        estimate = Estimate(score.score, score.low, score.high, corpus.held_out)
        facts |= {"metric": score.metric, "score": score.score, "estimate": asdict(estimate)}
        facts["held_out"] = asdict(score)
    else:
        warnings.append(
            "There are too few labels to hold any out, so there is no score yet. Label each class "
            "in several places."
        )
    encoder = next((each for each in frozen if isinstance(each.path, Encoder)), None)
    disputes = _disputes(unselected, spec)
    return Refit(net, replace(spec, training=facts), score, disputes, warnings, folds, encoder)


def _has_background(video: LabelledVideo) -> bool:
    bouts = ((each.start_seconds, each.end_seconds) for each in video.segments or ())
    rest = subtract(WHOLE if video.scored is None else video.scored, bouts)
    return total_seconds(rest) > _LEAST_BACKGROUND_SECONDS


def _frozen_paths(footage: Footage, folds: Folds, pooling: Pooling, report: Report) -> list[Frozen]:
    for done, section in enumerate(folds.sections):
        for number in footage.blocks_in(section.video, section.stretch):
            report("Reading the labelled video", _READING * done / len(folds.sections))
            footage.block(section.video, number)
    found = []
    for name, paths in footage.paths.items():
        looked = {section: footage.looked(name, section) for section in folds.sections}
        found.append(Frozen(name, paths, footage.readers[name], looked, folds, pooling))
    return found


def _choose(
    options: Mapping[Span, PathScores], sections: Collection[Section] | None
) -> tuple[Span, Weights]:
    """The span with the least loss, or the longest where nothing was held out."""
    weights = {span: own.fit(sections) for span, own in options.items()}
    span = list(options)[-1]
    if options[span].scored(weights[span], sections):
        span = min(options, key=lambda each: options[each].loss(weights[each], sections))
    return span, weights[span]


def _unselected(options: Mapping[Span, PathScores], folds: Folds) -> list[Scored]:
    """Each fold's scores from the span and the weights that the other folds would choose."""
    sections, scored = next(iter(options.values())).sections, []
    for fold in range(folds.count):
        own = {each for each in sections if folds.fold_of[each] == fold}
        span, weights = _choose(options, set(sections) - own)
        scored += options[span].scored(weights, own)
    return scored


@torch.no_grad()
def _assemble(
    frozen: Sequence[Frozen],
    span: Span,
    weights: Weights,
    pooling: Pooling,
    spec: ModelSpec,
    classes: int,
) -> VideoNet:
    first, *others = frozen
    net = create_model(f"small{span}", classes, pooling=pooling, paths=[first.name])
    assert isinstance(net, SmallNet)
    # The net places its encoder, and the review goes on with its own.
    added = {each.name: copy.copy(each.paths[span]) for each in others}
    net.add_paths(added, [spec.view.height, spec.view.width])
    heads = [(weights.of[each.name], each.classifier(span)) for each in frozen]
    net.fc.weight.copy_(torch.cat([weight * head.weight for weight, head in heads], 1))
    net.fc.bias.copy_(sum((w * head.bias for w, head in heads), torch.tensor(weights.bias)))
    return net.eval()


def _held_out_score(scored: Sequence[Scored], spec: ModelSpec, folds: Folds) -> HeldOutScore | None:
    task = folds.task
    if not scored or (found := measure_held_out(scored, spec, folds)) is None:
        return None
    logits, targets = examples(learnable(scored), task)
    truth, ranking = targets.numpy() >= 0.5, task.ranking(logits).numpy()
    per_class: dict[str, float | None] = dict.fromkeys(task.classes)
    for column in np.flatnonzero(truth.any(0)):
        own, name = truth[:, column], task.classes[column]
        if task.multi_label:
            per_class[name] = average_precision(own, ranking[:, column])
        else:
            per_class[name] = float(np.mean(ranking[own].argmax(1) == column))
    sentence = folds.corpus.sentence
    return HeldOutScore(task.metric, found.score, found.low, found.high, sentence, per_class)


def _disputes(scored: Sequence[Scored], spec: ModelSpec) -> list[Suggestion]:
    found: list[Suggestion] = []
    for own in by_video(each for each in scored if each.learnable):
        if spec.from_segments:
            found += in_segments(labelled(own), timeline(own, spec), spec.segment_rules)
        else:
            scores = probabilities(own[0].pooled[0].numpy(), spec)
            found += in_whole_videos(labelled(own), own[-1].section.stretch[1], scores, spec)
    return sorted(found, key=lambda each: -each.score)
