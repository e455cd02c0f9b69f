"""Scoring frames as they arrive, from a camera or any other iterator."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from vidspan.engines.order import REACH, Chunk
from vidspan.errors import InputError
from vidspan.inference.familiarity import Impression
from vidspan.inference.lens import Feed, Moment, picture_of, slack
from vidspan.inference.scan import APPROXIMATE, slid_note
from vidspan.inference.scorer import Scorer
from vidspan.inference.segments import Event, SegmentFinder, start_delay_seconds
from vidspan.inference.sliding import Pass, Slide, is_long, one_pass, usual_frames
from vidspan.inference.timeline import Timeline
from vidspan.store.spec import SegmentRules
from vidspan.video.clock import middle_seconds


class LiveScan(Iterator[Timeline]):
    """Yields each chunk of the timeline as soon as its frames have come. It never reads ahead.

    `chunks` have pictures at the model's rate, made of frames at `fps`, and `chunk_frames` at most
    while they are waited for. With `as_in_files`, the scores are those of a file: the network
    rounds in the same way, which repeats some work in short chunks, and a model that reads a short
    video whole waits to see whether this is one.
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
        chunks: Iterable[Sequence[Moment]],
        fps: float,
        chunk_frames: int,
        *,
        as_in_files: bool,
    ) -> None:
        spec, geometry = scorer.spec, scorer.outline.geometry
        self._scorer, self._rate = scorer, spec.sampler.fps or fps
        self._impression, chunks = Impression(spec), self._seen(chunks)
        self._held: dict[int, Moment] = {}
        self._sights = scorer.sights(lambda looker, number: picture_of(self._held[number], looker))
        self.features = np.empty((0, 0, 0), np.float32)
        """(crops, features, windows) of the latest chunk."""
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
            longest = 0
            if as_in_files and spec.sampler.kind != "clip":
                longest = next(
                    n for n in itertools.count(length) if is_long(spec, self._rate, n + 1)
                )
                self.opening_seconds = (longest + 1) / self._rate
            windows = self._slide(chain.from_iterable(chunks), slide, longest)
        else:
            raise InputError(
                "This model spreads its frames over a whole video, and does not say how long its "
                "videos were, so it cannot stream. Save it with `clip_seconds`."
            )
        self._chunks = scorer.read(windows)
        waited += REACH * step if spec.order else 0
        self.delay_seconds = waited / self._rate + 1 / fps + slack(fps)
        self.step_seconds = step / self._rate

    def __next__(self) -> Timeline:
        positions, self.features, logits = next(self._chunks)
        self._impression.add(self.features)
        return self._scorer.timeline(middle_seconds(positions, self._rate), logits)

    def _seen(self, chunks: Iterable[Sequence[Moment]]) -> Iterator[Sequence[Moment]]:
        for chunk in chunks:
            for moment in chunk:
                if self._scorer.spec.views and isinstance(moment, np.ndarray):
                    raise InputError("This model reads several views, which a `Lens` gives.")
                self._impression.see(picture_of(moment))
            yield chunk

    def is_unfamiliar(self) -> bool | None:
        """As `Prediction.unfamiliar`, of what has come so far."""
        return self._impression.is_unfamiliar()

    def _stream(self, chunks: Iterable[Sequence[Moment]], size: int) -> Iterator[Chunk]:
        scorer, count, done = self._scorer, 0, 0
        geometry, advance = scorer.outline.geometry, scorer.open(self._sights, None, size)
        reach = max(looker.runs.span for looker in scorer.lookers)
        for chunk in chain(chunks, [()]):
            self._held.update(enumerate(chunk, count))
            count += len(chunk)
            features = advance(count, not chunk) if count else None
            self._forget(count - reach)
            if features is not None:
                numbers = np.arange(done, done + features.shape[2])
                done += len(numbers)
                centres = geometry.centre(0) + numbers * geometry.step
                yield np.minimum(centres, count - 1), features

    def _slide(self, moments: Iterator[Moment], slide: Slide, longest: int) -> Iterator[Chunk]:
        """A video of up to `longest` frames is read in one pass."""
        scorer, count = self._scorer, 0

        def score(each: Pass) -> Iterator[Chunk]:
            if len(each.windows):
                yield each.positions, scorer.whole(self._sights, each.frames)[:, :, each.windows]

        for count, moment in enumerate(moments, 1):
            self._held[count - 1] = moment
            while count > longest and count >= slide.start + slide.length:
                yield from score(slide.next())
                self._forget(slide.start - slide.hop)
        if count > longest:
            yield from score(slide.last(count))
        elif count:
            frames = scorer.spec.sampler.test_indices(count)[0]
            yield from score(one_pass(scorer.outline.geometry, frames))

    def _forget(self, before: int) -> None:
        self._held = {number: each for number, each in self._held.items() if number >= before}


class LiveEvents(Iterator[Event]):
    """Yields each segment's start and end as soon as it is certain."""

    def __init__(self, live: LiveScan, feed: Feed, classes: Sequence[str], rules: SegmentRules):
        self.delay_seconds = live.delay_seconds + start_delay_seconds(rules, live.step_seconds)
        """The most video that arrives before an event is given. An end needs `min_seconds` less."""
        self.opening_seconds = live.opening_seconds
        finder = SegmentFinder(classes, rules, track=feed.track)
        self._live, self._events = live, self._find(live, feed, finder)

    def __next__(self) -> Event:
        return replace(next(self._events), unfamiliar=self._live.is_unfamiliar())

    def _find(self, live: LiveScan, feed: Feed, finder: SegmentFinder) -> Iterator[Event]:
        for chunk in live:
            yield from finder.push(chunk)
        yield from finder.finish(feed.seconds)
