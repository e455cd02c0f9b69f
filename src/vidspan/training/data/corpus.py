"""The videos of a run: read, checked, and divided into training and validation."""

from __future__ import annotations

import functools
import hashlib
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vidspan.data.allowance import Allowance
from vidspan.data.checks import check_videos
from vidspan.data.labelled import LabelledVideo, Stretch, has_segments, is_learnt
from vidspan.data.readers import ReadOptions, read_labels
from vidspan.data.splits import Sides, find_families, hold_out, hold_out_time, within
from vidspan.data.threads import DECODERS, ahead
from vidspan.distributed import ALONE, Processes
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.progress import printable, say, track
from vidspan.training.data.task import Task
from vidspan.training.settings import Settings
from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoInfo

Data = PathLike | Sequence[LabelledVideo]

_SHOWN = 10
_GAP_SECONDS = 2.0
_OTHER_DATA = (
    "The videos or labels are not those that the unfinished run started with. "
    "Give the same data, or start again with --overwrite."
)

Side = dict[str, tuple[Stretch, ...] | None]
"""Videos in order, each with the time that this side has of it, or None for all."""


@dataclass(frozen=True)
class Split:
    """What checking and splitting decided, as a checkpoint keeps it. Videos go by `_keys`."""

    folds: list[tuple[Side, Side]]
    families: dict[str, int]
    """Of every usable video."""
    failed: dict[str, str]
    unopened: list[str]
    """Those that the time did not reach."""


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
    split: Split
    fingerprint: str

    @property
    def training(self) -> list[LabelledVideo]:
        return self.folds[-1][0]

    @property
    def validation(self) -> list[LabelledVideo]:
        return self.folds[-1][1]


def load_corpus(
    data: Data,
    read: ReadOptions,
    settings: Settings,
    cache: FrameCache,
    folds: int | None = None,
    *,
    split: Split | None = None,
    fingerprint: str | None = None,
    allow: Callable[[], Allowance] = Allowance,
    warn: Callable[[str], None] = say,
    processes: Processes = ALONE,
) -> Corpus:
    """An unfinished run gives its `fingerprint` and, unless it is of format 1, its `split`.

    Only the first process checks and splits, so what `allow` leaves out is the same for all.
    """
    listed = read_labels(data, read) if isinstance(data, str | os.PathLike) else list(data)
    meant = _keys([video for video in listed if is_learnt(video)])
    if split is None:
        allowance = allow()
        split = processes.lead(
            lambda: _divide(listed, meant, settings, cache, folds, allowance, warn)
        )
    # Each process keeps its own corpus, and only the fingerprints travel.
    restored = functools.cache(functools.partial(_restore, meant, split, settings, cache))
    if len(set(processes.each(lambda: (own := restored()) and own.fingerprint))) > 1:
        raise InputError("The processes do not all find the same videos and labels.")
    if (corpus := restored()) is None or fingerprint not in (None, corpus.fingerprint):
        raise InputError(_OTHER_DATA)
    return corpus


def _keys(videos: Sequence[LabelledVideo]) -> dict[str, LabelledVideo]:
    """A short name for each, which stays the same when the data is moved."""
    seen: Counter[object] = Counter()
    keyed = {}
    for video in videos:
        facts = video.path.name, video.labels, video.split == "val"
        seen[facts] += 1
        keyed[hashlib.sha256(ascii((facts, seen[facts])).encode()).hexdigest()[:16]] = video
    return keyed


def _fingerprint(sides: Sides, infos: Mapping[Path, VideoInfo]) -> str:
    """Changes with the videos' lengths, labels or sides, but not with where they are kept."""
    digest = hashlib.sha256()
    for side in sides:
        for video in side:
            times = [(s.start_seconds, s.end_seconds, s.label) for s in video.segments or ()]
            facts = (video.path.name, infos[video.path].frames, str(video.crop))
            digest.update(ascii((facts, video.labels, times, video.scored)).encode())
        digest.update(b"|")
    return digest.hexdigest()


