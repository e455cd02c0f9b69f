"""`suggest`: what to label next."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vidspan.datasets.marks import refuse_whole_pictures, trained_on
from vidspan.errors import InputError
from vidspan.files import PathLike, write_csv
from vidspan.inference.classifier import Classifier, as_classifier, at_video_fps
from vidspan.inference.listing import Videos, gather
from vidspan.labels.labelled import Key, LabelledVideo, Stretch, user_columns
from vidspan.labels.readers import Labels, ReadOptions, read_labels
from vidspan.labels.readers.locate import absolute
from vidspan.labels.stretches import intersect, total_seconds, union
from vidspan.labels.writers.table import video_name
from vidspan.notebook import Row, Tabular
from vidspan.outputs import ResultFile
from vidspan.progress import say, track
from vidspan.review.choosing import choose
from vidspan.review.moments import labelled_time, spread
from vidspan.review.plain_table import read_plain
from vidspan.review.results import Suggestion
from vidspan.review.survey import Survey, survey
from vidspan.video.clock import ASSUMED_FPS
from vidspan.video.decode import VideoError, probe

USUAL_SECONDS = 120.0
_COLUMNS = ("video", "start", "end", "reason")
# A model of whole videos is offered those up to this long in one piece.
_CLIP_SECONDS = 30.0
# Labelled video that was not given is read too, to tell what is new, but only a sample of it.
_SAMPLE_SECONDS, _PIECE_SECONDS = 600.0, 10.0


@dataclass(frozen=True)
class SuggestResult(Tabular):
    suggestions: list[Suggestion]
    """The most useful first."""
    failed: dict[Path, str]
    """What is wrong with each video that could not be read, or whose rows were left out."""

    @property
    def seconds(self) -> float:
        return round(sum(each.end - each.start for each in self.suggestions), 3)

    def _columns(self) -> Sequence[str]:
        return _COLUMNS

    def _rows(self) -> Sequence[Row]:
        cells = user_columns([each.video for each in self.suggestions], _COLUMNS)
        times = ((round(each.start, 6), round(each.end, 6)) for each in self.suggestions)
        return [
            {
                "video": str(each.video.path),
                "start": start,
                "end": end,
                "reason": each.reason,
                **row,
            }
            for each, (start, end), row in zip(self.suggestions, times, cells, strict=True)
        ]

    def _sentences(self) -> Sequence[str]:
        return [f"Failed: {path}: {problem}" for path, problem in self.failed.items()]


def suggest(
    model: PathLike | Classifier,
    videos: Videos,
    out: PathLike | None = None,
    *,
    labels: Labels | None = None,
    seconds: float = USUAL_SECONDS,
    overwrite: bool = False,
    video_fps: float | None = None,
    device: str | None = None,
    precision: str | None = "auto",
    read: ReadOptions | None = None,
    one_arena: bool = False,
    tracks: PathLike | None = None,
    subjects: int | None = None,
) -> SuggestResult:
    """List the stretches that are most worth labelling next, `seconds` long in all.

    `videos` are files, folders or a recordings table. The time that `labels` cover is skipped.
    `out` is a table to write. `read` says how to read the labels or, without any, the table.
    A model that was trained on arenas takes a whole picture only if it shows `one_arena`.
    One that was trained on tracks gets them from the folder `tracks`, or tracks so many `subjects`.
    """
    if not 0 < seconds < math.inf:
        raise InputError(f"--seconds must be a number above 0; got {seconds:g}.")
    read = read or ReadOptions()
    if out and isinstance(labels, str | Path) and Path(labels).resolve() == Path(out).resolve():
        raise InputError(f"{out} holds the labels. Give --out another name.")
    file = None if out is None else ResultFile(Path(out), overwrite, kind="suggest")
    classifier = as_classifier(model, device, precision).with_tracks(tracks, subjects)
    video_fps = read.video_fps if video_fps is None else video_fps
    classifier = at_video_fps(classifier, video_fps)
    read = replace(read, video_fps=classifier.spec.view.video_fps)
    listed = [] if labels is None else _known(labels, read, classifier.classes)
    known = [video for video in listed if not video.fault]
    plain = ReadOptions(video_fps=read.video_fps)
    inputs = gather(videos, (), read if labels is None else plain, ASSUMED_FPS)
    if inputs.arrays:
        raise InputError("Stretches to label must lie in files, so give files, not arrays.")
    pictures, rows = _as_labelled(inputs.rows, known), []
    if not (one_arena or classifier.one_arena):
        refuse_whole_pictures(pictures, classifier.spec)
    for picture in pictures:
        try:
            rows += classifier.rows(picture)
        except VideoError as problem:
            inputs.failed.append((problem, picture.origin))
    _warn(rows, known, classifier)
    failed: dict[Path, str] = {}
    faults = ((VideoError(v.path, v.fault), v.origin) for v in listed if v.fault)
    for error, origin in *faults, *inputs.failed:
        say(f"{origin}: {error}" if origin else str(error))
        failed[error.path] = error.problem
    if not (surveys := [*_survey(classifier, rows, failed, "Reading videos")]):
        raise InputError("None of the videos can be read, for the reasons above.")
    given = {row.key for row in rows}
    others = _sample([video for video in known if video.key not in given], read.video_fps)
    surveys += _survey(classifier, others, {}, "Reading labelled videos")
    result = SuggestResult(choose(surveys, known, classifier.classes, seconds=seconds), failed)
    if file:
        file.write(lambda partial: _write(result, partial, file.path))
    return result


def _known(labels: Labels, read: ReadOptions, classes: Sequence[str]) -> list[LabelledVideo]:
    """A table may have nothing but its header yet."""
    try:
        return read_labels(labels, read, classes=classes)
    except InputError:
        with suppress(InputError, OSError):
            is_file = isinstance(labels, str | Path) and Path(labels).is_file()
            if is_file and not read_plain(Path(str(labels)), read).rows:
                return []
        raise


def _as_labelled(
    rows: Sequence[LabelledVideo], labels: Sequence[LabelledVideo]
) -> list[LabelledVideo]:
    """Each by the path that the labels give it, and in their arenas unless it has its own."""
    by_file = defaultdict(list)
    for video in labels:
        by_file[video.path.resolve()].append(video)
    found: dict[Key, LabelledVideo] = {}
    for row in rows:
        known = by_file.get(row.path.resolve(), [])
        row = replace(row, path=known[0].path if known else absolute(row.path))
        if known and not (row.arena or row.crop):
            arenas = [replace(row, arena=each.arena, crop=each.crop) for each in known]
        elif known and all(each.arena != row.arena for each in known):
            same = (each.arena for each in known if each.crop == row.crop)
            arenas = [replace(row, arena=next(same, row.arena))]
        else:
            arenas = [row]
        found.update((each.key, each) for each in arenas)
    return [*found.values()]


def _warn(rows: Sequence[LabelledVideo], labels: Sequence[LabelledVideo], by: Classifier) -> None:
    marks, known = by.spec.training.trained_on, {video.key for video in labels}
    if learnt := trained_on([row for row in rows if row.key not in known], marks):
        more = f" and {len(learnt) - 1} more" if learnt[1:] else ""
        say(
            f"Warning: The model was trained on {learnt[0].name}{more}. To skip the time that is "
            "labelled there, give those labels with --labels."
        )


def _survey(
    classifier: Classifier, rows: Sequence[LabelledVideo], failed: dict[Path, str], what: str
) -> Iterator[Survey]:
    videos = defaultdict(list)
    for row in rows:
        videos[row.path].append(row)
    whole_seconds = 0 if classifier.spec.from_segments else _CLIP_SECONDS
    for found in track(survey(classifier, [*videos.values()], whole_seconds), what, len(videos)):
        for each in found:
            if isinstance(each, VideoError):
                say(str(each))
                failed[each.path] = each.problem
            else:
                yield replace(each, timeline=None)


def _sample(labels: Sequence[LabelledVideo], video_fps: float | None) -> list[LabelledVideo]:
    """With only some of their labelled time as `scored`, evenly spread."""
    pieces: list[tuple[int, Stretch]] = []
    for number in spread(len(labels), int(_SAMPLE_SECONDS)):
        video = labels[number]
        # Labels may well name videos that are elsewhere by now.
        with suppress(VideoError):
            labelled = labelled_time([video])[video.key]
            seconds = probe(video.path, video_fps=video_fps).seconds
            for start, end in intersect(labelled, [(0.0, seconds)]):
                starts = np.arange(start, end, _PIECE_SECONDS).tolist()
                pieces += [(number, (each, min(each + _PIECE_SECONDS, end))) for each in starts]
    share = _SAMPLE_SECONDS / max(total_seconds(piece for _, piece in pieces), _SAMPLE_SECONDS)
    kept = defaultdict(list)
    for number, piece in (pieces[n] for n in spread(len(pieces), math.ceil(share * len(pieces)))):
        kept[number].append(piece)
    return [replace(labels[number], scored=union(parts)) for number, parts in kept.items()]


def _write(result: SuggestResult, path: Path, table: Path) -> None:
    rows = [
        {**row, "video": video_name(each.video.path, table)}
        for each, row in zip(result.suggestions, result._rows(), strict=True)
    ]
    write_csv(path, [*rows[0]] if rows else _COLUMNS, ([*row.values()] for row in rows))
