"""What an audit needs of a model, and anyone's function as such a model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import torch

from vidspan.auditing.probes import Probe
from vidspan.auditing.time_edits import FrameLayout
from vidspan.errors import InputError, unknown
from vidspan.evaluation.excerpts import Answer, Excerpt, Footage, cut, shrunk
from vidspan.geometry import Span
from vidspan.inference.source import Source
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo
from vidspan.store.spec import ModelSpec
from vidspan.video.clock import middle_seconds
from vidspan.video.decode import VideoError, for_data_set, probe
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

ClipFunction = Callable[[np.ndarray], Any]
Player = Callable[[np.ndarray], Answer]
"""The answer for the video that an edit makes."""


class Audited(Protocol):
    spec: ModelSpec
    span: Span | None
    workers: int
    """How many videos it scores at a time, in threads."""

    def is_costly(self, probe: Probe) -> bool:
        """Whether it takes so much new work that a small sample of the videos must do."""

    def excerpts(self, video: LabelledVideo, per_frame: bool) -> list[Excerpt]: ...

    def layout(self, excerpt: Excerpt) -> FrameLayout: ...

    def open(self, footage: Footage, timeline: bool) -> Player:
        """Its answers have timelines if asked and able."""


def plain_layout(excerpt: Excerpt) -> FrameLayout:
    bounds = np.array([segment[1:] for segment in excerpt.segments], int).reshape(-1, 2)
    return FrameLayout(excerpt.count, segments=bounds)


class AuditedFunction:
    """From uint8 RGB (frames, H, W, 3) to (classes,), or to (windows, classes) spread evenly."""

    span: Span | None = None
    workers = 1

    def __init__(
        self,
        function: ClipFunction,
        classes: Sequence[str],
        multi_label: bool,
        fps: float | None,
        size: int,
    ) -> None:
        if isinstance(function, torch.nn.Module):
            raise InputError(
                "Wrap the network in a function that takes one clip, a uint8 array of shape "
                "(frames, height, width, 3), prepares it for the network, and returns scores."
            )
        if isinstance(classes, str) or not classes or len(set(classes)) < len(classes):
            raise InputError(f"classes must list each class's name once; got {classes!r}.")
        if not isinstance(size, int) or size < 1:
            raise InputError(f"size must be a whole number of pixels, 1 or more; got {size!r}.")
        self._function = function
        names = tuple(map(str, classes))
        self.spec = ModelSpec(names, View(size, size), Sampler(fps=fps), multi_label)

    def is_costly(self, probe: Probe) -> bool:
        return False

    def excerpts(self, video: LabelledVideo, per_frame: bool) -> list[Excerpt]:
        like = self.spec.view
        view = shrunk(video.crop or probe(video.path, video_fps=like.video_fps), like.width, like)
        return cut(video, Source(video, replace(self.spec, view=view), None), per_frame)

    def share_reading(self, videos: Sequence[LabelledVideo], video_fps: float | None) -> None:
        """Gives these videos one rate, and one depth so that their brightness compares."""
        infos = []
        for video in videos:
            with suppress(VideoError):  # It is named when it is opened again.
                infos.append(probe(video.path, video_fps=video_fps))
        self.spec = replace(self.spec, view=for_data_set(self.spec.view, infos))

    def layout(self, excerpt: Excerpt) -> FrameLayout:
        return plain_layout(excerpt)

    def open(self, footage: Footage, timeline: bool) -> Player:
        def play(order: np.ndarray) -> Answer:
            with torch.no_grad():
                returned = self._function(footage.pictures[footage.rows(order)])
            scores = self._checked(returned, footage.excerpt.video)
            if scores.ndim == 1:
                return Answer(scores)
            seconds = middle_seconds(np.arange(len(scores)), rate * len(scores) / len(order))
            return Answer(scores.mean(0), Timeline(self.spec.classes, seconds, scores, scores))

        rate = footage.excerpt.rate
        return play

    def _checked(self, returned: Any, video: LabelledVideo) -> np.ndarray:
        classes = self.spec.classes
        if isinstance(returned, Mapping):
            if strange := [name for name in returned if name not in classes]:
                raise unknown("class in the function's scores", str(strange[0]), classes)
            if missing := [name for name in classes if name not in returned]:
                raise InputError(f"The function gave no score for {missing[0]!r} on {video.path}.")
            returned = [returned[name] for name in classes]
        if isinstance(returned, torch.Tensor):
            returned = returned.detach().cpu().double().numpy()
        try:
            scores = np.array(returned, np.float64)
            got = f"shape {scores.shape}"
        except (TypeError, ValueError):
            scores, got = np.empty(0), f"a {type(returned).__name__}"
        if scores.ndim not in (1, 2) or scores.shape[-1] != len(classes) or not scores.size:
            raise InputError(
                f"The function must return one score for each of {len(classes)} classes, or a row "
                f"of them for each frame; on {video.path} it returned {got}. "
                "If it has other classes than the data, name them in classes=."
            )
        if not np.isfinite(scores).all():
            raise InputError(f"The function gave scores that are not numbers on {video.path}.")
        return scores
