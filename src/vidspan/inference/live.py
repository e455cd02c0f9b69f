"""Scoring frames as they arrive, from a camera or any other iterator."""

from __future__ import annotations

import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress, islice

import av
import numpy as np

from vidspan.engines.order import REACH, Chunk
from vidspan.errors import InputError
from vidspan.inference.familiarity import Impression
from vidspan.inference.scan import APPROXIMATE, slid_note
from vidspan.inference.scorer import Scorer
from vidspan.inference.segments import Event, SegmentFinder
from vidspan.inference.sliding import Pass, Slide, is_long, one_pass, usual_frames
from vidspan.inference.source import view_for
from vidspan.inference.timeline import Timeline, are_within
from vidspan.labels.labelled import Stretch
from vidspan.store.spec import ModelSpec, SegmentRules
from vidspan.video.clock import middle_seconds
from vidspan.video.fit import Fitter, Orientation, check_rgb
from vidspan.video.info import VideoInfo, check_fps, slack_seconds
from vidspan.video.view import CropLike, as_crop


class LiveScan(Iterator[Timeline]):
    """Yields each chunk of the timeline as soon as its frames have come. It never reads ahead.

    `chunks` have pictures at the model's rate, made of frames at `fps`, and `chunk_frames` at most
    while they are waited for. With `as_in_files`, the scores are those of a file: the network
    rounds in the same way, which repeats some work in short chunks, and a model that reads a short
    video whole waits to see whether this is one. `impression` gets
    what comes in the `scored` time.
    """

    delay_seconds: float
    """The most video that arrives between a window's centre and its scores."""
    step_seconds: float
    """The most from one window's centre to the next."""
    opening_seconds = 0.0
    """How much video must come before any scores do, where that is more than the delay."""
    notes: tuple[str, ...]

    def __init__(
        self,
        scorer: Scorer,
        chunks: Iterable[Sequence[np.ndarray]],
        fps: float,
        chunk_frames: int,
        impression: Impression,
        scored: Sequence[Stretch],
        *,
        as_in_files: bool,
    ) -> None:
        spec, geometry = scorer.spec, scorer.outline.geometry
        self._scorer, self._rate = scorer, spec.sampler.fps or fps
        self._impression, self._scored, chunks = impression, scored, self._seen(chunks)
        self.pooling = scorer.outline.pooling
        self.notes = (APPROXIMATE,) if self.pooling == "feature_max" else ()
        if scorer.streams:
            waited, step = (geometry.span - 1) / 2 + chunk_frames - 1, geometry.step
            size = scorer.chunk_frames if as_in_files else chunk_frames
            windows = self._stream(chunks, size)
        elif length := usual_frames(spec, self._rate):
            slide = Slide(geometry, spec.sampler, length)
            waited = length - 1 + chunk_frames - 1
            step = geometry.step if spec.sampler.kind == "consecutive" else slide.hop
            self.notes += (slid_note(length / self._rate),)
            pictures = chain.from_iterable(chunks)
            windows = self._slide(pictures, slide)
            if as_in_files and spec.sampler.kind != "clip":
                longest = next(
                    n for n in itertools.count(length) if is_long(spec, self._rate, n + 1)
                )
                self.opening_seconds = (longest + 1) / self._rate
                windows = self._whole_or_slid(pictures, slide, longest)
        else:
            raise InputError(
                "This model spreads its frames over a whole video, and does not say how long its "
                "videos were, so it cannot stream. Save it with `clip_seconds`."
            )
        self._chunks = scorer.read(self._noted(windows))
        waited += REACH * step if spec.order else 0
        self.delay_seconds = waited / self._rate + 1 / fps + _slack(fps)
        self.step_seconds = step / self._rate

    def __next__(self) -> Timeline:
        positions, logits = next(self._chunks)
        return self._scorer.timeline(middle_seconds(positions, self._rate), logits)

    def _seen(self, chunks: Iterable[Sequence[np.ndarray]]) -> Iterator[Sequence[np.ndarray]]:
        count = 0
        for chunk in chunks:
            for picture in compress(chunk, self._are_scored(count + np.arange(len(chunk)))):
                self._impression.see(picture)
            count += len(chunk)
            yield chunk

    def _noted(self, windows: Iterable[Chunk]) -> Iterator[Chunk]:
        for positions, features in windows:
            self._impression.add(features[:, :, self._are_scored(positions)])
            yield positions, features

    def _are_scored(self, positions: np.ndarray) -> np.ndarray:
        return are_within(middle_seconds(positions, self._rate), self._scored)

    def is_unfamiliar(self) -> bool | None:
        """As `Prediction.unfamiliar`, of what has come so far."""
        return self._impression.is_unfamiliar()

    def _stream(self, chunks: Iterable[Sequence[np.ndarray]], size: int) -> Iterator[Chunk]:
        geometry, stream = self._scorer.outline.geometry, self._scorer.engine.open_stream(size)
        count, done = 0, 0
        for chunk in chain(chunks, [()]):
            count += len(chunk)
            features = self._scorer.push(stream, np.stack(chunk) if chunk else None, last=not chunk)
            if features is not None:
                numbers = np.arange(done, done + features.shape[2])
                done += len(numbers)
                centres = geometry.centre(0) + numbers * geometry.step
                yield np.minimum(centres, count - 1), features

    def _whole_or_slid(
        self, pictures: Iterator[np.ndarray], slide: Slide, longest: int
    ) -> Iterator[Chunk]:
        first = list(islice(pictures, longest + 1))
        if len(first) > longest:
            yield from self._slide(chain(first, pictures), slide)
        elif first:
            frames = self._scorer.spec.sampler.test_indices(len(first))[0]
            whole = one_pass(self._scorer.outline.geometry, frames)
            features = self._scorer.features(np.stack(first)[whole.frames])
            yield whole.positions, features[:, :, whole.windows]

    def _slide(self, pictures: Iterator[np.ndarray], slide: Slide) -> Iterator[Chunk]:
        held: deque[np.ndarray] = deque(maxlen=slide.length)

        def score(each: Pass, count: int) -> Iterator[Chunk]:
            if len(each.windows):
                clip = np.stack([held[number - count] for number in each.frames.tolist()])
                yield each.positions, self._scorer.features(clip)[:, :, each.windows]

        count = 0
        for count, picture in enumerate(pictures, 1):
            held.append(picture)
            if count == slide.start + slide.length:
                yield from score(slide.next(), count)
        if count:
            yield from score(slide.last(count), count)


