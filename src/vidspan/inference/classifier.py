"""A trained model, ready to label videos."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from vidspan import progress
from vidspan.data.stretches import WHOLE, intersect
from vidspan.engines.model import Model
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.geometry import Span
from vidspan.inference.answer import Prediction
from vidspan.inference.arenas import Arena, SharedDecoder
from vidspan.inference.live import Feed, LiveEvents, LiveScan
from vidspan.inference.scan import Scan
from vidspan.inference.scorer import Scorer
from vidspan.inference.segments import with_options
from vidspan.inference.source import CacheShare, Source, Video, as_labelled
from vidspan.inference.timeline import Timeline
from vidspan.store.folder import StoredModel, read_folder
from vidspan.store.spec import ModelSpec
from vidspan.video.cache import FrameCache
from vidspan.video.frames import FrameArray, Frames, is_frames
from vidspan.video.info import VideoError
from vidspan.video.rate import ASSUMED_FPS
from vidspan.video.view import CropLike, as_crop

if TYPE_CHECKING:
    import torch

    from vidspan.models.base import VideoNet


def load(
    path: PathLike, *, device: str | torch.device | None = None, precision: str | None = "auto"
) -> Classifier:
    """Open a model folder. The defaults are the fastest; `precision` is float32, bf16 or int8."""
    stored = read_folder(path)
    return Classifier(stored, stored.description.spec, device, precision)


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


def events(
    model: PathLike | Classifier,
    frames: Iterable[np.ndarray],
    fps: float | None = None,
    **options: Any,
) -> LiveEvents:
    """`Classifier.events`, of a model folder or a loaded model."""
    return as_classifier(model).events(frames, fps, **options)


class Classifier:
    """A video is a path, a `LabelledVideo`, whose crop and scored stretches then apply, or uint8
    RGB frames, (frames, height, width, 3). `fps` is their rate, by default the model's.

    The network is moved to the device and put in eval mode. Frames go through `cache`, if given,
    where that saves work.
    """

    def __init__(
        self,
        net: VideoNet | StoredModel,
        spec: ModelSpec,
        device: str | torch.device | None = None,
        precision: str | None = "auto",
        cache: FrameCache | None = None,
    ) -> None:
        self._model = Model(net, spec, device, precision)
        self._share = CacheShare(cache) if cache else None
        self._said: set[str] = set()

    @property
    def net(self) -> VideoNet:
        return self._model.net

    @property
    def spec(self) -> ModelSpec:
        return self._model.spec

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
        self, video: Video | FrameArray, *, crop: CropLike | None = None, fps: float | None = None
    ) -> Prediction:
        """The video's label, and each class's probability."""
        with self._open(self._source(video, crop, fps), timeline=False) as scan:
            return scan.prediction()

    def logits(
        self, video: Video | FrameArray, *, crop: CropLike | None = None, fps: float | None = None
    ) -> np.ndarray:
        """(classes,) pooled over the video, before calibration."""
        with self._open(self._source(video, crop, fps), timeline=False) as scan:
            return scan.logits()

    def scan(
        self,
        video: Video | FrameArray,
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
        video: Video | FrameArray,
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

    def scans(
        self, videos: Iterable[Video], *, timeline: bool = True
    ) -> Generator[Scan | VideoError, None, None]:
        """A scan of each video, or why it cannot be opened. The next is decoded meanwhile.

        Each is closed when the next is asked for. Without `timeline`, take only its answer.
        """
        with closing(self.arena_scans(([video] for video in videos), timeline=timeline)) as groups:
            yield from (scan for (scan,) in groups)

    def arena_scans(
        self,
        videos: Iterable[Sequence[Video]],
        arrays: Mapping[Path, Frames] | None = None,
        *,
        timeline: bool,
    ) -> Generator[list[Scan | VideoError], None, None]:
        """As `scans`, with the arenas of each video, for which it is decoded once.

        `arrays` stand in for the files at their paths.
        """
        waiting: list[tuple[ExitStack, list[Scan | VideoError]]] = []
        try:
            for arenas in videos:
                opened, scans = ExitStack(), list[Scan | VideoError]()
                waiting.append((opened, scans))
                rows = list(map(as_labelled, arenas))
                frames = (arrays or {}).get(rows[0].path)
                decoder = SharedDecoder(rows[0].path, self.spec.sampler.fps)
                opened.callback(decoder.close)
                for row in rows:
                    try:
                        if len(rows) == 1 or frames:
                            source = Source(row, self.spec, self._share, frames)
                        else:
                            source = Arena(row, self.spec, decoder)
                        scans.append(opened.enter_context(self._open(source, timeline=timeline)))
                    except VideoError as error:
                        scans.append(error)
                if len(waiting) > 1:
                    yield waiting[0][1]
                    waiting.pop(0)[0].close()
            yield from (scans for _, scans in waiting)
        finally:
            for opened, _ in waiting:
                opened.close()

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
        feed = Feed(frames, self.spec, fps, crop, chunk_frames)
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
        feed = Feed(frames, self.spec, fps, crop, chunk_frames)
        rounds = self.precision != "float32"
        live = self.stream_chunks(feed, feed.fps, chunk_frames, as_in_files=rounds)
        return LiveEvents(live, feed, self.classes, rules)

    def stream_chunks(
        self,
        chunks: Iterable[Sequence[np.ndarray]],
        fps: float,
        chunk_frames: int,
        *,
        as_in_files: bool,
    ) -> LiveScan:
        """`stream`, of pictures that have the model's size and rate already."""
        live = LiveScan(self._scorer, chunks, fps, chunk_frames, as_in_files=as_in_files)
        self._say(live.notes)
        return live

    def _source(
        self, video: Video | FrameArray, crop: CropLike | None, fps: float | None
    ) -> Source:
        frames = None
        if is_frames(video):
            rate = self.spec.sampler.fps or ASSUMED_FPS if fps is None else fps
            frames = Frames(cast(FrameArray, video), rate)
        elif fps is not None:
            raise InputError("`fps` is the rate of an array of frames. A file has its own.")
        row = as_labelled(frames.path if frames else cast(Video, video))
        row = row if crop is None else replace(row, crop=as_crop(crop))
        return Source(row, self.spec, self._share, frames)

    def _open(
        self, source: Source, start: float = 0.0, end: float = math.inf, *, timeline: bool
    ) -> Scan:
        stretches = intersect(WHOLE if source.scored is None else source.scored, [(start, end)])
        scan = Scan(self._scorer, source, stretches, timeline=timeline)
        self._say(scan.notes)
        return scan

    def _say(self, notes: Iterable[str]) -> None:
        for note in notes:
            if note not in self._said:
                self._said.add(note)
                progress.say(f"Note: {note}")
