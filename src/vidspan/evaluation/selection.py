"""Which videos a model is measured on, and which of their labels it can know."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from vidspan.errors import InputError, unknown
from vidspan.evaluation.matching import parts_within
from vidspan.evaluation.report import Failure
from vidspan.labels.labelled import LabelledVideo, has_segments

_NAMES_SHOWN = 10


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
            notes.append(
                f"The data has no test split, so {used} scored. "
                "Videos that training used make a model look better than it is."
            )
    if split in splits:
        return split, [video for video in videos if (video.split or "train") == split], notes
    if split != "all":
        raise unknown("split", split, [*splits, "all"])
    return split, videos, notes


def choose_videos(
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
    return split, [_with_scored_labels(video) for video in videos], notes, left_out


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


def unknown_labels(videos: Sequence[LabelledVideo], classes: Sequence[str]) -> dict[str, int]:
    counts, known = Counter(label for video in videos for label in video.labels), set(classes)
    if not counts and not has_segments(videos):
        raise InputError("None of the videos to evaluate on has a label.")
    if counts and known.isdisjoint(counts):
        raise InputError(
            f"The data's labels ({some_names(sorted(counts))}) are not among the model's classes "
            f"({some_names(classes)}). Check that the model and the data belong together."
        )
    return {label: count for label, count in counts.most_common() if label not in known}


def unknown_note(strangers: dict[str, int], classes: Sequence[str]) -> str:
    by_lower = {name.lower(): name for name in classes}
    names = list(strangers)
    for number, label in enumerate(names[:_NAMES_SHOWN]):
        nearest = difflib.get_close_matches(label.lower(), by_lower, n=1, cutoff=0.8)
        hint = f"; did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
        count = strangers[label]
        names[number] = f"{label!r} ({count} video{'s' * (count != 1)}{hint})"
    return (
        f"The model has no class for {some_names(names)}. "
        "Such labels count as wrong in accuracy, and are left out of the means over classes."
    )


def trained_on_note(seen: Sequence[LabelledVideo], videos: int) -> str:
    which = "this video" if videos == 1 else f"{len(seen):,} of these {videos:,} videos"
    return (
        f"The model was trained on {which} ({some_names([video.name for video in seen])}), "
        "so the score is likely to be higher than on new ones."
    )


def some_names(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
