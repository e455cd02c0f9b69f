"""`summarize --tests`: the study's design, and a test of each class and measure."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import TYPE_CHECKING, Any

import numpy as np

from vidspan.errors import InputError
from vidspan.labels.model import ACTORS, OBSERVATION, RATER
from vidspan.labels.names import fold, natural
from vidspan.labels.notes import Notes
from vidspan.labels.stretches import intersect
from vidspan.study.animals import by_animal
from vidspan.study.table import Budgets, Table
from vidspan.study.trials import PLACES, Trial
from vidspan.wording import counted, listed, some_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = (
    *("label", "measure", "term", "test", "n", "comparison", "effect", "low", "high", "p"),
    *("p_adjusted", "f", "df1", "df2", "n_by_group", "note"),
)
_MAX_GROUPS = 100
_LACKED = (
    "Some files lack this class, which may or may not mean zeros. If all were coded for the same"
    " classes, give them as one folder."
)


@dataclass(frozen=True)
class GroupTests(Table):
    """A row for each class, measure and term. Without a `p`, its `note` says why."""

    method: str
    """What was done, for a paper's methods."""
    factors: Sequence[str]
    budgets: Budgets = field(repr=False)
    """With only the trials that were tested."""

    def plot(self, measure: str | None = None) -> Figure:
        """The plot by group, marked with the adjusted p."""
        from vidspan.study.group_plot import group_plot

        return group_plot(self.budgets, measure, self, self.factors)

    def _sentences(self) -> Sequence[str]:
        return [self.method]


def compare_groups(
    budgets: Budgets, by: Sequence[str], lacked: Set[str], notes: Notes
) -> GroupTests:
    """Raises InputError for a design that cannot be tested.

    `by` is what the user asked for, and `lacked` are the classes that some of the files lack.
    """
    from statsmodels.stats.multitest import multipletests

    from vidspan.study.anova import Untestable, compare, terms

    factors = _factors(budgets, by)
    budgets = replace(budgets, trials=_usable(budgets, factors, notes))
    levels = [sorted({t.values[factor] for t in budgets.trials}, key=natural) for factor in factors]
    animals: defaultdict[object, list[Trial]] = defaultdict(list)
    for trial in budgets.trials:
        animals[budgets.animal_of(trial)].append(trial)
    _check_groups(budgets, factors, levels)
    for trials in animals.values():
        _check_counted_once(trials, factors, budgets)
    repeated = [
        any(len({t.values[factor] for t in trials}) > 1 for trials in animals.values())
        for factor in factors
    ]
    names, groups, rows = [budgets.headers[factor] for factor in factors], [*product(*levels)], []
    figures = by_animal(replace(budgets, bin_seconds=None), factors)
    for (label, measure), bins in figures.items():
        measured = bins[0.0]
        values = np.array([[measured.values.get((g, a), np.nan) for g in groups] for a in animals])
        try:
            if label in lacked:
                raise Untestable(_LACKED)
            results = [*compare(values, levels, repeated)]
        except Untestable as why:
            failed = {"n": len({animal for _, animal in measured.values}), "note": str(why)}
            results = [(term, failed) for term in terms(len(factors))]
        for term, result in results:
            counts = zip(groups, result.get("n_by_group", ()), strict=False)
            row: dict[str, Any] = dict.fromkeys(COLUMNS) | result
            row |= {"label": label, "measure": measure}
            row["term"] = " × ".join(names[factor] for factor in term)
            row["n_by_group"] = "; ".join(f"{', '.join(group)}: {n}" for group, n in counts)
            row["note"] = f"{result['note']} {measured.note}".strip()
            rows.append(row)
    if not (tested := [row for row in rows if row["p"] is not None]):
        reason = rows[0]["note"] if rows else "There is no class."
        raise InputError(f"--tests has nothing to compare. {reason}")
    adjusted = multipletests([row["p"] for row in tested], method="holm")[1]
    for row, p in zip(tested, adjusted, strict=True):
        row["p_adjusted"] = p
    rows = [
        {k: float(f"{v:.9g}") if isinstance(v, float) else v for k, v in r.items()} for r in rows
    ]
    design = [
        f"{n} ({'within' if r else 'between'} animals)"
        for n, r in zip(names, repeated, strict=True)
    ]
    method = (
        f"Each {budgets.animal_name} counts as one animal, with one value over its whole scored"
        f" time under each condition. The groups of {listed(design)} were compared by"
        f" {listed([*dict.fromkeys(row['test'] for row in tested)], 'or')}, two-sided, and p was"
        f" adjusted over {counted(len(tested), 'test')} by Holm's method."
    )
    if any(each[0.0].per_recording for each in figures.values()):
        method += " Totals and latencies are each animal's mean per recording."
    if any(each[0.0].never for each in figures.values()):
        method += " Latencies were capped at the shortest time that passed without a bout."
    if any(repeated) and budgets.animal:
        text = f"Paired, since one {budgets.animal_name} occurs under several conditions"
        flags = [
            f"--animal {budgets.headers[c]}"
            for c in (*budgets.animal, factors[repeated.index(True)])
        ]
        notes.add(text, f"if those are different animals of one name, add {' '.join(flags)}")
    if not budgets.animal:
        text = "No column names the animals, so each recording is taken for another one"
        notes.add(text, "if an animal has several, name its column with --animal")
    return GroupTests(COLUMNS, rows, method, factors, budgets)


