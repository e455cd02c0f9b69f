"""How well several sources of labels agree about the same videos, by frame and by bout."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations
from typing import TYPE_CHECKING, Any

from vidspan.errors import InputError
from vidspan.evaluation.matching import count_matches
from vidspan.evaluation.metrics import mean_over_labelled, precision_recall_f1
from vidspan.labels.labelled import Segment, Stretch
from vidspan.labels.model import SUBJECT
from vidspan.labels.names import fold
from vidspan.labels.notes import Notes
from vidspan.labels.stretches import intersect, total_seconds, union
from vidspan.study.pairing import same_videos
from vidspan.study.table import Table
from vidspan.study.trials import PLACES, Trial, ethogram_of, segments_by_class

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALL = "[all]"
COLUMNS = (
    *("first", "second", "label", "frame_f1", "frame_kappa", "frame_precision", "frame_recall"),
    *("bout_f1", "bout_precision", "bout_recall", "seconds_in_first", "seconds_in_second"),
    *("seconds_in_both", "bouts_in_first", "bouts_in_second", "bouts_in_both", "scored_seconds"),
)


@dataclass(frozen=True)
class Agreement(Table):
    """For each pair of sources, a row for each class and one for the mean of `[all]`."""

    _shared: Sequence[Mapping[str, Trial]] = field(repr=False)
    _classes: Sequence[str] = field(repr=False)

    def plot(self) -> Figure:
        """An ethogram of the time that was compared, with a row for each source."""
        units = [(next(iter(unit.values())).name, unit) for unit in self._shared]
        rows = [(name, source, trial) for name, unit in units for source, trial in unit.items()]
        return ethogram_of(rows, self._classes)


def agree(
    sources: Mapping[str, Sequence[Trial]],
    classes: Sequence[str],
    point_seconds: float,
    notes: Notes,
) -> Agreement:
    """Every pair is compared on the same time, which is what all the sources have scored."""
    shared = [
        common for each in _units(sources, notes) if (common := _common(each, point_seconds, notes))
    ]
    if not shared:
        raise InputError(
            f"{' and '.join(sources)} have no scored time in common, so they cannot be compared."
            " They must name the same videos, and the same arenas or subjects."
        )
    rows = []
    for first, second in combinations(sources, 2):
        ratios = {}
        counts: dict[str, list[Any]] = {}
        for name in classes:
            each = (_counts(unit[first], unit[second], name) for unit in shared)
            counts[name] = [*map(sum, zip(*each, strict=True))]
            ratios[name] = _ratios(*counts[name])
        if len(classes) > 1:
            amounts = [sums[3] for sums in counts.values()]
            by_figure = zip(*ratios.values(), strict=True)
            ratios[ALL] = [mean_over_labelled(figures, amounts) for figures in by_figure]
            counts[ALL] = [*map(sum, zip(*counts.values(), strict=True))]
            counts[ALL][-1] = sum(total_seconds(unit[first].scored) for unit in shared)
        for name, sums in counts.items():
            rounded = (None if each is None else round(each, 6) for each in ratios[name])
            cells = first, second, name, *rounded, *(round(each, 3) for each in sums)
            rows.append(dict(zip(COLUMNS, cells, strict=True)))
    return Agreement(COLUMNS, rows, shared, classes)


def _units(
    sources: Mapping[str, Sequence[Trial]], notes: Notes
) -> Iterator[dict[str, list[Trial]]]:
    """Each arena or subject that all sources have, with each source's trials of it."""
    leading = {trial.path for trial in next(iter(sources.values()))}
    videos: defaultdict[object, dict[str, list[Trial]]] = defaultdict(dict)
    for source, trials in sources.items():
        same = same_videos((trial.path for trial in trials), leading, notes)
        for trial in trials:
            videos[same.get(trial.path, trial.path)].setdefault(source, []).append(trial)
    for video in videos.values():
        columns = _telling_columns([*video.values()])
        units: defaultdict[object, dict[str, list[Trial]]] = defaultdict(dict)
        for source, trials in video.items():
            for trial in trials:
                key = tuple(fold(trial.values.get(column, "")) for column in columns)
                units[key].setdefault(source, []).append(trial)
        for unit in units.values():
            name = next(iter(unit.values()))[0].name
            if len(unit) < len(sources):
                notes.add("Not compared, since not every source has it", name)
            elif any(len({t.place for t in side}) > 1 for side in unit.values()):
                text = "Not compared, since not every source says which arena or track it means"
                notes.add(text, name)
            else:
                subjects = {fold(t.values.get(SUBJECT, "")) for o in unit.values() for t in o}
                if len(subjects - {""}) > 1:
                    notes.add("Compared as one, although it has several subjects", name)
                yield unit


