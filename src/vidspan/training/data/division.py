"""Dividing a run's videos into training and validation, and saying what was held out."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from vidspan.datasets.leaks import copies_among
from vidspan.datasets.related_videos import Relations, ties
from vidspan.datasets.splits import Sides, find_families, fold_stretches, fold_videos, one_fold
from vidspan.datasets.units import ENOUGH, HeldOut, Units, few_groups_warning, find_units
from vidspan.errors import InputError
from vidspan.labels.labelled import Key, LabelledVideo
from vidspan.labels.stretches import total_seconds
from vidspan.wording import some_names

_STRETCH_FOLDS = 5
"""Stretches have no natural number, so this many stand for "each in turn"."""


@dataclass(frozen=True)
class Request:
    """How to divide. `load_corpus` says what the fields mean."""

    share: float
    seed: int
    folds: int | None = None
    most_folds: int | None = None
    by: str | None = None
    learnt: Collection[Key] = ()
    """The videos that the model to start from has learnt, which are never held out."""


@dataclass(frozen=True)
class Division:
    folds: list[Sides]
    held_out: HeldOut
    families: dict[Key, int]
    names: dict[int, str]
    """Of the families that may be held out."""
    sentence: str
    last_sentence: str


def divide(
    videos: Sequence[LabelledVideo],
    seconds: Mapping[Path, float],
    relations: Relations,
    request: Request,
    warn: Callable[[str], None],
) -> Division:
    """A video on a side may be a copy of the one given, with another `group` or `scored` time."""
    every = videos = [replace(v, split="train") if v.key in request.learnt else v for v in videos]
    given, families = [video for video in videos if video.split == "val"], {}
    if request.folds is None and (given or not request.share):
        folds = [([v for v in videos if v.split != "val"], given if request.share else [])]
        units = _given_units(videos, relations, request)
    else:
        units = find_units(videos, relations, request.by)
        if request.learnt:
            families = _numbers(videos, units, len(videos))
            videos, units = _unlearnt(videos, units, relations, request)
        folds = _folds(videos, seconds, units, request)
        if request.by is None and (warning := few_groups_warning(every)):
            warn(warning)
    if request.learnt:
        folds = _never_held(every, folds, {v.key for v in every} - {v.key for v in videos})
    if units.kind == "given":
        learnt = {video.path for video in folds[0][0] if video.track}
        if shared := [video for video in given if video.track and video.path in learnt]:
            names = some_names([video.name for video in shared])
            warn(f"Not held out, since another track of their video is trained on: {names}.")
            folds = _never_held(every, folds, {video.key for video in shared})
    folds = _without_copies(every, folds, relations, warn)
    families |= _numbers(videos, units)
    sentences = (_describe(videos, units, each, request.by) for each in (folds, folds[-1:]))
    return Division(folds, units.kind, families, dict(enumerate(units.names)), *sentences)


def _numbers(videos: Sequence[LabelledVideo], units: Units, first: int = 0) -> dict[Key, int]:
    return {videos[i].key: n for n, unit in enumerate(units.members, first) for i in unit}


def _unlearnt(
    videos: Sequence[LabelledVideo], units: Units, relations: Relations, request: Request
) -> tuple[list[LabelledVideo], Units]:
    """The videos of the units that are wholly new or, if those are too few, all new videos."""

    def new(members: Sequence[Sequence[int]]) -> list[Sequence[int]]:
        return [unit for unit in members if all(videos[i].key not in request.learnt for i in unit)]

    members = new(units.members)
    if len(members) < ENOUGH and request.by is None:
        # Their groups and scenes are known already, so the score must not claim otherwise.
        videos = [replace(video, group=None) for video in videos]
        members = new(find_families(videos, ties(videos, relations.matches)))
        relations = replace(relations, scenes={})
    kept = [videos[index] for index in sorted(index for unit in members for index in unit)]
    return kept, find_units(kept, relations, request.by if kept else None)


def _without_copies(
    videos: Sequence[LabelledVideo],
    folds: list[Sides],
    relations: Relations,
    warn: Callable[[str], None],
) -> list[Sides]:
    """Copies are on both sides where a `val` split, a column or a long chain of them says so."""
    copies: set[Key] = set()
    while found := {
        key for learnt, held in folds for key in copies_among(held, learnt, relations.matches)
    }:
        copies |= found
        folds = _never_held(videos, folds, found)
    if names := [video.name for video in videos if video.key in copies]:
        warn(
            f"The score is without {len(names)} of {len(videos)} videos, which are copies of "
            f"videos that it would be trained on: {some_names(names)}."
        )
    return folds


def _never_held(videos: Sequence[LabelledVideo], folds: list[Sides], keys: set[Key]) -> list[Sides]:
    """Every fold trains on these. One that then holds nothing out is dropped."""
    moved, found = [video for video in videos if video.key in keys], []
    for sides in folds:
        training, held = ([video for video in side if video.key not in keys] for side in sides)
        found += [(training + moved, held)] if held else []
    return found or [(list(videos), [])]


def _given_units(videos: Sequence[LabelledVideo], relations: Relations, request: Request) -> Units:
    """Each side has units of its own, so that a `val` split of one group still has an interval."""
    members, names = [], []
    for held in False, True:
        indices = [index for index, video in enumerate(videos) if (video.split == "val") == held]
        units = find_units([videos[index] for index in indices], relations)
        members += [[indices[index] for index in unit] for unit in units.members]
        names += units.names
    return Units("given" if request.share else "videos", members, names)


def _folds(
    videos: Sequence[LabelledVideo], seconds: Mapping[Path, float], units: Units, request: Request
) -> list[Sides]:
    cut = units.kind == "stretches"
    count: int | Fraction
    if request.folds is None and (request.most_folds or 0) < 2:
        count = one_fold(request.share)
    else:
        count = (
            request.folds or request.most_folds or (_STRETCH_FOLDS if cut else len(units.members))
        )
    fold = fold_stretches if cut else fold_videos
    folds = fold(videos, units.members, seconds, count=count, seed=request.seed)
    if request.folds is None:
        return folds or [(list(videos), [])]
    if not folds:
        raise InputError(
            f"There are too few {units.kind} to cross-validate: no class occurs in two of them. "
            "Label more videos, or hold out by another column."
        )
    if len(folds) < request.folds:
        raise InputError(
            f"There are too few {units.kind} for --folds {request.folds}. "
            f"Give --folds {len(folds)}{' or fewer' * (len(folds) > 2)}."
        )
    return folds


def _describe(
    videos: Sequence[LabelledVideo], units: Units, folds: Sequence[Sides], by: str | None
) -> str:
    held = folds[-1][1]
    if not held:
        return "Nothing was held out."
    if units.kind == "given":
        return f"Held out the given val split: {len(held)} of {len(videos)} videos."
    if units.kind == "stretches":
        amount = f"all of the time, in {len(folds)} folds"
        if len(folds) == 1:
            amount = f"{sum(total_seconds(video.scored or ()) for video in held):.0f} s"
        return (
            f"Held out stretches of the recordings that were trained on: {amount}. "
            "The score cannot speak for a new recording."
        )
    total = len(videos) if units.kind == "videos" else len(units.members)
    if len(folds) == 1:
        keys = {video.key for video in held}
        count = sum(videos[unit[0]].key in keys for unit in units.members)
        amount = f"{len(held) if units.kind == 'videos' else count} of {total}"
    elif len(folds) == total:
        amount = f"each of {total} in turn"
    else:
        amount = f"all {total}, in {len(folds)} folds"
    column = "" if by is None else f" by the column {by!r}"
    return f"Held out whole {units.kind}{column}: {amount}. {units.reason}".strip()