class Feed(Iterable[list[np.ndarray]]):
    """Chunks of the pictures that a model reads from a file of these frames at `fps`."""

    def __init__(
        self,
        frames: Iterable[np.ndarray],
        spec: ModelSpec,
        fps: float | None,
        crop: CropLike | None,
        chunk_frames: int,
    ) -> None:
        fps = spec.sampler.fps if fps is None else fps
        if fps is None:
            raise InputError("This model has no frame rate of its own. Give the frames' `fps`.")
        check_fps(fps)
        if chunk_frames < 1:
            raise InputError(f"chunk_frames must be 1 or more; got {chunk_frames}.")
        if isinstance(frames, str | os.PathLike):
            raise InputError("Give frames, not a path. For a file, call predict(follow=True).")
        self.fps, self.seconds = fps, 0.0
        self._frames, self._spec, self._size = frames, spec, chunk_frames
        self._crop = None if crop is None else as_crop(crop)
        self._fitters: dict[tuple[int, ...], Fitter] = {}

    def __iter__(self) -> Iterator[list[np.ndarray]]:
        pictures = self._pictures()
        while chunk := list(islice(pictures, self._size)):
            yield chunk

    def _pictures(self) -> Iterator[np.ndarray]:
        rate, slack = self._spec.sampler.fps or self.fps, _slack(self.fps)
        given, rgb = 0, None
        for count, rgb in enumerate(self._frames, 1):
            check_rgb(rgb)
            self.seconds, picture = count / self.fps, None
            while middle_seconds(given, rate) + slack < self.seconds:
                picture = self._fit(rgb) if picture is None else picture
                given += 1
                yield picture
        if rgb is not None and not given:
            yield self._fit(rgb)

    def _fit(self, rgb: np.ndarray) -> np.ndarray:
        if rgb.shape not in self._fitters:
            height, width = rgb.shape[:2]
            view = view_for(self._spec, self._crop, VideoInfo(1, width, height, 1))
            self._fitters = {rgb.shape: Fitter(view, width, height, Orientation())}
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")
        return self._fitters[rgb.shape](frame)


class LiveEvents(Iterator[Event]):
    """Yields each segment's start and end as soon as it is certain."""

    def __init__(self, live: LiveScan, feed: Feed, classes: Sequence[str], rules: SegmentRules):
        self.delay_seconds = end_delay_seconds(live, rules) + rules.min_seconds
        """The most video that arrives before an event is given. An end needs `min_seconds` less."""
        self.opening_seconds = live.opening_seconds
        self._live, self._events = live, self._find(live, feed, SegmentFinder(classes, rules))

    def __next__(self) -> Event:
        return replace(next(self._events), unfamiliar=self._live.is_unfamiliar())

    def _find(self, live: LiveScan, feed: Feed, finder: SegmentFinder) -> Iterator[Event]:
        for chunk in live:
            yield from finder.push(chunk)
        yield from finder.finish(feed.seconds)


def end_delay_seconds(live: LiveScan, rules: SegmentRules) -> float:
    """An edge shows in the window after it, whose mean needs a window beyond its reach."""
    smoothing = rules.smoothing_seconds and rules.smoothing_seconds / 2 + live.step_seconds
    return live.delay_seconds + live.step_seconds + smoothing


def _slack(fps: float) -> float:
    return slack_seconds(VideoInfo(1, 1, 1, 1 / fps))
