"""What a data set holds, and what is wrong with it."""

from __future__ import annotations

import difflib
import functools
import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from vidspan import progress
from vidspan.datasets.check_budget import Allowance
from vidspan.datasets.duplicates import identical_files, identical_videos
from vidspan.datasets.leaks import WORDING, Leak, crossing, find_matches, split_rank
from vidspan.datasets.lookalikes import lookalikes
from vidspan.datasets.related_videos import Relations
from vidspan.datasets.scenes import find_scenes, scene_warning
from vidspan.datasets.signatures import Signature, read_signature
from vidspan.labels.labelled import (
    Key,
    LabelledVideo,
    class_names,
    has_segments,
    is_learnt,
    is_multi_label,
    key_of,
)
from vidspan.labels.stretches import reaches, total_seconds, union
from vidspan.threads import DECODERS, ahead
from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoError, VideoInfo, probe
from vidspan.video.view import Crop

Compare = Literal["all", "learnt", "none"]

_SPLITS = ("train", "val", "test")
# Annotators round times, so an end just past the last frame is no mistake.
_ROUNDING_SECONDS = 0.1
_NAMED_LEAKS = 10
_NAMED_NOTES = 5


@dataclass(frozen=True)
class Problem:
    path: str
    problem: str
    blocking: bool
    """Whether the video cannot be used at all."""
    arena: str | None = None
    track: str | None = None

    @property
    def key(self) -> Key:
        return key_of(self.path, self.arena, self.track)

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


@dataclass(frozen=True)
class DataCheck:
    videos: int
    classes: list[str]
    splits: dict[str, int]
    """Videos in each split. Those without one count as `train`."""
    segments: int
    problems: list[Problem]
    class_counts: dict[str, int]
    """The number of videos in which each class occurs."""
    multi_label: bool
    seconds: dict[str, float]
    """`shortest`, `median`, `longest` and `total`, over the readable videos."""
    sizes: dict[str, int]
    """Videos of each `WxH`, the commonest first."""
    frame_rates: dict[str, int]
    """Videos at each mean rate in frames a second, the commonest first."""
    leaks: list[Leak]
    """The held-out videos that match one which a model learns from, the surest first."""
    class_bouts: dict[str, int] = field(default_factory=dict)
    """Each class's segments, as they were read. Empty where whole videos are labelled."""
    class_seconds: dict[str, float] = field(default_factory=dict)
    """The time that each class's segments cover, or the length of its readable videos."""
    warnings: list[str] = field(default_factory=list)
    """What is wrong with the data as a whole, in sentences."""