def _telling_columns(sources: Sequence[Sequence[Trial]]) -> list[str]:
    """Those that every source has for a video. The subject counts only where places do not do."""

    def is_stated(column: str) -> bool:
        return all(any(column in trial.values for trial in side) for side in sources)

    columns = [*filter(is_stated, PLACES)]
    distinct = (len({(*map(t.values.get, columns),) for t in side}) for side in sources)
    if is_stated(SUBJECT) and sum(distinct) < sum(map(len, sources)):
        columns.append(SUBJECT)
    return columns


def _common(
    unit: Mapping[str, Sequence[Trial]], point_seconds: float, notes: Notes
) -> dict[str, Trial]:
    """One trial for each source. Its subjects are merged where another source has none."""

    def scored(trial: Trial) -> tuple[Stretch, ...]:
        *before, (start, end) = trial.scored
        return (*before, (start, math.inf if trial.is_open else end))

    every = [trial for trials in unit.values() for trial in trials]
    half = point_seconds / 2
    last = max(trial.scored[-1][1] for trial in every)
    common = union([(0.0, last)])
    for trials in unit.values():
        # One subject may have been observed several times in a video.
        subjects: dict[object, list[Stretch]] = defaultdict(list)
        for trial in trials:
            subjects[trial.values.get(SUBJECT)] += scored(trial)
        common = reduce(intersect, subjects.values(), common)
    if not common:
        notes.add("Not compared, since the sources scored different times", every[0].name)
        return {}
    joined, unknown = {}, {}
    for label in {label for trial in every for label in trial.unknown}:
        unknown[label] = union(each for trial in every for each in trial.unknown.get(label, ()))
    for source, trials in unit.items():
        segments = (
            Segment(start, end, label) if end > start else Segment(start - half, end + half, label)
            for trial in trials
            for label, stretches in trial.segments.items()
            for start, end in stretches
        )
        trial = replace(trials[0], scored=common, unknown=unknown)
        joined[source] = replace(trial, segments=segments_by_class(segments, trial))
    return joined


def _counts(first: Trial, second: Trial, label: str) -> tuple[float, ...]:
    """The last seven of `COLUMNS`."""
    one, other = first.segments.get(label, ()), second.segments.get(label, ())
    *seconds, scored = (
        float(total_seconds(each))
        for each in (one, other, intersect(one, other), first.scored_for(label))
    )
    matched, others, ones = count_matches(other, one)
    return *seconds, ones, others, matched, scored


def _ratios(
    one: float, other: float, both: float, ones: int, others: int, matched: int, scored: float
) -> list[float | None]:
    """The first source stands for the truth in precision and recall. The rest are symmetric."""
    microseconds = (round(1e6 * seconds) for seconds in (both, other, one))
    *by_frame, frame_f1 = precision_recall_f1(*microseconds)
    *by_segment, bout_f1 = precision_recall_f1(matched, others, ones)
    # Cohen's kappa, as one less the ratio of the disagreement to that which chance would give.
    by_chance = one + other - 2 * one * other / scored if scored else 0.0
    kappa = 1 - (one + other - 2 * both) / by_chance if by_chance > 1e-9 else None
    return [frame_f1, kappa, *by_frame, bout_f1, *by_segment]
