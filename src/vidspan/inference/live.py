"""Scoring frames as they arrive, from a camera or any other iterator."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

import av
import numpy as np

from vidspan.errors import InputError
from vidspan.inference.scan import APPROXIMATE, slid_note
from vidspan.inference.scorer import Scorer
from vidspan.inference.sliding import Pass, Slide, usual_frames
from vidspan.inference.timeline import Timeline
from vidspan.video.fit import Fitter, Orientation, check_rgb
from vidspan.video.info import VideoInfo, check_fps, slack_seconds
from vidspan.video.view import View


class LiveScan(Iterator[Timeline]):
    """Yields each chunk of the timeline as soon as its frames have come. It never reads ahead."""

    delay_seconds: float
    """The most video that arrives between a window's centre and its scores."""
    notes: tuple[str, ...]

    def __init__(
        self,
        scorer: Scorer,
        frames: Iterable[np.ndarray],
        fps: float | None,
        chunk_frames: int,
    ) -> None:
        spec = scorer.spec
        fps = spec.sampler.fps if fps is None else fps
        if fps is None:
            raise InputError("This model has no frame rate of its own. Give the frames' `fps`.")
        check_fps(fps)
        if chunk_frames < 1:
            raise InputError(f"chunk_frames must be 1 or more; got {chunk_frames}.")
        self._scorer, self._rate = scorer, spec.sampler.fps or fps
        slack = slack_seconds(VideoInfo(1, 1, 1, 1 / fps))
        pictures = _at_rate(frames, spec.view, fps, self._rate, slack)
        self.notes = (APPROXIMATE,) if scorer.outline.pooling == "feature_max" else ()
        if scorer.streams:
            waited = (scorer.outline.geometry.span - 1) / 2 + chunk_frames - 1
            self._chunks = self._stream(pictures, chunk_frames)
        elif length := usual_frames(spec, self._rate):
            waited = length - 1
            self.notes += (slid_note(length / self._rate),)
            self._chunks = self._slide(
                pictures, Slide(scorer.outline.geometry, spec.sampler, length)
            )
        else:
            raise InputError(
                "This model spreads its frames over a whole video, and does not say how long its "
                "videos were, so it cannot stream. Save it with `clip_seconds`."
            )
        self.delay_seconds = waited / self._rate + 1 / fps + slack

    def __next__(self) -> Timeline:
        return next(self._chunks)

    def _timeline(self, positions: np.ndarray, features: np.ndarray) -> Timeline:
        return self._scorer.timeline((positions + 0.5) / self._rate, self._scorer.logits(features))

    def _stream(self, pictures: Iterator[np.ndarray], size: int) -> Iterator[Timeline]:
        geometry, stream = self._scorer.outline.geometry, self._scorer.engine.open_stream(size)
        count, done, last = 0, 0, False
        while not last:
            chunk = list(islice(pictures, size))
            count, last = count + len(chunk), len(chunk) < size
            features = self._scorer.push(stream, np.stack(chunk) if chunk else None, last=last)
            if features is not None:
                numbers = np.arange(done, done + features.shape[2])
                done += len(numbers)
                centres = geometry.centre(0) + numbers * geometry.step
                yield self._timeline(np.minimum(centres, count - 1), features)

    def _slide(self, pictures: Iterator[np.ndarray], slide: Slide) -> Iterator[Timeline]:
        held: deque[np.ndarray] = deque(maxlen=slide.length)

        def score(each: Pass, count: int) -> Iterator[Timeline]:
            if len(each.windows):
                clip = np.stack([held[number - count] for number in each.frames.tolist()])
                features = self._scorer.features(clip)[:, :, each.windows]
                yield self._timeline(each.positions, features)

        count = 0
        for count, picture in enumerate(pictures, 1):
            held.append(picture)
            if count == slide.start + slide.length:
                yield from score(slide.next(), count)
        if count:
            yield from score(slide.last(count), count)


def _at_rate(
    frames: Iterable[np.ndarray], view: View, fps: float, rate: float, slack: float
) -> Iterator[np.ndarray]:
    """The pictures that `read_frames` gives at `rate` for a file of these frames at `fps`."""
    fitters: dict[tuple[int, ...], Fitter] = {}

    def fit(rgb: np.ndarray) -> np.ndarray:
        if rgb.shape not in fitters:
            fitters.clear()
            fitters[rgb.shape] = Fitter(view, rgb.shape[1], rgb.shape[0], Orientation())
        return fitters[rgb.shape](av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24"))

    given, rgb = 0, None
    for count, rgb in enumerate(frames, 1):
        check_rgb(rgb)
        picture = None
        while (given + 0.5) / rate + slack < count / fps:
            picture = fit(rgb) if picture is None else picture
            given += 1
            yield picture
    if rgb is not None and not given:
        yield fit(rgb)
