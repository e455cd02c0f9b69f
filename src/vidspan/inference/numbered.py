"""Scanning a video whose features are kept elsewhere. Numbers stand in for its frames."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator
from dataclasses import replace

import numpy as np

from vidspan.inference.scorer import Scorer
from vidspan.inference.source import Numbers, Source


class NumberedScorer(Scorer):
    """The one scorer, with the (1, features, windows) of some numbers' clip from `features_of`."""

    def __init__(self, scorer: Scorer, features_of: Callable[[np.ndarray], np.ndarray]) -> None:
        # Numbers tell nothing of whether a video is unfamiliar.
        super().__init__(scorer.engine, replace(scorer.spec, familiarity={}))
        self._features_of, self.chunk_frames = features_of, sys.maxsize

    def features(self, frames: np.ndarray) -> np.ndarray:
        return self._features_of(frames)


class NumberedSource(Source):
    def _read(self, numbers: Numbers) -> Generator[np.ndarray, None, None]:
        yield from np.asarray(numbers)
