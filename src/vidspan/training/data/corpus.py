"""The videos of a run: read, checked, and divided into training and validation."""

from __future__ import annotations

import functools
import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from vidspan.datasets.check_budget import Allowance
from vidspan.datasets.checks import check_videos
from vidspan.datasets.marks import video_mark
from vidspan.datasets.scored import as_known, scored_for
from vidspan.datasets.splits import Sides, times_of, within
from vidspan.datasets.units import HeldOut
from vidspan.distributed import ALONE, Processes
from vidspan.errors import InputError
from vidspan.evaluation.report import Failure
from vidspan.evaluation.steps import are_steps
from vidspan.labels.labelled import (
    Key,
    LabelledVideo,
    Stretch,
    class_names,
    is_learnt,
    is_multi_label,
    values_of,
)
from vidspan.labels.readers import Labels, ReadOptions, read_labels
from vidspan.labels.stretches import intersect
from vidspan.progress import printable, say, track
from vidspan.store.spec import ModelSpec
from vidspan.threads import DECODERS, ahead
from vidspan.training.data.division import Request, divide
from vidspan.training.data.inheritance import already_learnt, read_looks
from vidspan.training.data.task import Task
from vidspan.training.settings import Settings
from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoInfo
from vidspan.wording import some_names

Data = Labels
T = TypeVar("T")

_SHOWN = 10
_OTHER_DATA = (
    "The videos or labels are not those that the unfinished run started with. "
    "Give the same data, or start again with --overwrite."
)

Side = dict[str, tuple[Stretch, ...] | None]
"""Videos, each with the time that this side has of it, or None for all."""


@dataclass(frozen=True)
class Split:
    """What checking and splitting decided, as a checkpoint keeps it. Videos go by `_keys`."""

    folds: list[tuple[Side, Side]]
    """Training and validation. To stay small, the first lists only what it does not have whole."""
    families: dict[str, int]
    """Of every usable video."""
    failed: dict[str, str]
    unopened: list[str]
    """Those that the time did not reach, and those without scored time."""
    held_out: HeldOut
    names: dict[int, str]
    """Of each unit in `families`: its group, `scene 3`, or a file's name."""
    sentence: str
    last_sentence: str
    """What the folds hold out in plain words, and the same for the last fold alone."""
    contents: dict[str, str] = field(default_factory=dict)
    """Changes if a video is replaced, or its classes are known at other times. Since format 3."""
    looks: dict[str, str] = field(default_factory=dict)
    """The `video_look` of those whose pictures were read."""
    one_place: bool = False
    """Whether no held-out unit shows a place that the others lack."""


@dataclass(frozen=True)
class Corpus:
    task: Task
    folds: list[Sides]
    """Training and validation videos. The last is the most like the whole, and trains on every
    class if any can."""
    families: dict[Key, int]
    """Each video's unit. Videos with the same number are not independent of each other."""
    infos: dict[Path, VideoInfo]
    failed: dict[Key, str]
    """The videos and rows that were meant for training or validation and cannot be used."""
    split: Split
    fingerprint: str
    everything: list[LabelledVideo]
    """All usable training and validation videos, uncut."""
    looks: dict[Key, str]
    left_alone: int = 0
    """How many videos are of a split that is neither learnt from nor held out."""

    @property
    def held_out(self) -> HeldOut:
        return self.split.held_out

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
    most_folds: int | None = None,
    by: str | None = None,
    every_split: bool = False,
    split: Split | None = None,
    fingerprint: str | None = None,
    earlier: ModelSpec | None = None,
    allow: Callable[[], Allowance] = Allowance,
    warn: Callable[[str], None] = say,
    processes: Processes = ALONE,
) -> Corpus:
    """Holds out whole units: the values of the column `by`, or else what `find_units` chooses.

    A `val` split is used as given, and a `settings.validation` of 0 holds out nothing. Otherwise
    there is one division at about that share, or up to `most_folds` folds that hold out everything
    once. `folds` overrules all of that and gives exactly so many; 0 gives one for each unit, up to
    `most_folds`. What the `earlier` model has learnt is never held out. With `every_split`,
    a test split is used like the rest.

    An unfinished run gives its `split` and its `fingerprint`. Only the first process checks and
    splits, so what `allow` leaves out is the same for all.
    """
    if folds is not None and folds != 0 and folds < 2:
        raise InputError(f"--folds must be at least 2; got {folds}.")
    clashes: list[str] = []
    listed = read_labels(data, read, classes=earlier.classes if earlier else (), warnings=clashes)
    listed = [replace(video, split=None) for video in listed] if every_split else listed
    meant = _keys([video for video in listed if is_learnt(video)])
    if split is None:
        if by is not None:
            # A mistaken column is named before the videos are read.
            values_of([video for video in meant.values() if not video.fault], by)
        request = Request(settings.validation, settings.seed, folds, most_folds, by)
        allowance = allow()
        for clash in clashes[:_SHOWN]:
            warn(clash)
        if len(clashes) > _SHOWN:
            warn(f"`vidspan check` lists {len(clashes) - _SHOWN} more clashes in the labels.")
        split = processes.lead(
            lambda: _divide(
                listed, settings, cache, read.video_fps, request, allowance, earlier, warn
            )
        )
    elif not split.contents:
        split = _under_present_keys(split, meant)
    else:
        processes.lead(lambda: _refuse_changed(meant, split.contents))
    # Each process keeps its own corpus, and only the fingerprints travel.
    info_of = functools.partial(cache.info, video_fps=read.video_fps)
    restored = functools.cache(functools.partial(_restore, meant, split, settings, info_of))
    if len(set(processes.each(lambda: (found := restored()) and found.fingerprint))) > 1:
        raise InputError("The processes do not all find the same videos and labels.")
    if (corpus := restored()) is None:
        raise InputError(_OTHER_DATA)
    if fingerprint not in (None, corpus.fingerprint):
        if split.contents:
            raise InputError(_OTHER_DATA)
        warn(
            "The labels are not read quite as they were by the vidspan that began this run. It "
            "goes on with them as they are read now."
        )
    failed = _with_faults(corpus.failed, listed)
    return replace(corpus, failed=failed, left_alone=len(listed) - len(meant))


