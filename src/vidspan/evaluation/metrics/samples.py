"""The resamples that a metric scores, all at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Samples:
    """The cases as they are, and then any resamples. `counts[n, lots]` weighs each case in one."""

    lots: np.ndarray
    """(cases,) the lot that each case is drawn with."""
    counts: np.ndarray
    """(samples, lots) how often each lot is drawn. The first row is all ones."""

    @classmethod
    def once(cls, cases: int) -> Samples:
        return cls(np.zeros(cases, int), np.ones((1, 1)))

    def tally(self, cases: np.ndarray | slice, bins: np.ndarray | int, width: int) -> np.ndarray:
        """(samples, width): how many of the chosen `cases` fall in each bin."""
        cells = self.lots[cases] * width + bins
        by_lot = np.bincount(cells, minlength=self.counts.shape[1] * width)
        return self.counts @ by_lot.reshape(-1, width).astype(float)


def mean_over_classes(values: np.ndarray) -> np.ndarray:
    return ratio(np.nansum(values, 1), np.isfinite(values).sum(1))


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)
