"""One arena or track of a recording that is being followed, from its pictures to its events."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from vidspan.inference.classifier import Classifier
from vidspan.inference.familiarity import Impression
from vidspan.inference.lens import Moment, picture_of
from vidspan.inference.pooling import RunningPool
from vidspan.inference.results.store import Finished
from vidspan.inference.segments import Event, FoundSegment, SegmentFinder, ended_in, in_order
from vidspan.inference.timeline import Timeline, are_within
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import WHOLE, intersect, subtract
from vidspan.store.spec import SegmentRules
from vidspan.video.clock import frame_position
from vidspan.video.growing import GrowingVideo, Shot
from vidspan.video.info import VideoError, VideoInfo

# The first few frames of any video are unlike a whole one.
_JUDGED_FROM_SECONDS = 1.0


class Followed:
    """Stands for a `Scan`, and tells of its segments as it goes. It takes `seen[place]`.

    As in a file, what lies between two gaps is read as a video of its own. Pictures come in
    chunks of any size, but are taken a window at a time, so no event depends on that size.
    """

    def __init__(
        self,
        classifier: Classifier,
        rules: SegmentRules,
        row: LabelledVideo,
        video: GrowingVideo,
        chunks: Iterable[Sequence[Shot]],
        place: int,
        tell: Callable[[Event], object],
    ) -> None:
        self.row, self.seconds, self.events = row, 0.0, 0
        self.due = 0
        """The windows that it has given, so that the arenas take turns."""
        self.idle = classifier.stream_chunks((), video.info.fps, 1, as_in_files=True)
        """A stream like this one's, which gives its delay."""
        self.notes, self._pool = self.idle.notes, RunningPool(self.idle.pooling)
        self._classifier, self._rules, self._video = classifier, rules, video
        self._chunks, self._place, self._tell = chunks, place, tell
        self._rate = classifier.spec.sampler.fps or video.info.fps
        self._impression = Impression(classifier.spec)
        self._segments: list[FoundSegment] = []
        self._recorded: list[Stretch] = []
        self._finder: SegmentFinder | None = None

    @property
    def info(self) -> VideoInfo:
        return replace(self._video.info, seconds=self._video.seconds)

    @property
    def gaps(self) -> tuple[Stretch, ...]:
        return subtract([(0.0, round(self._video.seconds, 3))], self._recorded)

    def __iter__(self) -> Iterator[Timeline]:
        windows, scored = 0, self.row.scored or WHOLE
        judged_from = scored[0][0] + _JUDGED_FROM_SECONDS
        for since, chunks in groupby(self._chunks, lambda chunk: chunk[0].since):
            self._recorded.append((since, math.inf))
            wanted = intersect(scored, self._recorded[-1:])
            self._finder = SegmentFinder(
                self._classifier.classes, self._rules, wanted, self.row.arena, self.row.track
            )
            for chunk in self._windows(chunks):
                self.seconds = float(chunk.seconds[-1])
                self._take(self._finder.push(chunk), self.seconds >= judged_from)
                chunk = chunk.within(scored)
                if len(chunk.seconds):
                    self._pool.add(chunk.logits.T)
                    windows += len(chunk.seconds)
                self.due += 1
                yield chunk
            until = self._video.end_of_piece(since)
            self._take(self._finder.finish(until), True)
            self._recorded[-1], self._finder = (since, until), None
        if not windows:
            problem = f"ended at {self.info.seconds:.2f} s, with nothing to be scored before then."
            raise VideoError(self.row.path, problem)

    def logits(self) -> np.ndarray:
        return self._pool.result()

    def is_unfamiliar(self) -> bool | None:
        return self._impression.is_unfamiliar()

    def so_far(self, key: str) -> Finished | None:
        """Scored as far as all segments are known, in case the run is killed."""
        known, going = self._finder.so_far() if self._finder else (math.inf, [])
        known = min(known, round(self.seconds, 3)) if self._finder else known
        scored = intersect(self.row.scored or WHOLE, intersect(self._recorded, [(0.0, known)]))
        if not scored:
            return None
        done = Finished.without_scores(self.row, key, self.is_unfamiliar())
        segments = in_order([*self._segments, *going])
        return replace(done, seconds=scored[-1][1], segments=segments, scored=scored)

    def _windows(self, chunks: Iterable[Sequence[Shot]]) -> Iterator[Timeline]:
        """A stream counts its pictures, and this puts its windows on the video's clock."""
        times: list[float] = []
        unseen: deque[Shot] = deque()
        first, scored = 0, self.row.scored or WHOLE

        def pictures() -> Iterator[list[Moment]]:
            for chunk in chunks:
                times.extend(shot.seconds for shot in chunk)
                unseen.extend(chunk)
                yield [shot.seen[self._place] for shot in chunk]

        def see(until: float) -> None:
            while unseen and unseen[0].seconds <= until:
                if are_within(np.array((shot := unseen.popleft()).seconds), scored):
                    self._impression.see(picture_of(shot.seen[self._place]))

        live = self._classifier.stream_chunks(pictures(), self._video.info.fps, 1, as_in_files=True)
        for chunk in live:
            positions = frame_position(chunk.seconds, self._rate) - first
            seconds = np.interp(positions, np.arange(len(times)), times)
            passed = max(int(positions[-1]), 0)
            first, times[:passed] = first + passed, []
            for number, is_scored in enumerate(are_within(seconds, scored)):
                one = slice(number, number + 1)
                see(seconds[number])
                if is_scored:
                    self._impression.add(live.features[:, :, one])
                logits, scores = chunk.logits[one], chunk.scores[one]
                yield replace(chunk, seconds=seconds[one], logits=logits, scores=scores)
        see(math.inf)

    def _take(self, events: Sequence[Event], is_judged: bool) -> None:
        self._segments += ended_in(events)
        self.events += len(events)
        unfamiliar, row = self.is_unfamiliar() if events and is_judged else None, self.row
        for event in events:
            columns = dict(row.columns)
            self._tell(replace(event, columns=columns, unfamiliar=unfamiliar, video=row.path))
