"""A trained model, ready to label videos."""

from __future__ import annotations

import copy
import math
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vidspan import progress
from vidspan.datasets.marks import refuse_whole_pictures
from vidspan.engines.model import Model
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.geometry import Span
from vidspan.inference.answer import Prediction
from vidspan.inference.arenas import Arenas, open_in_turn
from vidspan.inference.familiarity import Impression
from vidspan.inference.given import Given, one_video
from vidspan.inference.live import Feed, LiveEvents, LiveScan
from vidspan.inference.scan import Scan
from vidspan.inference.scorer import Scorer
from vidspan.inference.segments import with_options
from vidspan.inference.source import CacheShare, Source
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import WHOLE, intersect
from vidspan.store.folder import StoredModel, read_folder
from vidspan.store.spec import ModelSpec
from vidspan.video.cache import FrameCache
from vidspan.video.info import VideoError, check_fps
from vidspan.video.view import CropLike

if TYPE_CHECKING:
    import torch

    from vidspan.models.base import VideoNet


def load(
    path: PathLike,
    *,
    device: str | torch.device | None = None,
    precision: str | None = "auto",
    one_arena: bool = False,
) -> Classifier:
    """Open a model folder. The defaults are the fastest; `precision` is float32, bf16 or int8."""
    stored = read_folder(path)
    return Classifier(stored, stored.description.spec, device, precision, one_arena=one_arena)


def as_classifier(
    model: PathLike | Classifier,
    device: str | torch.device | None = None,
    precision: str | None = "auto",
) -> Classifier:
    """A model folder opened, or a loaded model as it is."""
    if not isinstance(model, Classifier):
        return load(model, device=device, precision=precision)
    if device is not None or precision not in (None, "auto", model.precision):
        raise InputError("A loaded model keeps its device and precision. Give them to `load`.")
    return model


def at_video_fps(model: Classifier, video_fps: float | None) -> Classifier:
    """The same model, for which videos play at a job's `--video-fps` if it has one."""
    if video_fps is not None:
        check_fps(video_fps)
        model = copy.copy(model)
        model._spec = replace(model.spec, view=replace(model.spec.view, video_fps=video_fps))
    return model


def events(
    model: PathLike | Classifier,
    frames: Iterable[np.ndarray],
    fps: float | None = None,
    **options: Any,
) -> LiveEvents:
    """`Classifier.events`, of a model folder or a loaded model."""
    return as_classifier(model).events(frames, fps, **options)


