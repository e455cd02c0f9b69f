"""One video's frames as a model reads them, and when each is on screen."""

from __future__ import annotations

import math
import os
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.inference.prefetch import Prefetch
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import subtract
from vidspan.store.spec import ModelSpec
from vidspan.video.cache import BLOCK_FRAMES, FrameCache
from vidspan.video.clock import frame_position, middle_seconds, stored_middles
from vidspan.video.decode import frame_starts, notes_in, probe, read_indices
from vidspan.video.fit import Orientation, fitter_for
from vidspan.video.frames import Frames
from vidspan.video.info import VideoInfo, count_frames
from vidspan.video.view import Crop, View

Video = PathLike | LabelledVideo
Numbers = range | np.ndarray
Chunks = Prefetch[np.ndarray] | Generator[np.ndarray, None, None]

# More than this would push a training set out of the cache.
_CACHE_SHARE = 1 / 4
# Pixels decoded for each pixel stored. Below this, storing costs about as much as decoding again.
_LEAST_SAVING = 4
# Each read of the cache that misses starts at a keyframe, so reads are large.
_CACHE_READ_BYTES = 32_000_000


def as_labelled(video: Video) -> LabelledVideo:
    if isinstance(video, LabelledVideo):
        return video
    if not isinstance(video, str | os.PathLike):
        raise InputError(
            f"A video is a path or an array of frames; got {type(video).__name__}. For several "
            "videos, call vidspan.predict(model, videos)."
        )
    return LabelledVideo(Path(video), ())


class CacheShare:
    """The part of a frame cache that scoring may fill: the first videos that are worth it."""

    def __init__(self, cache: FrameCache) -> None:
        self.cache = cache
        self._left = _CACHE_SHARE * cache.limit_bytes

    def admits(self, info: VideoInfo, stored_bytes: int, share_of_video: float) -> bool:
        decoded_bytes = share_of_video * info.frames * info.width * info.height * 3
        if stored_bytes > min(self._left, decoded_bytes / _LEAST_SAVING):
            return False
        self._left -= stored_bytes
        return True


class Source:
    """Frames are numbered at the model's rate. They come wide enough to hold every test crop.

    `frames` stand in for the video's file.
    """

    def __init__(
        self, video: Video, spec: ModelSpec, share: CacheShare | None, frames: Frames | None = None
    ) -> None:
        labelled = self.row = as_labelled(video)
        self.path, self.scored = labelled.path, labelled.scored
        self._frames, rate = frames, spec.view.video_fps
        if frames:
            self.info = frames.info
        else:
            self.info = (
                share.cache.info(self.path, rate) if share else probe(self.path, video_fps=rate)
            )
        self.count = count_frames(self.info, spec.sampler.fps)
        self.rate = spec.sampler.fps or self.info.fps
        self._fps, self._share = spec.sampler.fps, share
        self.view = view_for(spec, labelled.crop, self.info)
        if self.view.crop:
            fitter_for(self.path, self.view, self.info, Orientation())

    @property
    def due(self) -> int:
        """The next frame that it will take from a decoder that it shares."""
        return 0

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
        if self._fps is not None:
            return np.minimum(middle_seconds(positions, self._fps), self.info.seconds)
        return np.interp(positions, *self._stored)

    def position(self, seconds: float) -> float:
        """The inverse of `seconds`, from 0 to `count`, rounded so that float noise moves none."""
        if seconds >= self.info.seconds:
            return self.count
        if self._fps is not None:
            return round(max(frame_position(seconds, self._fps), 0), 6)
        numbers, times = self._stored
        return round(float(np.interp(seconds, times, numbers, right=self.count)), 6)

    @cached_property
    def _stored(self) -> tuple[np.ndarray, np.ndarray]:
        frames = self._frames
        starts = frames.starts if frames else frame_starts(self.path, self.view.video_fps)
        middles = stored_middles(np.append(starts, self.info.seconds), self.info.gaps)
        return np.arange(len(starts), dtype=np.float64), middles

    def ahead(self, chunks: Generator[np.ndarray, None, None], reads: Sequence[Numbers]) -> Chunks:
        """Sets decoding going for `chunks`, which will read these runs of frames in turn."""
        return Prefetch(chunks)

    def chunks(self, frames: range, size: int) -> Generator[np.ndarray, None, None]:
        """A run of frames, as uint8 (at most `size`, H, W, 3)."""
        with closing(self._read(frames)) as pictures:
            while chunk := list(islice(pictures, size)):
                yield np.stack(chunk)

    def clips(self, clips: Sequence[np.ndarray]) -> Generator[np.ndarray, None, None]:
        """The frames of each clip. Clips come in order of start, and a frame is decoded once."""
        numbers = np.unique(np.concatenate(clips))
        held: dict[int, np.ndarray] = {}
        done = 0
        with closing(self._read(numbers)) as pictures:
            for clip in clips:
                first = clip.min()
                held = {number: picture for number, picture in held.items() if number >= first}
                end = max(done, int(numbers.searchsorted(clip.max(), "right")))
                held.update(zip(numbers[done:end].tolist(), pictures, strict=False))
                done = end
                yield np.stack([held[number] for number in clip.tolist()])

    def _read(self, numbers: Numbers) -> Generator[np.ndarray, None, None]:
        if self._frames:
            yield from self._frames.read(self.view, self._fps, numbers)
            return
        frame_bytes = self.view.width * self.view.height * 3
        reach = int(numbers[-1] - numbers[0] + 1)
        # The cache holds runs of frames, so a few frames from all over a video are read past it.
        share = self._share if 2 * len(numbers) > reach else None
        if not (share and share.admits(self.info, reach * frame_bytes, reach / self.count)):
            indices = numbers if isinstance(numbers, range) else numbers.tolist()
            yield from read_indices(self.path, self.view, self._fps, indices)
            return
        size = math.ceil(_CACHE_READ_BYTES / frame_bytes / BLOCK_FRAMES) * BLOCK_FRAMES
        for first in range(0, len(numbers), size):
            part = np.asarray(numbers[first : first + size])
            yield from share.cache.read(self.path, self.view, self._fps, part)


def view_for(spec: ModelSpec, crop: Crop | None, info: VideoInfo) -> View:
    """Several test crops need the whole picture at the model's scale, which only `fill` cuts."""
    view = replace(spec.view, crop=crop or spec.view.crop)
    if view.fit != "fill" or spec.sampler.test_crops == 1:
        return view
    picture = view.crop or info
    scale = max(view.width / picture.width, view.height / picture.height)
    width, height = round(picture.width * scale), round(picture.height * scale)
    return replace(view, width=width, height=height)
