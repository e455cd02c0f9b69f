"""The plain sentences that open a report, each with the figure that backs it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from vidspan.evaluation.intervals import FEW_GROUPS_NOTE, wilson
from vidspan.evaluation.metrics import METRICS
from vidspan.evaluation.report import METRIC_NAMES
from vidspan.labels.labelled import LabelledVideo
from vidspan.wording import counted, percent


@dataclass(frozen=True)
class Finding:
    about: Literal["top", "model", "data"]
    """The `top` has two sentences: how good the model is, and what it relies on."""
    claim: str
    evidence: str = ""
    section: str | None = None
    """Where the report shows more."""
    figure: str = ""
    unit: str = ""
    """Only the score, or a change in it, is shown as a figure."""
    warning: bool = False

    def __str__(self) -> str:
        return f"{self.claim} {self.evidence}".strip()


NOTHING_LEARNT = Finding("top", "So nothing can be said of what it relies on.")


@dataclass(frozen=True)
class Score:
    metric: str
    value: float
    low: float
    high: float
    chance: float
    videos: int
    examples: int
    """From `count_examples`."""

    @property
    def beats_chance(self) -> bool:
        """On these videos. Of a few groups, the interval may leave that open for new ones."""
        return max(self.low, wilson(self.value, self.examples)[0]) > self.chance


def count_examples(videos: Collection[LabelledVideo], metric: str) -> int:
    """The labelled videos or segments that a score rests on."""
    if METRICS[metric].per_frame:
        return sum(len(video.segments or ()) for video in videos)
    return sum(bool(video.labels) for video in videos)


def of_score(score: Score, who: str, noun: str) -> Finding:
    """It is a warning if the score is not measurably above chance. `noun` is a kind of video."""
    videos, value, chance = counted(score.videos, noun), percent(score.value), percent(score.chance)
    if score.metric == "top1":
        claim = f"{who} gets {round(score.value * score.videos):,} of {videos} right ({value})"
    elif score.metric == "frame_accuracy":
        claim = f"{who} gives the right step in {value} of the frames of {videos}"
    else:
        task = "when each class occurs in" if score.metric == "frame_map" else "the classes of"
        claim = f"{who} scores {value} at finding {task} {videos}"
    if score.beats_chance:
        claim += f", where guessing would get {chance}."
    else:
        claim += f", which is not measurably better than guessing ({chance})."
    name = METRIC_NAMES[score.metric]
    return Finding("top", claim, figure=value, unit=name, warning=not score.beats_chance)


def of_interval(score: Score, basis: str) -> Finding:
    """`basis` is what the interval rests on, such as `4 groups`."""
    low, high = f"{score.low:.0%}", f"{score.high:.0%}"
    claim = f"On new videos like these, expect {low} to {high}."
    if score.low <= score.chance:
        claim = FEW_GROUPS_NOTE
    evidence = f"The score's 95% interval, from {basis}"
    evidence += f", is {low} to {high}." if score.low <= score.chance else "."
    return Finding("model", claim, evidence, "words")
