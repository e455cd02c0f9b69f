"""`check`: what a data set or one video holds, what is wrong with it, and what a model sees."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from vidspan import progress
from vidspan.datasets.checks import Problem, check_videos, reaches_outside
from vidspan.errors import InputError
from vidspan.features.subjects import Subjects, track_problems
from vidspan.files import PathLike
from vidspan.labels.labelled import LabelledVideo, class_names, is_learnt
from vidspan.labels.model import Study
from vidspan.labels.readers import Labels, ReadOptions, read_study, videos_of
from vidspan.labels.readers.sources import listed
from vidspan.labels.writers.table import write_table
from vidspan.outputs import ResultFile, result_files
from vidspan.reports.check_results import LabelCheck, VideoCheck
from vidspan.reports.contact_sheet import draw_contact_sheet
from vidspan.reports.leak_sheet import draw_leak_sheet
from vidspan.tracking import find_tracks
from vidspan.training.settings import Settings, read_settings
from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoError, VideoInfo, probe
from vidspan.video.names import is_video
from vidspan.video.view import Crop, Fit, View, Zoom

_DEFAULTS = ReadOptions()
_PICTURE = (".png", ".jpg", ".jpeg")
_SUFFIXES = {"sheet": _PICTURE, "leaks": _PICTURE, "table": (".csv",)}
# Label files that may hold zero bytes, as UTF-16 text and spreadsheets do.
_LABEL_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".gz", ".xls", ".xlsx", ".xlsm", ".ods")


def check(
    data: Labels,
    *,
    decode: bool = False,
    sheet: PathLike | None = None,
    leaks: PathLike | None = None,
    crop: Crop | str | Sequence[int] | None = None,
    size: int | None = None,
    fit: Fit | None = None,
    read: ReadOptions = _DEFAULTS,
    table: PathLike | None = None,
    overwrite: bool = False,
    tracks: PathLike | None = None,
) -> LabelCheck | VideoCheck:
    """Report on labelled videos, or on one video.

    A data set's faults are listed in the result. A single video that is unreadable raises.
    `decode` decodes every frame, which also finds damage in the middle of a file. `sheet` names a
    picture of what a model trained with this `crop`, `size` and `fit` will see, and `leaks` one
    of the videos that match across splits. `table` names a CSV file for the labels as they were
    read. A file of one of these names that `check` did not write needs `overwrite`. `tracks` is the
    folder of the videos' tracks, which must fit them and hold every track that has labels.
    """
    settings = read_settings(None, {"crop": crop, "size": size, "fit": fit, "tracks": tracks})
    if sheet is None and (size is not None or fit is not None):
        raise InputError("--size and --fit change only the contact sheet. Add --sheet FILE.png.")
    wanted = {"sheet": sheet, "leaks": leaks, "table": table}
    files = result_files("check", wanted, _SUFFIXES, overwrite)
    paths = [Path(each) for each in listed(data) if isinstance(each, str | os.PathLike)]
    report: LabelCheck | VideoCheck
    if len(listed(data)) == len(paths) == 1 and _is_one_video(path := paths[0]):
        if other := sorted(files.keys() - {"sheet"}):
            raise InputError(f"{path} is one video, and --{other[0]} is for a data set.")
        info = _probe(path, settings.crop, decode, read.video_fps)
        if tracks is not None:
            find_tracks(tracks, path, read.video_fps)
        videos, infos = [LabelledVideo(path, (), crop=settings.crop)], {path: info}
        facts = info.frames, info.width, info.height, round(info.seconds, 3), round(info.fps, 3)
        whole = View(info.width, info.height, crop=settings.crop, video_fps=read.video_fps)
        report = VideoCheck(*facts, [*info.notes], (path, whole))
    else:
        clashes: list[str] = []
        study = read_study(data, read)
        given = videos_of(study, read, clashes)
        videos = [replace(video, crop=video.crop or settings.crop) for video in given]
        found, infos, _ = check_videos(
            videos, FrameCache(), read.video_fps, decode=decode, compare="all"
        )
        opened = [video for video in videos if video.path in infos and not video.fault]
        problems = [*_track_problems(opened, tracks, read.video_fps), *found.problems]
        if tracks is None and any(video.track for video in videos):
            clashes.append("The labels name tracks. To check that those exist, add --tracks DIR.")
        found = replace(found, problems=problems, warnings=[*clashes, *found.warnings])
        report = LabelCheck(**vars(found), read=given, study=study)
        if "table" in files:
            _write_table(files["table"], paths, study)
        unusable = {problem.key for problem in report.problems if problem.blocking}
        videos = [video for video in videos if not video.fault and video.key not in unusable]
        if "leaks" in files:
            crops = {video.key: video.crop for video in videos}
            draw = partial(draw_leak_sheet, leaks=report.leaks, infos=infos, crops=crops)
            files["leaks"].write(draw)
            progress.say(f"Drew {leaks}.")
    if "sheet" in files:
        _draw(files["sheet"], videos, infos, settings)
    return report


def _track_problems(
    videos: Sequence[LabelledVideo], folder: PathLike | None, video_fps: float | None
) -> list[Problem]:
    subjects = Subjects(Zoom(1), folder, view=View(1, 1, video_fps=video_fps))
    found = track_problems(videos, subjects) if folder else ()
    return [Problem(str(row.path), text, True, row.arena, row.track) for row, text in found]


def _write_table(file: ResultFile, sources: list[Path], study: Study) -> None:
    file.write(lambda path: write_table(path, file.path, study))
    progress.say(f"Wrote the labels, as they were read, to {file.path}.")
    for data in sources:
        if file.path.resolve().is_relative_to(data.resolve()) and data.is_dir():
            progress.say(f"Move it out of {data}, or it may be read as more labels of that folder.")


def _is_one_video(path: Path) -> bool:
    """Sound files and videos with unusual endings are told from label files by their bytes."""
    if is_video(path):
        return True
    if path.suffix.lower() in _LABEL_SUFFIXES:
        return False
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return b"\0" in file.read(4096)
    except OSError:
        return False


def _probe(path: Path, crop: Crop | None, decode: bool, video_fps: float | None) -> VideoInfo:
    info = probe(path, decode=decode, video_fps=video_fps)
    if reaches_outside(crop, info):
        raise VideoError(
            path, f"the crop {crop} reaches outside the {info.width}x{info.height} picture."
        )
    return info


def _draw(
    sheet: ResultFile, videos: list[LabelledVideo], infos: dict[Path, VideoInfo], settings: Settings
) -> None:
    # Only a contact sheet is worth the time that training's imports take.
    from vidspan.training.data.task import Kind, Task
    from vidspan.training.plan import make_plan
    from vidspan.training.start import choose_start

    if not videos:
        # The report says why, and raising here would hide it.
        progress.say(f"No video can be used, so {sheet.path} is not drawn.")
        return
    training = [video for video in videos if is_learnt(video)] or videos
    task = Task(tuple(class_names(training)), Kind.of(training))
    # Whether to follow a subject that has no track yet is for held-out scores to say.
    plan = make_plan(settings, choose_start(settings), task, training, infos, may_choose=False)
    view_of = Subjects(plan.zoom, settings.tracks, view=plan.view).view
    views = plan.view, plan.largest_view
    sheet.write(lambda path: draw_contact_sheet(path, videos, infos, *views, view_of))
    progress.say(f"Drew {sheet.path}.")
