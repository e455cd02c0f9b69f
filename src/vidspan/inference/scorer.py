"""The one scorer: frames in, window logits out. Validation, evaluate, audit and predict use it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import numpy as np

from vidspan.engines.engine import Engine
from vidspan.engines.order import Chains, Chunk
from vidspan.inference.answer import sigmoid
from vidspan.inference.pooling import finite, log_sum_exp, window_logits
from vidspan.inference.timeline import Timeline
from vidspan.store.spec import ModelSpec
from vidspan.streaming import Stream


class Scorer:
    """Features and logits are (crops, channels, windows)."""

    def __init__(self, engine: Engine, spec: ModelSpec) -> None:
        self.engine, self.outline, self.spec = engine, engine.outline, spec
        self.streams = spec.sampler.kind == "consecutive" and not self.outline.whole_video
        """Whether each window depends on a few consecutive frames alone."""
        pixels = spec.view.width * spec.view.height * spec.sampler.test_crops
        self.chunk_frames = engine.chunk_frames(pixels)

    def features(self, frames: np.ndarray) -> np.ndarray:
        """Of one whole clip, uint8 (frames, H, W, 3)."""
        return self.engine.features(self._crops(frames))

    def push(self, stream: Stream, frames: np.ndarray | None, *, last: bool) -> np.ndarray | None:
        """The features of the windows that these frames complete, if any."""
        chunk = None if frames is None else np.moveaxis(self._crops(frames), -1, 1)
        return stream.push(chunk, last=last)

    def logits(self, features: np.ndarray) -> np.ndarray:
        """Of each window by itself."""
        return self._log_odds(self._raw(features))

    def read(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """From the features of one video's windows to their logits, which may come later."""
        spec, raw = self.spec, ((positions, self._raw(each)) for positions, each in chunks)
        step = self.outline.geometry.step
        chains = spec.order and Chains(spec.order, len(spec.classes), spec.competing)
        for positions, each in chains.read_chunks(raw, step) if chains else raw:
            yield positions, self._log_odds(each)

    def timeline(self, seconds: np.ndarray, logits: np.ndarray) -> Timeline:
        return calibrated(self.spec, seconds, logits)

    def average(self, logits: np.ndarray) -> np.ndarray:
        """(clips or crops, classes) to the logits of their mean probability, (classes,)."""
        if len(logits) == 1:
            return logits[0]
        if self.spec.multi_label:
            yes, no = (log_sum_exp(-np.logaddexp(0, side), 0)[0] for side in (-logits, logits))
            return yes - no
        return log_sum_exp(logits - log_sum_exp(logits, 1), 0)[0] - math.log(len(logits))

    def _raw(self, features: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            return finite(self.engine.classify(features))

    def _log_odds(self, raw: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            return window_logits(raw, self.spec.competing)

    def _crops(self, frames: np.ndarray) -> np.ndarray:
        """Spread evenly from one end of the picture to the other."""
        view, count = self.spec.view, self.spec.sampler.test_crops
        spare = np.subtract(frames.shape[1:3], (view.height, view.width))
        if not spare.any():
            return frames[None]
        corners = (spare * number // (count - 1) for number in range(count))
        return np.stack([frames[:, y : y + view.height, x : x + view.width] for y, x in corners])


def calibrated(spec: ModelSpec, seconds: np.ndarray, logits: np.ndarray) -> Timeline:
    """Of window logits, whether they come from frames or from stored features."""
    values, calibration = np.ascontiguousarray(logits.mean(0).T), spec.calibration
    scores = sigmoid(calibration.window_scale * values + calibration.window_bias)
    return Timeline(spec.classes, seconds, values, scores, spec.segment_rules)
