"""A model's scans of a video, piece by piece, with its parts' vectors from the feature store."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch

from vidspan.datasets.marks import refuse_whole_pictures
from vidspan.engines.backend import choose_backend
from vidspan.engines.pytorch import torch_engine
from vidspan.engines.runtime import thread_count
from vidspan.features.parts import reader_of, runs_in
from vidspan.features.reader import Request
from vidspan.features.store import FeatureStore
from vidspan.inference.classifier import Classifier
from vidspan.inference.numbered import NumberedScorer, NumberedSource
from vidspan.inference.scan import Scan
from vidspan.inference.scorer import Scorer
from vidspan.inference.source import CacheShare
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import WHOLE, intersect
from vidspan.progress import say
from vidspan.streaming import side_by_side
from vidspan.video.cache import FrameCache

# A piece's features are in memory together.
_PIECE_FRAMES = 4096


class StoredScans:
    """A paper's model has no vectors to keep, and reads the video itself."""

    def __init__(self, classifier: Classifier) -> None:
        net, spec = classifier.net, classifier.spec
        self.classifier, self._store = classifier, FeatureStore(FrameCache())
        self._scorer, self._said = Scorer(torch_engine(net, spec, False), spec), set[str]()
        self._device, self._readers = net.fc.weight.device, {}
        if spec.sampler.test_crops == 1 and all(part.has_runs for part in net.paths):
            given = net, spec, self._device, classifier.precision
            backend = choose_backend(*given, kept=False, threads=thread_count())
            self._readers = {p: reader_of(p, spec, backend, net.int8_ranges) for p in net.paths}

    def pieces(self, video: LabelledVideo) -> Iterator[tuple[Stretch, Scan]]:
        """Of its scored time, without its gaps. Raises `VideoError`."""
        classifier = self.classifier
        if not classifier.one_arena:
            refuse_whole_pictures([video], classifier.spec)
        source = NumberedSource(video, classifier.spec, CacheShare(self._store.cache))
        scorer = NumberedScorer(self._scorer, lambda numbers: self._features(video, numbers))
        edges = np.linspace(0, source.info.seconds, source.count // _PIECE_FRAMES + 2).tolist()
        scored = intersect(WHOLE if video.scored is None else video.scored, source.pieces)
        # Where there is none, the scan says why.
        stretches = [each for edge in pairwise(edges) for each in intersect(scored, [edge])]
        for stretch in stretches or [(np.inf, np.inf)]:
            if self._readers or not stretches:
                scan = Scan(scorer, source, [stretch], timeline=True)
                for note in {*source.notes, *scan.notes} - self._said:
                    self._said.add(note)
                    say(f"Note: {note}")
            else:
                scan = classifier.scan(video, start_seconds=stretch[0], end_seconds=stretch[1])
            with scan:
                yield stretch, scan

    @torch.no_grad()
    def _features(self, video: LabelledVideo, numbers: np.ndarray) -> np.ndarray:
        requests = [
            Request(reader, video.path, video.crop, runs_in(part, numbers))
            for part, reader in self._readers.items()
        ]
        mixed = [
            part.mix(torch.from_numpy(vectors).T[None].to(self._device))
            for part, vectors in zip(self._readers, self._store.read(requests), strict=True)
        ]
        return side_by_side(mixed, self.classifier.net.steps, torch.cat).cpu().numpy()


def windows_of(scan: Scan) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All of its windows: their times, their (windows, features) and their (windows, classes)."""
    chunks = [(chunk.seconds, scan.features.mean(0).T, chunk.scores) for chunk in scan]
    seconds, features, scores = map(np.concatenate, zip(*chunks, strict=True))
    return seconds, features, scores
