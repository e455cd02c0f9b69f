"""How well a model labels a data set."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from statistics import fmean

from vidspan import progress
from vidspan.datasets.checks import outside_video
from vidspan.distributed import VIDEOS_A_TURN, Processes, join
from vidspan.errors import InputError
from vidspan.evaluation.metrics import METRICS
from vidspan.evaluation.report import Evaluation, Failure, Outcome
from vidspan.evaluation.report_files import GROUP_FILES, REPORT_FILES, write_report
from vidspan.evaluation.scorecard import Scorecard
from vidspan.evaluation.selection import choose_for
from vidspan.files import PathLike
from vidspan.inference.arenas import abreast
from vidspan.inference.classifier import Classifier, at_video_fps
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, has_segments, values_of
from vidspan.labels.readers import Labels, ReadOptions, read_labels
from vidspan.outputs import ResultFolder, was_written
from vidspan.store.folder import read_folder
from vidspan.store.records import TrainingRecord
from vidspan.video.cache import FrameCache
from vidspan.video.info import VideoError, VideoInfo
from vidspan.wording import some_names

_DEFAULT_READ = ReadOptions()


def evaluate(
    model: PathLike | Classifier,
    data: Labels,
    *,
    split: str | None = None,
    out: PathLike | None = None,
    read: ReadOptions = _DEFAULT_READ,
    device: str | None = None,
    precision: str | None = "auto",
    overwrite: bool = False,
    by: str | None = None,
    one_arena: bool = False,
    tracks: PathLike | None = None,
) -> Evaluation:
    """Score a model on `split` of the data: by default `test`, else `val`, else `all` videos.

    The folder `out` gets every prediction, the confusion matrix and the figures. A video that
    cannot be read is named in `problems`, and counts as wrong. Files in `out` that
    no evaluation wrote, or that were edited since, need `overwrite`. `by` names a column of the
    labels: each of its values is scored, and the interval is over them. Training videos and
    their copies are left out, unless `split` is `train` or `all`. A model that was trained on
    arenas takes a video without a crop only if it is said to show `one_arena`. `tracks` is the
    folder of the tracks that the labels name.
    """
    processes = join(model._model.device if isinstance(model, Classifier) else device)
    report, files = None, REPORT_FILES + (GROUP_FILES if by else ())
    if out is not None:
        report = processes.lead(lambda: ResultFolder(Path(out), overwrite, files, kind="evaluate"))
    if not isinstance(model, Classifier):
        stored = read_folder(model)
        model = Classifier(stored, stored.description.spec, device, precision, FrameCache())
    clashes: list[str] = []
    model = at_video_fps(model, read.video_fps).with_tracks(tracks)
    read = replace(read, video_fps=model.spec.view.video_fps)
    every = read_labels(data, read, classes=model.classes, warnings=clashes)
    chosen = choose_for(every, split, model.spec, one_arena)
    videos, notes = chosen.videos, chosen.notes + clashes
    groups = [video.group for video in videos] if by is None else values_of(videos, by)
    for note in notes:
        progress.say(f"Note: {note}")
    if len({tuple(names) for names in processes.each(lambda: [v.name for v in videos])}) > 1:
        raise InputError("The processes do not all find the same videos.")

    card = Scorecard(model.classes, model.spec.multi_label, model.spec.segment_rules)
    misplaced = _fill(card, model, videos, groups, processes)
    later = []
    if misplaced:
        later.append(f"Only labels within a video's scored time count: {some_names(misplaced)}.")
    result = card.result(chosen.split, notes + later, by)
    problems = [*result.problems, *chosen.left_out]
    seen = [*chosen.copies, *chosen.trained_on]
    result = replace(result, trained_on=seen, copies=chosen.copies, problems=problems)
    result = replace(result, estimate=_expected(model.spec.training, result))
    for note in result.notes[len(notes) :]:
        progress.say(f"Note: {note}")
    if report is not None:
        processes.lead(lambda: _write(report, result))
    return result


def _expected(facts: TrainingRecord, result: Evaluation) -> float | None:
    """Rare classes are the hard ones, and a test that lacks them would look better for that."""
    if facts.estimate is None or facts.metric != result.metric:
        return None
    if not METRICS[result.metric].by_class:
        return facts.estimate.score
    names = [name for name, each in result.per_class.items() if each.videos]
    scores = [facts.estimate.per_class[name] for name in names if name in facts.estimate.per_class]
    return fmean(scores) if names and len(scores) == len(names) else None


def _fill(
    card: Scorecard,
    model: Classifier,
    videos: Sequence[LabelledVideo],
    groups: Sequence[str | None],
    processes: Processes,
) -> list[str]:
    """Scores every video, and says what is wrong with segments that do not fit theirs."""
    misplaced: list[str] = []
    failures = []
    timelines = has_segments(videos)
    scored = processes.share(videos, lambda part: _score(model, part, timelines), VIDEOS_A_TURN)
    with closing(scored):
        tracked = progress.track(scored, "Evaluating", len(videos))
        for (outcome, timed), video, group in zip(tracked, videos, groups, strict=True):
            card.add(video, outcome, timed, group)
            if timed:
                misplaced += (each.problem for each in outside_video(video, timed[1]))
            if isinstance(outcome, VideoError):
                failures.append(Failure.of(video, outcome.problem))
    if len(failures) == len(videos):
        raise InputError(f"No video to evaluate on can be read. The first is {failures[0]}")
    return misplaced


def _score(
    model: Classifier, videos: Sequence[LabelledVideo], timed: bool
) -> Iterator[tuple[Outcome, tuple[Timeline, VideoInfo] | None]]:
    files = [[*rows] for _, rows in groupby(videos, lambda video: video.path)]
    with closing(model.arena_scans(((rows, None) for rows in files), timeline=timed)) as opened:
        for rows, scans in zip(files, opened, strict=True):
            chunks: list[list[Timeline]] = [[] for _ in rows]
            for number, chunk in abreast(scans, lambda n, scan: ((n, each) for each in scan)):
                if timed:
                    chunks[number].append(chunk)
            for video, scan, read in zip(rows, scans, chunks, strict=True):
                try:
                    if isinstance(scan, VideoError):
                        raise scan
                    has_times = timed and video.segments is not None
                    yield scan.prediction(), (scan.timeline(read), scan.info) if has_times else None
                except VideoError as error:
                    # A copy, since the traceback holds frames.
                    yield VideoError(video.path, error.problem), None


def _write(folder: ResultFolder, result: Evaluation) -> None:
    write_report(folder, result)
    names = [*GROUP_FILES] * (not result.by) + ["steps.png"] * (not result.steps)
    paths = [folder.folder / name for name in names]
    if old := [str(path) for path in paths if path.exists() and was_written(path)]:
        progress.say(f"Kept from an earlier run, and not updated: {', '.join(old)}.")
