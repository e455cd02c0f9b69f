"""The Video BagNet paper's measure of how much of the order of sub-actions a model can see."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import torch

from vidspan.errors import InputError
from vidspan.models.base import VideoNet
from vidspan.models.zoo import create_model

if TYPE_CHECKING:
    from vidspan.inference.classifier import Classifier


def single_action_share(
    model: VideoNet | Classifier | str,
    segments: Iterable[int] | Iterable[Sequence[int]],
    frames: int | None = None,
) -> float:
    """The share of a model's windows that lie within one sub-action (section 4.2).

    A high share means a low sensitivity to their order. `model` is a network, a loaded model or a
    name. `segments` are the lengths of consecutive sub-actions, such as `[16, 16]`, or each one's
    `(start, end)`, with the end left out; these may overlap or leave gaps. All count frames as the
    model is given them. `frames` is the video's length, by default the end of the last segment.
    """
    bounds = _bounds(segments)
    if frames is None:
        frames = int(bounds.max())
    if not isinstance(frames, Integral) or frames < 1:
        raise InputError(f"frames must be a whole number, 1 or more; got {frames!r}.")
    first, last = np.array([window[:2] for window in _network(model).windows(frames)]).T
    starts, ends = bounds[bounds[:, 0].argsort()].T
    # Of the segments that start by a window's first frame, the one that reaches furthest.
    reach = np.concatenate([[0], np.maximum.accumulate(ends)])
    return float(np.mean(last < reach[starts.searchsorted(first, "right")]))


def _network(model: VideoNet | Classifier | str) -> VideoNet:
    if isinstance(model, str):
        with torch.random.fork_rng(devices=[]):
            return create_model(model, 1, width=0.125)  # The width has no effect on the windows.
    net = getattr(model, "net", model)
    if not isinstance(net, VideoNet):
        raise InputError(f"Give a vidspan model or its name; got {type(model).__name__}.")
    return net


def _bounds(segments: Iterable[object]) -> np.ndarray:
    """(segments, 2) starts and ends."""
    error = InputError(
        "Give the sub-actions as lengths in frames, such as [16, 16], or as (start, end) pairs of "
        "frame numbers, such as [(0, 16), (16, 32)]. Each needs at least one frame."
    )
    try:
        bounds = np.array(list(segments))
    except (TypeError, ValueError):
        raise error from None
    if bounds.dtype.kind not in "iu":
        raise error
    if bounds.ndim == 1:
        bounds = np.stack([bounds.cumsum() - bounds, bounds.cumsum()], 1)
    if bounds.shape[1:] != (2,) or bounds.min() < 0 or (bounds[:, 1] <= bounds[:, 0]).any():
        raise error
    return bounds
