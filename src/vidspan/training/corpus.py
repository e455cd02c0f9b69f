"""The videos of a run: read, checked, and divided into training and validation."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vidspan.data.checks import check_videos
from vidspan.data.labelled import LabelledVideo, is_learnt
from vidspan.data.readers import ReadOptions, read_labels
from vidspan.data.splits import Sides, find_families, hold_out, hold_out_time
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.progress import say
from vidspan.training.settings import Settings
from vidspan.training.task import Task
from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoInfo

Data = PathLike | Sequence[LabelledVideo]

_SHOWN = 10
_GAP_SECONDS = 2.0


@dataclass(frozen=True)
class Corpus:
    task: Task
    folds: list[Sides]
    """Training and validation videos. The saved model comes from the last."""
    families: dict[Path, int]
    """Videos with the same number are not independent of each other."""
    infos: dict[Path, VideoInfo]
    failed: dict[Path, str]
    """The videos that were meant for training or validation and cannot be used."""

    @property
    def training(self) -> list[LabelledVideo]:
        return self.folds[-1][0]

    @property
    def validation(self) -> list[LabelledVideo]:
        return self.folds[-1][1]

    def fingerprint(self) -> str:
        """Changes with the videos' lengths, labels or sides, but not with where they are kept."""
        digest = hashlib.sha256()
        for side in self.training, self.validation:
            for video in side:
                times = [(s.start_seconds, s.end_seconds, s.label) for s in video.segments or ()]
                facts = (video.path.name, self.infos[video.path].frames, str(video.crop))
                digest.update(ascii((facts, video.labels, times, video.scored)).encode())
            digest.update(b"|")
        return digest.hexdigest()


def load_corpus(
    data: Data, read: ReadOptions, settings: Settings, cache: FrameCache, folds: int | None = None
) -> Corpus:
    listed = read_labels(data, read) if isinstance(data, str | os.PathLike) else list(data)
    cropped = [replace(video, crop=video.crop or settings.crop) for video in listed]
    report, infos, duplicates = check_videos(cropped, cache)
    for problem in report.problems[:_SHOWN]:
        say(f"{problem.path}: {problem.problem}")
    if len(report.problems) > _SHOWN:
        say(f"And {len(report.problems) - _SHOWN} more problems, which `vidspan check` lists.")

    blocked = {Path(each.path): each.problem for each in report.problems if each.blocking}
    meant = [video for video in listed if is_learnt(video)]
    failed = {video.path: blocked[video.path] for video in meant if video.path in blocked}
    usable = [video for video in meant if video.path not in blocked]
    training = [video for video in usable if video.split != "val"]
    validation = [video for video in usable if video.split == "val"]
    if not training:
        why = "can be used, for the reasons above" if failed else "is in the train split"
        raise InputError(f"None of the {len(listed)} videos {why}.")
    if lost := {label for v in meant for label in v.labels} - {x for v in usable for x in v.labels}:
        raise InputError(f"No video of the class {min(lost)!r} can be used, for the reasons above.")

    task = Task.of(usable, settings.balance)
    share, seed = settings.validation, settings.seed
    kin = enumerate(find_families(usable, duplicates))
    numbers = {usable[index].path: number for number, family in kin for index in family}
    if folds:
        return Corpus(task, _folds(usable, folds, seed, duplicates), numbers, infos, failed)
    if not share:
        validation = []
    elif not validation and task.from_segments:
        seconds = {path: info.seconds for path, info in infos.items()}
        training, validation = hold_out_time(
            training, seconds, share=share, seed=seed, gap_seconds=_GAP_SECONDS, together=duplicates
        )
    elif not validation:
        training, validation = hold_out(training, share=share, seed=seed, together=duplicates)
    if share and not validation:
        say(
            "There are too few videos or groups to hold any out, so the last weights are kept "
            "and probabilities are not calibrated."
        )
    return Corpus(task, [(training, validation)], numbers, infos, failed)


def _folds(
    videos: list[LabelledVideo], count: int, seed: int, together: Sequence[Sequence[Path]]
) -> list[Sides]:
    """Every video is held out once, with its group."""
    parts, rest = [], videos
    for left in range(count, 1, -1):
        rest, part = hold_out(rest, share=1 / left, seed=seed, together=together)
        parts.append(part)
    # The remainder has any class that only one group shows, so it must not make the saved model.
    parts.insert(0, rest)
    if not all(parts):
        raise InputError(f"There are too few videos or groups of each class for --folds {count}.")
    return [([v for other in parts if other is not part for v in other], part) for part in parts]
