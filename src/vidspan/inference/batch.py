"""Scoring many videos, keeping each one's scores, and writing the results as they come."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from vidspan import progress
from vidspan.distributed import VIDEOS_A_TURN, Processes
from vidspan.files import replacing
from vidspan.inference.arenas import abreast
from vidspan.inference.classifier import Classifier
from vidspan.inference.listing import Inputs
from vidspan.inference.results import store
from vidspan.inference.results.tables import TableLayout
from vidspan.inference.results.writer import Writer
from vidspan.inference.scan import Scan
from vidspan.inference.segments import find_segments
from vidspan.labels.labelled import Key, LabelledVideo
from vidspan.outputs import digest
from vidspan.video.decode import file_state
from vidspan.video.info import VideoError


class Job(NamedTuple):
    row: LabelledVideo
    file: Path
    """Where its scores are kept."""
    key: str


Jobs = Sequence[Job]
"""The arenas of one video."""
Outcome = store.Scored | bytes | VideoError
"""A scan whose scores are in their file already, or what that file is to hold."""


class Batch:
    """Of several processes, the first keeps the results, and the others only score."""

    def __init__(
        self,
        classifier: Classifier,
        inputs: Inputs,
        layout: TableLayout,
        processes: Processes,
        scratch: Path,
        timeline: bool,
    ) -> None:
        self.classifier, self.layout, self.timeline = classifier, layout, timeline
        self._inputs, self._processes, self._scratch = inputs, processes, scratch
        self.writer: Writer | None = None
        self.finished: dict[Key, store.Finished] = {}
        self.failures: list[VideoError] = []

    def fail(self, error: VideoError, origin: str = "") -> None:
        """`origin` is the row of a table."""
        where = f"{origin}: " if origin else ""
        self.failures.append(VideoError(error.path, where + error.problem))
        # A row without a video goes by the table's own path.
        is_table = origin.startswith(f"{error.path.name}, ")
        progress.say(f"Failed: {where}{error.problem if is_table else error}")

    def queue(self, file_of: Callable[[LabelledVideo], Path], scoring: str) -> list[Jobs]:
        """What is not stored already."""
        pending = defaultdict(list)
        for row in self._inputs.rows:
            try:
                array = self._inputs.arrays.get(row.path)
                state = array.fingerprint() if array else file_state(row.path)
            except VideoError as error:
                self.fail(error, row.origin)
                continue
            job = Job(row, file_of(row), digest(scoring, row.crop, row.scored, state))
            if not self._take(job):
                pending[row.path].append(job)
        return list(pending.values())

    def run(self, videos: Sequence[Jobs]) -> None:
        if self.finished:
            count, total = len(self.finished), len(self.finished) + sum(map(len, videos))
            what = "arenas" if self.layout.arenas else "videos"
            progress.say(f"Finished before, so not read again: {count} of {total} {what}.")
            for note in {n: 0 for one in self.finished.values() for n in one.prediction.notes}:
                progress.say(f"Note: {note}")
        try:
            with closing(
                self._alone(videos) if self._processes.size == 1 else self._shared(videos)
            ) as shares:
                for _ in progress.track(_percents(shares), "Percent done", 100):
                    pass
        except KeyboardInterrupt:
            self.write_tables()
            raise
        self._processes.lead(self.write_tables)

    def finish(self, jobs: Jobs, outcomes: Sequence[Outcome]) -> None:
        for job, scores in zip(jobs, outcomes, strict=True):
            if isinstance(scores, bytes):
                with replacing(job.file) as file:
                    file.write_bytes(scores)
            if isinstance(scores, VideoError):
                self.fail(scores, job.row.origin)
            elif not self._take(job):
                lost = VideoError(job.row.path, "lost its scores to another run. Run this again.")
                self.fail(lost, job.row.origin)
        if self.writer and self.writer.is_due:
            self.writer.write_tables_now()

    def write_tables(self) -> None:
        if self.writer:
            self.writer.write_tables()

    def _alone(self, videos: Sequence[Jobs]) -> Generator[float, None, None]:
        """Yields the share of the work that is done."""
        with closing(self._scans(videos)) as opened:
            for number, (jobs, scans) in enumerate(zip(videos, opened, strict=True)):
                for share in self._save(jobs, scans):
                    yield (number + share) / len(videos)
                self.finish(jobs, scans)
                yield (number + 1) / len(videos)

    def _shared(self, videos: Sequence[Jobs]) -> Generator[float, None, None]:
        scored = self._processes.share(videos, self._scores, VIDEOS_A_TURN)
        for number, outcomes in enumerate(scored):
            self._processes.lead(partial(self.finish, videos[number], outcomes))
            yield (number + 1) / len(videos)

    def _scores(self, videos: Sequence[Jobs]) -> Iterator[list[Outcome]]:
        with closing(self._scans(videos)) as opened:
            for jobs, scans in zip(videos, opened, strict=True):
                apart = [job._replace(file=self._scratch / str(n)) for n, job in enumerate(jobs)]
                deque(self._save(apart, scans), maxlen=0)
                yield [
                    scan if isinstance(scan, VideoError) else job.file.read_bytes()
                    for job, scan in zip(apart, scans, strict=True)
                ]

    def _scans(self, videos: Sequence[Jobs]) -> Generator[list[Scan | VideoError], None, None]:
        arrays = self._inputs.arrays
        rows = (([job.row for job in jobs], arrays.get(jobs[0].row.path)) for jobs in videos)
        return self.classifier.arena_scans(rows, timeline=self.timeline)

    def _save(self, jobs: Jobs, scans: list[Scan | VideoError]) -> Iterator[float]:
        """Yields how far the video has come. A scan that fails is replaced by its error."""

        def save(number: int, scan: Scan) -> Generator[float, None, None]:
            return store.save(jobs[number].file, jobs[number].key, scan, timeline=self.timeline)

        return abreast(scans, save)

    def _take(self, job: Job) -> bool:
        """Whether the row's scores are stored. If so, its results follow from them."""
        row = job.row
        done = store.recall(job.file, job.key, row, self.classifier.spec)
        if done is None or (self.timeline and not done.windows):
            return False
        if self.timeline:
            rules, scored = self.layout.rules, done.scored
            done.segments = find_segments(done.chunks(), rules, done.seconds, scored, row.arena)
        if row.scored and done.seconds + 0.5 < row.scored[-1][1] < float("inf"):
            progress.say(
                f"{row.origin}: the end is {row.scored[-1][1]:g} s, but {row.path.name} is only "
                f"{done.seconds:.2f} s long, so scoring stops there."
            )
        self.finished[row.key] = done
        if self.writer:
            self.writer.add(row.key, done)
        return True


def _percents(shares: Iterable[float]) -> Iterator[int]:
    done = 0
    for share in shares:
        while done < int(share * 100):
            done += 1
            yield done
