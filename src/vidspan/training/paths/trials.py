"""What the frozen paths' held-out scores say about the data, and about how to learn from it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from vidspan.geometry import Span
from vidspan.training.data.folds import Folds
from vidspan.training.paths.frozen import Frozen, Regard, turns_of
from vidspan.training.paths.weighting import PathScores

# How the held-out loss may change for each to be used. Few actions depend on left and right, and
# most on up and down.
_MOST_LOSS = {"flip": 1.03, "rotate": 0.97}
# A temporal head has the room to learn every direction, which the linear head that judges lacks.
# Where left and right do not matter either, rotation keeps it from learning the room's layout.
_MOST_LOSS_BESIDE_TEMPORAL = 1.1
# The whole picture shows the scene too, so it must earn its place.
_HANDICAPS: dict[Regard, float] = {"subject": 1.0, "both": 1.03, "picture": 1.03}


class Tuning(NamedTuple):
    """Each is None where there was no choice, or no evidence."""

    augmentations: list[str] | None
    regard: Regard | None


def skill(frozen: Sequence[Frozen], span: Span, folds: Folds) -> float | None:
    """Of these paths' linear heads together."""
    parts = {each: each.held_out(span) for each in frozen if span in each.spans}
    return PathScores.of_frozen(parts, folds).skill()


def tune(
    frozen: Sequence[Frozen],
    span: Span,
    folds: Folds,
    augment: Collection[str] | None = None,
    *,
    temporal: bool = False,
) -> Tuning:
    """Settles what each learns from. Mirroring and rotation are tried unless `augment` is given."""
    added = _choose_augmentation(frozen, span, folds, temporal) if augment is None else None
    regards = []
    for each in frozen:
        each.turns = turns_of(augment or added or ())
        regards.append(_choose_regard(each, span, folds))
    return Tuning(added, next(filter(None, regards), None))


def _choose_augmentation(
    frozen: Sequence[Frozen], span: Span, folds: Folds, temporal: bool
) -> list[str] | None:
    """Whether to learn from mirrored and turned pictures too, by their held-out loss."""
    judge = next((each for each in frozen if each.can_turn and span in each.spans), None)
    if judge is None or not judge.held_out(span):
        return None

    def loss(names: list[str]) -> float:
        judge.turns = turns_of(names)
        return _loss(judge, span, folds)

    chosen: list[str] = []
    for name, most in _MOST_LOSS.items():
        most = _MOST_LOSS_BESIDE_TEMPORAL if temporal and chosen else most
        chosen += [name] if loss([*chosen, name]) <= most * loss(chosen) else []
    return chosen


def _choose_regard(frozen: Frozen, span: Span, folds: Folds) -> Regard | None:
    """By the held-out loss. None for a path that has no choice, or no evidence."""
    if frozen.extractor.subject is None or not frozen.held_out(span):
        return None

    def loss(regard: Regard) -> float:
        frozen.regard = regard
        return _loss(frozen, span, folds) * _HANDICAPS[regard]

    frozen.regard = min(_HANDICAPS, key=loss)
    return frozen.regard


def _loss(frozen: Frozen, span: Span, folds: Folds) -> float:
    return PathScores.of_frozen({frozen: frozen.held_out(span)}, folds).fit().loss
