"""Which videos a model is measured on, and which of their labels it can know."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from vidspan.datasets.checks import check_videos
from vidspan.datasets.leaks import copies_among
from vidspan.datasets.marks import refuse_whole_pictures, trained_on
from vidspan.datasets.scored import as_known
from vidspan.errors import InputError, unknown
from vidspan.evaluation.matching import parts_within
from vidspan.evaluation.report import Failure
from vidspan.labels.labelled import Key, LabelledVideo, has_segments, is_learnt, is_multi_label
from vidspan.labels.stretches import WHOLE
from vidspan.store.spec import ModelSpec
from vidspan.video.cache import FrameCache
from vidspan.wording import counted, some_names

_NAMES_SHOWN = 10


@dataclass(frozen=True)
class Chosen:
    split: str
    videos: list[LabelledVideo]
    notes: list[str]
    left_out: list[Failure]
    """The rows that have a fault."""
    copies: list[str]
    """The videos that are left out, since the model was trained on them or on their originals."""
    trained_on: list[str]
    """Those of `videos` that it was trained on."""


def choose_for(
    every: Sequence[LabelledVideo], split: str | None, spec: ModelSpec, one_arena: bool = False
) -> Chosen:
    """What a model can fairly be scored on. `one_arena` says that no picture shows several."""
    name, videos, notes, left_out = _usable(every, split)
    every = [video for video in every if not video.fault]
    if not one_arena:
        refuse_whole_pictures(videos, spec)
    if spec.from_segments and not any(video.labels for video in videos):
        videos = [replace(video, segments=video.segments or ()) for video in videos]

    entries = spec.training.trained_on
    if not entries and split is None and name != "test":
        notes.append("If training used any of them, the model looks better than it is.")
    seen = {video.key for video in trained_on(videos, entries)}
    keys = set() if split in ("train", "all") else _copies(videos, seen, every, name, spec)
    if copies := [video for video in videos if video.key in keys]:
        names = some_names([video.name for video in copies])
        if len(copies) == len(videos):
            raise InputError(
                f"Every video to score is a training video or a copy of one ({names}), so there "
                "is nothing to measure. Give new videos, or --split all to score them anyway."
            )
        notes.append(
            f"The score leaves out {len(copies):,} of {len(videos):,} videos, as training videos "
            f"or copies of them: {names}."
        )
        videos = [video for video in videos if video.key not in keys]
    if learnt := [video for video in videos if video.key in seen]:
        notes.append(_trained_on_note(learnt, len(videos)))

    if strangers := _unknown_labels(videos, spec.classes):
        notes.append(_unknown_note(strangers, spec.classes))
    multi_label = spec.multi_label or is_multi_label(videos)
    if multi_label and (unnamed := _never_named(spec.classes, every)):
        notes.append(
            f"The labels say nothing of {some_names(unnamed)}, so no false alarm is counted there. "
            + f"If it never occurs, say so with a row `[scored] {unnamed[0]}`."
            * has_segments(videos)
        )
        unknown = dict.fromkeys(unnamed, WHOLE)
        videos = [replace(v, unknown=tuple((dict(v.unknown) | unknown).items())) for v in videos]
    videos = [_with_scored_labels(as_known(video, multi_label)) for video in videos]
    listed = ([str(video.key) for video in group] for group in (copies, learnt))
    return Chosen(name, videos, notes, left_out, *listed)


def _copies(
    videos: Sequence[LabelledVideo],
    seen: set[Key],
    every: Sequence[LabelledVideo],
    split: str,
    spec: ModelSpec,
) -> set[Key]:
    """Those `seen` in training, and those that the search for leaks is sure of.

    Data without a test split that was all trained on can only be meant to be scored as it is.
    """
    if split in ("val", "all") and all(video.key in seen for video in videos):
        seen = set()
    held = {video.key: replace(video, split="test") for video in videos if video.key not in seen}
    others = [video for video in every if video.key not in held]
    keys = seen | {video.key for video in others if is_learnt(video)}
    keys |= {
        video.key
        for video in trained_on([v for v in others if v.key not in keys], spec.training.trained_on)
    }
    learnt = [replace(video, split="train") for video in others if video.key in keys]
    if not (learnt and held):
        return seen
    relations = check_videos(
        [*learnt, *held.values()], FrameCache(), spec.view.video_fps, compare="all"
    )[2]
    return seen | copies_among([*held.values()], learnt, relations.matches)


def _never_named(classes: Sequence[str], every: Sequence[LabelledVideo]) -> list[str]:
    """Labels that name no class at all say that nothing happened."""
    named = {name for listed in {video.classes for video in every} for name in listed}
    named.update(name for video in every for name in (*video.labels, *dict(video.unknown)))
    return [name for name in classes if name not in named] if named else []


def _choose_split(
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
            notes.append(f"The data has no test split, so {used} scored.")
    if split in splits:
        return split, [video for video in videos if (video.split or "train") == split], notes
    if split != "all":
        raise unknown("split", split, [*splits, "all"])
    return split, videos, notes


def _usable(
    every: Sequence[LabelledVideo], split: str | None
) -> tuple[str, list[LabelledVideo], list[str], list[Failure]]:
    """The split, its videos, notes on the choice, and the rows that are left out for a fault."""
    faulty = [video for video in every if video.fault]
    if faulty and len(faulty) == len(every):
        raise InputError(f"None of the labels can be used. The first is {Failure.of(faulty[0])}")
    split, videos, notes = _choose_split([video for video in every if not video.fault], split)
    if unscored := [video.name for video in videos if video.scored == ()]:
        if len(unscored) == len(videos):
            raise InputError(f"All the time of {some_names(unscored)} is marked [unscored].")
        notes.append(f"Left out, since all their time is [unscored]: {some_names(unscored)}.")
        videos = [video for video in videos if video.scored != ()]
    left_out = [Failure.of(v) for v in faulty if split == "all" or v.split in (None, split)]
    return split, [*map(_with_scored_labels, videos)], notes, left_out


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
    if not counts and not has_segments(videos):
        raise InputError("None of the videos to evaluate on has a label.")
    if counts and known.isdisjoint(counts):
        raise InputError(
            f"The data's labels ({some_names(sorted(counts))}) are not among the model's classes "
            f"({some_names(classes)}). Check that the model and the data belong together."
        )
    return {label: count for label, count in counts.most_common() if label not in known}


def _unknown_note(strangers: dict[str, int], classes: Sequence[str]) -> str:
    by_lower = {name.lower(): name for name in classes}
    names = list(strangers)
    for number, label in enumerate(names[:_NAMES_SHOWN]):
        nearest = difflib.get_close_matches(label.lower(), by_lower, n=1, cutoff=0.8)
        hint = f"; did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
        names[number] = f"{label!r} ({counted(strangers[label], 'video')}{hint})"
    return (
        f"The model has no class for {some_names(names)}. "
        "Such labels count as wrong in accuracy, and are left out of the means over classes."
    )


def _trained_on_note(seen: Sequence[LabelledVideo], videos: int) -> str:
    which = "this video" if videos == 1 else f"{len(seen):,} of these {videos:,} videos"
    return (
        f"The model was trained on {which} ({some_names([video.name for video in seen])}), "
        "so the score is likely to be higher than on new ones."
    )
