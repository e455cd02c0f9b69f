"""The statistical tests. They take one number for each animal and group, and know no study."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy import linalg, stats

# The tables round to six decimals, so a smaller spread than this share of the values is none.
_NO_SPREAD = 1e-6
_CONSTANT = "The animals do not vary."


class Untestable(Exception):
    """Says why these values allow no test."""


@dataclass(frozen=True)
class _Means:
    """The groups' means, with their uncertainty as a sum of independent parts."""

    means: np.ndarray
    parts: list[tuple[np.ndarray, float]]
    """Each part's covariance, (groups, groups), and its degrees of freedom."""
    is_model: bool = False

    def test(self, contrasts: np.ndarray) -> tuple[float, float, float, float] | None:
        """F, its two degrees of freedom, and the summed variance of these orthonormal contrasts.

        This is the ANOVA-type statistic with Box's degrees of freedom, which assumes neither equal
        variances nor sphericity. For one contrast it is the square of Welch's or the paired t. For
        one set of animals it is the repeated-measures F with Greenhouse and Geisser's correction.
        There is none where the animals do not vary.
        """
        effects = contrasts @ self.means
        parts = [(contrasts @ part @ contrasts.T, df) for part, df in self.parts]
        whole = np.sum([part for part, _ in parts], axis=0)
        variance = float(np.trace(whole))
        if variance <= (_NO_SPREAD * np.abs(self.means).max()) ** 2:
            return None
        if self.is_model:
            wald = effects @ np.linalg.solve(whole, effects)
            return wald / len(effects), len(effects), parts[0][1], variance
        below = variance**2 / sum(np.sum(part**2) / df for part, df in parts)
        return effects @ effects / variance, variance**2 / np.sum(whole**2), below, variance


def compare(
    values: np.ndarray, levels: Sequence[Sequence[str]], repeated: Sequence[bool]
) -> Iterator[tuple[tuple[int, ...], dict[str, Any]]]:
    """Each factor and interaction, as the numbers of its factors, with its test and effect.

    `values` is (animals, groups), with NaN where an animal has none. The groups are the product of
    the factors' `levels`, and `repeated` says for each factor whether an animal has several.
    """
    shape = [*map(len, levels)]
    # Groups that differ only in repeated factors have the same animals.
    places = np.indices(shape).reshape(len(shape), -1) * ~np.array(repeated)[:, None]
    blocks = [places.T.tolist().index(place) for place in places.T.tolist()]
    columns = [np.equal(blocks, block) for block in sorted({*blocks})]
    values = values[~np.isnan(values).all(axis=1)]
    complete = [values[~np.isnan(values[:, each]).any(axis=1)] for each in columns]
    is_model = min(map(len, complete)) < 2 or 2 * sum(map(len, complete)) <= len(values)
    used = values if is_model else np.concatenate(complete)
    counts = (~np.isnan(used)).sum(axis=0)
    if counts.min() < 2:
        raise Untestable("A group has fewer than two animals with a value.")
    fit = _mixed_model(used, len(columns)) if is_model else _sample_means(complete, columns)
    lacking = len(values) - len(used)
    note = f"Without {lacking} that lacked a value under some condition." * bool(lacking)
    for term in terms(len(shape)):
        bases = [
            linalg.helmert(size) if factor in term else np.full((1, size), 1 / size)
            for factor, size in enumerate(shape)
        ]
        result = {"n": len(used), "n_by_group": counts.tolist(), "note": note}
        result |= _largest_effect(fit, levels, term)
        if not (found := fit.test(reduce(np.kron, bases))):
            yield term, result | {"note": _CONSTANT}
            continue
        (f, above, below, _), name = found, _name(shape, repeated, is_model)
        samples = [column[~np.isnan(column)] for column in used.T]
        # Welch's weights need a variance in every group.
        if name == "one-way ANOVA" and all(map(np.ptp, samples)):
            from statsmodels.stats.oneway import anova_oneway

            welch = anova_oneway(samples, use_var="unequal")
            name, f, (above, below) = "Welch's ANOVA", welch.statistic, welch.df
        result |= {"test": name, "f": f, "df1": above, "df2": below}
        yield term, result | {"p": stats.f.sf(f, above, below)}