def _under_present_keys(split: Split, meant: Mapping[str, LabelledVideo]) -> Split:
    """Of format 2. A video whose labels are read differently today is known by its place."""
    known = {*split.families, *split.failed, *split.unopened}
    gone = [key for key in split.families if key not in meant]
    new = [key for key, video in meant.items() if key not in known and not video.fault]
    keys = dict(zip(gone, new, strict=True)) if len(gone) == len(new) else {}

    def renamed(values: Mapping[str, T]) -> dict[str, T]:
        return {keys.get(key, key): value for key, value in values.items()}

    folds = [(renamed(training), renamed(held)) for training, held in split.folds]
    return replace(split, folds=folds, families=renamed(split.families))


def _with_faults(failed: Mapping[Key, str], listed: Sequence[LabelledVideo]) -> dict[Key, str]:
    """Rows that were left out may share their key with each other, and with a good video."""
    problems = defaultdict(list, {key: [why] for key, why in failed.items()})
    for video in listed:
        if video.fault:
            problems[video.key].append(printable(video.with_origin(video.fault)))
    return {key: "; ".join(dict.fromkeys(whys)) for key, whys in problems.items()}


def _content(video: LabelledVideo) -> str:
    return hashlib.sha256(ascii((video_mark(video.path), video.unknown)).encode()).hexdigest()[:16]


def _refuse_changed(meant: Mapping[str, LabelledVideo], contents: Mapping[str, str]) -> None:
    """The stored features and weights would be those of other pictures."""
    for key, video in meant.items():
        if key in contents and contents[key] != _content(video):
            raise InputError(f"{video.key} or its labels have changed. {_OTHER_DATA}")


def _known(videos: Mapping[str, LabelledVideo]) -> dict[str, LabelledVideo]:
    multi_label = is_multi_label(videos.values())
    return {key: as_known(video, multi_label) for key, video in videos.items()}


def _keys(videos: Sequence[LabelledVideo]) -> dict[str, LabelledVideo]:
    """A short name for each, which stays the same when the data is moved."""
    seen: Counter[object] = Counter()
    arenas = Counter(video.path for video in videos)
    keyed = {}
    for video in videos:
        # Stored runs know a video of one arena by its file alone.
        name = video.name if arenas[video.path] > 1 else video.path.name
        facts = name, video.labels, video.split == "val"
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
    meant: Mapping[str, LabelledVideo],
    split: Split,
    settings: Settings,
    info_of: Callable[[Path], VideoInfo],
) -> Corpus | None:
    """None if the split is of other videos."""
    known = {*split.families, *split.failed, *split.unopened}
    if not split.families.keys() <= {key for key in meant if not meant[key].fault} <= known:
        return None
    usable = _known({key: meant[key] for key in split.families})

    def videos(side: Side) -> list[LabelledVideo]:
        had = ((usable[key], time) for key, time in side.items() if time != ())
        return [v if time is None else within(v, intersect(time, scored_for(v))) for v, time in had]

    def rest(listed: Side) -> Side:
        return {key: None for key in split.families if key not in listed}

    everything = videos(rest({}))
    task = Task.of(everything, settings.balance)
    folds = [(videos(rest(some) | some), videos(held)) for some, held in split.folds]
    families = {meant[key].key: number for key, number in split.families.items()}
    paths = dict.fromkeys(video.path for video in everything)
    opened = track(ahead(info_of, paths, DECODERS, 4), "Opening videos", len(paths))
    infos = dict(zip(paths, opened, strict=True))
    task = replace(task, steps=are_steps([(video, infos[video.path]) for video in everything]))
    failed = {meant[key].key: why for key, why in split.failed.items() if key in meant}
    looks = {meant[key].key: look for key, look in split.looks.items()}
    fingerprint = _fingerprint(folds[-1], infos)
    return Corpus(task, folds, families, infos, failed, split, fingerprint, everything, looks)