class Classifier:
    """A video is a path; a `LabelledVideo` or a DataFrame of one recording, whose crop and
    stretches then apply; or uint8 RGB frames, (frames, height, width, 3), whose rate is `fps` or
    else the model's.

    The network is moved to the device and put in eval mode. Frames go through `cache`, if given,
    where that saves work. A model that was trained on arenas needs a crop, unless `one_arena` says
    that each picture shows just one.
    """

    def __init__(
        self,
        net: VideoNet | StoredModel,
        spec: ModelSpec,
        device: str | torch.device | None = None,
        precision: str | None = "auto",
        cache: FrameCache | None = None,
        *,
        one_arena: bool = False,
    ) -> None:
        self.one_arena = one_arena
        self._model = Model(net, spec, device, precision)
        self._spec = spec
        self._share = CacheShare(cache) if cache else None
        self._said: set[str] = set()

    @property
    def net(self) -> VideoNet:
        return self._model.net

    @property
    def spec(self) -> ModelSpec:
        return self._spec

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    @property
    def span(self) -> Span:
        return self._model.outline.span

    @property
    def precision(self) -> str:
        """The one in use."""
        return self._model.precision

    @property
    def _scorer(self) -> Scorer:
        return Scorer(self._model.engine, self.spec)

    def predict(
        self, video: Given, *, crop: CropLike | None = None, fps: float | None = None
    ) -> Prediction:
        """The video's label, and each class's probability."""
        source = self._source(video, crop, fps)
        with self._open(source, timeline=False) as scan:
            return scan.prediction().of(source.row)

    def logits(
        self, video: Given, *, crop: CropLike | None = None, fps: float | None = None
    ) -> np.ndarray:
        """(classes,) pooled over the video, before calibration."""
        with self._open(self._source(video, crop, fps), timeline=False) as scan:
            return scan.logits()

    def scan(
        self,
        video: Given,
        *,
        start_seconds: float = 0.0,
        end_seconds: float = math.inf,
        crop: CropLike | None = None,
        fps: float | None = None,
    ) -> Scan:
        """The timeline in chunks, in constant memory. Then `.prediction()` gives the answer.

        With a start or an end, only the windows centred between them are given, with the scores
        that they have in the whole timeline, and only the frames that they see are decoded.
        """
        if not start_seconds < end_seconds:
            raise InputError(
                f"start_seconds must be before end_seconds; got {start_seconds} and {end_seconds}."
            )
        return self._open(self._source(video, crop, fps), start_seconds, end_seconds, timeline=True)

    def timeline(
        self,
        video: Given,
        *,
        start_seconds: float = 0.0,
        end_seconds: float = math.inf,
        crop: CropLike | None = None,
        fps: float | None = None,
    ) -> Timeline:
        """Each class's score over time: all the chunks of `scan`."""
        with self.scan(
            video, start_seconds=start_seconds, end_seconds=end_seconds, crop=crop, fps=fps
        ) as scan:
            return scan.timeline()

    def arena_scans(
        self, videos: Iterable[Arenas], *, timeline: bool
    ) -> Generator[list[Scan | VideoError], None, None]:
        """For each video, a scan of each arena or why there is none. It is decoded once for all.

        The next is decoded meanwhile, and asking for it closes these. Without `timeline`, take
        only their answers.
        """
        return open_in_turn(videos, self.spec, self._share, partial(self._open, timeline=timeline))

    def stream(
        self,
        frames: Iterable[np.ndarray],
        fps: float | None = None,
        *,
        chunk_frames: int = 1,
        crop: CropLike | None = None,
    ) -> LiveScan:
        """The timeline of uint8 RGB frames, (height, width, 3) of any size, as they arrive.

        `fps` is their rate, by default the model's. The result's `delay_seconds` says how far the
        scores lag. Scoring `chunk_frames` frames at a time is faster, and adds to the delay.
        """
        feed = self._feed(frames, fps, crop, chunk_frames)
        return self.stream_chunks(feed, feed.fps, chunk_frames, as_in_files=False)

    def events(
        self,
        frames: Iterable[np.ndarray],
        fps: float | None = None,
        *,
        chunk_frames: int = 1,
        crop: CropLike | None = None,
        min_seconds: float | None = None,
        exclusive: bool | None = None,
    ) -> LiveEvents:
        """Each segment's start and end in a `stream` of frames, as soon as it is certain.

        They are the segments that `predict` finds in a file of these frames. The result's
        `delay_seconds` says how far they lag.
        """
        rules = with_options(self.spec.segment_rules, min_seconds, exclusive)
        feed = self._feed(frames, fps, crop, chunk_frames)
        # In float32, a short-span model's own stream is quicker, and has a file's scores.
        differs = self.precision != "float32" or not self._scorer.streams
        live = self.stream_chunks(feed, feed.fps, chunk_frames, as_in_files=differs)
        return LiveEvents(live, feed, self.classes, rules)

    def stream_chunks(
        self,
        chunks: Iterable[Sequence[np.ndarray]],
        fps: float,
        chunk_frames: int,
        *,
        as_in_files: bool,
        impression: Impression | None = None,
        scored: Sequence[Stretch] = WHOLE,
    ) -> LiveScan:
        """`stream`, of pictures that have the model's size and rate already."""
        live = LiveScan(
            self._scorer,
            chunks,
            fps,
            chunk_frames,
            impression or Impression(self.spec),
            scored,
            as_in_files=as_in_files,
        )
        self._say(live.notes)
        return live

    def _feed(
        self, frames: Iterable[np.ndarray], fps: float | None, crop: CropLike | None, size: int
    ) -> Feed:
        if crop is None:
            self._check_crop(LabelledVideo(Path("the stream"), ()))
        return Feed(frames, self.spec, fps, crop, size)

    def _check_crop(self, row: LabelledVideo) -> None:
        if not self.one_arena:
            refuse_whole_pictures([row], self.spec)

    def _source(self, video: Given, crop: CropLike | None, fps: float | None) -> Source:
        row, frames = one_video(video, crop, fps, self.spec.sampler.fps)
        self._check_crop(row)
        return Source(row, self.spec, self._share, frames)

    def _open(
        self, source: Source, start: float = 0.0, end: float = math.inf, *, timeline: bool
    ) -> Scan:
        stretches = intersect(WHOLE if source.scored is None else source.scored, [(start, end)])
        scan = Scan(self._scorer, source, stretches, timeline=timeline)
        self._say((*source.notes, *scan.notes))
        return scan

    def _say(self, notes: Iterable[str]) -> None:
        for note in notes:
            if note not in self._said:
                self._said.add(note)
                progress.say(f"Note: {note}")
