"""How well a model labels a data set."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from vidspan import progress
from vidspan.data.checks import outside_video
from vidspan.data.labelled import LabelledVideo, has_segments
from vidspan.data.readers import ReadOptions, read_labels
from vidspan.distributed import VIDEOS_A_TURN, Processes, join
from vidspan.engines.loading import read_model
from vidspan.errors import InputError
from vidspan.evaluation.figures import figures, video_confusion
from vidspan.evaluation.frame_metrics import FrameMetrics
from vidspan.evaluation.intervals import Bootstrap
from vidspan.evaluation.report import REPORT_FILES, Evaluation, Outcome, write_report
from vidspan.evaluation.selection import (
    choose_split,
    some_names,
    unknown_labels,
    unknown_note,
    with_scored_labels,
)
from vidspan.files import PathLike
from vidspan.inference.answer import Prediction
from vidspan.inference.classifier import Classifier
from vidspan.inference.timeline import Timeline
from vidspan.outputs import ResultFolder
from vidspan.video.cache import FrameCache
from vidspan.video.info import VideoError, VideoInfo
from vidspan.video.rate import assuming

_DEFAULT_READ = ReadOptions()
_FEW_GROUPS = 10


def evaluate(
    model: PathLike | Classifier,
    data: PathLike | Sequence[LabelledVideo],
    *,
    split: str | None = None,
    out: PathLike | None = None,
    read: ReadOptions = _DEFAULT_READ,
    device: str | None = None,
    precision: str | None = "auto",
    overwrite: bool = False,
) -> Evaluation:
    """Score a model on `split` of the data: by default `test`, else `val`, else `all` videos.

    The folder `out` gets every prediction, the confusion matrix and the figures. A video that
    cannot be read is named in `problems`, and counts as wrong. Files in `out` that
    no evaluation wrote, or that were edited since, need `overwrite`.
    """
    processes = join(model._model.device if isinstance(model, Classifier) else device)
    report = None
    if out is not None:
        report = processes.lead(lambda: ResultFolder(Path(out), overwrite, REPORT_FILES))
    if not isinstance(model, Classifier):
        model = Classifier(*read_model(model), device, precision, FrameCache())
    every = read_labels(data, read) if isinstance(data, str | os.PathLike) else list(data)
    split, videos, notes = choose_split(every, split)
    videos = [with_scored_labels(video) for video in videos]
    strangers = unknown_labels(videos, model.classes)
    if strangers:
        notes.append(unknown_note(strangers, model.classes))
    groups, group_count = _groups(videos)
    bootstrap = Bootstrap(groups)
    if 1 < bootstrap.size < _FEW_GROUPS:
        notes.append(
            f"The interval rests on only {bootstrap.size} {'groups' if group_count else 'videos'}, "
            "so the real doubt may be greater."
        )
    for note in notes:
        progress.say(f"Note: {note}")
    if len({tuple(own) for own in processes.each(lambda: [v.path.name for v in videos])}) > 1:
        raise InputError("The processes do not all find the same videos.")

    frames = FrameMetrics(model.spec, bootstrap) if has_segments(videos) else None
    with assuming(read.video_fps):
        outcomes, misplaced = _predict(model, videos, frames, processes)
    if not any(isinstance(outcome, Prediction) for outcome in outcomes):
        raise InputError(f"No video to evaluate on can be read. The first is {outcomes[0]}")
    if misplaced:
        notes.append(f"Only labels within a video's scored time count: {some_names(misplaced)}.")
        progress.say(f"Note: {notes[-1]}")
    notes += dict.fromkeys(n for o in outcomes if isinstance(o, Prediction) for n in o.notes)
    result = figures(
        model.spec,
        videos,
        outcomes,
        bootstrap,
        frames,
        split=split,
        groups=group_count,
        unknown_labels=strangers,
        notes=notes,
    )
    if report is not None:
        confusion = frames.confusion if frames else video_confusion(model.classes, videos, outcomes)
        processes.lead(lambda: write_report(report, result, videos, outcomes, confusion))
    return result


def _groups(videos: Sequence[LabelledVideo]) -> tuple[list[Hashable], int | None]:
    """What is resampled together, and the number of groups if they are the data's own."""
    groups: list[Hashable] = [video.group or number for number, video in enumerate(videos)]
    count = len(set(groups))
    if count > 1 and any(video.group for video in videos):
        return groups, count
    return list(range(len(videos))), None


def _score(
    model: Classifier, videos: Sequence[LabelledVideo], timed: bool
) -> Iterator[tuple[Outcome, tuple[Timeline, VideoInfo] | None]]:
    with closing(model.scans(videos, timeline=timed)) as scans:
        for video, scan in zip(videos, scans, strict=True):
            try:
                if isinstance(scan, VideoError):
                    raise scan
                own = (scan.timeline(), scan.info) if timed and video.segments is not None else None
                yield scan.prediction(), own
            except VideoError as error:
                # A copy, since the traceback holds frames.
                yield VideoError(video.path, error.problem), None


def _predict(
    model: Classifier,
    videos: Sequence[LabelledVideo],
    frames: FrameMetrics | None,
    processes: Processes,
) -> tuple[list[Outcome], list[str]]:
    """Each video's outcome, and what is wrong with segments that do not fit their video."""
    outcomes: list[Outcome] = []
    misplaced: list[str] = []
    scored = processes.share(
        videos, lambda own: _score(model, own, frames is not None), VIDEOS_A_TURN
    )
    with closing(scored):
        for number, (outcome, timed) in enumerate(
            progress.track(scored, "Evaluating", len(videos))
        ):
            outcomes.append(outcome)
            if frames and timed:
                frames.add(number, videos[number], *timed)
                misplaced += (each.problem for each in outside_video(videos[number], timed[1]))
    for number, outcome in enumerate(outcomes):
        if frames and isinstance(outcome, VideoError):
            frames.add_unreadable(number, videos[number])
    return outcomes, misplaced
