"""What a model folder records about how well its training went, under `training`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

HeldOut = Literal["given", "groups", "scenes", "stretches", "videos"]


@dataclass(frozen=True)
class Estimate:
    """The score to expect on new data of the kind that was held out. Nothing was chosen on it."""

    score: float
    low: float
    high: float
    """With `low`, a 95% interval over the groups, scenes or videos."""
    held_out: HeldOut


@dataclass(frozen=True)
class PathScore:
    name: str
    title: str
    weight: float
    """0 for a path that was tried and left out."""
    alone: float
    without: float | None
    """The held-out scores of this path alone, and of the others together."""


@dataclass(frozen=True)
class CurvePoint:
    """The held-out score after learning from a share of the labelled data."""

    share: float
    videos: int
    score: float
