"""The one scorer: frames in, window logits out. Validation, evaluate, audit and predict use it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from vidspan.engines.engine import Engine
from vidspan.engines.order import Chains, Chunk
from vidspan.geometry import Look, Looker, Run
from vidspan.inference.answer import sigmoid
from vidspan.inference.looking import InOrder, Sight
from vidspan.inference.pooling import finite, log_sum_exp, window_logits
from vidspan.inference.timeline import Timeline
from vidspan.store.spec import ModelSpec
from vidspan.video.view import View

Pictures = Callable[[Looker, int], np.ndarray]
"""What a part reads of the frame with this number."""


class Scorer:
    """Features and logits are (crops, channels, windows)."""

    def __init__(self, engine: Engine, spec: ModelSpec) -> None:
        self.engine, self.outline, self.spec = engine, engine.outline, spec
        self.streams = spec.sampler.kind == "consecutive" and not self.outline.whole_video
        """Whether each window depends on a few consecutive frames alone."""
        self._crops = spec.sampler.test_crops if spec.view.fit == "fill" else 1
        self.chunk_frames = engine.chunk_frames(spec.view.width * spec.view.height * self._crops)
        self.lookers = [
            replace(each, key=f"{each.key} {self._crops}") if each.key and self._crops > 1 else each
            for each in engine.lookers
        ]

    def look(self, looker: Looker) -> Look:
        """A vector holds those of all the test crops, end to end."""
        look, view = self.engine.look(looker), self.spec.view_of(looker.name)
        if self._crops == 1 or not self.engine.mixer:
            return look

        def look_at_crops(pictures: Mapping[int, np.ndarray], runs: Sequence[Run]) -> np.ndarray:
            cuts = {
                n: [p] if looker.reads_track else self._cut(p, view) for n, p in pictures.items()
            }
            crops = ({n: c[at % len(c)] for n, c in cuts.items()} for at in range(self._crops))
            return np.hstack([look(each, runs) for each in crops])

        return look_at_crops

    def look_at(self, looker: Looker, pictures: Pictures, runs: Sequence[Run]) -> list[np.ndarray]:
        """The vectors of runs of pictures in memory."""
        look, vectors = self.look(looker), []
        for first in range(0, len(runs), looker.batch_runs):
            batch = runs[first : first + looker.batch_runs]
            vectors += [*look({n: pictures(looker, n) for n in {*chain(*batch)}}, batch)]
        return vectors

    def sights(self, pictures: Pictures) -> list[Sight]:
        return [InOrder(partial(self.look_at, looker, pictures)) for looker in self.lookers]

    def open(
        self, sights: Sequence[Sight], clip: np.ndarray | None = None, chunk_frames: int = 0
    ) -> Callable[[int, bool], np.ndarray | None]:
        """One pass over the frames whose numbers are `clip`, or over all from the first.

        Call it with how many of them have come, and whether those are all. It gives the features
        of the windows that are now complete, if any.
        """
        stage, done = self.engine.open_pass(chunk_frames or self.chunk_frames), [0] * len(sights)

        def advance(frames: int, last: bool) -> np.ndarray | None:
            vectors = []
            for number, (looker, sight) in enumerate(zip(self.lookers, sights, strict=True)):
                stop = looker.runs.count(frames) if last else looker.runs.complete(frames)
                runs, done[number] = looker.runs.places(frames, done[number], stop), stop
                runs = runs if clip is None else clip[runs]
                vectors.append(self._by_crop(sight(runs)) if len(runs) else None)
            return stage.push(vectors, frames, last)

        return advance

    def whole(self, sights: Sequence[Sight], clip: np.ndarray) -> np.ndarray:
        """The features of the clip whose frames have these numbers."""
        features = self.open(sights, clip)(len(clip), True)
        assert features is not None
        return features

    def features(self, frames: np.ndarray) -> np.ndarray:
        """Of one whole clip that all parts read, uint8 (frames, H, W, 3)."""
        return self.whole(self.sights(lambda _, number: frames[number]), np.arange(len(frames)))

    def logits(self, features: np.ndarray) -> np.ndarray:
        """Of each window by itself."""
        return self._log_odds(self._raw(features))

    def read(self, chunks: Iterable[Chunk]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The positions and features of one video's windows, with their logits after them."""
        spec, waiting = self.spec, list[np.ndarray]()

        def raw() -> Iterator[Chunk]:
            for positions, features in chunks:
                waiting.append(features)
                yield positions, self._raw(features)

        step = self.outline.geometry.step
        chains = spec.order and Chains(spec.order, len(spec.classes), spec.competing)
        for positions, each in chains.read_chunks(raw(), step) if chains else raw():
            # A model that knows the order of segments gives logits some windows late.
            features, later = np.split(np.concatenate(waiting, 2), [len(positions)], 2)
            waiting[:] = [later]
            yield positions, features, self._log_odds(each)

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

    def _by_crop(self, vectors: np.ndarray) -> np.ndarray:
        """From (runs, ...) to (crops, channels, runs), and then any rows and columns."""
        if self.engine.mixer:
            return vectors.reshape(len(vectors), self._crops, -1).transpose(1, 2, 0)
        crops = self._cut(vectors, self.spec.view)
        return np.moveaxis(np.stack(crops) if crops[1:] else vectors[None], -1, 1)

    def _cut(self, pictures: np.ndarray, view: View) -> list[np.ndarray]:
        """The test crops, spread evenly from one end of the picture to the other."""
        spare = np.subtract(pictures.shape[-3:-1], (view.height, view.width))
        if not spare.any():
            return [pictures]
        corners = (spare * number // (self._crops - 1) for number in range(self._crops))
        return [pictures[..., y : y + view.height, x : x + view.width, :] for y, x in corners]


def calibrated(spec: ModelSpec, seconds: np.ndarray, logits: np.ndarray) -> Timeline:
    """Of window logits, whether they come from frames or from stored features."""
    values, calibration = np.ascontiguousarray(logits.mean(0).T), spec.calibration
    scores = sigmoid(calibration.window_scale * values + calibration.window_bias)
    return Timeline(spec.classes, seconds, values, scores, spec.segment_rules)