def check_videos(
    videos: Sequence[LabelledVideo],
    cache: FrameCache,
    video_fps: float | None = None,
    *,
    decode: bool = False,
    compare: Compare = "learnt",
    allowance: Allowance | None = None,
) -> tuple[DataCheck, dict[Path, VideoInfo], Relations]:
    """The report, what each readable video holds, and which videos belong together.

    `decode` decodes every frame, which also finds damage in the middle of a file. `compare`
    says whose pictures are searched for near-identical videos. With `learnt`, test videos cost no
    decoding and have no say in the validation split. Identical files are found in any case.
    An `allowance` limits the time, and notes which videos were left out for it.
    """
    faults = [_problem(v, v.fault, v.origin, blocking=True) for v in videos if v.fault]
    videos = [video for video in videos if not video.fault]
    # A video with one crop is compared by its whole picture, as a model's marks of it are.
    arenas = Counter(path for path, _ in {(video.path, video.arena) for video in videos})
    crops = {video.key: video.crop for video in videos if video.crop and arenas[video.path] > 1}
    allowance, compared = allowance or Allowance(), _compared(videos, compare)
    infos, signatures, problems = _probe_all(
        videos, crops, cache, video_fps, decode, compared, allowance
    )
    problems += faults
    # A set of twins starts with a training video if it has one.
    ranked = [video for video in sorted(videos, key=split_rank) if video.path in infos]
    files = identical_files(dict.fromkeys(video.path for video in ranked))
    duplicates = identical_videos(ranked, files, crops)
    matches = find_matches(infos, signatures, duplicates, cache, allowance, crops, files)
    leaks = crossing(videos, matches)
    learnt = [video for video in videos if is_learnt(video) and video.key in signatures]
    scenes = find_scenes({video.key: signatures[video.key] for video in learnt})
    for video in videos:
        if video.path in infos:
            problems += outside_video(video, infos[video.path])
    problems += _note_problems(videos, infos)
    problems += _duplicate_problems(videos, duplicates)
    problems += _leak_problems(videos, leaks)
    problems += _lookalike_labels(videos)
    problems += _unlabelled(videos)
    problems += _split_problems(videos)

    classes = class_names(videos)
    counts = Counter(label for video in videos for label in video.labels)
    segments = Counter(segment.label for video in videos for segment in video.segments or ())
    splits = Counter(_split(video) for video in videos)
    lengths = [info.seconds for info in infos.values()] or [0.0]
    report = DataCheck(
        videos=len(videos),
        classes=classes,
        splits={name: splits[name] for name in (*_SPLITS, *sorted(splits)) if name in splits},
        segments=segments.total(),
        problems=sorted(problems, key=lambda problem: not problem.blocking),
        class_counts={name: counts[name] for name in classes},
        multi_label=is_multi_label(videos),
        seconds={
            "shortest": round(min(lengths), 3),
            "median": round(statistics.median(lengths), 3),
            "longest": round(max(lengths), 3),
            "total": round(sum(lengths), 3),
        },
        sizes=_tally(f"{info.width}x{info.height}" for info in infos.values()),
        frame_rates=_tally(f"{round(info.fps, 2):g}" for info in infos.values()),
        leaks=leaks,
        class_bouts={name: segments[name] for name in classes} if has_segments(videos) else {},
        class_seconds=_class_seconds(videos, infos, classes),
        warnings=list(filter(None, [scene_warning(learnt, scenes)])),
    )
    return report, infos, Relations(matches, scenes)


def _compared(videos: Sequence[LabelledVideo], compare: Compare) -> set[Key]:
    if compare != "learnt":
        return {video.key for video in videos if compare == "all"}
    learnt = [video for video in videos if is_learnt(video)]
    # A group for each video declares them all independent, as generated videos are.
    if len({video.group for video in learnt} - {None}) == len(learnt):
        return set()
    return {video.key for video in learnt}


def _class_seconds(
    videos: Sequence[LabelledVideo], infos: Mapping[Path, VideoInfo], classes: Sequence[str]
) -> dict[str, float]:
    """Segments are not cut at their video's end, so that times in the wrong unit stand out."""
    seconds = dict.fromkeys(classes, 0.0)
    for video in videos:
        length = infos[video.path].seconds if video.path in infos else 0.0
        times = defaultdict(list)
        for label in video.labels if video.segments is None else ():
            times[label].append((0.0, length))
        for segment in video.segments or ():
            end = length if math.isinf(segment.end_seconds) else segment.end_seconds
            times[segment.label].append((segment.start_seconds, end))
        for label, stretches in times.items():
            seconds[label] = seconds.get(label, 0.0) + total_seconds(union(stretches))
    return {label: round(total, 3) for label, total in seconds.items()}


def _tally(names: Iterable[str]) -> dict[str, int]:
    return dict(Counter(names).most_common())


def _split(video: LabelledVideo) -> str:
    return video.split or "train"


def _problem(video: LabelledVideo, text: str, origin: str, *, blocking: bool = False) -> Problem:
    text = f"{text} ({origin})" if origin else text
    return Problem(str(video.path), text, blocking, video.arena, video.track)


