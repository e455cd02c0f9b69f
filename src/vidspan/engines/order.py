"""Reading window scores in the light of how long segments last, and what usually follows what.

Only models of format 2 have this. It is the posterior of a hidden Markov model. Classes that
compete are the states of one chain, with the background last. Otherwise each class has a chain of
its own: on, and then off.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from vidspan.geometry import Geometry
from vidspan.store.spec import Order
from vidspan.streaming import Stage, StageStream

REACH = 32
"""How many windows before and after it bear on each. Twice as many add nothing measurable."""
LEAST_EVIDENCE = -30.0
"""Keeps the products clear of denormal numbers."""
# The share of changes that are taken to follow no order, so that clear evidence can overrule it.
_DISORDER = 0.1

Chunk = tuple[np.ndarray, np.ndarray]
"""Windows' positions, and their values as (crops, channels, windows)."""


class Chains:
    def __init__(self, order: Order, classes: int, competing: bool) -> None:
        self.weight, states = order.weight, classes + 1 if competing else 2
        rows = np.zeros((len(order.follows), states))
        for row, follows in zip(rows, order.follows, strict=True):
            row[list(follows)] = list(follows.values())
        counts, same = rows.reshape(-1, states, states), np.eye(states)
        changes = counts * (1 - same)
        anywhere = (changes.sum(1, keepdims=True) + 1) * (1 - same)
        anywhere /= anywhere.sum(2, keepdims=True)
        counts += same + anywhere * (_DISORDER * changes.sum(2, keepdims=True) + 1)
        counts -= _DISORDER * changes
        self.steps = (counts / counts.sum(2, keepdims=True)).astype(np.float32)
        """(chains, states, states): the chance of each state, one window after another."""
        self.shares = (counts.sum(2) / counts.sum((1, 2))[:, None]).astype(np.float32)[:, None]
        """(chains, 1, states)."""

    def read(self, raw: np.ndarray, linked: np.ndarray) -> np.ndarray:
        """A network's logits, (crops, classes, windows), to others of the same meaning.

        `linked`, (windows - 1,), says which windows are followed directly by the next.
        """
        grouped = raw.reshape(len(raw), len(self.steps), -1, raw.shape[2]).swapaxes(2, 3)
        logits = np.pad(grouped.astype(np.float32), [(0, 0)] * 3 + [(0, 1)])
        logits = self.weight * (logits - np.log(self.shares))
        evidence = np.exp((logits - logits.max(3, keepdims=True)).clip(min=LEAST_EVIDENCE))
        past, future = self.shares * np.ones_like(evidence), np.ones_like(evidence)
        gaps, back = np.flatnonzero(~linked), self.steps.swapaxes(1, 2).copy()
        for _ in range(min(REACH, len(linked))):
            past[:, :, 1:] = _normalised((past * evidence)[:, :, :-1] @ self.steps)
            future[:, :, :-1] = _normalised((future * evidence)[:, :, 1:] @ back)
            past[:, :, gaps + 1], future[:, :, gaps] = self.shares, 1
        logits += np.log(past) + np.log(future)
        return (logits[..., :-1] - logits[..., -1:]).swapaxes(2, 3).reshape(raw.shape)

    def read_chunks(self, chunks: Iterable[Chunk], step: float) -> Iterator[Chunk]:
        """`read`, `REACH` windows late. `step` is the usual distance between positions."""

        def run(packed: np.ndarray) -> np.ndarray:
            # Unscored time may lie between two windows.
            read = self.read(packed[:, 1:], abs(np.diff(packed[0, 0]) - step) < step)
            return np.concatenate([packed[:, :1], read], 1)

        stream = StageStream(Stage(run, Geometry(2 * REACH + 1, 1, REACH)), np.concatenate)
        packs = (np.insert(raw.astype(float), 0, positions, 1) for positions, raw in chunks)
        for packed in chain(packs, [None]):
            if (done := stream.push(packed, last=packed is None)) is not None:
                yield done[0, 0], done[:, 1:].astype(np.float32)


def _normalised(values: np.ndarray) -> np.ndarray:
    return values / (values @ np.ones((values.shape[-1], 1), np.float32))
