"""`predict --follow`: scoring a video while it is being written."""

from __future__ import annotations

import signal
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from queue import Empty, Queue

import av

from vidspan import progress
from vidspan.errors import InputError
from vidspan.inference.arenas import abreast
from vidspan.inference.batch import Batch, Job
from vidspan.inference.classifier import Classifier
from vidspan.inference.followed import Followed
from vidspan.inference.lens import Lens, Moment
from vidspan.inference.listing import Inputs
from vidspan.inference.results import store
from vidspan.inference.segments import Event, end_delay_seconds, start_delay_seconds
from vidspan.inference.source import view_for
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.stretches import WHOLE, intersect
from vidspan.video.fit import Orientation, fitter_for
from vidspan.video.growing import GrowingVideo, Shot, Shots
from vidspan.video.info import VideoError, VideoInfo
from vidspan.video.tail import Tail

_REWRITE_SECONDS = 1.0
_WAIT_SECONDS = 0.1
_CHUNK_FRAMES = 64


class Follow:
    """Each file that the recorder writes is a video of its own, with its own clock."""

    def __init__(self, idle_seconds: float | None, tell: Callable[[Event], object] | None) -> None:
        if idle_seconds is not None and not idle_seconds >= 0:
            raise InputError(f"--idle-seconds must be a number from 0 up; got {idle_seconds}.")
        self._idle_seconds, self._tell = idle_seconds, tell or (lambda _: None)
        self._stop, self._files = threading.Event(), 0

    @staticmethod
    def rows(classifier: Classifier, row: LabelledVideo) -> list[LabelledVideo]:
        """One for each track that a stream will give. Raises `VideoError`."""
        names = Lens(classifier.spec, row.crop, classifier.subjects, 1).names
        if row.track and names != [None] and row.track not in names:
            raise VideoError(row.path, f"has no track {row.track!r}: a live video's are numbered.")
        return [row] if row.track else [replace(row, track=name) for name in names]

    def run(self, batch: Batch, inputs: Inputs, scratch: Path) -> None:
        rows = [*inputs.rows]
        if inputs.arrays:
            raise InputError("`follow` reads a file. For frames as they come, call `events`.")
        if (count := len({row.path for row in rows})) > 1:
            raise InputError(f"--follow reads one video, not {count}. Run it once for each.")
        with _stopping_at_signals(self._stop):
            while rows:
                rows = self._follow(batch, inputs, rows, scratch)
            batch.write_tables()

    def _follow(
        self, batch: Batch, inputs: Inputs, rows: list[LabelledVideo], scratch: Path
    ) -> list[LabelledVideo]:
        """Scores one file. Gives the rows of the next, if the recorder goes on."""
        path, tail, seconds = rows[0].path, None, 0.0
        with ExitStack() as opened:
            try:
                tail = Tail(path, self._idle_seconds, self._stop, in_series=self._files > 0)
                opened.callback(tail.close)
                video = opened.enter_context(GrowingVideo(tail, batch.classifier.spec.view))
            except VideoError as error:
                # Nothing is lost in a file that had only just been begun.
                if not ((tail and tail.is_overwritten) or (self._files and self._stop.is_set())):
                    for row in rows:
                        batch.fail_row(row, error)
            else:
                jobs, outcomes = self._score(batch, rows, video, scratch)
                seconds, read = video.seconds, [(0.0, round(video.seconds, 3))]
                if (moved := tail.where()) != path:
                    progress.say(f"{path} is now {moved}, and the results give that name.")
                    inputs.remove(rows)
                for number, job in enumerate(jobs):
                    scored = intersect(job.row.scored or WHOLE, read)
                    jobs[number] = job._replace(row=replace(job.row, path=moved, scored=scored))
                    inputs.add(jobs[number].row, moved.stem)
                if video.problem:
                    batch.fail(VideoError(moved, video.problem))
                batch.finish(jobs, outcomes)
        if self._stop.is_set() or not (tail and tail.successor):
            return []
        self._files += 1
        if batch.writer:
            batch.writer.write_tables_now()
        how = f"started {path} again" if tail.successor == path else f"gone on to {tail.successor}"
        progress.say(f"The recorder has {how}. That is another video, whose clock starts at 0.")
        later = [_after(replace(row, path=tail.successor), seconds) for row in rows]
        return [inputs.add(row, row.path.stem) for row in later if row.scored != ()]

    def _score(
        self, batch: Batch, rows: Sequence[LabelledVideo], video: GrowingVideo, scratch: Path
    ) -> tuple[list[Job], list[Followed | VideoError]]:
        classifier, fitting, info = batch.classifier, [], video.info
        for row in rows:
            try:
                fitter_for(row.path, view_for(classifier.spec, row.crop, info), info, Orientation())
                fitting.append(row)
            except VideoError as error:
                batch.fail_row(row, error)
        if not (rows := fitting):
            return [], []
        key = uuid.uuid4().hex  # No file of an earlier run can be taken for this one's.
        jobs = [Job(row, scratch / f"{key}-{number}", key) for number, row in enumerate(rows)]
        last_end = max((row.scored or WHOLE)[-1][1] for row in rows)
        tables = _Tables(batch, key)
        shots = video.read(_looker(classifier, rows, info), classifier.spec.sampler.fps)

        def save(number: int, arena: Followed) -> Generator[float, None, None]:
            return store.save(jobs[number].file, key, arena, timeline=True)

        with closing(_as_they_come(shots, self._stop, tables.update)) as chunks:
            arenas = tables.arenas = [
                Followed(classifier, batch.layout.rules, row, video, feed, number, self._tell)
                for number, (row, feed) in enumerate(
                    zip(rows, _apart(chunks, len(rows)), strict=True)
                )
            ]
            if not self._files:
                self._announce(batch, arenas[0], video)
            outcomes: list[Followed | VideoError] = [*arenas]
            with closing(abreast(outcomes, save)) as saving:
                for _ in saving:
                    if arenas[0].seconds >= last_end:
                        self._stop.set()
                    tables.update()
        return jobs, outcomes

    def _announce(self, batch: Batch, arena: Followed, video: GrowingVideo) -> None:
        rules = batch.layout.rules
        # A frame's time on screen is known only when the next has come.
        scoring, step = arena.idle.delay_seconds + 1 / video.info.fps, arena.idle.step_seconds
        ends, starts = (scoring + f(rules, step) for f in (end_delay_seconds, start_delay_seconds))
        lag = f"An event is known at most {ends:.2f} s of video after it happens"
        lag += f" (a start {starts:.2f} s)" * (starts > ends)
        lag += ", plus the time that the recorder holds frames back."
        if opening := arena.idle.opening_seconds:
            lag += f" This model reads whole clips, so none comes in the first {opening:.0f} s."
        end = "the recorder has stopped"
        if self._idle_seconds is not None:
            end = f"the file has not grown for {self._idle_seconds:g} s"
        progress.say(f"Following {video.path}. {lag} This ends when {end}, or at Ctrl-C.")


