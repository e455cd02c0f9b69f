"""Reading labels, in whatever format they come."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from vidspan import progress
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.model import Study
from vidspan.labels.notes import Notes
from vidspan.labels.pictures import labelled_videos
from vidspan.labels.readers.assembly import read_study
from vidspan.labels.readers.label_file import info_of
from vidspan.labels.readers.options import ReadOptions
from vidspan.labels.readers.sources import Labels, listed, name_of
from vidspan.labels.stretches import WHOLE, intersect, subtract

__all__ = ["Labels", "ReadOptions", "name_of", "read_labels", "read_study", "videos_of"]

_DEFAULTS = ReadOptions()


def read_labels(
    data: Labels,
    options: ReadOptions = _DEFAULTS,
    *,
    classes: Sequence[str] = (),
    warnings: list[str] | None = None,
) -> list[LabelledVideo]:
    """`videos_of` what `read_study` reads."""
    given = listed(data)
    if given and all(isinstance(each, LabelledVideo) for each in given):
        return given
    return videos_of(read_study(data, options, classes=classes), options, warnings)


def videos_of(
    study: Study, options: ReadOptions, warnings: list[str] | None = None
) -> list[LabelledVideo]:
    """One for each arena of each video, to train or to evaluate on, in order of path.

    A video that is missing, and rows with a `fault`, are listed all the same, for the checks to
    name. What was joined or left unscored is added to `warnings`, or else said.
    """
    notes = Notes()
    videos = labelled_videos(study, options.point_seconds, notes)
    if study.has_segments:
        opening = progress.track(videos, "Opening videos", len(videos))
        videos = [_without_gaps(video, options.video_fps) for video in opening]
    for sentence in *study.notes, *notes.sentences():
        (progress.say if warnings is None else warnings.append)(sentence)
    return videos


def _without_gaps(video: LabelledVideo, video_fps: float | None) -> LabelledVideo:
    if video.fault or not (info := info_of(video.path, video_fps)) or not info.gaps:
        return video
    scored = subtract(WHOLE if video.scored is None else video.scored, info.gaps)
    unknown = ((name, intersect(times, scored)) for name, times in video.unknown)
    return replace(video, scored=scored, unknown=tuple(each for each in unknown if each[1]))
