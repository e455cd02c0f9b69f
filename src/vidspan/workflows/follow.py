"""`predict --follow`: scoring a video while it is being written."""

from __future__ import annotations

import signal
import threading
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import Queue

import numpy as np

from vidspan import progress
from vidspan.errors import InputError
from vidspan.inference.answer import Prediction
from vidspan.inference.listing import Inputs
from vidspan.inference.live import LiveScan, end_delay_seconds
from vidspan.inference.pooling import RunningPool
from vidspan.inference.results import store
from vidspan.inference.segments import Event, FoundSegment, SegmentFinder, ended_in, in_order
from vidspan.inference.source import view_for
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.stretches import WHOLE, intersect
from vidspan.video.fit import Orientation, fitter_for
from vidspan.video.growing import GrowingVideo, Pictures
from vidspan.video.info import VideoError, VideoInfo
from vidspan.workflows.batch import Batch, Job, Outcome

_IDLE_SECONDS = 10.0
_REWRITE_SECONDS = 10.0
_CHUNK_FRAMES = 64


@dataclass
class _Followed:
    """One arena's scores, which tell of their segments on the way to their file."""

    row: LabelledVideo
    video: GrowingVideo
    live: LiveScan
    finder: SegmentFinder
    tell: Callable[[Event], object]
    going: dict[str, float] = field(default_factory=dict)
    """When each class that is on began."""
    segments: list[FoundSegment] = field(default_factory=list)
    seconds: float = 0.0

    def __post_init__(self) -> None:
        self.notes, self._pool = self.live.notes, RunningPool(self.live.pooling)

    @property
    def info(self) -> VideoInfo:
        return replace(self.video.info, seconds=self.video.seconds)

    def __iter__(self) -> Iterator[Timeline]:
        windows = 0
        for chunk in self.live:
            self.seconds = float(chunk.seconds[-1])
            self._take(self.finder.push(chunk))
            chunk = chunk.within(self.row.scored or WHOLE)
            if len(chunk.seconds):
                self._pool.add(chunk.logits.T)
                windows += len(chunk.seconds)
            yield chunk
        self._take(self.finder.finish(self.video.seconds))
        if not windows:
            problem = f"ended at {self.video.seconds:.2f} s, with nothing to be scored before then."
            raise VideoError(self.row.path, problem)

    def logits(self) -> np.ndarray:
        return self._pool.result()

    def is_unfamiliar(self) -> None:
        """It is judged from frames spread over the whole video, which are gone by now."""

    def so_far(self, delay_seconds: float) -> store.Finished:
        """Scored only as far as all segments are known, in case the run is killed."""
        row = self.row
        known = round(min([self.seconds - delay_seconds, *self.going.values()]), 3)
        answer = Prediction(row.path, "", {}, (), False).of(row)
        scored = intersect(row.scored or WHOLE, [(0.0, known)]) or ((0.0, 0.0),)
        key = f"{len(self.segments)} {known}"
        return store.Finished(answer, known, key, Path(), 0, in_order(self.segments), scored)

    def _take(self, events: Sequence[Event]) -> None:
        self.segments += ended_in(events)
        for event in events:
            if event.kind == "start":
                self.going[event.label] = event.start_seconds
            else:
                del self.going[event.label]
            self.tell(replace(event, columns=dict(self.row.columns)))