def _probe_all(
    videos: Sequence[LabelledVideo],
    crops: Mapping[Key, Crop],
    cache: FrameCache,
    video_fps: float | None,
    decode: bool,
    compared: set[Key],
    allowance: Allowance,
) -> tuple[dict[Path, VideoInfo], dict[Key, Signature], list[Problem]]:
    @functools.cache
    def describe(path: Path) -> VideoInfo | str:
        try:
            if not path.exists():
                return "missing; correct its name, or say where the videos are with --videos"
            return (
                probe(path, decode=True, video_fps=video_fps)
                if decode
                else cache.info(path, video_fps)
            )
        except VideoError as error:
            return error.problem.rstrip(".")
        except OSError as error:
            return f"cannot be opened: {error.strerror}"

    # The tracks of one picture share it.
    @functools.cache
    def signature_of(path: Path, info: VideoInfo, crop: Crop | None) -> Signature:
        return read_signature(path, info, cache, crop)

    # Read right after the probe, a signature needs no second scan of the file.
    def look(video: LabelledVideo) -> tuple[VideoInfo | str, Signature | VideoError | None]:
        with allowance.timing("open"):
            info = describe(video.path)
        if isinstance(info, str) or video.key not in compared or not allowance.may_search(video):
            return info, None
        if reaches_outside(crop := crops.get(video.key), info):
            return info, None
        try:
            with allowance.timing("search"):
                return info, signature_of(video.path, info, crop)
        except VideoError as error:
            return info, error

    found = {}
    wanted = filter(allowance.may_open, allowance.begin(videos, len(compared)))
    with closing(ahead(lambda video: (video, look(video)), wanted, DECODERS, 4)) as results:
        for video, seen in progress.track(results, "Checking videos", len(videos)):
            found[video.key] = seen
            allowance.opened(video, not isinstance(seen[0], str))

    # In the order given, on which the matches and so the validation split depend.
    infos, signatures, problems = {}, {}, []
    for video in videos:
        result, signature = found.get(video.key, (None, None))
        if isinstance(result, str):
            problems.append(_problem(video, result, video.origin, blocking=True))
        elif result is not None:
            infos[video.path] = result
        if isinstance(signature, VideoError):
            text = f"{signature.problem} It is not compared with other videos"
            problems.append(_problem(video, text, video.origin))
        elif signature is not None:
            signatures[video.key] = signature
    return infos, signatures, problems


def reaches_outside(crop: Crop | None, info: VideoInfo) -> bool:
    return bool(crop and (crop.x + crop.width > info.width or crop.y + crop.height > info.height))


def outside_video(video: LabelledVideo, info: VideoInfo) -> Iterator[Problem]:
    if reaches_outside(video.crop, info):
        text = f"the crop {video.crop} reaches outside the {info.width}x{info.height} picture"
        yield _problem(video, text, video.origin, blocking=True)
    slack = max(_ROUNDING_SECONDS, info.seconds / max(info.frames, 1))
    scored = None if video.scored is None else union(video.scored)
    for segment in video.segments or ():
        start, end = segment.start_seconds, segment.end_seconds
        if start >= info.seconds or (start < 0 and end <= 0):
            fault = f"lies outside the video, which lasts {info.seconds:g} s"
        elif start < 0 or end > info.seconds + slack:
            fault = f"reaches outside the video, which lasts {info.seconds:g} s"
        elif start == end:
            fault = "has no length"
        elif scored is not None and not reaches(scored, start, end):
            fault = "lies outside the scored time, so it is not used"
        else:
            continue
        text = f"the segment {segment.label!r} from {start:g} to {end:g} s {fault}"
        yield _problem(video, text, segment.origin)


def _note_problems(
    videos: Sequence[LabelledVideo], infos: Mapping[Path, VideoInfo]
) -> Iterator[Problem]:
    """Of notes that differ only in their numbers, the first few are named and the rest counted."""
    kinds: dict[str, list[tuple[LabelledVideo, str]]] = defaultdict(list)
    for video in {video.path: replace(video, arena=None, track=None) for video in videos}.values():
        for note in infos[video.path].notes if video.path in infos else ():
            kinds[re.sub(r"\d[\d.,:]*", "", note)].append((video, note.rstrip(".")))
    for noted in kinds.values():
        for number, (video, text) in enumerate(noted[:_NAMED_NOTES], 1):
            if number == _NAMED_NOTES < len(noted):
                text += (
                    f". The like holds for {len(noted) - number} more;"
                    " `vidspan check VIDEO` gives a video's own notes"
                )
            yield _problem(video, text, video.origin)


