"""What is known of a part of a recording, second by second: how it looks, and how it is scored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidspan.labels.labelled import LabelledVideo, Stretch


@dataclass(frozen=True, eq=False)
class Survey:
    """A moment is the windows within one second."""

    video: LabelledVideo
    stretch: Stretch
    seconds: np.ndarray
    """(moments,): the middle of each."""
    features: np.ndarray
    """(moments, features)."""
    scores: np.ndarray
    """(moments, classes): probabilities. There are no classes without a model."""
    whole: bool = False
    """Whether it is a video that is labelled as a whole, and so has one moment."""
    gaps: tuple[Stretch, ...] = ()
    """In which nothing was recorded."""

    @classmethod
    def of(
        cls,
        video: LabelledVideo,
        stretch: Stretch,
        seconds: np.ndarray,
        features: np.ndarray,
        scores: np.ndarray,
    ) -> Survey:
        """From (windows,), (features, windows) and (windows, classes)."""
        means = (moments(seconds, each) for each in (seconds[:, None], features.T, scores))
        middles, features, scores = means
        return cls(video, stretch, middles[:, 0], features.astype(np.float16), scores)


def as_one(surveys: Sequence[Survey], scores: np.ndarray) -> Survey:
    """From the parts of a video, and its probabilities."""
    stretch = surveys[0].stretch[0], surveys[-1].stretch[1]
    features = np.concatenate([each.features for each in surveys]).mean(0, np.float32)
    middle = np.array([sum(stretch) / 2])
    return Survey(surveys[0].video, stretch, middle, features[None], scores[None], True)


def moments(seconds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The means of (windows, columns) over each second."""
    _, firsts, counts = np.unique(seconds.astype(int), return_index=True, return_counts=True)
    return np.add.reduceat(values, firsts) / counts[:, None].astype(values.dtype)