def _divide(
    listed: Sequence[LabelledVideo],
    settings: Settings,
    cache: FrameCache,
    video_fps: float | None,
    request: Request,
    allowance: Allowance,
    earlier: ModelSpec | None,
    warn: Callable[[str], None],
) -> Split:
    meant = _keys([video for video in listed if is_learnt(video)])
    meant = {key: video for key, video in meant.items() if not video.fault}
    if not meant and (faulty := next((video for video in listed if video.fault), None)):
        raise InputError(f"No training labels can be used. The first is {Failure.of(faulty)}")
    cropped = [replace(v, crop=v.crop or settings.crop) for v in listed if not v.fault]
    report, infos, relations = check_videos(cropped, cache, video_fps, allowance=allowance)
    for problem in report.problems[:_SHOWN]:
        say(str(problem))
    if len(report.problems) > _SHOWN:
        say(f"And {len(report.problems) - _SHOWN} more problems, which `vidspan check` lists.")

    blocked = {each.key: each.problem for each in report.problems if each.blocking}
    failed = {key: printable(blocked[v.key]) for key, v in meant.items() if v.key in blocked}
    unopened = [key for key, v in meant.items() if v.path not in infos and key not in failed]
    opened = {key: v for key, v in meant.items() if v.path in infos and key not in failed}
    seconds = {path: info.seconds for path, info in infos.items()}
    unscored = {key: v for key, v in opened.items() if not times_of(v, seconds[v.path]).scored}
    usable = _known({k: v for k, v in opened.items() if k not in unscored})
    if unscored:
        warn(f"Left out, with no scored time: {some_names([v.name for v in unscored.values()])}.")
    if all(video.split == "val" for video in usable.values()):
        why = (
            "can be used, for the reasons above" if failed or unscored else "is in the train split"
        )
        raise InputError(f"None of the {len(listed)} videos {why}.")
    named, read, learnt = ({*class_names(each.values())} for each in (meant, opened, usable))
    if lost := named - read:
        raise InputError(f"No video of the class {min(lost)!r} can be used, for the reasons above.")
    if lost := read - learnt:
        warn(f"No label of {some_names(sorted(lost))} lies in scored time, so it is not learnt.")
    _warn_of_omissions(allowance, len(usable), len(unopened), warn)

    for warning in report.warnings:
        warn(warning)

    # Splitting copies the videos, so the key travels in a field that it leaves alone.
    keyed = [replace(video, origin=key) for key, video in usable.items()]
    wanted = (v for v in keyed if earlier or v.key in relations.scenes or not allowance.is_over)
    looks = read_looks(wanted, infos, cache)
    if earlier is not None:
        request = replace(request, learnt=already_learnt(earlier.training, keyed, looks, warn))
    division = divide(keyed, seconds, relations, request, warn)

    seen = (video.key for video in keyed if video.key in relations.scenes)
    places = {(relations.scenes[key], division.families[key]) for key in seen}
    units = Counter(scene for scene, _ in places)

    def side(videos: Sequence[LabelledVideo]) -> Side:
        return {v.origin: None if v.scored is meant[v.origin].scored else v.scored for v in videos}

    def lacking(videos: Sequence[LabelledVideo]) -> Side:
        had = side(videos)
        return {key: time for key in usable if (time := had.get(key, ())) is not None}

    return Split(
        [(lacking(training), side(validation)) for training, validation in division.folds],
        {key: division.families[video.key] for key, video in usable.items()},
        failed,
        [key for key in meant if key not in usable and key not in failed],
        division.held_out,
        division.names,
        division.sentence,
        division.last_sentence,
        {key: _content(meant[key]) for key in usable},
        {key: looks[video.key] for key, video in usable.items() if video.key in looks},
        len(units) == 1 or min(units.values(), default=0) > 1,
    )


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
            "near-identical copies or shared places, which would make the validation score too "
            "high."
        )
