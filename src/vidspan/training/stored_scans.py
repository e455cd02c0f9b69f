"""A model's scans of a video, piece by piece, with its parts' vectors from the feature store."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from vidspan.inference.classifier import Classifier
from vidspan.inference.scan import Scan
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import WHOLE, intersect, subtract

# A piece's features are in memory together.
_PIECE_FRAMES = 4096


class StoredScans:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    def pieces(self, video: LabelledVideo) -> Iterator[tuple[Stretch, Scan]]:
        """Of its scored time, without its gaps. Raises `VideoError`."""
        with self.classifier.scan(video) as whole:
            seconds, recorded = whole.info.seconds, subtract([(0, whole.info.seconds)], whole.gaps)
        edges = np.linspace(0, seconds, whole.info.frames // _PIECE_FRAMES + 2).tolist()
        scored = intersect(WHOLE if video.scored is None else video.scored, recorded)
        for start, end in (each for edge in pairwise(edges) for each in intersect(scored, [edge])):
            with self.classifier.scan(video, start_seconds=start, end_seconds=end) as scan:
                yield (start, end), scan


def windows_of(scan: Scan) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All of its windows: their times, their (windows, features) and their (windows, classes)."""
    chunks = [(chunk.seconds, scan.features.mean(0).T, chunk.scores) for chunk in scan]
    seconds, features, scores = map(np.concatenate, zip(*chunks, strict=True))
    return seconds, features, scores