class Follow:
    def __init__(self, idle_seconds: float | None, tell: Callable[[Event], object] | None) -> None:
        self._idle_seconds = _IDLE_SECONDS if idle_seconds is None else idle_seconds
        if not self._idle_seconds >= 0:
            raise InputError(f"--idle-seconds must be a number from 0 up; got {idle_seconds}.")
        self._tell, self._stop = tell or (lambda _: None), threading.Event()

    def run(self, batch: Batch, inputs: Inputs, scratch: Path) -> None:
        paths = {row.path for row in inputs.rows}
        if inputs.arrays:
            raise InputError("`follow` reads a file. For frames as they come, call `events`.")
        if len(paths) > 1:
            raise InputError(f"--follow reads one video, not {len(paths)}. Run it once for each.")
        if not paths:
            return
        with _stopping_at_ctrl_c(self._stop), ExitStack() as opened:
            try:
                video = GrowingVideo(paths.pop(), self._idle_seconds, self._stop)
            except VideoError as error:
                for row in inputs.rows:
                    batch.fail(error, row.origin)
            else:
                opened.enter_context(video)
                if arenas := self._arenas(batch, inputs.rows, video, opened):
                    self._score(batch, arenas, video, scratch)
        batch.write_tables()

    def _arenas(
        self, batch: Batch, rows: Sequence[LabelledVideo], video: GrowingVideo, opened: ExitStack
    ) -> list[_Followed]:
        spec, views = batch.classifier.spec, {}
        for row in rows:
            try:
                view = view_for(spec, row.crop, video.info)
                fitter_for(row.path, view, video.info, Orientation())
                views[row] = view
            except VideoError as error:
                batch.fail(error, row.origin)
        pictures = video.read(list(views.values()), spec.sampler.fps)
        chunks = opened.enter_context(closing(_as_they_come(pictures, self._stop)))
        arenas = []
        for row, own in zip(views, _apart(chunks, len(views)), strict=True):
            live = batch.classifier.stream_chunks(own, video.info.fps, 1, as_in_files=True)
            finder = SegmentFinder(spec.classes, batch.layout.rules, row.scored, row.arena)
            arenas.append(_Followed(row, video, live, finder, self._tell))
        return arenas

    def _score(
        self, batch: Batch, arenas: Sequence[_Followed], video: GrowingVideo, scratch: Path
    ) -> None:
        rules = batch.layout.rules
        # A frame's time on screen is known only when the next has come.
        delay = end_delay_seconds(arenas[0].live, rules) + 1 / video.info.fps
        lag = f"An event is known at most {delay:.2f} s of video after it happens"
        if rules.min_seconds:
            lag += f" (a start {delay + rules.min_seconds:.2f} s)"
        lag += ", plus the time that the recorder holds frames back."
        if opening := arenas[0].live.opening_seconds:
            lag += f" This model reads whole clips, so none comes in the first {opening:.0f} s."
        progress.say(
            f"Following {video.path}. {lag} This ends when the file has not grown for "
            f"{self._idle_seconds:g} s, or at Ctrl-C."
        )
        key = uuid.uuid4().hex  # No file of an earlier run can be taken for this one's.
        jobs = [Job(one.row, scratch / str(number), key) for number, one in enumerate(arenas)]
        outcomes: list[Outcome] = [None] * len(jobs)
        last_end = max((one.row.scored or WHOLE)[-1][1] for one in arenas)
        with ExitStack() as files:
            going = {
                number: files.enter_context(closing(store.save(job.file, key, one, timeline=True)))
                for number, (job, one) in enumerate(zip(jobs, arenas, strict=True))
            }
            written, due = -1, 0.0
            while going:
                for number, saving in list(going.items()):
                    try:
                        next(saving)
                    except (StopIteration, VideoError) as end:
                        outcomes[number] = end if isinstance(end, VideoError) else None
                        del going[number]
                if arenas[0].seconds >= last_end:
                    self._stop.set()
                count, now = sum(len(one.segments) for one in arenas), arenas[0].seconds
                if batch.writer and (count > written or now > due):
                    unsure = delay + rules.min_seconds
                    if batch.writer.write_tables_if_due([one.so_far(unsure) for one in arenas]):
                        written, due = count, now + _REWRITE_SECONDS
        if self._stop.is_set() or video.problem:
            read = [(0.0, round(video.seconds, 3))]
            rows = (replace(j.row, scored=intersect(j.row.scored or WHOLE, read)) for j in jobs)
            jobs = [job._replace(row=row) for job, row in zip(jobs, rows, strict=True)]
        if video.problem:
            batch.fail(VideoError(video.path, video.problem))
        batch.finish(jobs, outcomes)


def _as_they_come(
    pictures: Pictures, stop: threading.Event
) -> Generator[list[list[np.ndarray]], None, None]:
    """Decodes in a thread. A chunk is whatever has come, so scoring speeds up when it is behind."""
    waiting: Queue[list[np.ndarray] | None] = Queue(_CHUNK_FRAMES)

    def decode() -> None:
        try:
            with closing(pictures):
                for each in pictures:
                    waiting.put(each)
        finally:
            waiting.put(None)

    with ThreadPoolExecutor(1, "vidspan-decode") as thread:
        decoding, ended = thread.submit(decode), False
        try:
            while not ended:
                came = [waiting.get() for _ in range(waiting.qsize() or 1)]
                ended = came[-1] is None
                if chunk := [each for each in came if each]:
                    yield chunk
        finally:
            if not ended:
                stop.set()
                while waiting.get():
                    pass
        decoding.result()


def _apart(
    chunks: Iterator[list[list[np.ndarray]]], count: int
) -> list[Iterator[list[np.ndarray]]]:
    """Each arena's own pictures. Unlike `itertools.tee`, this keeps none that have been taken."""
    waiting: list[deque[list[np.ndarray]]] = [deque() for _ in range(count)]

    def own(number: int) -> Iterator[list[np.ndarray]]:
        while waiting[number] or (chunk := next(chunks, None)):
            if not waiting[number]:
                for queue, pictures in zip(waiting, zip(*chunk or (), strict=True), strict=True):
                    queue.append(list(pictures))
            yield waiting[number].popleft()

    return [own(number) for number in range(count)]


@contextmanager
def _stopping_at_ctrl_c(stop: threading.Event) -> Iterator[None]:
    """The first Ctrl-C ends the video there, so that its results are written. A second quits."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        stop.set()

    usual = signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