def _duplicate_problems(
    videos: Sequence[LabelledVideo], duplicates: list[list[Key]]
) -> Iterator[Problem]:
    by_key = {video.key: video for video in videos}
    for keys in duplicates:
        first, *copies = (by_key[key] for key in keys)
        for copy in copies:
            text = f"duplicate of {first.key}"
            if _split(copy) != _split(first):
                text += f"; it leaks across splits, {_split(copy)} here and {_split(first)} there"
            if copy.labels != first.labels:
                text += (
                    f"; the labels differ, {list(copy.labels)} here and {list(first.labels)} there"
                )
            yield _problem(copy, text, copy.origin)


def _leak_problems(videos: Sequence[LabelledVideo], leaks: Sequence[Leak]) -> Iterator[Problem]:
    """Identical files are named as duplicates, so these are the rest."""
    by_key = {video.key: video for video in videos}
    near = [leak for leak in leaks if leak.kind != "identical"]
    for number, leak in enumerate(near[:_NAMED_LEAKS], 1):
        verb = "may leak" if leak.kind == "scene" else "leaks"
        text = (
            f"{WORDING[leak.kind]} {leak.keys[1]}; it {verb} across splits,"
            f" {leak.split} here and {leak.other_split} there"
        )
        if number == _NAMED_LEAKS < len(near):
            text += f"; `vidspan check --json` lists {len(near) - number} more"
        yield _problem(video := by_key[leak.keys[0]], text, video.origin)


def _first_uses(videos: Iterable[LabelledVideo]) -> dict[str, tuple[LabelledVideo, str]]:
    """Each label's first video, and where the label was read."""
    uses: dict[str, tuple[LabelledVideo, str]] = {}
    for video in videos:
        for segment in video.segments or ():
            if segment.label not in uses:
                uses[segment.label] = video, segment.origin
        for label in video.labels:
            uses.setdefault(label, (video, video.origin))
    return uses


def _lookalike_labels(videos: Sequence[LabelledVideo]) -> Iterator[Problem]:
    uses = _first_uses(videos)
    for other, label, how in lookalikes(uses):
        video, origin = uses[label]
        text = f"the labels {other!r} and {label!r} {how}, and count as two classes"
        yield _problem(video, text, " and ".join(filter(None, (uses[other][1], origin))))


def _unlabelled(videos: Sequence[LabelledVideo]) -> Iterator[Problem]:
    """Among videos with one label each, a video with none is more likely forgotten than meant."""
    if max((len(video.labels) for video in videos), default=0) == 1:
        for video in videos:
            if video.segments is None and not video.labels:
                text = "has no label, so it shows none of the classes and the data is multi-label"
                yield _problem(video, text, video.origin)


def _split_problems(videos: Sequence[LabelledVideo]) -> Iterator[Problem]:
    by_split = defaultdict(list)
    for video in videos:
        by_split[video.split].append(video)
    for name, members in by_split.items():
        if name is None and len(by_split) > 1:
            text = f"has no split, so it counts as train; {len(members)} in all have none"
            yield _problem(members[0], text, members[0].origin)
        elif name is not None and name not in _SPLITS and not name.startswith("test_"):
            nearest = difflib.get_close_matches(name.lower(), _SPLITS, n=1)
            text = f"the split {name!r} is none of train, val and test, so training leaves it out"
            hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
            yield _problem(members[0], text + hint, members[0].origin)

    training = [video for video in videos if _split(video) == "train"]
    if not training:
        return
    trained = {label for video in training for label in video.labels}
    for label, (video, origin) in _first_uses(videos).items():
        if label not in trained:
            yield _problem(video, f"the class {label!r} has no training video", origin)
    groups = {video.group for video in training} - {None}
    shared = [video for video in videos if _split(video) != "train" and video.group in groups]
    if shared:
        text = (
            f"is in {shared[0].split}, but its group {shared[0].group!r} is also in train;"
            f" {len(shared)} in all share a group with training"
        )
        yield _problem(shared[0], text, shared[0].origin)
