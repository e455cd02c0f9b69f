"""One video's frames as a model reads them, and when each is on screen."""

from __future__ import annotations

import heapq
import math
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from itertools import repeat, tee
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.geometry import Look, Looker, Run
from vidspan.inference.looking import Decoding, InOrder, Sight, Tap
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import subtract
from vidspan.store.spec import ModelSpec
from vidspan.video.cache import FrameCache
from vidspan.video.clock import frame_position, middle_seconds, stored_middles
from vidspan.video.decode import file_state, frame_starts, notes_in, probe, read_indices, read_views
from vidspan.video.fit import Orientation, fitter_for
from vidspan.video.frames import Frames
from vidspan.video.info import VideoInfo, count_frames
from vidspan.video.view import Crop, View

if TYPE_CHECKING:
    from vidspan.features.subjects import Subjects

Video = PathLike | LabelledVideo
Pictures = Generator[np.ndarray, None, None]


def as_labelled(video: Video) -> LabelledVideo:
    if isinstance(video, LabelledVideo):
        return video
    if not isinstance(video, str | os.PathLike):
        raise InputError(
            f"A video is a path or an array of frames; got {type(video).__name__}. For several "
            "videos, call vidspan.predict(model, videos)."
        )
    return LabelledVideo(Path(video), ())


def subjects_of(
    spec: ModelSpec,
    tracks: PathLike | None = None,
    subjects: int | None = None,
    cache: FrameCache | None = None,
) -> Subjects | None:
    """None for a model that follows nobody, which then starts without the tracker's libraries."""
    if spec.zoom is None:
        return None
    from vidspan.features.subjects import Subjects

    return Subjects(spec.zoom, tracks, subjects, view=spec.view, cache=cache)


class Source:
    """Frames are numbered at the model's rate. They come wide enough to hold every test crop.

    Vectors go through the feature store in `cache`. `frames` stand in for the video's file.
    The rows of one video may share a `decoding`.
    """

    is_file = True
    """Otherwise each view is read by itself, through `pictures`."""

    def __init__(
        self,
        video: Video,
        spec: ModelSpec,
        cache: FrameCache | None,
        frames: Frames | None = None,
        subjects: Subjects | None = None,
        decoding: Decoding | None = None,
    ) -> None:
        labelled = self.row = as_labelled(video)
        self.path, self.scored = labelled.path, labelled.scored
        self._spec, self._frames, self._cache = spec, frames, None if frames else cache
        self._subjects = subjects or subjects_of(spec, cache=cache)
        self._decoding = decoding or Decoding()
        if frames:
            self.info, self.is_file = frames.info, False
        else:
            self._state, rate = file_state(self.path), spec.view.video_fps
            self.info = cache.info(self.path, rate) if cache else probe(self.path, video_fps=rate)
        self.fps, self.rate = spec.sampler.fps, spec.sampler.fps or self.info.fps
        self.count = count_frames(self.info, self.fps)
        self.view = view_for(spec, labelled.crop, self.info)
        if self.view.crop:
            fitter_for(self.path, self.view, self.info, Orientation())

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should know about how the video is read."""
        return notes_in(self.view, self.path, self.info)

    @cached_property
    def pieces(self) -> dict[Stretch, range]:
        """The stretches between the recording's gaps, with their frames. None is without any."""
        # To the millisecond, so that a segment ends exactly where its scored time does.
        gaps = ((round(start, 3), round(end, 3)) for start, end in self.info.gaps)
        recorded = subtract([(0.0, self.info.seconds)], gaps)
        frames = (range(*(math.ceil(self.position(edge)) for edge in each)) for each in recorded)
        return {each: numbers for each, numbers in zip(recorded, frames, strict=True) if numbers}

    def seconds(self, positions: np.ndarray) -> np.ndarray:
        """The middle of the time that each frame stands for. Positions may lie between frames."""
        if self.fps is not None:
            return np.minimum(middle_seconds(positions, self.fps), self.info.seconds)
        return np.interp(positions, *self._stored)

    def position(self, seconds: float) -> float:
        """The inverse of `seconds`, from 0 to `count`, rounded so that float noise moves none."""
        if seconds >= self.info.seconds:
            return self.count
        if self.fps is not None:
            return round(max(frame_position(seconds, self.fps), 0), 6)
        numbers, times = self._stored
        return round(float(np.interp(seconds, times, numbers, right=self.count)), 6)

    @cached_property
    def _stored(self) -> tuple[np.ndarray, np.ndarray]:
        frames = self._frames
        starts = frames.starts if frames else frame_starts(self.path, self.view.video_fps)
        middles = stored_middles(np.append(starts, self.info.seconds), self.info.gaps)
        return np.arange(len(starts), dtype=np.float64), middles

    def view_of(self, part: str) -> View:
        """Where it follows a subject, the video is tracked now."""
        view = view_for(self._spec, self.row.crop, self.info, part)
        return self._subjects.view(view, self.row, self._frames) if self._subjects else view

    def numbers(self, frames: np.ndarray) -> np.ndarray:
        """(frames, channels): those of its track."""
        assert self._subjects
        return self._subjects.numbers(self.row, self.fps, self._frames, frames)

    def pictures(self, view: View, numbers: Iterable[int]) -> Pictures:
        """Of ascending numbers."""
        if self._frames:
            return self._frames.read(view, self.fps, numbers)
        return read_indices(self.path, view, self.fps, [*numbers])

    def read_views(
        self, wanted: Sequence[tuple[View, Iterable[int]]]
    ) -> Generator[tuple[int, np.ndarray], None, None]:
        """As `decode.read_views`."""
        if self.is_file:
            yield from read_views(self.path, self.fps, wanted)
            return
        copies = [tee(numbers) for _, numbers in wanted]
        each = [
            self.pictures(v, numbers) for (v, _), (numbers, _) in zip(wanted, copies, strict=True)
        ]
        for _, turn in heapq.merge(*(zip(n, repeat(turn)) for turn, (_, n) in enumerate(copies))):
            yield turn, next(each[turn])

    def feature_cache(self) -> FrameCache | None:
        """None once the file has changed, since vectors are kept under its content."""
        return self._cache if self._cache and file_state(self.path) == self._state else None

    def sights(
        self,
        wanted: Sequence[tuple[Looker, np.ndarray]],
        look: Callable[[Looker], Look],
        opened: ExitStack,
    ) -> list[Sight]:
        """For parts that will each ask for these (runs, frames). `opened` lets go of the file."""
        if self._decoding.has_started:
            self._decoding = Decoding()
        sights: list[Sight] = []
        for looker, runs in wanted:
            if looker.reads_track:
                sights.append(InOrder(partial(self._of_track, look(looker))))
            else:
                tap = Tap(self, looker, partial(look, looker), runs, self._decoding)
                sights.append(InOrder(opened.enter_context(closing(tap)).find))
        return sights

    def _of_track(self, look: Look, runs: Sequence[Run]) -> np.ndarray:
        frames = np.unique(runs)
        return look(dict(zip(frames.tolist(), self.numbers(frames), strict=True)), runs)


def view_for(spec: ModelSpec, crop: Crop | None, info: VideoInfo, part: str = "") -> View:
    """Several test crops need the whole picture at the model's scale, which only `fill` cuts."""
    view = replace(spec.view_of(part), crop=crop or spec.view.crop)
    if view.fit != "fill" or view.follows or spec.sampler.test_crops == 1:
        return view
    picture = view.crop or info
    scale = max(view.width / picture.width, view.height / picture.height)
    width, height = round(picture.width * scale), round(picture.height * scale)
    return replace(view, width=width, height=height)
