"""From a stream's frames to what each part of a model reads of them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import islice

import av
import numpy as np

from vidspan.errors import InputError
from vidspan.geometry import Looker
from vidspan.inference.source import view_for
from vidspan.store.spec import ModelSpec
from vidspan.video.clock import middle_seconds
from vidspan.video.fit import Fitter, Orientation, check_rgb
from vidspan.video.info import VideoInfo, check_fps, slack_seconds
from vidspan.video.view import Crop, CropLike, as_crop

Moment = np.ndarray | Mapping[str, np.ndarray]
"""One frame: its picture, or what a `Lens` gives for a model of several views."""

_USUAL, _NUMBERS = "", " numbers"


def picture_of(moment: Moment, looker: Looker | None = None) -> np.ndarray:
    """What a part reads, or else the picture in the model's own view."""
    if isinstance(moment, np.ndarray):
        return moment
    name = _USUAL if looker is None else _NUMBERS if looker.reads_track else looker.name
    return moment.get(name, moment[_USUAL])


class Lens:
    """Cuts the frames of one arena, which come at `fps`, and tracks its subjects as it goes."""

    def __init__(
        self, spec: ModelSpec, crop: Crop | None, subjects: int | None, fps: float
    ) -> None:
        self._spec, self._crop, self._subjects = spec, crop or spec.view.crop, None
        self.names: list[str | None] = [None]
        """Those of the tracks that it gives."""
        if spec.zoom:
            from vidspan.features.subjects import LiveSubjects

            self._subjects = LiveSubjects(spec.zoom, self._crop, subjects, fps)
            self.names = self._subjects.names
        self._shown: object = None
        self._fitters: dict[str, tuple[Fitter, bool]] = {}

    def __call__(
        self, frame: av.VideoFrame, size: tuple[int, int] | None = None
    ) -> dict[str | None, Moment]:
        """By the track. `size` is the width and height at which a player shows the frame."""
        self._aim(size or (frame.width, frame.height), Orientation.of(frame))
        cut = cache(lambda fitter, square=None: fitter(frame, square))
        whole = {name: cut(fit) for name, (fit, follows) in self._fitters.items() if not follows}
        if not self._subjects:
            return {None: whole}
        return {
            track: {_NUMBERS: numbers, **whole}
            | {n: cut(fit, tuple(square)) for n, (fit, follows) in self._fitters.items() if follows}
            for track, (square, numbers) in self._subjects.push(frame).items()
        }

    def _aim(self, size: tuple[int, int], orientation: Orientation) -> None:
        if self._shown != (size, orientation):
            self._shown, info = (size, orientation), VideoInfo(1, *size, 1)
            fitter = cache(lambda view: (Fitter(view, *size, orientation), view.follows))
            names = _USUAL, *self._spec.views
            self._fitters = {n: fitter(view_for(self._spec, self._crop, info, n)) for n in names}


class Feed(Iterable[list[Moment]]):
    """Chunks of what a model reads from a file of these frames at `fps`."""

    def __init__(
        self,
        frames: Iterable[np.ndarray],
        spec: ModelSpec,
        fps: float | None,
        crop: CropLike | None,
        chunk_frames: int,
        subjects: int | None = None,
        track: str | None = None,
    ) -> None:
        fps = spec.sampler.fps if fps is None else fps
        if fps is None:
            raise InputError("This model has no frame rate of its own. Give the frames' `fps`.")
        check_fps(fps)
        if chunk_frames < 1:
            raise InputError(f"chunk_frames must be 1 or more; got {chunk_frames}.")
        if isinstance(frames, str | os.PathLike):
            raise InputError("Give frames, not a path. For a file, call predict(follow=True).")
        self.fps, self.seconds, self._rate = fps, 0.0, spec.sampler.fps or fps
        self._frames, self._size = frames, chunk_frames
        self._lens = Lens(spec, None if crop is None else as_crop(crop), subjects, self._rate)
        names = self._lens.names
        self.track = names[0] if track is None and not names[1:] else track
        if self.track not in names:
            known = " or ".join(map(repr, names))
            raise InputError(f"A stream follows one subject. Give `track` as {known}.")

    def __iter__(self) -> Iterator[list[Moment]]:
        moments = self._moments()
        while chunk := list(islice(moments, self._size)):
            yield chunk

    def _moments(self) -> Iterator[Moment]:
        given, rgb = 0, None
        for count, rgb in enumerate(self._frames, 1):
            check_rgb(rgb)
            self.seconds = count / self.fps
            while middle_seconds(given, self._rate) + slack(self.fps) < self.seconds:
                given += 1
                yield self._cut(rgb)
        if rgb is not None and not given:
            yield self._cut(rgb)

    def _cut(self, rgb: np.ndarray) -> Moment:
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")
        return self._lens(frame)[self.track]


def slack(fps: float) -> float:
    return slack_seconds(VideoInfo(1, 1, 1, 1 / fps))
