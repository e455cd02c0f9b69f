"""A trained model, ready to label videos."""

from __future__ import annotations

import copy
import math
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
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
from vidspan.inference.given import Given, one_video
from vidspan.inference.lens import Feed, Moment
from vidspan.inference.live import LiveEvents, LiveScan
from vidspan.inference.looking import Decoding
from vidspan.inference.scan import Scan
from vidspan.inference.scorer import Scorer
from vidspan.inference.segments import with_options
from vidspan.inference.source import Source, subjects_of
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.stretches import WHOLE, intersect
from vidspan.store.folder import StoredModel, read_folder
from vidspan.store.spec import ModelSpec
from vidspan.video.cache import FrameCache
from vidspan.video.frames import Frames
from vidspan.video.info import VideoError, check_fps
from vidspan.video.view import CropLike

if TYPE_CHECKING:
    import torch

    from vidspan.features.subjects import Subjects
    from vidspan.models.base import VideoNet


def load(
    path: PathLike,
    *,
    device: str | torch.device | None = None,
    precision: str | None = "auto",
    one_arena: bool = False,
    tracks: PathLike | None = None,
    subjects: int | None = None,
) -> Classifier:
    """Open a model folder. The defaults are the fastest; `precision` is float32, bf16 or int8."""
    stored = read_folder(path)
    model = Classifier(stored, stored.description.spec, device, precision, one_arena=one_arena)
    return model.with_tracks(tracks, subjects)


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
        model._found = None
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

    The network is moved to the device and put in eval mode. A file's vectors go through the feature
    store in `cache`, by default the user's. A model that was trained on arenas needs a crop, unless
    `one_arena` says that each picture shows just one. A model that zooms follows the `track` that
    a call or its row names; `rows` lists them.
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
        self._cache = cache or FrameCache()
        self._tracks: PathLike | None = None
        self.subjects: int | None = None
        """How many it tracks, if not as many as in training."""
        self._found: Subjects | None = None
        self._said: set[str] = set()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_found": None}

    def with_tracks(
        self, tracks: PathLike | None = None, subjects: int | None = None
    ) -> Classifier:
        """The same model, which reads tracks from this folder or else tracks so many subjects."""
        if tracks is None and subjects is None:
            return self
        if subjects is not None and subjects < 1:
            raise InputError(f"--subjects must be 1 or more; got {subjects}.")
        if self.spec.zoom is None:
            self._say(["This model looks at the whole picture, so it uses no tracks."])
        model = copy.copy(self)
        model._tracks, model.subjects, model._found = tracks, subjects, None
        return model

    def rows(self, row: LabelledVideo, frames: Frames | None = None) -> list[LabelledVideo]:
        """One for each track that it scores apart, or else this one. Raises `VideoError`."""
        return subjects.rows(row, frames) if (subjects := self._subjects) else [row]

    @property
    def _subjects(self) -> Subjects | None:
        given = self.spec, self._tracks, self.subjects, self._cache
        self._found = self._found or subjects_of(*given)
        return self._found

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
    def span_seconds(self) -> float | None:
        """None for the whole video, or for a model that has no frame rate of its own."""
        span, fps = self.span, self.spec.sampler.fps
        return None if span == "video" or fps is None else span / fps

    @property
    def columns(self) -> dict[str, slice]:
        """Where each part's features lie among those of a scan."""
        return {name: slice(*edges) for name, edges in self._model.outline.columns.items()}

    @property
    def precision(self) -> str:
        """The one in use."""
        return self._model.precision

    @property
    def _scorer(self) -> Scorer:
        return Scorer(self._model.engine, self.spec)

    def predict(
        self,
        video: Given,
        *,
        crop: CropLike | None = None,
        fps: float | None = None,
        track: str | None = None,
    ) -> Prediction:
        """The video's label, and each class's probability."""
        source = self._source(video, crop, fps, track)
        with self._open(source, timeline=False) as scan:
            return scan.prediction().of(source.row)

    def logits(
        self,
        video: Given,
        *,
        crop: CropLike | None = None,
        fps: float | None = None,
        track: str | None = None,
    ) -> np.ndarray:
        """(classes,) pooled over the video, before calibration."""
        with self._open(self._source(video, crop, fps, track), timeline=False) as scan:
            return scan.logits()

    def scan(
        self,
        video: Given,
        *,
        start_seconds: float = 0.0,
        end_seconds: float = math.inf,
        crop: CropLike | None = None,
        fps: float | None = None,
        track: str | None = None,
    ) -> Scan:
        """The timeline in chunks, in constant memory. Then `.prediction()` gives the answer.

        With a start or an end, only the windows centred between them are given, with the scores
        that they have in the whole timeline, and only the frames that they see are decoded.
        """
        if not start_seconds < end_seconds:
            raise InputError(
                f"start_seconds must be before end_seconds; got {start_seconds} and {end_seconds}."
            )
        return self._open(
            self._source(video, crop, fps, track), start_seconds, end_seconds, timeline=True
        )

    def timeline(
        self,
        video: Given,
        *,
        start_seconds: float = 0.0,
        end_seconds: float = math.inf,
        crop: CropLike | None = None,
        fps: float | None = None,
        track: str | None = None,
    ) -> Timeline:
        """Each class's score over time: all the chunks of `scan`."""
        with self.scan(
            video,
            start_seconds=start_seconds,
            end_seconds=end_seconds,
            crop=crop,
            fps=fps,
            track=track,
        ) as scan:
            return scan.timeline()

    def inputs(
        self, video: Given, *, crop: CropLike | None = None, track: str | None = None
    ) -> dict[str, np.ndarray]:
        """What the file that `export` writes takes of a whole video, by the input's name."""
        source, lookers = self._source(video, crop, None, track), self._model.engine.lookers
        # Each input is the last part's view, since an encoder's is the largest.
        seen = [source.view_of(looker.name) for looker in lookers if not looker.reads_track]
        views = dict(("subject", v) if v.follows else ("frames", source.view) for v in seen)
        every = np.arange(source.count)
        found = {name: np.stack([*source.pictures(v, every.tolist())]) for name, v in views.items()}
        if len(seen) < len(lookers):
            found["track"] = source.numbers(every)
        return found

    def arena_scans(
        self, videos: Iterable[Arenas], *, timeline: bool
    ) -> Generator[list[Scan | VideoError], None, None]:
        """For each video, a scan of each row or why there is none. It is decoded once for all.

        The next is decoded meanwhile, and asking for it closes these. Without `timeline`, take
        only their answers.
        """

        def scan(row: LabelledVideo, frames: Frames | None, decoding: Decoding) -> Scan:
            source = Source(row, self.spec, self._cache, frames, self._subjects, decoding)
            return self._open(source, timeline=timeline)

        return open_in_turn(videos, scan)

    def stream(
        self,
        frames: Iterable[np.ndarray],
        fps: float | None = None,
        *,
        chunk_frames: int = 1,
        crop: CropLike | None = None,
        track: str | None = None,
    ) -> LiveScan:
        """The timeline of uint8 RGB frames, (height, width, 3) of any size, as they arrive.

        `fps` is their rate, by default the model's. The result's `delay_seconds` says how far the
        scores lag. Scoring `chunk_frames` frames at a time is faster, and adds to the delay.
        """
        feed = self._feed(frames, fps, crop, chunk_frames, track)
        return self.stream_chunks(feed, feed.fps, chunk_frames, as_in_files=False)

    def events(
        self,
        frames: Iterable[np.ndarray],
        fps: float | None = None,
        *,
        chunk_frames: int = 1,
        crop: CropLike | None = None,
        track: str | None = None,
        min_seconds: float | None = None,
        exclusive: bool | None = None,
    ) -> LiveEvents:
        """Each segment's start and end in a `stream` of frames, as soon as it is certain.

        They are the segments that `predict` finds in a file of these frames. The result's
        `delay_seconds` says how far they lag.
        """
        rules = with_options(self.spec.segment_rules, min_seconds, exclusive)
        feed = self._feed(frames, fps, crop, chunk_frames, track)
        # In float32, a short-span model's own stream is quicker, and has a file's scores.
        differs = self.precision != "float32" or not self._scorer.streams
        live = self.stream_chunks(feed, feed.fps, chunk_frames, as_in_files=differs)
        return LiveEvents(live, feed, self.classes, rules)

    def stream_chunks(
        self,
        chunks: Iterable[Sequence[Moment]],
        fps: float,
        chunk_frames: int,
        *,
        as_in_files: bool,
    ) -> LiveScan:
        """`stream`, of pictures that have the model's size and rate already."""
        live = LiveScan(self._scorer, chunks, fps, chunk_frames, as_in_files=as_in_files)
        self._say(live.notes)
        return live

    def _feed(
        self,
        frames: Iterable[np.ndarray],
        fps: float | None,
        crop: CropLike | None,
        size: int,
        track: str | None,
    ) -> Feed:
        if crop is None:
            self._check_crop(LabelledVideo(Path("the stream"), ()))
        return Feed(frames, self.spec, fps, crop, size, self.subjects, track)

    def _check_crop(self, row: LabelledVideo) -> None:
        if not self.one_arena:
            refuse_whole_pictures([row], self.spec)

    def _source(
        self, video: Given, crop: CropLike | None, fps: float | None, track: str | None
    ) -> Source:
        row, frames = one_video(video, crop, fps, self.spec.sampler.fps)
        self._check_crop(row)
        row, *others = self.rows(row if track is None else replace(row, track=str(track)), frames)
        if others:
            known = " or ".join(repr(each.track) for each in (row, *others))
            raise InputError(f"{row.path} has several subjects. Give `track` as {known}.")
        return Source(row, self.spec, self._cache, frames, self._subjects)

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
