"""How well a model labels a data set."""

from __future__ import annotations

import difflib
import os
import tempfile
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from vidspan import progress
from vidspan.data.checks import outside_video
from vidspan.data.labelled import LabelledVideo, has_segments
from vidspan.data.readers import ReadOptions, read_labels
from vidspan.errors import InputError, unknown
from vidspan.files import PathLike
from vidspan.inference.answer import Prediction
from vidspan.inference.classifier import Classifier
from vidspan.inference.figures import figures, video_confusion
from vidspan.inference.folder import read_model
from vidspan.inference.frame_tally import FrameTally
from vidspan.inference.intervals import Bootstrap
from vidspan.inference.matching import parts_within
from vidspan.inference.report import Evaluation, Outcome, write_report
from vidspan.video.cache import FrameCache
from vidspan.video.info import VideoError

_DEFAULT_READ = ReadOptions()
_NAMES_SHOWN = 10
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
) -> Evaluation:
    """Score a model on `split` of the data: by default `test`, else `val`, else `all` videos.

    The folder `out` gets every prediction, the confusion matrix and the figures. A video that
    cannot be read is named in `problems`, and counts as wrong.
    """
    if not isinstance(model, Classifier):
        model = Classifier(*read_model(model), device, precision, FrameCache())
    every = read_labels(data, read) if isinstance(data, str | os.PathLike) else list(data)
    split, videos, notes = _choose(every, split)
    videos = [_with_scored_labels(video) for video in videos]
    strangers = _unknown_labels(videos, model.classes)
    if strangers:
        notes.append(_unknown_note(strangers, model.classes))
    groups, group_count = _groups(videos)
    bootstrap = Bootstrap(groups)
    if 1 < bootstrap.size < _FEW_GROUPS:
        notes.append(
            f"The interval rests on only {bootstrap.size} {'groups' if group_count else 'videos'}, "
            "so the real doubt may be greater."
        )
    for note in notes:
        progress.say(f"Note: {note}")
    if out is not None:
        _check_writable(Path(out))

    frames = FrameTally(model.spec, bootstrap) if has_segments(videos) else None
    outcomes, misplaced = _predict(model, videos, frames)
    if not any(isinstance(outcome, Prediction) for outcome in outcomes):
        raise InputError(f"No video to evaluate on can be read. The first is {outcomes[0]}")
    if misplaced:
        notes.append(f"Only labels within a video's scored time count: {_some(misplaced)}.")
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
    if out is not None:
        confusion = frames.confusion if frames else video_confusion(model.classes, videos, outcomes)
        write_report(Path(out), result, videos, outcomes, confusion)
    return result


def _choose(
    videos: list[LabelledVideo], split: str | None
) -> tuple[str, list[LabelledVideo], list[str]]:
    if not videos:
        raise InputError("There are no videos to evaluate on.")
    splits = sorted({video.split or "train" for video in videos})
    notes = []
    if split is None:
        split = next((name for name in ("test", "val") if name in splits), "all")
        if split != "test":
            used = "every video is" if split == "all" else "the val split is"
            notes.append(
                f"The data has no test split, so {used} scored. "
                "Videos that training used make a model look better than it is."
            )
    if split in splits:
        return split, [video for video in videos if (video.split or "train") == split], notes
    if split != "all":
        raise unknown("split", split, [*splits, "all"])
    return split, videos, notes


def _with_scored_labels(video: LabelledVideo) -> LabelledVideo:
    """A class that occurs only outside the scored time is not a label of what the model sees."""
    if video.segments is None or video.scored is None:
        return video
    labels = {
        segment.label
        for segment in video.segments
        if parts_within((segment.start_seconds, segment.end_seconds), video.scored)
    }
    return replace(video, labels=tuple(sorted(labels)))


def _unknown_labels(videos: Sequence[LabelledVideo], classes: Sequence[str]) -> dict[str, int]:
    counts, known = Counter(label for video in videos for label in video.labels), set(classes)
    if not counts:
        raise InputError("None of the videos to evaluate on has a label.")
    if known.isdisjoint(counts):
        raise InputError(
            f"The data's labels ({_some(sorted(counts))}) are not among the model's classes "
            f"({_some(classes)}). Check that the model and the data belong together."
        )
    return {label: count for label, count in counts.most_common() if label not in known}


def _unknown_note(strangers: dict[str, int], classes: Sequence[str]) -> str:
    by_lower = {name.lower(): name for name in classes}
    names = list(strangers)
    for number, label in enumerate(names[:_NAMES_SHOWN]):
        nearest = difflib.get_close_matches(label.lower(), by_lower, n=1, cutoff=0.8)
        hint = f"; did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
        count = strangers[label]
        names[number] = f"{label!r} ({count} video{'s' * (count != 1)}{hint})"
    return (
        f"The model has no class for {_some(names)}. "
        "Such labels count as wrong in accuracy, and are left out of the means over classes."
    )


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _check_writable(folder: Path) -> None:
    """Before the work rather than after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"The report cannot be written in {folder}: {error.strerror}. Give another --out."
        ) from None


def _groups(videos: Sequence[LabelledVideo]) -> tuple[list[Hashable], int | None]:
    """What is resampled together, and the number of groups if they are the data's own."""
    groups: list[Hashable] = [video.group or number for number, video in enumerate(videos)]
    count = len(set(groups))
    if count > 1 and any(video.group for video in videos):
        return groups, count
    return list(range(len(videos))), None


def _predict(
    model: Classifier, videos: Sequence[LabelledVideo], frames: FrameTally | None
) -> tuple[list[Outcome], list[str]]:
    """Each video's outcome, and what is wrong with segments that do not fit their video."""
    outcomes: list[Outcome] = []
    misplaced: list[str] = []
    with closing(model.scans(videos, timeline=frames is not None)) as scans:
        for number, scan in enumerate(progress.track(scans, "Evaluating", len(videos))):
            video = videos[number]
            tally = None if video.segments is None else frames
            try:
                if isinstance(scan, VideoError):
                    raise scan
                timeline = scan.timeline() if tally else None
                outcomes.append(scan.prediction())
            except VideoError as error:
                # A copy, since the traceback holds frames.
                outcomes.append(VideoError(video.path, error.problem))
            else:
                if tally and timeline:
                    tally.add(number, video, timeline, scan.info)
                    misplaced += (each.problem for each in outside_video(video, scan.info))
    for number, outcome in enumerate(outcomes):
        if frames and isinstance(outcome, VideoError):
            frames.add_unreadable(number, videos[number])
    return outcomes, misplaced
