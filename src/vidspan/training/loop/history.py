"""How each candidate of a run is doing, and when to give one up."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from vidspan.training.loop.curves import Point

# The whole-video span is the slowest to start learning, and has begun by then.
EARLIEST_STOP = 0.35
_SURE = 2.5


@dataclass
class History:
    points: list[Point] = field(default_factory=list)
    best_step: int | None = None
    best_score: float = -1.0
    loss_sum: float = 0.0
    loss_steps: int = 0
    stopped_at: float | None = None
    """The share of the run at which it was given up."""


def losing(scores: Mapping[str, float], chance: float, count: int, progress: float) -> list[str]:
    """Those clearly behind a leader that is clearly above chance, on `count` examples."""

    def behind(score: float, lead: float) -> bool:
        # One imagined hit and one miss keep a score of 0 or 1 from looking certain.
        shares = [(each * count + 1) / (count + 2) for each in (score, lead)]
        return lead - score > _SURE * math.sqrt(sum(p * (1 - p) for p in shares) / count)

    lead = max(scores.values())
    if not EARLIEST_STOP <= progress < 1 or not behind(chance, lead):
        return []
    return [name for name, score in scores.items() if behind(score, lead)]
