"""How far an evaluation's main score can be trusted: for these subjects, and for new ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vidspan.evaluation.intervals import FEW_GROUPS_NOTE, measure
from vidspan.evaluation.metrics import score_of

# The spread between two groups has one degree of freedom, which rules out no score at all.
_LEAST_GROUPS = 3
_FEW = 10


@dataclass(frozen=True, eq=False)
class Cases:
    truth: np.ndarray
    scores: np.ndarray
    """These two are (cases, classes), where a case is a video or a frame."""
    videos: np.ndarray
    """(cases,) the number of each one's video. A video's frames are together, in order."""

    def scores_by(self, metric: str, numbers: np.ndarray) -> list[float | None]:
        """Of each set of videos, where `numbers` (videos,) says which set each is in."""
        of_case = numbers[self.videos]
        ends = np.bincount(of_case, minlength=numbers.max() + 1).cumsum()
        members = np.split(np.argsort(of_case, kind="stable"), ends[:-1])
        scores = (score_of(metric, self.truth[rows], self.scores[rows]) for rows in members)
        return [None if math.isnan(score) else score for score in scores]

    def parts(self) -> np.ndarray:
        """(cases,) numbers: the videos or, of a few recordings, stretches of whole segments."""
        videos = np.unique(self.videos)
        each = math.ceil(_FEW / len(videos))
        parts = self.videos * each
        for video in videos if each > 1 else ():
            truth = self.truth[rows := self.videos == video]
            runs = np.diff(truth, axis=0, prepend=truth[:1]).any(1).cumsum()
            parts[rows] += runs * each // (runs[-1] + 1)
        return parts


def headline(
    metric: str, cases: Cases, groups: Sequence[str | None], by: str | None, new: bool
) -> tuple[dict[str, Any], list[str]]:
    """An `Evaluation`'s intervals and chance level, and what a reader should know of them.

    `groups` has each video's. One that has none is a group of its own.
    """
    fields: dict[str, Any] = dict.fromkeys(["low", "high", "groups"])
    if not cases.truth.any():
        return fields, ["None of the classes is labelled, so only false alarms are measured."]
    named: dict[str | int, int] = {}
    numbers = np.array([named.setdefault(g or n, len(named)) for n, g in enumerate(groups)])
    count, units = len(named), unit_of(by if any(groups) else "video") + "s"

    parts, notes = cases.parts(), []
    here = measure(metric, cases.truth, cases.scores, parts)
    fields["chance"] = here.chance
    if has_interval := len(np.unique(parts)) > 1:
        fields |= {"low": here.low, "high": here.high, "low_here": here.low, "high_here": here.high}
    if is_general := new and count >= _LEAST_GROUPS:
        found = measure(metric, cases.truth, cases.scores, numbers[cases.videos])
        # Groups that agree by luck must not make new ones look surer than themselves.
        low, high = min(found.low, here.low), max(found.high, here.high)
        fields |= {"low": low, "high": high, "low_new": low, "high_new": high}
        fields["groups"] = count if any(groups) else None

    if new and count == 1 and has_interval:
        notes.append(f"One {units[:-1]} cannot say how the model does on new {units}.")
    elif new and 1 < count < _FEW:
        note = f"Two {units} are too few to say how the model does on new ones."
        if is_general:
            note = f"The interval for new {units} rests on only {count}, and is widened for that."
        each = [score for score in cases.scores_by(metric, numbers) if score is not None]
        notes.append(f"{note} These scored from {min(each):.3f} to {max(each):.3f}.")
    if not here.above_chance_here and (has_interval or here.score <= here.chance):
        reason = "There are too few examples to tell."
        if here.score - here.chance < (1 - here.chance) / 2:
            reason = "The model may have learnt nothing that holds for these videos."
        notes.append(
            f"The score of {here.score:.3f} is not measurably above chance, which is "
            f"{here.chance:.3f}. {reason}"
        )
    elif is_general and low <= here.chance:
        notes.append(FEW_GROUPS_NOTE)
    return fields, notes


def unit_of(by: str | None) -> str:
    """A noun for the values of a column, whose own name may have no plural."""
    return by if by in ("video", "scene", "subject") else "group"
