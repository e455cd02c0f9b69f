"""Extractors' vectors on disk, under the video's content, the view and the extractor's version.

They lie in the frame cache's folder, in checked chunks, and share its limit.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import safetensors.numpy

from vidspan.features.reader import Request, extract
from vidspan.geometry import Run
from vidspan.video.cache import FrameCache, describe_view, entry_key
from vidspan.video.info import VideoError

CHUNK_FRAMES = 256
"""A chunk holds those of the runs that start within this many frames that have been asked for."""

_Vectors = dict[Run, np.ndarray]
# Two threads may have new runs for the same chunk.
_writing = threading.Lock()


class FeatureStore:
    """Its methods raise `VideoError`."""

    def __init__(self, cache: FrameCache) -> None:
        self.cache = cache

    def read(self, requests: Sequence[Request]) -> list[np.ndarray]:
        """Each one's (runs, channels), of one video and frame rate.

        Whatever is missing comes from one decoding, and is kept.
        """
        return self._filled(requests, extract)

    def through(self, request: Request, look: Callable[[Sequence[Run]], Iterable]) -> np.ndarray:
        """As `read`, for a caller that has the pictures. It looks at what is missing itself."""

        def looked(lacking: Sequence[Request]) -> list[_Vectors]:
            return [dict(zip(each.runs, look(each.runs), strict=True)) for each in lacking]

        return self._filled([request], looked)[0]

    def missing(self, requests: Sequence[Request]) -> list[Request]:
        """With only the runs that are not in the store."""
        lacking = (_without(each, self._stored(self._key(each), each.runs)) for each in requests)
        return [each for each in lacking if each.runs]

    def _filled(
        self, requests: Sequence[Request], make: Callable[[Sequence[Request]], list[_Vectors]]
    ) -> list[np.ndarray]:
        keys = [*map(self._key, requests)]
        found = [self._stored(key, each.runs) for key, each in zip(keys, requests, strict=True)]
        lacking = {n: each for n, each in enumerate(map(_without, requests, found)) if each.runs}
        made = make([*lacking.values()]) if lacking else []
        if keys != [*map(self._key, requests)]:
            raise VideoError(requests[0].path, "changed while it was read.")
        for number, vectors in zip(lacking, made, strict=True):
            found[number] |= self._keep(keys[number], vectors)
        pairs = zip(requests, found, strict=True)
        return [np.stack([vectors[run] for run in each.runs]) for each, vectors in pairs]

    def _key(self, request: Request) -> str:
        reader, view = request.reader, request.view
        content = self.cache.identity(request.path, view.video_fps)
        return entry_key(content, describe_view(view), reader.fps and float(reader.fps), reader.key)

    def _stored(self, key: str, runs: Iterable[Run]) -> _Vectors:
        """All that the chunks of these runs hold."""
        found: _Vectors = {}
        for name in {_name(key, run) for run in runs}:
            if kept := self.cache.store.recall(name):
                arrays = safetensors.numpy.load(kept)
                stored = map(tuple, arrays["runs"].tolist())
                found.update(zip(stored, arrays["vectors"], strict=True))
        return found

    def _keep(self, key: str, vectors: _Vectors) -> _Vectors:
        """A vector that is there by now stays, so that all who read it get the same."""
        chunks: dict[str, _Vectors] = {}
        with _writing:
            vectors = vectors | self._stored(key, vectors)
            for run, vector in vectors.items():
                chunks.setdefault(_name(key, run), {})[run] = vector
            for name, chunk in chunks.items():
                runs, stacked = np.array([*chunk], np.int32), np.stack([*chunk.values()])
                packed = safetensors.numpy.save({"runs": runs, "vectors": stacked})
                self.cache.store.keep(name, packed)
        return vectors


def _without(request: Request, known: _Vectors) -> Request:
    return request._replace(runs=[run for run in dict.fromkeys(request.runs) if run not in known])


def _name(key: str, run: Run) -> str:
    return f"{key}-{min(run) // CHUNK_FRAMES}"
