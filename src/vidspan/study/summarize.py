"""From segments, predicted or labelled, to a study's table and figures."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from vidspan import progress
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.inference.results.summary import check_bin_seconds
from vidspan.labels.model import RATER
from vidspan.labels.names import fold, respellings
from vidspan.labels.notes import Notes
from vidspan.labels.readers import ReadOptions
from vidspan.labels.readers.entries import as_named
from vidspan.labels.stretches import total_seconds
from vidspan.outputs import result_files
from vidspan.study.agreement import agree
from vidspan.study.group_tests import compare_groups
from vidspan.study.movement import Follower, Movement, check_scale, unit_of
from vidspan.study.result import Summary
from vidspan.study.sources import Reading, Source, model_classes, named_sources, paths_in
from vidspan.study.table import (
    FIGURES,
    MOVEMENT_FIGURES,
    Budgets,
    Table,
    check_measure,
    choose_columns,
)
from vidspan.study.zones import read_zones

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_DEFAULTS = ReadOptions()
_SUFFIXES = {
    **dict.fromkeys(
        ["out", "agreement", "tests", "movement", "sequences", "transitions"], (".csv",)
    ),
    **dict.fromkeys(["ethogram", "plot", "occupancy"], (".png", ".svg", ".pdf")),
}
_MAX_ROWS = 5_000_000


def summarize(
    labels: Source | None = None,
    out: PathLike | None = None,
    *,
    by: str | Sequence[str] = (),
    bin_seconds: float | None = None,
    merge_gap: float = 0.0,
    label: str | Sequence[str] = (),
    recordings: PathLike | DataFrame | None = None,
    from_start: bool = False,
    compare: Source | Mapping[str, Source] = (),
    agreement: PathLike | None = None,
    ethogram: PathLike | None = None,
    plot: PathLike | None = None,
    measure: str | None = None,
    tests: PathLike | bool | None = None,
    animal: str | Sequence[str] = (),
    expected: str | Sequence[str] = (),
    sequences: PathLike | None = None,
    transitions: PathLike | None = None,
    tracks: PathLike | None = None,
    movement: PathLike | None = None,
    zones: PathLike | None = None,
    pixels_per_cm: float | None = None,
    occupancy: PathLike | None = None,
    read: ReadOptions = _DEFAULTS,
    overwrite: bool = False,
) -> Summary:
    """Each class's total time, bouts, mean bout and latency, for each group and time bin.

    The groups are the values of the columns `by`, and by default each video, arena, track and
    subject. Bouts at most `merge_gap` seconds apart become one. `label` chooses the classes, which
    need not occur. `recordings` is a table whose columns, `start` and `end` are added to the
    labels. With `from_start`, each recording's clock starts with its scored time. `compare` are
    other labels of the same videos, which a dictionary can name. `plot` shows `measure`.

    `tests` compares the groups, with the columns `animal` as the unit, and is a file or True.
    `expected` are a procedure's steps in order. `tracks` adds movement, and a class for each of the
    `zones`; then `labels` may be only videos, or a recordings table. The other paths are tables
    and pictures to write.
    """
    given = {k: v for k, v in locals().items() if k in _SUFFIXES and not isinstance(v, bool)}
    by = [name for name in _names(by) if name.casefold() != "label"]
    _check(bin_seconds, merge_gap, measure)
    if tracks is None and any(v is not None for v in (movement, zones, occupancy, pixels_per_cm)):
        raise InputError("Movement and zones need --tracks DIR, which `vidspan track` writes.")
    if labels is None:
        if recordings is None or tracks is None:
            raise InputError("Give the labels to summarise, or a recordings table and --tracks.")
        labels, recordings = recordings, None
    sources = named_sources(labels, compare)
    inputs = paths_in(recordings, zones, tracks, *sources.values())
    files = result_files("summarize", given, _SUFFIXES, overwrite, inputs)
    areas = [] if zones is None else read_zones(zones)
    scale = None if pixels_per_cm is None else check_scale(pixels_per_cm)

    study = Reading(read, merge_gap, model_classes(labels))
    # Whoever expects a step has looked for it, so a file that lacks it has skipped it.
    how = {"bare": tracks is not None, "compares": agreement is not None, "alike": bool(expected)}
    study.read(sources, recordings, by, **how)
    notes, trials, known, follower, unit = study.notes, study.trials, study.classes, None, "px"
    for trial in (trial for trial in trials if (known or tracks is None) and not trial.segments):
        text = "Nothing happened, or nothing was coded, so the figures are zero"
        notes.add(text, f"{trial.name} ({trial.origin})")
    trials = [trial.since(trial.scored[0][0]) for trial in trials] if from_start else trials
    if tracks is not None:
        if clash := [zone.name for zone in areas if fold(zone.name) in map(fold, known)]:
            raise InputError(f"The zone {clash[0]!r} has the name of a class. Rename the zone.")
        unit, before = unit_of(trials, scale), len(study.faults)
        follower = Follower(tracks, areas, scale, bin_seconds, merge_gap, read.video_fps, notes)
        trials = follower.follow(trials, known, study.faults)
        if not any(trial.moved for trial in trials):
            raise InputError(str(study.faults[before]))
        known = [*known, *dict.fromkeys(zone.name for zone in areas)]
    failed = [*dict.fromkeys(map(str, study.faults))]
    for fault in failed:
        progress.say(f"Failed: {fault}")

    named = _spelt(_names(label), known, "--label, so its rows are all zero", notes)
    steps = expected.split(",") if isinstance(expected, str) else expected
    steps = _spelt(filter(str.strip, steps), known, "--expected step, so all skip it", notes)
    if not (classes := [*dict.fromkeys([*named, *steps] if named else known)]) and not follower:
        notes.add("Nothing happened, so there are no rows", "name the classes with --label")
    keys, headers, unit_columns = choose_columns(study.observations, trials, by, _names(animal))
    budgets = Budgets(trials, classes, keys, headers, bin_seconds, known, unit_columns, unit)
    _check_groups(budgets, by, steps, notes)
    agreed = None
    if study.compared:
        agreed = agree(study.compared, named or study.classes, read.point_seconds, notes)
    # Of several files, one that lacks a class says nothing of it, so just its zeros may be missing.
    parted = study.trials if len(next(iter(sources.values()))) > 1 else ()
    lacked = {name for trial in parted for name in trial.unknown if not trial.scored_for(name)}
    tested = compare_groups(budgets, by, lacked, notes) if tests else None
    moved = None
    if follower:
        table = budgets.table(MOVEMENT_FIGURES, budgets.movement)
        moved = Movement(*table, tested.budgets if tested else budgets, tested, follower.maps)
    table, warnings = budgets.table(FIGURES, budgets.figures), study.sentences()
    result = Summary(*table, agreed, warnings, failed, budgets, tested, moved, steps)
    for sentence in warnings:
        progress.say(sentence)

    tables: dict[str, Table | None] = {"out": result, "agreement": agreed}
    tables |= {"tests": tested, "movement": moved}
    if files.keys() & {"sequences", "transitions"}:
        tables["sequences"] = order = result.sequences
        tables["transitions"] = Table(order.transition_columns, order.transitions)
    figures: dict[str, Callable[[], Figure]] = {"occupancy": moved.occupancy} if moved else {}
    figures["plot"] = partial(result.plot, measure)
    figures["ethogram"] = agreed.plot if agreed else result.ethogram
    fills: dict[str, Callable[[Path], object]] = {k: t._write for k, t in tables.items() if t}
    # A figure that cannot be drawn must not leave the other files written.
    fills |= {option: draw().savefig for option, draw in figures.items() if option in files}
    for option, file in files.items():
        file.write(fills[option])
    return result


def _names(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else [*dict.fromkeys(map(str, given or ()))]


def _check(bin_seconds: float | None, merge_gap: float, measure: str | None) -> None:
    check_bin_seconds(bin_seconds)
    check_measure(measure)
    if not 0 <= merge_gap < math.inf:
        raise InputError(f"--merge-gap must be a number of seconds from 0 up; got {merge_gap}.")


def _spelt(given: Iterable[str], classes: Sequence[str], lacking: str, notes: Notes) -> list[str]:
    """The names as the labels spell them."""
    names = [as_named(name.strip()) for name in given]
    spelt = respellings(Counter(names), classes)
    names = [spelt.get(name, name) for name in names]
    for name in (name for name in names if name not in classes):
        notes.add(f"No segment has this {lacking}", repr(name))
    return names


def _check_groups(budgets: Budgets, by: Sequence[str], steps: Sequence[str], notes: Notes) -> None:
    for trial in (trial for trial in budgets.trials if steps and trial.scored[1:]):
        notes.add("A step that seems skipped may lie in time that was not scored", trial.name)
    for trial in budgets.trials if by else ():
        for column in (
            c for c in budgets.by if c not in trial.values and c not in (RATER, "track")
        ):
            text = f"Put in a group with an empty {budgets.headers[column]}, for lack of a value"
            notes.add(text, f"{trial.name} ({trial.origin})")
    if by and RATER in budgets.by and RATER not in map(fold, by):
        text = (
            "Some videos were scored more than once, so each rater or observation has its own rows"
        )
        notes.add(text, "--rater NAME keeps one")
    width, classes = budgets.bin_seconds, len(budgets.classes) or 1
    seconds = [total_seconds(trial.scored) for trial in budgets.trials]
    if sum(max(each / width, 1) if width else 1 for each in seconds) * classes > _MAX_ROWS:
        bins = f" in bins of {width:g} s" if width else ""
        raise InputError(
            f"{len(seconds):,} recordings of {classes:,} classes{bins} make over {_MAX_ROWS:,}"
            f" rows. Give {'longer bins, or ' if width else ''}a --label."
        )