class _Tables:
    """Writes what is known at each event, and otherwise about once a second."""

    def __init__(self, batch: Batch, key: str) -> None:
        self.arenas: Sequence[Followed] = ()
        self._writer, self._key = batch.writer, key
        self._events, self._seconds, self._due = 0, 0.0, 0.0

    def update(self) -> None:
        events = sum(one.events for one in self.arenas)
        seconds = sum(one.seconds for one in self.arenas)
        is_due = events > self._events or (seconds > self._seconds and time.monotonic() > self._due)
        if not (self._writer and self._writer.is_due and is_due):
            return
        so_far = {one.row.key: done for one in self.arenas if (done := one.so_far(self._key))}
        if not so_far or self._writer.write_tables_now(so_far):
            self._events, self._seconds = events, seconds
            self._due = time.monotonic() + _REWRITE_SECONDS


def _looker(
    classifier: Classifier, rows: Sequence[LabelledVideo], info: VideoInfo
) -> Callable[[av.VideoFrame], list[Moment]]:
    """What each row reads of a frame. The tracks of one arena share its tracker."""
    spec, crops = classifier.spec, {row.crop for row in rows}
    rate = spec.sampler.fps or info.fps
    lenses = {crop: Lens(spec, crop, classifier.subjects, rate) for crop in crops}

    def look(frame: av.VideoFrame) -> list[Moment]:
        seen = {crop: lens(frame, (info.width, info.height)) for crop, lens in lenses.items()}
        return [seen[row.crop][None if None in seen[row.crop] else row.track] for row in rows]

    return look


def _after(row: LabelledVideo, seconds: float) -> LabelledVideo:
    """A recordings table's times run on from one file into the next."""
    if row.scored is None:
        return row
    shifted = ((start - seconds, end - seconds) for start, end in row.scored)
    return replace(row, scored=intersect(shifted, WHOLE))


def _as_they_come(
    shots: Shots, stop: threading.Event, meanwhile: Callable[[], object]
) -> Generator[list[Shot], None, None]:
    """Decodes in a thread. A chunk is whatever has come, so scoring speeds up when it is behind.

    No chunk spans a gap. `meanwhile` is called now and then while nothing comes.
    """
    waiting: Queue[Shot | None] = Queue(_CHUNK_FRAMES)

    def decode() -> None:
        try:
            with closing(shots):
                for each in shots:
                    waiting.put(each)
        finally:
            waiting.put(None)

    with ThreadPoolExecutor(1, "vidspan-decode") as thread:
        decoding, ended = thread.submit(decode), False
        try:
            while not ended:
                try:
                    came = [waiting.get(timeout=_WAIT_SECONDS) for _ in range(waiting.qsize() or 1)]
                except Empty:
                    meanwhile()
                    continue
                ended = came[-1] is None
                for _, chunk in groupby(filter(None, came), lambda shot: shot.since):
                    yield list(chunk)
        finally:
            if not ended:
                stop.set()
                while waiting.get():
                    pass
        decoding.result()


def _apart(chunks: Iterator[list[Shot]], count: int) -> list[Iterator[list[Shot]]]:
    """The same chunks for each arena. Unlike `itertools.tee`, this keeps none that all have had."""
    queues: list[deque[list[Shot]]] = [deque() for _ in range(count)]

    def feed(waiting: deque[list[Shot]]) -> Iterator[list[Shot]]:
        while True:
            if not waiting:
                if (chunk := next(chunks, None)) is None:
                    return
                for queue in queues:
                    queue.append(chunk)
            yield waiting.popleft()

    return [feed(queue) for queue in queues]


@contextmanager
def _stopping_at_signals(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C or SIGTERM ends the video, so that its results are written. A second one quits."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        restore()
        stop.set()

    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number in usual:
        signal.signal(number, handle)
    try:
        yield
    finally:
        restore()
