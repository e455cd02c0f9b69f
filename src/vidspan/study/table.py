"""The tidy table: a row for each group of trials, bin and class."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from pathlib import Path
from typing import Any

from vidspan.errors import unknown
from vidspan.files import write_csv
from vidspan.inference.results.summary import SummaryRow, time_budget
from vidspan.labels.labelled import Stretch
from vidspan.labels.model import ACTORS, OF_EVENTS, RATER, Observation
from vidspan.labels.names import fold, natural
from vidspan.notebook import Row, Tabular
from vidspan.study.trials import UNFAMILIAR, Moved, Trial, values_in
from vidspan.wording import listed

FIGURES = (
    *("bin_start", "bin_end", "label", "total_seconds", "count", "mean_seconds", "first_seconds"),
    *("latency_seconds", "count_present", "scored_seconds", "share", "recordings"),
)
MOVEMENT = "[movement]"
"""The `label` of the figures that come from tracks, and belong to no class."""
MOVEMENT_FIGURES = (
    *("bin_start", "bin_end", "distance", "mean_speed", "still_seconds", "unit"),
    *("tracked_seconds", "scored_seconds", "recordings"),
)
MEASURES = {
    "share": "% of scored time",
    "total_seconds": "Total time (s)",
    "count": "Bouts",
    "mean_seconds": "Mean bout (s)",
    "latency_seconds": "Latency (s)",
    "distance": "Distance ({unit})",
    "mean_speed": "Mean speed ({unit}/s)",
    "still_seconds": "Time still (s)",
}
"""The figures that can be plotted and tested, with the titles of their axes."""
# They say nothing about the study, so a summary has them only if `--by` names them.
_NOT_REPEATED = ("crop", "score", "split", *OF_EVENTS, UNFAMILIAR)


@dataclass(frozen=True)
class Table(Tabular):
    """One of a summary's tables. A figure that does not exist is None."""

    columns: Sequence[str]
    rows: list[dict[str, Any]]

    def _write(self, path: Path) -> None:
        rows = (row.values() for row in self.rows)
        cells = ([", ".join(c) if isinstance(c, list) else c for c in row] for row in rows)
        write_csv(path, self.columns, cells)

    def _rows(self) -> Sequence[Row]:
        return self.rows

    def _columns(self) -> Sequence[str]:
        return self.columns


@dataclass(frozen=True)
class Budgets:
    """Columns go by their names in lower case."""

    trials: Sequence[Trial]
    classes: Sequence[str]
    by: Sequence[str]
    headers: dict[str, str]
    """The user's spelling of each column that a summary may have."""
    bin_seconds: float | None
    known: Sequence[str] = ()
    """All classes, whose colours must not depend on which are shown."""
    animal: Sequence[str] = ()
    """The columns that name an animal. Without any, each recording is another."""
    unit: str = "px"

    @property
    def animal_name(self) -> str:
        names = (
            self.headers[c] if c in ACTORS else f"value of {self.headers[c]!r}" for c in self.animal
        )
        return listed([*names]) or "recording"

    def animal_of(self, trial: Trial) -> object:
        """Its name, or what stands for an animal without one."""
        names = [trial.values.get(column, "") for column in self.animal]
        if names and all(names):
            return ", ".join(names)
        return trial.same_scene_as or trial.path, trial.place

    def groups(self, by: Sequence[str]) -> dict[tuple[str, ...], list[Trial]]:
        groups = defaultdict(list)
        for trial in self.trials:
            groups[tuple(trial.values.get(column, "") for column in by)].append(trial)
        return {key: groups[key] for key in sorted(groups, key=lambda key: [*map(natural, key)])}

    def table(
        self, names: Sequence[str], figures: Callable[[Sequence[Trial]], Iterator[dict[str, Any]]]
    ) -> tuple[list[str], list[dict[str, Any]]]:
        """The header and the rows. Columns with one value in every group are repeated last."""
        groups = self.groups(self.by)
        further = [
            column
            for column in self.headers
            if column not in (*self.by, "video")
            and all(
                len({t.values.get(column) for t in members}) == 1 for members in groups.values()
            )
        ]
        header = [*map(self.headers.__getitem__, self.by), *names]
        header += map(self.headers.__getitem__, further)
        is_judged = UNFAMILIAR not in header and any(UNFAMILIAR in t.values for t in self.trials)
        header += [UNFAMILIAR] * is_judged
        rows = []
        for key, trials in groups.items():
            last: list[object] = [trials[0].values.get(column, "") for column in further]
            verdicts = {trial.values.get(UNFAMILIAR, "").casefold() for trial in trials} - {""}
            last += ["true" in verdicts if verdicts else None] * is_judged
            for row in figures(trials):
                rows.append(dict(zip(header, (*key, *map(row.get, names), *last), strict=True)))
        return header, rows

    def figures(self, trials: Sequence[Trial]) -> Iterator[dict[str, Any]]:
        """The `FIGURES` of trials together: times and counts add up, and the first onset holds."""
        places = {label: number for number, label in enumerate(self.classes)}

        def place(row: SummaryRow) -> tuple[float, int]:
            return row.bin_start if self.bin_seconds else 0.0, places[row.label]

        def budget(trial: Trial, labels: list[str]) -> Iterator[SummaryRow]:
            scored = trial.scored_for(labels[0])
            for row in time_budget(trial.segments, labels, scored, self.bin_seconds):
                is_open = trial.is_open and row.bin_end >= trial.scored[-1][1]
                yield row._replace(scored_seconds=math.inf) if is_open else row

        budgets: list[Iterator[SummaryRow]] = []
        for trial in self.without_further_cameras(trials):
            alike: dict[tuple[Stretch, ...], list[str]] = defaultdict(list)
            for label in self.classes:
                alike[trial.unknown.get(label, ())].append(label)
            budgets += (budget(trial, labels) for labels in alike.values())
        for _, rows in groupby(heapq.merge(*budgets, key=place), place):
            yield dict(zip(FIGURES, _added([*rows]), strict=True))

    def movement(self, trials: Sequence[Trial]) -> Iterator[dict[str, Any]]:
        """The `MOVEMENT_FIGURES` of trials together. Where none was tracked, they are unknown."""
        bins: defaultdict[float, list[tuple[int, Moved]]] = defaultdict(list)
        for number, trial in enumerate(self.without_further_cameras(trials)):
            for moved in trial.moved:
                bins[moved.bin_start if self.bin_seconds else 0.0].append((number, moved))
        for _, parts in sorted(bins.items()):
            starts, ends, *amounts = zip(*(moved for _, moved in parts), strict=True)
            distance, still, tracked, scored = (round(sum(each), 3) for each in amounts)
            known = (distance, round(distance / tracked, 6), still) if tracked else [None] * 3
            recordings = len({number for number, moved in parts if moved.tracked_seconds})
            cells = min(starts), max(ends), *known, self.unit, tracked, scored, recordings
            yield dict(zip(MOVEMENT_FIGURES, cells, strict=True), label=MOVEMENT)

    @staticmethod
    def without_further_cameras(trials: Sequence[Trial]) -> list[Trial]:
        paths = {trial.path for trial in trials}
        return [trial for trial in trials if trial.same_scene_as not in paths]


