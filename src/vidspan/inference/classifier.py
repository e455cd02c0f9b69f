"""A trained model, ready to label videos."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING

import numpy as np

from vidspan import progress
from vidspan.data.stretches import WHOLE, intersect
from vidspan.engines.model import Model
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.geometry import Span
from vidspan.inference.answer import Prediction
from vidspan.inference.live import LiveScan
from vidspan.inference.scan import Scan
from vidspan.inference.scorer import Scorer
from vidspan.inference.source import CacheShare, Source, Video
from vidspan.inference.timeline import Timeline
from vidspan.store.folder import StoredModel, read_folder
from vidspan.store.spec import ModelSpec
from vidspan.video.cache import FrameCache
from vidspan.video.info import VideoError

if TYPE_CHECKING:
    import torch

    from vidspan.models.base import VideoNet


def load(
    path: PathLike, *, device: str | torch.device | None = None, precision: str | None = "auto"
) -> Classifier:
    """Open a model folder. The defaults are the fastest; `precision` is float32, bf16 or int8."""
    stored = read_folder(path)
    return Classifier(stored, stored.description.spec, device, precision)


class Classifier:
    """A video is a path, or a `LabelledVideo`, whose crop and scored stretches then apply.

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

    def predict(self, video: Video) -> Prediction:
        """The video's label, and each class's probability."""
        with self._open(video, timeline=False) as scan:
            return scan.prediction()

    def logits(self, video: Video) -> np.ndarray:
        """(classes,) pooled over the video, before calibration."""
        with self._open(video, timeline=False) as scan:
            return scan.logits()

    def scan(
        self, video: Video, *, start_seconds: float = 0.0, end_seconds: float = math.inf
    ) -> Scan:
        """The timeline in chunks, in constant memory. Then `.prediction()` gives the answer.

        With a start or an end, only the windows centred between them are given, with the scores
        that they have in the whole timeline, and only the frames that they see are decoded.
        """
        if not start_seconds < end_seconds:
            raise InputError(
                f"start_seconds must be before end_seconds; got {start_seconds} and {end_seconds}."
            )
        return self._open(video, start_seconds, end_seconds, timeline=True)

    def timeline(
        self, video: Video, *, start_seconds: float = 0.0, end_seconds: float = math.inf
    ) -> Timeline:
        """Each class's score over time: all the chunks of `scan`."""
        with self.scan(video, start_seconds=start_seconds, end_seconds=end_seconds) as scan:
            return scan.timeline()

    def scans(
        self, videos: Iterable[Video], *, timeline: bool = True
    ) -> Generator[Scan | VideoError, None, None]:
        """A scan of each video, or why it cannot be opened. The next is decoded meanwhile.

        Each is closed when the next is asked for. Without `timeline`, take only its answer.
        """
        waiting: list[Scan | VideoError] = []
        try:
            for video in videos:
                try:
                    waiting.append(self._open(video, timeline=timeline))
                except VideoError as error:
                    waiting.append(error)
                if len(waiting) > 1:
                    yield waiting[0]
                    _close(waiting.pop(0))
            yield from waiting
        finally:
            for each in waiting:
                _close(each)

    def stream(
        self, frames: Iterable[np.ndarray], fps: float | None = None, *, chunk_frames: int = 1
    ) -> LiveScan:
        """The timeline of uint8 RGB frames, (height, width, 3) of any size, as they arrive.

        `fps` is their rate, by default the model's. The result's `delay_seconds` says how far the
        scores lag. Scoring `chunk_frames` frames at a time is faster, and adds to the delay.
        """
        live = LiveScan(self._scorer, frames, fps, chunk_frames)
        self._say(live.notes)
        return live

    def _open(
        self, video: Video, start: float = 0.0, end: float = math.inf, *, timeline: bool
    ) -> Scan:
        source = Source(video, self.spec, self._share)
        stretches = intersect(WHOLE if source.scored is None else source.scored, [(start, end)])
        scan = Scan(self._scorer, source, stretches, timeline=timeline)
        self._say(scan.notes)
        return scan

    def _say(self, notes: Iterable[str]) -> None:
        for note in notes:
            if note not in self._said:
                self._said.add(note)
                progress.say(f"Note: {note}")


def _close(scan: Scan | VideoError) -> None:
    if isinstance(scan, Scan):
        scan.close()
