"""What each path, more labels and the order of the steps add to the held-out score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from vidspan.evaluation.report import Evaluation
from vidspan.geometry import Span
from vidspan.store.records import CurvePoint, PathScore
from vidspan.training.data.folds import Folds
from vidspan.training.fit import Fit
from vidspan.training.hardware import single_threaded
from vidspan.training.held_out import score_held_out
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.series import reordered
from vidspan.training.paths.weighting import PathScores
from vidspan.training.scores import Scored
from vidspan.training.selection import Selection

_SHARES = (0.25, 0.5, 1.0)


@single_threaded()
def reordered_scores(fitted: Fit, found: Evaluation) -> dict[str, float] | None:
    """Of the heads: the held-out `score` as recorded, and that with the steps `reordered`.

    Call it before the fit is completed. Time in which a class was not scored cannot be moved.
    """
    folds, spec, pooling = fitted.folds, fitted.spec, fitted.net.pooling
    paths, weights = fitted.selection.paths, fitted.selection.weights
    if not (spec.from_segments and fitted.used) or any(v.unknown for v in folds.corpus.everything):
        return None

    def score(scored: Sequence[Scored]) -> float:
        found = score_held_out(scored, spec, folds, pooling)
        return found.score or 0.0 if found else 0.0

    recorded, names = found.score or 0.0, [name for name in weights.of if paths.parts[name].reads]
    if len(names) < len(weights.of):
        weights = paths.fit(names=names)
        recorded = score(paths.scored(weights))
    shown, moved = reordered([each.extracted for each in fitted.used], folds)
    heads = replace(fitted.heads, linear=fitted.used)
    if heads.temporal and heads.temporal.name not in names:
        heads = replace(heads, temporal=None)
    trials = heads.trials(fitted.selection.span, fitted.net.span, spec, shown)
    scored = PathScores(trials, folds, pooling).scored(weights, {*paths.sections})
    scored = [replace(each, section=moved[each.section]) for each in scored]
    return {"score": recorded, "reordered": score(scored)}


@single_threaded()
def path_scores(selection: Selection) -> list[PathScore]:
    """Of a model that had several paths to choose from."""
    paths, names = selection.paths, selection.paths.names
    if len(names) < 2 or not paths.sections:
        return []
    return [
        PathScore(
            name,
            paths.parts[name].title,
            selection.weights.of.get(name, 0.0),
            paths.score([name]),
            paths.score([other for other in names if other != name]),
        )
        for name in names
    ]


@single_threaded()
def learning_curve(frozen: Sequence[Frozen], span: Span, folds: Folds) -> list[CurvePoint]:
    """Of the linear heads, since only those can be fitted again for next to nothing."""
    points, videos = [], len(folds.corpus.training)
    for share in _SHARES:
        scores = {each: each.held_out(span, share) for each in frozen if span in each.spans}
        if (paths := PathScores.of_frozen(scores, folds)).sections:
            points.append(CurvePoint(share, max(round(share * videos), 1), paths.score()))
    return points
