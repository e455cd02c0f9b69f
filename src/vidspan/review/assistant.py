"""The `Learner` in the page's terms: videos by their ids, and plain JSON."""

from __future__ import annotations

import base64
import os
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from vidspan.errors import InputError
from vidspan.labels.labelled import Key, LabelledVideo, key_of
from vidspan.labels.readers import read_labels
from vidspan.review.labels import id_of
from vidspan.review.learner import Learner
from vidspan.review.results import Scores, Suggestion
from vidspan.review.sheet import FOREVER
from vidspan.review.table import Table

_MOST_BINS = 40_000
_UNREAD = 255
_NICENESS = 15


class Assistant:
    def __init__(self, learner: Learner, table: Table) -> None:
        self.learner, self._table, self._given = learner, table, table.given
        self._is_started = False
        self._ids = {own[0].path: video for video, own in self._given.items()}
        with table.opened() as (labels, self._version):
            self._recordings = labels.recordings(), labels.timed

    def start(self) -> None:
        """The learner's threads give way to those that decode for the player."""

        def start_humbly() -> None:
            # Only on Linux is this the priority of one thread, and of those that it starts.
            if sys.platform == "linux":
                with suppress(OSError):
                    os.nice(_NICENESS)
            self.learner.start()

        if not self._is_started:
            self._is_started = True
            (starter := threading.Thread(target=start_humbly)).start()
            starter.join()

    def status(self) -> dict[str, Any]:
        """Also tells the learner of new arenas, or of another kind of labels."""
        with self._table.opened() as (labels, version):
            if version != self._version:
                self._version, now = version, (labels.recordings(), labels.timed)
                if now != self._recordings:
                    self._recordings = now
                    self.learner.set_recordings(now[0], not labels.timed)
            status = asdict(self.learner.status())
            if held_out := status["held_out"]:
                scores = held_out["per_class"].items()
                held_out["per_class"] = [(labels.present_name(n), score) for n, score in scores]
        return status | {"table": version, "model": str(status["model"] or "") or None}

    def look_at(self, video: str, arena: str | None, seconds: float) -> None:
        self.learner.look_at(self._key(video, arena), seconds)

    def predictions(self, video: str, arena: str | None, *, curves: bool) -> dict[str, Any] | None:
        """Without `curves`, it is for a clip in the grid, which needs the whole video read."""
        scores = self.learner.scores(key := self._key(video, arena))
        if not (curves or (scores and scores.label)):
            self.learner.ask_for(key)
        if scores is None:
            return None
        with self._table.opened() as (labels, _):
            names = {name: labels.present_name(name) for name in scores.classes}
        segments = [
            {
                "start": s.start_seconds,
                "end": s.end_seconds,
                "label": names[s.label],
                "score": s.score,
            }
            for s in scores.segments
        ]
        whole = scores.label and {
            "label": names[scores.label],
            "score": scores.probabilities.get(scores.label, 0.0),
        }
        step, bins = _binned(scores) if curves and len(scores.seconds) else (1.0, [])
        drawn = [
            (names[n], base64.b64encode(b).decode()) for n, b in zip(names, bins, strict=False)
        ]
        return {"segments": segments, "whole": whole, "step": step, "curves": drawn}

    def queue(self, name: str) -> list[dict[str, Any]]:
        find = self.learner.suggest if name == "suggested" else self.learner.disagreements
        return self._listed(find(self._labelled()))

    def similar(
        self, video: str, arena: str | None, start: float, end: float
    ) -> list[dict[str, Any]]:
        self.start()
        key = self._key(video, arena)
        return self._listed(self.learner.similar(key, start, end, self._labelled()))

    def retrain(self) -> None:
        """On the table as `train` would read it, with its videos that are not under review."""
        self.start()
        self.status()
        with self._table.opened() as (labels, _):
            if labels.is_empty:
                raise InputError("There are no labels to learn from yet.")
        videos = read_labels(self._table.path, self._table.read)
        for number, video in enumerate(videos):
            if own := self._given.get(id_of(video.path)):
                videos[number] = replace(video, path=own[0].path)
        self.learner.retrain(videos)

    def _key(self, video: str, arena: str | None) -> Key:
        return key_of(self._given[video][0].path, arena)

    def _labelled(self) -> list[LabelledVideo]:
        with self._table.opened() as (labels, _):
            return labels.labelled()

    def _listed(self, found: Iterable[Suggestion]) -> list[dict[str, Any]]:
        with self._table.opened() as (labels, _):
            return [
                {
                    "video": self._ids[each.video.path],
                    "arena": each.video.arena,
                    "start": float(each.start),
                    "end": min(float(each.end), FOREVER),
                    "reason": each.reason,
                    "label": each.label and labels.present_name(each.label),
                }
                for each in found
                if each.video.path in self._ids
            ]


def _binned(scores: Scores) -> tuple[float, list[bytes]]:
    """The length of a bin, and for each class a byte for each bin: its score from 0 to 254."""
    seconds = scores.seconds
    usual = float(np.median(np.diff(seconds))) if len(seconds) > 1 else 1.0
    step = max(usual, float(seconds[-1]) / _MOST_BINS, 1e-3)
    middles = (np.arange(int(seconds[-1] / step) + 1) + 0.5) * step
    is_read = np.zeros(len(middles), bool)
    for start, end in scores.read:
        is_read[middles.searchsorted(start) : middles.searchsorted(end)] = True
    curves = (np.interp(middles, seconds, each) * (_UNREAD - 1) for each in scores.scores.T)
    return step, [np.where(is_read, each, _UNREAD).astype(np.uint8).tobytes() for each in curves]
