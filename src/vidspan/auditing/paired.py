"""Scores on changed videos against the originals, with the same groups drawn for both."""

from __future__ import annotations

from vidspan.auditing.result import Estimate
from vidspan.evaluation.intervals import Measured


def compare(changed: Measured, original: Measured) -> Estimate:
    bounds = (0.0, 0.0) if changed is original else changed.change(original)
    change = changed.score - original.score
    return Estimate(changed.score, changed.low, changed.high, change, *bounds)