def _factors(budgets: Budgets, by: Sequence[str]) -> list[str]:
    """The columns of `by` that are conditions, and do not merely tell the animals apart."""
    asked = [column for column in budgets.by if fold(column) in map(fold, by)]
    # Among several columns that name an animal, one may be its treatment.
    names = "video", OBSERVATION, *(() if budgets.animal[1:] else budgets.animal)
    asked = [column for column in asked if column not in names]
    varied = [c for c in asked if len({t.values.get(c) for t in budgets.trials} - {None}) > 1]
    if factors := [c for c in varied if c not in (*PLACES, *ACTORS)] or varied:
        return factors
    if asked:
        raise InputError(
            f"--tests needs two groups or more, but every scored recording has the same"
            f" {listed([budgets.headers[column] for column in asked])}."
        )
    raise InputError("--tests needs the column of the groups to compare, as in --by treatment.")


def _usable(budgets: Budgets, factors: Sequence[str], notes: Notes) -> list[Trial]:
    usable = []
    for trial in budgets.trials:
        if lacking := [c for c in (*factors, *budgets.animal) if c not in trial.values]:
            text = f"Not tested, for lack of a value in {budgets.headers[lacking[0]]}"
            notes.add(text, f"{trial.name} ({trial.origin})")
        else:
            usable.append(trial)
    return usable


def _check_groups(budgets: Budgets, factors: Sequence[str], levels: Sequence[list[str]]) -> None:
    groups = budgets.groups(factors).items()
    sizes = Counter({key: len({*map(budgets.animal_of, trials)}) for key, trials in groups})
    names = listed([budgets.headers[factor] for factor in factors])
    if min(map(len, levels)) < 2 or np.prod([*map(len, levels)], dtype=float) > _MAX_GROUPS:
        raise InputError(f"--tests compares 2 to {_MAX_GROUPS} groups, which {names} do not make.")
    if small := [
        f"{', '.join(key)} has {sizes[key]}" for key in product(*levels) if sizes[key] < 2
    ]:
        raise InputError(
            f"--tests needs at least two animals in each group of {names}, but"
            f" {some_names(small, 5)}. Each {budgets.animal_name} counts as one animal, however"
            " many bouts or videos it has. --animal COLUMN says otherwise."
        )


def _check_counted_once(trials: Sequence[Trial], factors: Sequence[str], budgets: Budgets) -> None:
    """In one animal's trials. Raters may be compared, but never added up."""
    alike = defaultdict(list)
    for trial in trials:
        who = map(trial.values.get, (*ACTORS, *{RATER} & {*factors}))
        alike[trial.path, trial.place, *who].append(trial)
    for one, other in (pair for each in alike.values() for pair in combinations(each, 2)):
        if intersect(one.scored, other.scored):
            if one.values.get(RATER) != other.values.get(RATER):
                raise InputError(
                    f"--tests would count one animal twice, as {one.name} and {other.name}. Choose"
                    " one rater with --rater NAME."
                )
            columns = [
                budgets.headers[c] for c in budgets.by if one.values.get(c) != other.values.get(c)
            ]
            raise InputError(
                f"--tests compares animals, but {listed(columns) or 'a column'} changes from bout"
                f" to bout in {one.name}. Give each condition its own scored time or class."
            )
