"""Fitting a model's probabilities and segment rules to its validation scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax
from torch import Tensor

from vidspan.inference.pooling import window_logits
from vidspan.inference.timeline import Timeline
from vidspan.models.base import VideoNet
from vidspan.models.pooling import pool
from vidspan.store.spec import Calibration, ModelSpec, SegmentRules
from vidspan.training.data.task import Task
from vidspan.training.loop.validation import Scored, by_video, examples
from vidspan.training.segment_rules import fit_rules

_SCALES = (0.02, 20.0)
_UNSURE_BELOW = 0.7


def calibrate(spec: ModelSpec, net: VideoNet, task: Task, scored: Sequence[Scored]) -> ModelSpec:
    if not scored:
        return replace(spec, segment_rules=SegmentRules(exclusive=task.exclusive))
    if task.from_segments:
        return _for_segments(spec, net, task, scored)
    logits, targets = examples(scored, net, task)
    scale, bias = (
        platt(logits, targets) if task.multi_label else (temperature(logits, targets), 0.0)
    )
    # Labels do not say when a class is on, only that it is at some time: at its highest window.
    peaks = [torch.cat([each.windows for each in own]).amax(0) for own in by_video(scored)]
    window = platt(torch.stack(peaks), targets)
    pairs = []
    for own, peak in zip(by_video(scored), peaks, strict=True):
        odds = peak[None].numpy()
        timeline = Timeline(task.classes, np.zeros(1), odds, expit(window[0] * odds + window[1]))
        pairs.append((timeline, own[0].piece.video))
    calibration = Calibration(scale, bias, *window, _UNSURE_BELOW)
    return replace(spec, calibration=calibration, segment_rules=fit_rules(pairs, task.exclusive))


def _for_segments(
    spec: ModelSpec, net: VideoNet, task: Task, scored: Sequence[Scored]
) -> ModelSpec:
    odds = [window_logits(each.windows.T[None], spec) for each in scored]
    _, targets = examples(scored, net, task)
    scale, bias = platt(torch.cat([each[0].T for each in odds]), targets)
    present = torch.from_numpy(np.stack([task.video_target(e.piece.labels) for e in scored]))
    video = platt(torch.cat([pool(each, net.pooling) for each in odds]), present)

    pairs = []
    for each, own in zip(scored, odds, strict=True):
        piece, logits = each.piece, own[0].T.numpy()
        seconds = piece.seconds(each.centres)
        timeline = Timeline(task.classes, seconds, logits, expit(scale * logits + bias))
        stretch = (piece.start / piece.fps, piece.stop / piece.fps)
        labelled = replace(piece.video, segments=piece.segments, scored=(stretch,))
        pairs.append((timeline, labelled))
    calibration = Calibration(*video, scale, bias, _UNSURE_BELOW)
    return replace(spec, calibration=calibration, segment_rules=fit_rules(pairs, task.exclusive))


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


def platt(logits: Tensor, targets: Tensor) -> tuple[float, float]:
    """The scale and bias of a sigmoid, shared by all classes (Platt, 1999)."""
    values, truth = logits.double().flatten().numpy(), targets.double().flatten().numpy()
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