def terms(factors: int) -> list[tuple[int, ...]]:
    return [term for size in range(factors) for term in combinations(range(factors), size + 1)]


def _name(shape: Sequence[int], repeated: Sequence[bool], is_model: bool) -> str:
    if is_model:
        return "linear mixed model"
    if shape == [2]:
        return "paired t-test" if repeated[0] else "Welch's t-test"
    if any(repeated):
        return "repeated-measures ANOVA" if all(repeated) else "mixed ANOVA"
    return "factorial ANOVA" if shape[1:] else "one-way ANOVA"


def _sample_means(samples: Sequence[np.ndarray], columns: Sequence[np.ndarray]) -> _Means:
    filled = [np.where(inside, each, 0) for each, inside in zip(samples, columns, strict=True)]
    parts = [(np.cov(each.T) / len(each), len(each) - 1.0) for each in filled]
    return _Means(np.sum([each.mean(axis=0) for each in filled], axis=0), parts)


def _mixed_model(values: np.ndarray, blocks: int) -> _Means:
    """A mean for each group, and a random intercept for each animal, fitted by REML."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    animals, groups = np.nonzero(~np.isnan(values))
    size, scale = values.shape[1], np.nanstd(values - np.nanmean(values, axis=0))
    if scale <= _NO_SPREAD * np.nanmax(np.abs(values)):
        raise Untestable(_CONSTANT)
    # statsmodels would take the sample to be infinite, which gives too small a p. These are the
    # fewer of the degrees of freedom between and within animals.
    df = min(len(values) - blocks, len(animals) - len(values) - (size - blocks))
    if df < 1:
        raise Untestable("Some animals have values under several conditions, but too few.")
    model = MixedLM(values[animals, groups] / scale, np.eye(size)[groups], animals)
    with warnings.catch_warnings():
        # It warns where the animals' variance is zero, which is a valid estimate.
        warnings.simplefilter("ignore")
        with suppress(np.linalg.LinAlgError):
            fit = model.fit(method="powell")
            covariance = fit.cov_params()[:size, :size] * scale**2
            if fit.converged and np.linalg.eigvalsh(covariance).min() > 0:
                return _Means(fit.fe_params * scale, [(covariance, df)], True)
    raise Untestable("The mixed model could not be fitted.")


def _largest_effect(
    fit: _Means, levels: Sequence[Sequence[str]], term: Sequence[int]
) -> dict[str, Any]:
    """A difference between two levels, or for an interaction between two such differences.

    The interval is Bonferroni's over all of them, so it holds although the largest was chosen.
    """
    choices = []
    for factor, names in enumerate(levels):
        one = np.eye(len(names))
        pairs = combinations(range(len(names)), 2)
        differences = [(f"{names[b]} − {names[a]}", one[b] - one[a]) for a, b in pairs]
        choices.append(differences if factor in term else [("", one.mean(axis=0))])
    contrasts = {
        tuple(name for name, _ in chosen if name): reduce(np.kron, [row for _, row in chosen])
        for chosen in product(*choices)
    }
    words, contrast = max(contrasts.items(), key=lambda each: round(abs(each[1] @ fit.means), 9))
    effect = float(contrast @ fit.means)
    result = {
        "comparison": " × ".join(f"({w})" if words[1:] else w for w in words),
        "effect": effect,
    }
    if not (found := fit.test(contrast[None])):
        return result
    *_, df, variance = found
    margin = stats.t.isf(0.025 / len(contrasts), df) * math.sqrt(variance)
    return result | {"low": effect - margin, "high": effect + margin}
