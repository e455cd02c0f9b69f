"""Labelling many videos, and writing what happens when in each."""

from __future__ import annotations

import json
import math
import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from vidspan import progress
from vidspan.data.labelled import LabelledVideo
from vidspan.data.readers.locate import absolute
from vidspan.distributed import VIDEOS_A_TURN, Processes, join
from vidspan.errors import InputError
from vidspan.files import PathLike, replacing
from vidspan.inference.answer import Prediction
from vidspan.inference.classifier import Classifier, load
from vidspan.inference.listing import list_videos
from vidspan.inference.results import store
from vidspan.inference.results.writer import Layout, Writer
from vidspan.inference.scan import Scan
from vidspan.inference.segments import FoundSegment, find_segments
from vidspan.outputs import digest
from vidspan.store.folder import DESCRIPTION_FILE
from vidspan.video.decode import fingerprint
from vidspan.video.info import VideoError
from vidspan.video.rate import assuming
from vidspan.video.view import Crop

_SHORTEST_BIN_SECONDS = 0.1
_NAMED = 6


@dataclass(frozen=True)
class PredictResult:
    predictions: list[Prediction] = field(default_factory=list)
    """One for each readable video, in the order given."""
    segments: dict[Path, list[FoundSegment]] = field(default_factory=dict)
    """By video. Empty unless the model was trained on segments or an option concerns time."""
    failed: dict[Path, str] = field(default_factory=dict)
    """What is wrong with each of the others."""


def predict(
    model: PathLike,
    videos: PathLike | Iterable[PathLike],
    *,
    csv: PathLike | None = None,
    timeline: PathLike | None = None,
    segments: PathLike | None = None,
    summary: PathLike | None = None,
    bin_seconds: float | None = None,
    subtitles: PathLike | None = None,
    picture: PathLike | None = None,
    min_seconds: float | None = None,
    exclusive: bool | None = None,
    crop: str | Crop | None = None,
    overwrite: bool = False,
    video_fps: float | None = None,
    device: str | None = None,
    precision: str | None = "auto",
) -> PredictResult:
    """Label videos and folders of videos. A broken one is named, and the rest go on.

    `csv`, `timeline`, `segments` and `summary` are tables to write. `subtitles` and `picture` are
    folders, or files for a single video. `min_seconds`, `exclusive` and `crop` default to the
    model's own. Scores are kept beside the results, so a second run reads only new or changed
    videos. A file that `predict` did not write, or that was edited since, needs `overwrite`.
    `video_fps` is the rate of videos that state none.
    """
    given = {"segments": segments, "summary": summary, "timeline": timeline, "csv": csv}
    given |= {"subtitles": subtitles, "picture": picture}
    wanted = {option: Path(path) for option, path in given.items() if path is not None}
    _check_seconds(min_seconds, bin_seconds, "summary" in wanted)
    crop = Crop.parse(crop) if isinstance(crop, str) else crop
    names = [videos] if isinstance(videos, str | os.PathLike) else list(videos)
    if not names:
        raise InputError("There are no videos to label. Give files or folders.")
    processes = join(device)
    classifier = load(model, device=device, precision=precision)
    stems, unlisted = processes.lead(lambda: list_videos(map(Path, names)))

    spec = classifier.spec
    rules = spec.segment_rules
    rules = rules if min_seconds is None else replace(rules, min_seconds=min_seconds)
    rules = rules if exclusive is None else replace(rules, exclusive=exclusive)
    layout = Layout(spec.classes, rules, crop, bin_seconds)
    timed = bool(wanted.keys() - {"csv"}) or (min_seconds, exclusive) != (None, None)
    scoring = digest(_identity(Path(model)), crop, classifier.precision)

    with TemporaryDirectory() as scratch, assuming(video_fps):
        batch = _Batch(classifier, layout, processes, Path(scratch), timed or spec.from_segments)

        def prepare() -> list[_Job]:
            if wanted:
                batch.writer = Writer(wanted, stems, layout, overwrite)
            records = (batch.writer and batch.writer.records) or Path(scratch)
            for error in unlisted:
                batch.fail(error)
            for video in stems:
                # Named so that a model trained again, or a video filmed again, frees old scores.
                name = digest(str(absolute(Path(model))), str(absolute(video)), crop)
                batch.queue(video, records / f"{name}.scores", scoring)
            return batch.pending

        batch.run(processes.lead(prepare))
    done = [batch.finished[video] for video in stems if video in batch.finished]
    return processes.agree(
        PredictResult(
            [one.prediction for one in done],
            {one.prediction.video: one.segments for one in done if batch.timeline},
            batch.failed,
        )
    )


class _Job(NamedTuple):
    video: Path
    file: Path
    key: str


