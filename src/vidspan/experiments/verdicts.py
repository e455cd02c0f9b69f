"""Intervals over seeds, and whether a difference has the sign that a paper found."""

from __future__ import annotations

import math

from scipy.special import stdtrit

from vidspan.experiments.report import Row

UNCLEAR = "cannot be told at this scale"
HOW = (
    "Intervals are 95% intervals over the seeds, by Student's t and, for a gain, Welch's. A claim "
    "holds if its gain's interval lies wholly on the paper's side of zero, and is reversed if it "
    "lies on the other. That takes --seeds 2 or more. Where there is no difference, about one "
    "comparison in twenty still gets one of those verdicts."
)


def interval(row: Row, name: str, seeds: int) -> Row:
    """`NAME_low` and `NAME_high` around a share in a row of `over_seeds`. Empty for one seed."""
    if (deviation := row.get(f"{name}_sd")) is None:
        return {}
    reach = float(stdtrit(seeds - 1, 0.975)) * deviation / math.sqrt(seeds)
    return {f"{name}_low": max(row[name] - reach, 0.0), f"{name}_high": min(row[name] + reach, 1.0)}


def judge(row: Row, other: Row, name: str, *, seeds: int, videos: int, paper: float) -> Row:
    """The `gain` in an accuracy on `videos` over another row, its interval, and the `verdict`.

    Only the sign of `paper`, the gain that the paper reports, matters.
    """
    gain = None if row[name] is None else row[name] - other[name]
    if gain is None or seeds < 2:
        return {"gain": gain, "low": None, "high": None, "verdict": UNCLEAR}
    spreads = [each[f"{name}_sd"] ** 2 / seeds for each in (row, other)]
    # Seeds that agree do not make a gain of a few videos sure: other videos would move it too.
    sampling = max(abs(gain) * (1 - abs(gain)), 1 / videos) / videos
    variance = sum(spreads) + sampling
    freedom = variance**2 / (sum(each**2 for each in spreads) / (seeds - 1) + sampling**2 / videos)
    reach = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
    verdict = UNCLEAR if abs(gain) <= reach else "holds" if gain * paper > 0 else "reversed"
    low, high = max(gain - reach, -1.0), min(gain + reach, 1.0)
    return {"gain": gain, "low": low, "high": high, "verdict": verdict}
