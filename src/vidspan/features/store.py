"""Extractors' vectors on disk, under the video's content, the view and the extractor's version.

They lie in the frame cache's folder, in checked chunks, and share its limit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import safetensors.numpy

from vidspan.features.reader import Request, extract
from vidspan.geometry import Run
from vidspan.threads import DECODERS, ahead
from vidspan.video.cache import FrameCache, describe_view, entry_key
from vidspan.video.info import VideoError

CHUNK_FRAMES = 256
"""A chunk holds those of the runs that start within this many frames that have been asked for."""

_Chunk = dict[Run, np.ndarray]


class FeatureStore:
    """One thread at a time may use it."""

    def __init__(self, cache: FrameCache) -> None:
        self.cache = cache
        self._chunks: dict[str, _Chunk] = {}

    def read_many(self, passes: Sequence[Sequence[Request]]) -> list[list[np.ndarray] | VideoError]:
        """Each request's (runs, channels). Those of a pass are of one video and frame rate.

        What a pass lacks comes from one decoding, and is kept. Passes run side by side.
        """
        failed: dict[int, VideoError] = {}
        keys, missing = {}, {}
        for number, requests in enumerate(passes):
            try:
                keys[number] = [*map(self._key, requests)]
                if lacking := self.missing(requests):
                    missing[number] = lacking
            except VideoError as error:
                failed[number] = error
        for number, found in zip(missing, self._extract([*missing.values()]), strict=True):
            try:
                if isinstance(found, VideoError):
                    raise found
                if keys[number] != [*map(self._key, passes[number])]:
                    raise VideoError(passes[number][0].path, "changed while it was read.")
                for request, vectors in zip(missing[number], found, strict=True):
                    self._keep(self._key(request), vectors)
            except VideoError as error:
                failed[number] = error
        results = [
            failed.get(number) or [*map(self._stacked, keys[number], requests)]
            for number, requests in enumerate(passes)
        ]
        self._chunks = {}
        return results

    def through(self, request: Request, look: Callable[[Sequence[Run]], np.ndarray]) -> np.ndarray:
        """For a caller that has the pictures, and so looks at what is missing itself."""
        key = self._key(request)
        for lacking in self.missing([request]):
            self._keep(key, dict(zip(lacking.runs, look(lacking.runs), strict=True)))
        return self._stacked(key, request)

    def missing(self, requests: Sequence[Request]) -> list[Request]:
        """With only the runs that are not in the store."""
        found = []
        for request in requests:
            key = self._key(request)
            runs = [run for run in dict.fromkeys(request.runs) if run not in self._chunk(key, run)]
            found += [request._replace(runs=runs)] if runs else []
        return found

    def _extract(self, passes: Sequence[Sequence[Request]]) -> list[list[_Chunk] | VideoError]:
        # Making a graph disturbs other threads, so that comes first.
        looks = {each.reader: each.reader.open() for requests in passes for each in requests}

        def attempt(requests: Sequence[Request]) -> list[_Chunk] | VideoError:
            try:
                return extract(requests, looks)
            except VideoError as error:
                return error

        return [*ahead(attempt, passes, DECODERS if passes[1:] else 0)]

    def _key(self, request: Request) -> str:
        reader, view = request.reader, request.view
        content = self.cache.identity(request.path, view.video_fps)
        return entry_key(content, describe_view(view), reader.fps and float(reader.fps), reader.key)

    def _chunk(self, key: str, run: Run) -> _Chunk:
        """The one in which this run belongs."""
        if (name := _name(key, run)) not in self._chunks:
            self._chunks[name] = {}
            if kept := self.cache.store.recall(name):
                arrays = safetensors.numpy.load(kept)
                runs = map(tuple, arrays["runs"].tolist())
                self._chunks[name].update(zip(runs, arrays["vectors"], strict=True))
        return self._chunks[name]

    def _keep(self, key: str, vectors: _Chunk) -> None:
        for run, vector in vectors.items():
            self._chunk(key, run).setdefault(run, vector)
        for name in {_name(key, run) for run in vectors}:
            chunk = self._chunks[name]
            arrays = {"runs": np.array([*chunk], np.int32), "vectors": np.stack([*chunk.values()])}
            self.cache.store.keep(name, safetensors.numpy.save(arrays))

    def _stacked(self, key: str, request: Request) -> np.ndarray:
        return np.stack([self._chunk(key, run)[run] for run in request.runs])


def _name(key: str, run: Run) -> str:
    return f"{key}-{min(run) // CHUNK_FRAMES}"