def choose_columns(
    observations: Sequence[Observation],
    trials: Sequence[Trial],
    by: Sequence[str],
    animal: Sequence[str],
) -> tuple[list[str], dict[str, str], list[str]]:
    """The `by`, `headers` and `animal` of `Budgets`. By default each trial is a group."""
    recordings = [recording for each in observations for recording in each.recordings]
    names = {"video": "video"} | ({"arena": "arena"} if any(r.arena for r in recordings) else {})
    varying = {name.casefold(): name for each in recordings for name in each.varying_columns}
    spelt = {name.casefold(): name for each in recordings for name, _ in each.columns} | varying
    names |= {"track": "track"} if any("track" in trial.values for trial in trials) else {}
    names |= {key: spelt.get(key, key) for trial in trials for key in trial.values} | varying
    keys = {fold(key): key for key in names}
    for name in (name for name in (*by, *animal) if fold(name) not in keys):
        error = unknown(f"{'--by' if name in by else '--animal'} column", name, names.values())
        raise type(error)(f"{error} To add the columns of another table, give --recordings.")
    chosen = list(dict.fromkeys(keys[fold(name)] for name in by))
    # Videos of one `group` are not independent, unless that is the treatment.
    usual = [*ACTORS, *["group"] * (bool(by) and "group" not in chosen)]
    stated = [key for key in usual if any(key in trial.values for trial in trials)]
    named = [keys[fold(name)] for name in animal] or stated[:1]
    raters = defaultdict(set)
    for observation in observations:
        for video, recording in product(observation.videos, observation.recordings):
            values = values_in(recording)
            group = (values.get(key) for key in chosen)
            raters[video.path, recording.arena, recording.track, *group].add(observation.rater)
    # Two raters saw the same segments, which must never be added up.
    if chosen and RATER not in chosen and any(len(names) > 1 for names in raters.values()):
        chosen.append(RATER)
    figures = {*FIGURES, *MOVEMENT_FIGURES} if any(t.moved for t in trials) else {*FIGURES}
    headers, taken = {}, {*figures, *names}
    for key, name in names.items():
        if key in (*chosen, *named) or key not in (*varying, *_NOT_REPEATED):
            while key in figures and name.casefold() in taken:
                name = f"own_{name}"
            headers[key] = name
    return chosen or list(headers), headers, named


def check_measure(measure: str | None) -> None:
    if measure is not None and measure not in MEASURES:
        raise unknown("measure", measure, MEASURES)


def _added(rows: Sequence[SummaryRow]) -> tuple[Any, ...]:
    """The `FIGURES` of one bin and class. Scored time that is unknown comes as infinite."""
    starts, ends, labels, totals, begun, onsets, watched, present, waits = zip(*rows, strict=True)
    total, scored = (
        round(sum(totals), 3),
        round(sum(watched), 3) if math.inf not in watched else None,
    )
    onset, latency = (min({*times} - {None}, default=None) for times in (onsets, waits))
    mean = round(total / sum(present), 6) if any(present) else None
    share = round(total / scored, 6) if scored else None
    first = min(starts), max(ends), labels[0], total, sum(begun), mean, onset, latency
    return (*first, sum(present), scored, share, len(rows))