def _restore(
    meant: Mapping[str, LabelledVideo], split: Split, settings: Settings, cache: FrameCache
) -> Corpus | None:
    """None if the split is of other videos."""
    known = {*split.families, *split.failed, *split.unopened}
    if not split.families.keys() <= meant.keys() <= known:
        return None

    def videos(side: Side) -> list[LabelledVideo]:
        return [meant[key] if own is None else within(meant[key], own) for key, own in side.items()]

    task = Task.of(
        [video for key, video in meant.items() if key in split.families], settings.balance
    )
    folds = [(videos(training), videos(validation)) for training, validation in split.folds]
    families = {meant[key].path: number for key, number in split.families.items()}
    opened = track(ahead(cache.info, families, DECODERS, 4), "Opening videos", len(families))
    infos = dict(zip(families, opened, strict=True))
    failed = {meant[key].path: why for key, why in split.failed.items() if key in meant}
    return Corpus(task, folds, families, infos, failed, split, _fingerprint(folds[-1], infos))


def _divide(
    listed: Sequence[LabelledVideo],
    meant: Mapping[str, LabelledVideo],
    settings: Settings,
    cache: FrameCache,
    folds: int | None,
    allowance: Allowance,
    warn: Callable[[str], None],
) -> Split:
    cropped = [replace(video, crop=video.crop or settings.crop) for video in listed]
    report, infos, together = check_videos(cropped, cache, allowance=allowance)
    for problem in report.problems[:_SHOWN]:
        say(f"{problem.path}: {problem.problem}")
    if len(report.problems) > _SHOWN:
        say(f"And {len(report.problems) - _SHOWN} more problems, which `vidspan check` lists.")

    blocked = {Path(each.path): each.problem for each in report.problems if each.blocking}
    failed = {key: printable(blocked[v.path]) for key, v in meant.items() if v.path in blocked}
    unopened = [key for key, v in meant.items() if v.path not in infos and key not in failed]
    keys = [key for key, video in meant.items() if video.path in infos and key not in failed]
    usable = [meant[key] for key in keys]
    if all(video.split == "val" for video in usable):
        why = "can be used, for the reasons above" if failed else "is in the train split"
        raise InputError(f"None of the {len(listed)} videos {why}.")
    classes = {label for video in meant.values() for label in video.labels}
    if lost := classes - {label for video in usable for label in video.labels}:
        raise InputError(f"No video of the class {min(lost)!r} can be used, for the reasons above.")
    _warn_of_omissions(allowance, len(usable), len(unopened), warn)

    # Splitting copies a video that it cuts, so the key travels in a field that it leaves alone.
    keyed = [replace(meant[key], origin=key) for key in keys]

    def side(videos: Sequence[LabelledVideo]) -> Side:
        return {v.origin: None if v.scored is meant[v.origin].scored else v.scored for v in videos}

    divided = (
        _folds(keyed, folds, settings.seed, together)
        if folds
        else [_hold_out(keyed, infos, settings, together)]
    )
    kin = enumerate(find_families(usable, together))
    families = {keys[index]: number for number, family in kin for index in family}
    return Split([(side(one), side(other)) for one, other in divided], families, failed, unopened)


def _warn_of_omissions(
    allowance: Allowance, usable: int, unopened: int, warn: Callable[[str], None]
) -> None:
    if unopened:
        warn(
            f"There was time to check only {usable} of {usable + unopened} videos, drawn from "
            "every class in turn. The others are not used."
        )
    elif allowance.unopened:
        say(f"There was no time to check {len(allowance.unopened)} test videos.")
    if allowance.uncompared:
        warn(
            f"There was no time to search {len(allowance.uncompared)} of {usable} videos for "
            "near-identical copies, which would make the validation score too high."
        )


def _hold_out(
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    settings: Settings,
    together: Sequence[Sequence[Path]],
) -> Sides:
    training = [video for video in videos if video.split != "val"]
    validation = [video for video in videos if video.split == "val"]
    share, seed = settings.validation, settings.seed
    if validation or not share:
        return training, validation if share else []
    if not has_segments(videos):
        return hold_out(training, share=share, seed=seed, together=together)
    seconds = {path: info.seconds for path, info in infos.items()}
    return hold_out_time(
        training, seconds, share=share, seed=seed, gap_seconds=_GAP_SECONDS, together=together
    )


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
