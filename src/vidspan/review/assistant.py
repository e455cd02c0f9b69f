"""The `Learner` in the page's terms: videos by their ids, and plain JSON."""

from __future__ import annotations

import base64
import threading
from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from vidspan.errors import InputError
from vidspan.inference.answer import PRESENT_FROM
from vidspan.labels.labelled import Key, LabelledVideo
from vidspan.labels.names import natural
from vidspan.review.jobs import RETRAIN, Call, Job
from vidspan.review.learner import Footage, Learner, quick_settings
from vidspan.review.results import Naming, Scores, Suggestion, check_replaceable
from vidspan.review.workspace import Workspace
from vidspan.store.folder import read_folder

# Stands for an open end, since JSON has no infinity.
_FOREVER = 1e10
_MOST_BINS = 40_000
_UNREAD = 255


class Assistant:
    """`model` is shown in place of the one beside the table, until a retraining."""

    def __init__(self, study: Workspace, model: Path | None = None) -> None:
        self._study, self._table, self._lock = study, study.table, threading.Lock()
        self._out = study.table.path.with_suffix(".model")
        self._retraining: Job | None = None
        self._ids = {arenas[0].path: video for video, arenas in study.table.given.items()}
        with self._table.opened() as (labels, _):
            self._at_first = labels.extras.classes[:], labels.extras.renames[:]
        self._followed: tuple[str, str] | None = None
        first, rate = model or self._out, self._table.read.video_fps
        self.learner = Learner(
            Footage([]), study.folder, first, video_fps=rate, pretrained=study.pretrained
        )

    def close(self) -> None:
        self.cancel()
        self.learner.close()

    def status(self, *, is_busy: bool = False) -> dict[str, Any]:
        """Also tells the learner of new arenas, tracks or another kind of labels, and starts it."""
        job = self._retraining.status() if self._retraining else {}
        is_training, study = job.get("state") in ("running", "cancelling"), self._study
        with self._table.opened() as (labels, version):
            if self._followed != (now := (version, study.tracks_mark())):
                self._followed, tracks = now, study.usable_tracks()
                self.learner.follow(Footage(labels.recordings(), not labels.timed, tracks, now[1]))
        self.learner.is_paused = is_busy or is_training
        self.learner.start()
        status, named = asdict(self.learner.status()), self._naming()
        if held_out := status["held_out"]:
            scores = defaultdict(list)
            for name, score in held_out["per_class"].items():
                scores[named(name)].append(score)
            # Classes that have been merged have no score until the next retraining.
            names = sorted(filter(None, scores), key=natural)
            held_out["per_class"] = [(n, None if scores[n][1:] else scores[n][0]) for n in names]
        status |= {"table": version, "training": is_training, "job": job}
        return status | {"model": str(status["model"] or "") or None}

    def predictions(self, key: Key, *, curves: bool) -> dict[str, Any] | None:
        """Without `curves`, it is for a clip in the grid, which needs the whole video read."""
        scores = self.learner.scores(key, self._naming())
        if not (curves or (scores and scores.probabilities)):
            self.learner.ask_for(key)
        if (failed := self.learner.has_failed(key)) and not scores:
            scores = Scores((), np.empty(0), np.empty((0, 0)), [], ())
        if scores is None:
            return None
        segments = [
            {"start": s.start_seconds, "end": s.end_seconds, "label": s.label, "score": s.score}
            for s in scores.segments
        ]
        ranked = sorted(scores.probabilities.items(), key=lambda each: -each[1])
        step, bins = _binned(scores) if curves and len(scores.seconds) else (1.0, [])
        drawn = zip(scores.classes, bins, strict=False)
        return {
            "segments": segments,
            "whole": next(({"label": name, "score": score} for name, score in ranked), None),
            "labels": [{"label": n, "score": s} for n, s in ranked if s >= PRESENT_FROM],
            "failed": failed,
            "step": step,
            "curves": [(name, base64.b64encode(curve).decode()) for name, curve in drawn],
        }

    def queue(self, name: str) -> list[dict[str, Any]]:
        find = self.learner.suggest if name == "suggested" else self.learner.disagreements
        return [*map(self._entry, find(self._labelled(), named=self._naming()))]

    def similar(
        self, key: Key, start: float, end: float, label: str | None = None
    ) -> list[dict[str, Any]]:
        self.status()
        return [*map(self._entry, self.learner.similar(key, (start, end), label, self._labelled()))]

    def retrain(self) -> None:
        """It does nothing while a retraining is under way."""
        study = self._study
        with self._table.opened() as (labels, _):
            if labels.is_empty:
                raise InputError("There are no labels to learn from yet.")
        check_replaceable(self._out)
        outputs = {"out": study.name(self._out)}
        options = quick_settings(study.usable_tracks(), study.pretrained)
        call = Call(RETRAIN, [study.name(self._table.path)], outputs, options)
        with self._lock:
            if not (self._retraining and self._retraining.is_running):
                call = replace(call, read=study.reading(call))
                self._retraining = Job(call, study.folder, self._take_model)

    def cancel(self) -> None:
        """The earlier model stays, on disk too."""
        if self._retraining:
            self._retraining.cancel()

    def _take_model(self, *_: object) -> None:
        self.learner.use(read_folder(self._out))

    def _labelled(self) -> list[LabelledVideo]:
        with self._table.opened() as (labels, _):
            return labels.labelled()

    def _naming(self) -> Naming:
        with self._table.opened() as (labels, _):
            present, classes = labels.present_name, {*labels.extras.classes}
        (first_classes, first_renames), recorded = self._at_first, self.learner.record.renames

        def named(label: str) -> str | None:
            # Of a model from elsewhere, the names meant what they did when the review began.
            guessed = first_renames if label in first_classes else ()
            name = present(label, guessed if recorded is None else recorded)
            return name if name in classes else None

        return named

    def _entry(self, found: Suggestion) -> dict[str, Any]:
        times = {"start": float(found.start), "end": min(float(found.end), _FOREVER)}
        bout = dict.fromkeys(times) if found.video.segments is None else times
        return times | {
            "video": self._ids[found.video.path],
            "arena": found.video.arena,
            "track": found.video.track,
            "reason": found.reason,
            "label": found.label,
            "disputed": found.disputed and bout | {"label": found.disputed},
        }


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
