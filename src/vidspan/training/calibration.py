"""Fitting a model's probabilities and segment rules to its validation scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax
from torch import Tensor

from vidspan.datasets.scored import scored_for
from vidspan.datasets.splits import within
from vidspan.geometry import Pooling
from vidspan.inference.pooling import pool, window_logits
from vidspan.inference.scorer import calibrated
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.stretches import intersect
from vidspan.store.spec import Calibration, ModelSpec
from vidspan.training.data.task import Task
from vidspan.training.scores import Scored, by_video, examples, learnable
from vidspan.training.segment_rules import fit_rules

_SCALES = (0.02, 20.0)
_UNSURE_BELOW = 0.7


def calibrate(spec: ModelSpec, pooling: Pooling, task: Task, scored: Sequence[Scored]) -> ModelSpec:
    if not scored:
        return replace(spec, segment_rules=fit_rules([], task.exclusive, task.steps))
    videos = by_video(scored := learnable(scored))
    logits, targets = examples(scored, task)
    if task.from_segments:
        every = [each for sections in videos for each in sections]
        odds = [timeline([each], spec).logits for each in every]
        present = np.stack([task.video_target(each.section) for each in every])
        video = platt(np.stack([pool(each.T, pooling) for each in odds]), present)
        window = platt(np.concatenate(odds), targets)
    else:
        video = platt(logits, targets) if task.multi_label else (temperature(logits, targets), 0.0)
        # Labels do not say when a class is on, only that it is at some time: at its highest window.
        window = platt(np.stack([timeline(each, spec).logits.max(0) for each in videos]), targets)
    spec = replace(spec, calibration=Calibration(*video, *window, _UNSURE_BELOW))
    pairs = [(timeline(sections, spec), labelled(sections)) for sections in videos]
    return replace(spec, segment_rules=fit_rules(pairs, task.exclusive, task.steps))


def timeline(sections: Sequence[Scored], spec: ModelSpec) -> Timeline:
    """Of one video's sections, in order of time."""
    raw = torch.cat([each.windows for each in sections]).numpy()
    seconds = np.concatenate([each.seconds for each in sections])
    return calibrated(spec, seconds, window_logits(raw.T[None], spec.competing))


def labelled(sections: Sequence[Scored]) -> LabelledVideo:
    """One video, with only these sections of it scored."""
    video = sections[0].section.video
    if video.segments is None:
        return video
    segments = dict.fromkeys(segment for each in sections for segment in each.section.segments)
    stretches = intersect((each.section.stretch for each in sections), scored_for(video))
    return within(replace(video, segments=tuple(segments)), stretches)


def temperature(logits: Tensor, targets: Tensor) -> float:
    """The scale of a softmax's logits that fits best.

    One imagined mistake keeps a flawless validation split from giving certainty.
    """
    values, truth = logits.double().numpy(), targets.double().numpy()
    slip = 1 / (len(truth) + 2)
    rivals = np.where(truth > 0, -np.inf, values).argmax(1)
    truth = truth * (1 - slip)
    truth[np.arange(len(truth)), rivals] += slip

    def loss(scale: float) -> float:
        return float(-(truth * log_softmax(scale * values, axis=1)).sum(1).mean())

    return float(minimize_scalar(loss, bounds=_SCALES, method="bounded").x)


def platt(logits: ArrayLike, targets: ArrayLike) -> tuple[float, float]:
    """The scale and bias of a sigmoid, shared by all classes (Platt, 1999)."""
    values, truth = (np.asarray(each).astype(float).ravel() for each in (logits, targets))
    values, truth = values[~np.isnan(truth)], truth[~np.isnan(truth)]
    on, off = truth.sum(), (1 - truth).sum()
    if min(on, off) < 1:
        return 1.0, 0.0
    truth = truth * (on + 1) / (on + 2) + (1 - truth) / (off + 2)

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds = line[0] * values + line[1]
        miss = expit(odds) - truth
        slope = np.array([(miss * values).mean(), miss.mean()])
        return float((np.logaddexp(0, odds) - truth * odds).mean()), slope

    scale, bias = minimize(loss, [1.0, 0.0], jac=True, bounds=[_SCALES, (None, None)]).x
    return float(scale), float(bias)
