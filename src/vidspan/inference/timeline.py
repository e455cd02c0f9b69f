"""Each class's score over time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Timeline:
    """Consecutive windows of one video: all of them, or one chunk."""

    classes: tuple[str, ...]
    seconds: np.ndarray
    """(windows,) ascending: the centre of the frames that each saw, in the file's own time."""
    logits: np.ndarray
    """(windows, classes): what is pooled into the video's scores."""
    scores: np.ndarray
    """(windows, classes), from 0 to 1."""

    def at(self, seconds: np.ndarray) -> np.ndarray:
        """(n, classes): the scores at any times, interpolated between windows."""
        return np.stack([np.interp(seconds, self.seconds, row) for row in self.scores.T], axis=1)
