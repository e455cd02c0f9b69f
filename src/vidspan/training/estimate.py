"""The score to expect on new data, and what each path and more labels would add to it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from vidspan.evaluation.intervals import Measured, measure
from vidspan.evaluation.segment_metrics import SegmentTally
from vidspan.geometry import Span
from vidspan.models.table import PARTS
from vidspan.store.records import CurvePoint, PathScore
from vidspan.store.spec import ModelSpec
from vidspan.training.calibration import labelled, timeline
from vidspan.training.data.folds import Folds
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.weighting import PathScores, Weights
from vidspan.training.scores import Scored, by_video, examples, learnable
from vidspan.training.selection import Selection, trial

_SHARES = (0.25, 0.5, 1.0)


def measure_held_out(scored: Sequence[Scored], spec: ModelSpec, folds: Folds) -> Measured | None:
    """As `evaluate` would score these. None if no labelled case is among them."""
    task = folds.task
    if not scored:
        return None
    if task.from_segments:
        tally, videos = SegmentTally(task.classes), by_video(scored)
        numbers = iter(folds.groups([each.section for sections in videos for each in sections]))
        parts = []
        for sections in videos:
            info = folds.corpus.infos[sections[0].section.video.path]
            count = tally.add(
                labelled(sections), timeline(sections, spec), info, spec.segment_rules
            )
            parts.append(
                np.array([next(numbers) for _ in sections])[
                    np.arange(count) * len(sections) // count
                ]
            )
        (truth, scores), groups = tally.frames(), np.concatenate(parts)
    else:
        found = trial(scored, folds)
        truth, scores = task.cases(found.logits, found.targets)
        groups = found.groups.numpy()
    return measure(task.metric, truth, scores, groups) if truth.any() else None


def path_scores(selection: Selection, folds: Folds) -> list[PathScore]:
    """Of a model that had several paths to choose from."""
    paths, names = selection.paths, selection.paths.names
    if len(names) < 2 or not paths.sections:
        return []
    return [
        PathScore(
            name,
            " and ".join(PARTS[each].title for each in name.split("+")),
            selection.weights.of.get(name, 0.0),
            _score(paths, paths.fit(names=[name]), folds),
            _score(paths, paths.fit(names=[other for other in names if other != name]), folds),
        )
        for name in names
    ]


def learning_curve(frozen: Sequence[Frozen], span: Span, folds: Folds) -> list[CurvePoint]:
    """Of the frozen paths, since only those can be fitted again for next to nothing."""
    points, videos = [], len(folds.corpus.training)
    for share in _SHARES:
        scores = {each: each.held_out(span, share) for each in frozen if span in each.spans}
        if (paths := PathScores.of_frozen(scores, folds)).sections:
            score = _score(paths, paths.fit(), folds)
            points.append(CurvePoint(share, max(round(share * videos), 1), score))
    return points


def _score(paths: PathScores, weights: Weights, folds: Folds) -> float:
    return folds.task.score(*examples(learnable(paths.scored(weights)), folds.task))