class _Batch:
    """Of several processes, the first keeps the results, and the others only score."""

    def __init__(
        self,
        classifier: Classifier,
        layout: Layout,
        processes: Processes,
        scratch: Path,
        timeline: bool,
    ) -> None:
        self._classifier, self._layout, self._processes = classifier, layout, processes
        self._scratch = scratch / "scores"
        self.writer: Writer | None = None
        self.pending: list[_Job] = []
        self.timeline = timeline
        self.finished: dict[Path, store.Finished] = {}
        self.failed: dict[Path, str] = {}

    def fail(self, error: VideoError) -> None:
        self.failed[error.path] = error.problem
        progress.say(f"Failed: {error}")

    def queue(self, video: Path, file: Path, scoring: str) -> None:
        try:
            key = digest(scoring, fingerprint(video))
        except VideoError as error:
            self.fail(error)
            return
        if not self._take(video, file, key):
            self.pending.append(_Job(video, file, key))

    def run(self, jobs: Sequence[_Job]) -> None:
        if self.finished:
            count, total = len(self.finished), len(self.finished) + len(jobs)
            progress.say(f"Finished before, so not read again: {count} of {total} videos.")
            for note in {n: 0 for one in self.finished.values() for n in one.prediction.notes}:
                progress.say(f"Note: {note}")
        try:
            with closing(
                self._alone(jobs) if self._processes.size == 1 else self._shared(jobs)
            ) as shares:
                for _ in progress.track(_percents(shares), "Percent done", 100):
                    pass
        except KeyboardInterrupt:
            self._write_tables()
            raise
        self._processes.lead(self._write_tables)

    def _write_tables(self) -> None:
        if self.writer:
            self.writer.write_tables()
            if old := self.writer.left_over():
                more = f" and {len(old) - _NAMED} more" if len(old) > _NAMED else ""
                names = ", ".join(map(str, old[:_NAMED]))
                progress.say(f"Kept from an earlier run, and not updated: {names}{more}.")

    def _alone(self, jobs: Sequence[_Job]) -> Generator[float, None, None]:
        """Yields the share of the work that is done."""
        with closing(self._scans(jobs)) as scans:
            for number, (job, scan) in enumerate(zip(jobs, scans, strict=True)):
                try:
                    for share in self._save(job.file, job.key, scan):
                        yield (number + share) / len(jobs)
                    self._finish(job, None)
                except VideoError as error:
                    self._finish(job, error)
                yield (number + 1) / len(jobs)

    def _shared(self, jobs: Sequence[_Job]) -> Generator[float, None, None]:
        for number, scores in enumerate(self._processes.share(jobs, self._scores, VIDEOS_A_TURN)):
            self._processes.lead(partial(self._finish, jobs[number], scores))
            yield (number + 1) / len(jobs)

    def _scores(self, jobs: Sequence[_Job]) -> Iterator[bytes | VideoError]:
        with closing(self._scans(jobs)) as scans:
            for job, scan in zip(jobs, scans, strict=True):
                try:
                    deque(self._save(self._scratch, job.key, scan), maxlen=0)
                    yield self._scratch.read_bytes()
                except VideoError as error:
                    yield error

    def _scans(self, jobs: Sequence[_Job]) -> Generator[Scan | VideoError, None, None]:
        videos = (LabelledVideo(job.video, (), crop=self._layout.crop) for job in jobs)
        return self._classifier.scans(videos, timeline=self.timeline)

    def _save(self, file: Path, key: str, scan: Scan | VideoError) -> Iterator[float]:
        if isinstance(scan, VideoError):
            raise scan
        with closing(store.save(file, key, scan, timeline=self.timeline)) as times:
            for seconds in times:
                yield seconds / scan.info.seconds

    def _finish(self, job: _Job, scores: bytes | VideoError | None) -> None:
        """None means that the scores are in their file already."""
        if isinstance(scores, bytes):
            with replacing(job.file) as file:
                file.write_bytes(scores)
        if isinstance(scores, VideoError):
            self.fail(scores)
        elif not self._take(*job):
            self.fail(VideoError(job.video, "lost its scores to another run. Run this again."))
        if self.writer:
            self.writer.write_tables_if_due()

    def _take(self, video: Path, file: Path, key: str) -> bool:
        """Whether the video's scores are stored. If so, its results follow from them."""
        done = store.recall(file, key, video, self._classifier.spec)
        if done is None or (self.timeline and not done.windows):
            return False
        if self.timeline:
            done.segments = find_segments(done.chunks(), self._layout.rules, done.seconds)
        self.finished[video] = done
        if self.writer:
            self.writer.add(done)
        return True


def _check_seconds(min_seconds: float | None, bin_seconds: float | None, summary: bool) -> None:
    if min_seconds is not None and not 0 <= min_seconds < math.inf:
        raise InputError(f"--min-seconds must be a number from 0 up; got {min_seconds}.")
    if bin_seconds is not None and not summary:
        raise InputError("--bin-seconds divides the summary. Add --summary FILE.csv.")
    if bin_seconds is not None and not _SHORTEST_BIN_SECONDS <= bin_seconds < math.inf:
        raise InputError(
            f"--bin-seconds must be a number from {_SHORTEST_BIN_SECONDS} up; got {bin_seconds}."
        )


def _identity(model: Path) -> Sequence[object]:
    """What the scores depend on. The description includes the checksum of the weights."""
    folder = model if model.is_dir() else model.parent
    description = json.loads((folder / DESCRIPTION_FILE).read_bytes())
    kept = sorted(description.keys() - {"segment_rules", "training"})
    return version("vidspan"), [(name, description[name]) for name in kept]


def _percents(shares: Iterable[float]) -> Iterator[int]:
    done = 0
    for share in shares:
        while done < int(share * 100):
            done += 1
            yield done
