"""Scoring many videos, keeping each one's scores, and writing the results as they come."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from vidspan import progress
from vidspan.distributed import VIDEOS_A_TURN, Processes
from vidspan.files import PathLike, replacing
from vidspan.inference.arenas import abreast
from vidspan.inference.classifier import Classifier
from vidspan.inference.followed import Followed
from vidspan.inference.listing import Inputs
from vidspan.inference.results import store
from vidspan.inference.results.tables import TableLayout
from vidspan.inference.results.writer import Writer
from vidspan.inference.scan import Scan
from vidspan.inference.segments import find_segments
from vidspan.labels.labelled import Key, LabelledVideo
from vidspan.outputs import checksum_of, clear_abandoned, digest
from vidspan.video.cache import FrameCache
from vidspan.video.decode import content_digest, file_errors, file_state
from vidspan.video.info import VideoError


class Job(NamedTuple):
    row: LabelledVideo
    file: Path
    """Where its scores are kept."""
    key: str


Jobs = Sequence[Job]
"""The arenas of one video."""
Outcome: TypeAlias = "Scan | Followed | bytes | VideoError"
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
        self.results: dict[Key, store.Finished] = {}
        """Also of those that failed."""
        self.failures: list[VideoError] = []

    def fail(self, error: VideoError, origin: str = "") -> None:
        """`origin` is the row of a table."""
        where = f"{origin}: " if origin else ""
        self.failures.append(VideoError(error.path, where + error.problem))
        # A row without a video goes by the table's own path.
        is_table = origin.startswith(f"{error.path.name}, ")
        progress.say(f"Failed: {where}{error.problem if is_table else error}")

    def fail_row(self, row: LabelledVideo, error: VideoError) -> None:
        """The tables get a row that says so."""
        self.fail(error, row.origin)
        self.results[row.key] = store.Finished.without_scores(row)

    def divide(self, rows_of: Callable[[LabelledVideo], list[LabelledVideo]]) -> None:
        """A row for each track. A video that cannot be tracked fails."""
        tracks, rows = dict[Key, list[LabelledVideo]](), self._inputs.rows
        for row in progress.track(rows, "Tracking", len(rows)):
            try:
                tracks[row.key] = rows_of(row)
            except VideoError as error:
                self.fail_row(row, error)
                tracks[row.key] = []
        self._inputs.divide(tracks)
        if self.writer:
            self.writer.claim_files()

    def queue(self, model: Path | None, scoring: str, tracks: PathLike | None) -> list[Jobs]:
        """What is not stored already. Scores are kept beside the results, for a `model` folder.

        They go by a video's name and content, not by where it or the model lies.
        """
        records = self.writer.records if model and self.writer else None
        pending, files, rows, cache = defaultdict(list), set(), self._inputs.rows, FrameCache()
        for row in progress.track(rows, "Opening", len(rows)):
            try:
                state = self._state(row.path, cache if records else None)
                paths = _tracks_checksum(tracks, row.path) if tracks and records else None
            except VideoError as error:
                self.fail_row(row, error)
                continue
            part = row.crop, row.track, row.scored
            what = digest(model and model.name, row.path.name, state, part)
            key = digest(what, scoring, paths)
            files.add(name := f"{what[:16]}-{key[:16]}.scores")  # Windows limits a path's length.
            job = Job(row, (records or self._scratch) / name, key)
            if not self._take(job):
                pending[row.path].append(job)
        if records:
            # Those of the model before it was trained again, or of tracks since corrected.
            videos = {name[:17] for name in files}
            found = (each for each in records.glob("*.scores") if each.name[:17] in videos)
            clear_abandoned(records.parent, (each for each in found if each.name not in files))
        return list(pending.values())

    def _state(self, path: Path, cache: FrameCache | None) -> object:
        if array := self._inputs.arrays.get(path):
            return array.fingerprint()
        state = file_state(path)
        if cache is None:
            return path, state
        with file_errors(path):
            return cache.identity(path) if cache.limit_bytes else content_digest(path)

    def run(self, videos: Sequence[Jobs]) -> None:
        if done := [one for one in self.results.values() if not one.has_failed]:
            count, total = len(done), len(done) + sum(map(len, videos))
            what = "tracks" if self.layout.tracks else "arenas" if self.layout.arenas else "videos"
            progress.say(f"Finished before, so not read again: {count} of {total} {what}.")
            for note in {n: 0 for one in done for n in one.prediction.notes}:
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
                self.fail_row(job.row, scores)
            elif not self._take(job):
                lost = VideoError(job.row.path, "lost its scores to another run. Run this again.")
                self.fail_row(job.row, lost)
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
            done.segments = find_segments(
                done.chunks(), rules, done.seconds, scored, row.arena, row.track
            )
        if row.scored and done.seconds + 0.5 < row.scored[-1][1] < float("inf"):
            progress.say(
                f"{row.origin}: the end is {row.scored[-1][1]:g} s, but {row.path.name} is only "
                f"{done.seconds:.2f} s long, so scoring stops there."
            )
        self.results[row.key] = done
        if self.writer:
            self.writer.add(row.key, done)
        return True


def _tracks_checksum(folder: PathLike, video: Path) -> str | None:
    from vidspan.tracking import tracks_file  # It is slow to import, and most models need none.

    with file_errors(video):
        return checksum_of(file) if (file := tracks_file(folder, video)) else None


def _percents(shares: Iterable[float]) -> Iterator[int]:
    done = 0
    for share in shares:
        while done < int(share * 100):
            done += 1
            yield done
