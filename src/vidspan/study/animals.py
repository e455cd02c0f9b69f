"""One value for each animal, which is what a plot's dots show and what a test compares."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from vidspan.study.table import MEASURES, Budgets
from vidspan.study.trials import Trial
from vidspan.wording import counted

Group = tuple[str, ...]
"""The values of the columns that are compared."""
_Row = Mapping[str, Any]

_SUMS = ("total_seconds", "count", "distance", "still_seconds")
_LATENCY = "latency_seconds"
# Times that differ by less than this factor were meant to be equal.
_ALIKE = 1.05


class Measured(NamedTuple):
    """One measure of one class, in one bin."""

    values: dict[tuple[Group, object], float]
    """By group and animal. An animal that has no value is missing."""
    note: str
    per_recording: bool
    never: set[tuple[Group, object]]
    """Those whose latency is only the time that was waited."""


def by_animal(
    budgets: Budgets, columns: Sequence[str]
) -> dict[tuple[str, str], dict[float, Measured]]:
    """By class and measure, and then by the start of the bin, which is 0 without bins."""

    def rows(trials: Sequence[Trial]) -> Iterator[tuple[tuple[str, float], _Row]]:
        for row in *budgets.figures(trials), *budgets.movement(trials):
            yield (row["label"], row["bin_start"] if budgets.bin_seconds else 0.0), row

    animals = defaultdict(list)
    for group, trials in budgets.groups(columns).items():
        for trial in trials:
            animals[group, budgets.animal_of(trial)].append(trial)
    wholes: defaultdict[tuple[str, float], dict[Any, _Row]] = defaultdict(dict)
    parts = defaultdict(list)
    for animal, trials in animals.items():
        for key, row in rows(trials):
            wholes[key][animal] = row
        for trial in budgets.without_further_cameras(trials) if trials[1:] else ():
            for key, row in rows([trial]):
                parts[key, animal].append(row)
    found: defaultdict[tuple[str, str], dict[float, Measured]] = defaultdict(dict)
    for key, whole in wholes.items():
        apart = {animal: parts.get((key, animal), [row]) for animal, row in whole.items()}
        for measure in filter(next(iter(whole.values())).__contains__, MEASURES):
            found[key[0], measure][key[1]] = _measured(measure, whole, apart)
    return found


def _measured(
    measure: str, whole: Mapping[Any, _Row], apart: Mapping[Any, Sequence[_Row]]
) -> Measured:
    """An animal's figure is that of the table, unless its number of recordings would decide it.

    A sum would count a recording that failed, or was never made, as one in which nothing happened.
    """
    times = [*map(_watched, whole.values())]
    differ = max(times) > _ALIKE * min(times)
    is_uneven = differ and len({row["recordings"] for row in whole.values()}) > 1
    per_recording = is_uneven and measure in (*_SUMS, _LATENCY)
    rows = apart if per_recording else {animal: [row] for animal, row in whole.items()}
    known = {a: [r[measure] for r in each if r[measure] is not None] for a, each in rows.items()}
    notes, never = [], set()
    if per_recording:
        notes.append("Each animal's mean per recording, since their numbers of recordings differ.")
    elif differ and measure in _SUMS and all(row["scored_seconds"] for row in whole.values()):
        notes.append(
            f"The animals were watched for unequal times, {min(times):g} to {max(times):g} s."
        )
    missed = [row for each in rows.values() for row in each if row[measure] is None]
    if measure == _LATENCY and missed:
        # Leaving these out would drop the slowest animals. Up to the shortest of their waits,
        # every latency is known, and the mean is survival analysis's restricted mean.
        limit = min(_watched(row) / row["recordings"] for row in missed)
        never = {animal for animal, values in known.items() if not values}
        known = {
            animal: [limit if row[measure] is None else min(row[measure], limit) for row in each]
            for animal, each in rows.items()
        }
        notes.append(f"A latency that is longer than {limit:g} s, or had no bout, counts as that.")
    elif lacking := sum(not values for values in known.values()):
        why = "there was no bout" if measure == "mean_seconds" else "the time watched is unknown"
        notes.append(f"Without {counted(lacking, 'value')}, where {why}.")
    values = {animal: fmean(each) for animal, each in known.items() if each}
    return Measured(values, " ".join(notes), per_recording, never)


def _watched(row: _Row) -> float:
    """For a video of unknown length, the least that it can be."""
    seconds = row.get("tracked_seconds", row["scored_seconds"])
    return (row["bin_end"] - row["bin_start"]) * row["recordings"] if seconds is None else seconds
