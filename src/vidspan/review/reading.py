"""One model's reading of the recordings, block by block, in whichever order they are wanted."""

from __future__ import annotations

import math
import random
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vidspan.datasets.marks import refuse_whole_pictures
from vidspan.errors import InputError
from vidspan.inference.segments import FoundSegment, find_segments, in_order
from vidspan.labels.labelled import Key, LabelledVideo, Stretch, path_of
from vidspan.labels.stretches import WHOLE, subtract, union
from vidspan.review.results import Naming, Scores, merging
from vidspan.review.survey import Survey, survey
from vidspan.video.info import VideoError, VideoInfo

if TYPE_CHECKING:
    from vidspan.inference.classifier import Classifier

BLOCK_SECONDS = 24
MOST_HOURS = 8
"""Of video that is neither labelled nor on screen. It takes about 60 MB an hour."""

Block = tuple[Path, int]
"""It is read for all the arenas and tracks of its video at once."""


class Reading:
    """One thread reads, and any may ask what has been read. `classes` are none without a model."""

    def __init__(
        self,
        classifier: Classifier,
        classes: tuple[str, ...],
        recordings: Sequence[LabelledVideo],
        infos: Mapping[Path, VideoInfo],
        *,
        whole_videos: bool,
    ) -> None:
        self._classifier, self.classes, self._infos = classifier, classes, infos
        self._whole_videos, self._rows = whole_videos, defaultdict[Path, list[LabelledVideo]](list)
        for row in (row for row in recordings if row.path in infos):
            self._rows[row.path].append(row)
        self._surveys: dict[Key, dict[int, Survey]] = {}
        self.done: set[Block] = set()
        self.failed: set[Key] = {row.key for row in recordings if row.path not in infos}

        # Recordings take turns, so that the first suggestions already come from all over.
        rng, ranked = random.Random(0), []
        for path, rows in self._rows.items():
            scored = (each for row in rows for each in row.scored or WHOLE)
            blocks = sorted({block for each in scored for block in self.unread(path, each)})
            turn = rng.random()
            ranked += [
                (turn + n, blocks[place]) for n, place in enumerate(scattered(len(blocks), rng))
            ]
        self.sample, seconds = deque[Block](), 0.0
        for _, block in sorted(ranked):
            start, end = self._stretch(block)
            if (
                seconds := seconds + (end - start) * len(self._rows[block[0]])
            ) <= 3600 * MOST_HOURS:
                self.sample.append(block)
        self.planned, self.is_partial = len(self.sample), len(self.sample) < len(ranked)

    def unread(self, key: Key, stretch: Stretch) -> list[Block]:
        """The blocks that it touches, but for those in which nothing was recorded."""
        if not (info := self._infos.get(path := path_of(key))):
            return []
        last = 0 if self._whole_videos else max(round(info.seconds / BLOCK_SECONDS) - 1, 0)
        first, end = (int(min(max(each, 0) / BLOCK_SECONDS, last)) for each in stretch)
        blocks = ((path, number) for number in range(first, end + 1))
        return [b for b in blocks if b not in self.done and subtract([self._stretch(b)], info.gaps)]

    def read(self, block: Block) -> list[str]:
        """Returns what the user should know of it."""
        path, number = block
        rows, notes = [replace(r, scored=(self._stretch(block),)) for r in self._rows[path]], []
        try:
            (found,) = survey(self._classifier, [rows], math.inf if self._whole_videos else 0)
            for row, each in zip(rows, found, strict=True):
                if isinstance(each, VideoError):
                    self.failed.add(row.key)
                    notes.append(str(each))
                    continue
                if misfit := self.classes and self._misfit(row):
                    notes.append(misfit)
                if misfit or not self.classes:
                    nothing = np.zeros((len(each.seconds), len(self.classes)), np.float32)
                    each = replace(each, scores=nothing, timeline=None)
                self._surveys[row.key] = self._surveys.get(row.key, {}) | {number: each}
        finally:
            self.done.add(block)
        return notes

    def surveys(self, key: Key | None = None) -> list[Survey]:
        """Of one recording or of all, in order of time."""
        found = [self._surveys.get(key, {})] if key else [*self._surveys.values()]
        return [of_one[number] for of_one in found for number in sorted(of_one)]

    def scores(self, key: Key, named: Naming) -> Scores | None:
        surveys = self.surveys(key)
        if not (timelines := [each.timeline for each in surveys if each.timeline]):
            return None
        info, read = self._infos[path_of(key)], union(t for each in surveys for t in each.read)
        # Where the reading stops for now is no edge of a segment, so nobody is to accept it as one.
        rest = subtract([(0, info.seconds)], [*read, *info.gaps])
        cuts = {round(edge, 2) for each in rest for edge in each}
        segments = [
            replace(each, label=name)
            for each in find_segments(
                timelines, self._classifier.spec.segment_rules, read[-1][1], read
            )
            if (name := named(each.label))
            and cuts.isdisjoint([round(each.start_seconds, 2), round(each.end_seconds, 2)])
        ]
        classes, merge = merging(self.classes, named)
        seconds = np.concatenate([each.seconds for each in timelines])
        scores = (np.concatenate([each.scores for each in timelines]) @ merge).clip(max=1)
        answer = (surveys[0].scores[0] @ merge).clip(max=1).tolist() if surveys[0].whole else []
        return Scores(
            classes,
            seconds,
            scores,
            _joined(segments),
            read,
            dict(zip(classes, answer, strict=False)),
        )

    def _stretch(self, block: Block) -> Stretch:
        """The last takes what is left, so that none is too short to hold a window."""
        seconds, start = self._infos[block[0]].seconds, block[1] * BLOCK_SECONDS
        is_last = self._whole_videos or block[1] + 1 >= round(seconds / BLOCK_SECONDS)
        return start, seconds if is_last else start + BLOCK_SECONDS

    def _misfit(self, row: LabelledVideo) -> str:
        """Why the model's scores would not be about this row."""
        spec = self._classifier.spec
        try:
            refuse_whole_pictures([row], spec)
        except InputError:
            return "The model was trained on arenas, so it scores no video until it has one."
        if self._classifier.rows(row)[1:]:
            return "The model was trained on tracks, so it scores no video until one is selected."
        if row.track and not spec.zoom:
            return "The model was not trained on tracks, so it scores none until a retraining."
        return ""


def scattered(count: int, rng: random.Random) -> list[int]:
    """In an order of which every beginning is spread evenly: each halves one of the widest gaps."""
    first, bits = rng.randrange(count or 1), count.bit_length()
    places = (int(f"{n:0{bits}b}"[::-1], 2) * count >> bits for n in range(1 << bits))
    return [(first + place) % count for place in dict.fromkeys(places) if count]


def _joined(segments: Sequence[FoundSegment]) -> list[FoundSegment]:
    """Those of one class that meet, as they do once two classes are merged, become one."""
    joined: list[FoundSegment] = []
    for each in sorted(segments, key=lambda each: (each.label, each.start_seconds)):
        last = joined[-1] if joined else None
        if last and last.label == each.label and each.start_seconds <= last.end_seconds:
            end, score = max(last.end_seconds, each.end_seconds), max(last.score, each.score)
            joined[-1] = replace(last, end_seconds=end, score=score)
        else:
            joined.append(each)
    return in_order(joined)
