"""Scores on every resample of the groups. Two sets of scores on the same groups are paired."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from vidspan.evaluation.intervals import Bootstrap
from vidspan.evaluation.metrics import average_precision, top_k_hits

_MOST_BINS = 100


@dataclass(frozen=True, eq=False)
class Draws:
    """A score on the videos themselves, then on each resample. NaN where no case is true."""

    values: np.ndarray
    lots: int
    """How many lots hold a true case."""
    hits: np.ndarray | None = None
    """For an accuracy, whether each video was right."""


Measured = tuple[Draws, dict[int, Draws]]
"""Over all classes, and for each that occurs."""


class Paired(Bootstrap):
    """Cases are videos or frames: `truth` and `scores` are (cases, classes), `lots` (cases,)."""

    def accuracies(self, truth: np.ndarray, scores: np.ndarray, lots: np.ndarray) -> Measured:
        hits, weights = top_k_hits(truth, scores, 1), self._weights()

        def measure(rows: np.ndarray) -> Draws:
            right, every = (np.bincount(lots[rows], w, self.size) for w in (hits[rows], None))
            values = _ratio(weights @ right, weights @ every)
            return Draws(values, int(np.count_nonzero(every)), hits[rows])

        present = np.flatnonzero(truth.any(0)).tolist()
        return measure(np.ones(len(hits), bool)), {c: measure(truth[:, c]) for c in present}

    def precisions(self, truth: np.ndarray, scores: np.ndarray, lots: np.ndarray) -> Measured:
        weights = self._weights().astype(np.float32)
        classes = {
            c: self._precision(truth[:, c], scores[:, c], lots, weights)
            for c in np.flatnonzero(truth.any(0)).tolist()
        }
        values = np.array([each.values for each in classes.values()]).reshape(-1, len(weights))
        mean = _ratio(np.nansum(values, 0), np.isfinite(values).sum(0))
        return Draws(mean, len(np.unique(lots[truth.any(1)]))), classes

    def _weights(self) -> np.ndarray:
        return np.vstack([np.ones(self.size), self._draws])

    def _precision(
        self, truth: np.ndarray, scores: np.ndarray, lots: np.ndarray, weights: np.ndarray
    ) -> Draws:
        """Resamples count cases in bins of their score, and are moved by what that does."""
        ranked = np.sort(-scores[truth])
        places = np.linspace(0, len(ranked) - 1, min(len(ranked), _MOST_BINS))
        edges = np.unique(ranked[places.round().astype(int)])
        cells = lots * (len(edges) + 1) + edges.searchsorted(-scores)
        true, every = (
            np.bincount(each, minlength=self.size * (len(edges) + 1))
            .reshape(self.size, -1)[:, :-1]
            .astype(np.float32)
            for each in (cells[truth], cells)
        )
        on, above = weights @ true, weights @ every.cumsum(1)
        values = _ratio((on * on.cumsum(1) / np.maximum(above, 1)).sum(1), on.sum(1))
        values = average_precision(truth, scores) + (values - values[0])
        return Draws(values, int(true.any(1).sum()))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)
