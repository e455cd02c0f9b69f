"""From a network's window scores to each class's log-odds, and to a video's scores."""

from __future__ import annotations

import math

import numpy as np

from vidspan.errors import InputError
from vidspan.geometry import Pooling


def finite(logits: np.ndarray) -> np.ndarray:
    if not np.isfinite(logits).all():
        raise DivergedError(
            "The model gives scores that are not numbers. Its training diverged; train it "
            "again with a lower learning rate (lr)."
        )
    return logits


class DivergedError(InputError):
    pass


def log_sum_exp(values: np.ndarray, axis: int) -> np.ndarray:
    """The axis is kept, with length 1."""
    top = values.max(axis, keepdims=True)
    return top + np.log(np.exp(values - top).sum(axis, keepdims=True))


def window_logits(raw: np.ndarray, competing: bool) -> np.ndarray:
    """Window scores, (batch, classes, windows), as each class's log-odds.

    If `competing`, that is against the other classes and a background whose logit is 0.
    """
    if not competing:
        return raw
    logits = np.pad(raw, ((0, 0), (0, 1), (0, 0)))
    top = np.arange(logits.shape[1])[:, None] == logits.argmax(1)[:, None]
    # log(1 - p) is exact for p up to a half, and only the top class can pass that.
    others, total = np.where(top, -np.inf, logits), log_sum_exp(logits, 1)
    rivals = np.where(top, log_sum_exp(others, 1), total + np.log1p(-np.exp(others - total)))
    return (logits - rivals)[:, :-1]


def pool(values: np.ndarray, pooling: Pooling) -> np.ndarray:
    """Over the last axis, as `models.pooling.pool` does in training."""
    running = RunningPool(pooling)
    running.add(values)
    return running.result()


class RunningPool:
    """Pools windows that arrive in chunks, in constant memory."""

    def __init__(self, pooling: Pooling) -> None:
        self._pooling, self._windows = pooling, 0
        self._total: np.ndarray | float = 0.0 if pooling == "mean" else -math.inf

    def add(self, values: np.ndarray) -> None:
        values = values.astype(np.float64)
        self._windows += values.shape[-1]
        if self._pooling == "mean":
            self._total = self._total + values.sum(-1)
        elif self._pooling == "logsumexp":
            self._total = np.logaddexp(self._total, log_sum_exp(values, -1)[..., 0])
        else:
            self._total = np.maximum(self._total, values.max(-1))

    def result(self) -> np.ndarray:
        if not self._windows:
            raise ValueError("No window has been added.")
        total = self._total / self._windows if self._pooling == "mean" else self._total
        return np.asarray(total - math.log(self._windows) * (self._pooling == "logsumexp"), "f4")
