"""Scoring many edits of one video, without looking twice at any run of its frames.

Most edits leave many short runs of frames as they were, so each part keeps its vector of every
run. Frames are passed around as their rows in the footage.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from vidspan.evaluation.excerpts import Footage
from vidspan.features.reader import Reader, Request
from vidspan.features.store import FeatureStore
from vidspan.features.subjects import followed
from vidspan.geometry import Looker, Run
from vidspan.inference.looking import InOrder, Sight
from vidspan.inference.scorer import Scorer
from vidspan.inference.source import Source
from vidspan.tracking import Track, Tracks, movement_of, pose_of
from vidspan.video.cache import FrameCache
from vidspan.video.info import VideoInfo, slack_seconds
from vidspan.video.view import Crop


class Vectors:
    """Those of all the parts, of one footage."""

    def __init__(
        self, scorer: Scorer, footage: Footage, cache: FrameCache, tracks: Tracks | None
    ) -> None:
        self._scorer, self._footage, self._cache, self._tracks = scorer, footage, cache, tracks
        view_of = footage.excerpt.source.view_of
        self._pictures = {
            each: footage.views[view_of(each.name)]
            for each in scorer.lookers
            if not each.reads_track
        }
        self._held: dict[Looker, dict[Run, np.ndarray]] = {each: {} for each in scorer.lookers}

    def sight(self, looker: Looker, rows: np.ndarray) -> Sight:
        """Into the edit that has these rows."""
        if not looker.reads_track:
            return partial(self._of, looker, rows)
        assert self._tracks and self._scorer.spec.zoom
        numbers = _numbers(
            self._tracks, self._footage, rows, bool(self._scorer.spec.zoom.keypoints)
        )
        return InOrder(partial(self._scorer.look_at, looker, lambda _, frame: numbers[frame]))

    def _of(self, looker: Looker, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Of the runs at these places in the edit that has these rows."""
        runs, held = [*map(tuple, rows[places].tolist())], self._held[looker]
        if looker.keyed and looker.key and self._footage.is_recorded:
            self._from_store(looker, [run for run in dict.fromkeys(runs) if run not in held])
        new = [run for run in dict.fromkeys(runs) if run not in held]
        held.update(zip(new, self._look(looker, new), strict=True))
        return np.stack([held[run] for run in runs])

    def _look(self, looker: Looker, runs: Sequence[Run]) -> Any:
        return self._scorer.look_at(looker, lambda _, row: self._pictures[looker][row], runs)

    def _from_store(self, looker: Looker, runs: Sequence[Run]) -> None:
        """An encoder's runs of the frames as they were recorded come from there, and go there."""
        excerpt, source = self._footage.excerpt, self._footage.excerpt.source
        if not (runs := [run for run in runs if max(run) < excerpt.count]):
            return
        numbers = [round(source.position(seconds)) for seconds in excerpt.seconds.tolist()]
        recorded = {tuple(numbers[row] for row in run): run for run in runs}
        view, look = source.view_of(looker.name), partial(self._scorer.look, looker)
        reader = Reader(looker.key or "", view, source.fps, looker.batch_runs, look)
        vectors = FeatureStore(self._cache).through(
            Request(reader, source.path, view, [*recorded]),
            lambda new: self._look(looker, [recorded[run] for run in new]),
        )
        self._held[looker].update(zip(recorded.values(), vectors, strict=True))


class Edited(Source):
    """Some rows of a footage, as a video at the model's rate."""

    def __init__(self, file: Source, vectors: Vectors, rows: np.ndarray) -> None:
        self.path, self.view, self.rate, self.scored = file.path, file.view, file.rate, None
        self.count, self.fps = len(rows), file.rate
        self.info = VideoInfo(len(rows), file.view.width, file.view.height, len(rows) / file.rate)
        self._vectors, self._rows = vectors, rows

    def sights(self, wanted: Sequence[tuple[Looker, np.ndarray]], *_: Any) -> list[Sight]:
        return [self._vectors.sight(looker, self._rows) for looker, _ in wanted]


def _numbers(tracks: Tracks, footage: Footage, rows: np.ndarray, keypoints: bool) -> np.ndarray:
    """Those of an edit's track are measured anew, or a frozen video would still have speeds."""
    excerpt, move = footage.excerpt, footage.move or np.asarray
    arena = excerpt.source.view.crop or Crop(0, 0, tracks.width, tracks.height)
    seconds = np.r_[excerpt.seconds, excerpt.seconds + 0.5 / excerpt.rate][rows]
    seconds += slack_seconds(excerpt.source.info)
    stored = (tracks.seconds.searchsorted(seconds, "right") - 1).clip(0)
    scale, corner = math.dist(*move(np.eye(2))) / math.sqrt(2), (arena.x, arena.y)

    def edited(track: Track) -> Track:
        boxes = np.c_[move(track.centres[stored] - corner), scale * track.sizes[stored]]
        points = move(np.asarray(track.keypoints)[stored] - corner) if keypoints else None
        return Track(track.name, boxes, track.seen[stored], points)

    times = np.arange(len(rows)) / excerpt.rate
    new = Tracks(arena.width, arena.height, times, tuple(map(edited, tracks.tracks)))
    name = followed(tracks, excerpt.video.track, excerpt.video.path).name
    return np.hstack([movement_of(new, name), pose_of(new, name)])
