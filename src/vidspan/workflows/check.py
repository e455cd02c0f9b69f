"""`check`: what a data set or one video holds, what is wrong with it, and what a model sees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vidspan import progress
from vidspan.data.checks import DataCheck, check_videos
from vidspan.data.labelled import LabelledVideo, class_names, has_segments, is_multi_label
from vidspan.data.readers import ReadOptions, read_labels_as_written
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.training.settings import Settings, read_settings
from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoError, VideoInfo, is_video, probe
from vidspan.video.view import Crop, Fit
from vidspan.workflows.contact_sheet import check_sheet_name, draw_contact_sheet
from vidspan.workflows.leak_sheet import draw_leak_sheet

_DEFAULTS = ReadOptions()
# Label files that may hold zero bytes, as UTF-16 text and spreadsheets do.
_LABEL_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".xls", ".xlsx", ".xlsm", ".ods")


@dataclass(frozen=True)
class VideoCheck:
    frames: int
    width: int
    height: int
    """In pixels, as a player shows the picture."""
    seconds: float
    fps: float
    """The mean rate."""


def check(
    data: PathLike,
    *,
    decode: bool = False,
    sheet: PathLike | None = None,
    leaks: PathLike | None = None,
    crop: Crop | str | Sequence[int] | None = None,
    size: int | None = None,
    fit: Fit | None = None,
    read: ReadOptions = _DEFAULTS,
) -> DataCheck | VideoCheck:
    """Report on labelled videos, or on one video.

    A data set's faults are listed in the result. A single video that is unreadable raises.
    `decode` decodes every frame, which also finds damage in the middle of a file. `sheet` names a
    picture of what a model trained with this `crop`, `size` and `fit` will see, and `leaks` one
    of the videos that match across splits.
    """
    settings = read_settings(None, {"crop": crop, "size": size, "fit": fit})
    if sheet is not None:
        check_sheet_name(sheet)
    elif size is not None or fit is not None:
        raise InputError("--size and --fit change only the contact sheet. Add --sheet FILE.png.")

    if leaks is not None:
        check_sheet_name(leaks)
        if sheet is not None and Path(sheet).resolve() == Path(leaks).resolve():
            raise InputError(f"--sheet and --leaks both name {leaks}. Give each its own file.")

    path = Path(data)
    report: DataCheck | VideoCheck
    if _is_one_video(path):
        if leaks is not None:
            raise InputError(f"{path} is one video, and --leaks compares those of a data set.")
        info = _probe(path, settings.crop, decode)
        videos, infos = [LabelledVideo(path, (), crop=settings.crop)], {path: info}
        seconds, fps = round(info.seconds, 3), round(info.fps, 3)
        report = VideoCheck(info.frames, info.width, info.height, seconds, fps)
    else:
        listed = read_labels_as_written(data, read)
        videos = [replace(video, crop=video.crop or settings.crop) for video in listed]
        report, infos, _ = check_videos(videos, FrameCache(), decode=decode, compare="all")
        if leaks is not None:
            draw_leak_sheet(leaks, report.leaks, infos)
            progress.say(f"Drew {leaks}.")
        unusable = {problem.path for problem in report.problems if problem.blocking}
        videos = [video for video in videos if str(video.path) not in unusable]
    if sheet is not None:
        _draw(sheet, videos, infos, settings)
    return report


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


def _probe(path: Path, crop: Crop | None, decode: bool) -> VideoInfo:
    info = probe(path, decode=decode)
    if crop and (crop.x + crop.width > info.width or crop.y + crop.height > info.height):
        raise VideoError(
            path, f"the crop {crop} reaches outside the {info.width}x{info.height} picture."
        )
    return info


def _draw(
    sheet: PathLike, videos: list[LabelledVideo], infos: dict[Path, VideoInfo], settings: Settings
) -> None:
    # Only a contact sheet is worth the time that training's imports take.
    from vidspan.training.network import choose_start
    from vidspan.training.plan import make_plan
    from vidspan.training.task import Task

    if not videos:
        # The report says why, and raising here would hide it.
        progress.say(f"No video can be used, so {sheet} is not drawn.")
        return
    training = [video for video in videos if video.split in (None, "train", "val")] or videos
    task = Task(tuple(class_names(training)), is_multi_label(training), has_segments(training))
    plan = make_plan(settings, choose_start(settings), task, training, infos)
    draw_contact_sheet(sheet, videos, infos, plan.view, plan.encoder_view or plan.view)
    progress.say(f"Drew {sheet}.")
