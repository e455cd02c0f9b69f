"""What a model makes of a part of a recording: how each second looks, and how it is scored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from vidspan.inference.answer import probabilities
from vidspan.inference.arenas import abreast
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import WHOLE, intersect, subtract
from vidspan.video.info import VideoError

if TYPE_CHECKING:
    from vidspan.inference.classifier import Classifier
    from vidspan.inference.scan import Scan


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
    """The time that was not recorded, or not asked for."""
    timeline: Timeline | None = None
    """Every window's scores."""

    @property
    def read(self) -> tuple[Stretch, ...]:
        return subtract([self.stretch], self.gaps)


def survey(
    classifier: Classifier, videos: Sequence[Sequence[LabelledVideo]], whole_seconds: float
) -> Iterator[list[Survey | VideoError]]:
    """Of the `scored` time of each video's rows, which share one decoding.

    A video of at most `whole_seconds` is one moment, with the model's answer for all of it.
    """
    chunks: dict[int, list[tuple[Timeline, np.ndarray]]] = defaultdict(list)

    def read(number: int, scan: Scan) -> Generator[None, None, None]:
        for chunk in scan:
            features = _moments(chunk.seconds, scan.features.mean(0).T)
            chunks[number].append((chunk, features.astype(np.float16)))
            yield

    def joined(row: LabelledVideo, scan: Scan, number: int) -> Survey:
        timelines, features = zip(*chunks[number], strict=True)
        recorded = subtract([(0, scan.info.seconds)], scan.gaps)
        time = intersect(WHOLE if row.scored is None else row.scored, recorded)
        stretch = time[0][0], time[-1][1]
        seconds = np.concatenate([_moments(t.seconds, t.seconds[:, None])[:, 0] for t in timelines])
        scores = np.concatenate([_moments(each.seconds, each.scores) for each in timelines])
        gaps, timeline = subtract([stretch], time), scan.timeline(timelines)
        found = Survey(
            row, stretch, seconds, np.concatenate(features), scores, False, gaps, timeline
        )
        if scan.info.seconds > whole_seconds:
            return found
        answer = probabilities(scan.logits(), classifier.spec)
        mean, middle = found.features.mean(0, np.float32), np.array([sum(stretch) / 2])
        return replace(found, seconds=middle, features=mean[None], scores=answer[None], whole=True)

    with closing(classifier.arena_scans(((v, None) for v in videos), timeline=True)) as opened:
        for rows, scans in zip(videos, opened, strict=True):
            chunks.clear()
            for _ in abreast(scans, read):
                pass
            yield [
                scan if isinstance(scan, VideoError) else joined(row, scan, number)
                for number, (row, scan) in enumerate(zip(rows, scans, strict=True))
            ]


def _moments(seconds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The means of (windows, columns) over each second."""
    _, firsts, counts = np.unique(seconds.astype(int), return_index=True, return_counts=True)
    return np.add.reduceat(values, firsts) / counts[:, None].astype(values.dtype)
