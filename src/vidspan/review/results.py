"""What `suggest` and the `Learner` give back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vidspan.errors import InputError
from vidspan.inference.segments import FoundSegment
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.store.folder import is_model, is_unfinished, read_folder

MADE_BY = "review"
"""In the record of training of a model that a review made."""

Naming = Callable[[str], str | None]
"""Gives the present name of a model's class, or None for one that has been removed."""


def check_replaceable(out: Path) -> None:
    is_ours = False
    with suppress(InputError):
        is_ours = MADE_BY in read_folder(out).description.spec.training.other
    if out.is_file() or is_unfinished(out) or (is_model(out) and not is_ours):
        raise InputError(
            f"{out} is in the way: a review did not make it, so it is not replaced. Move it, and "
            "retrain."
        )


def merging(classes: Sequence[str], named: Naming) -> tuple[tuple[str, ...], np.ndarray]:
    """The present classes, and the matrix that adds up the model's scores for each of them."""
    names = [*map(named, classes)]
    present = tuple(dict.fromkeys(filter(None, names)))
    matrix = np.array([[name == each for each in present] for name in names], np.float32)
    return present, matrix.reshape(len(names), len(present))


@dataclass(frozen=True)
class Suggestion:
    """A stretch to look at, in seconds."""

    video: LabelledVideo
    start: float
    end: float
    reason: str
    label: str | None = None
    """The class that the model proposes."""
    score: float = 0.0
    """How strongly the reason holds, from 0 to 1."""
    disputed: str | None = None
    """The class of the label that the model would take away. The stretch is then that bout."""


@dataclass(frozen=True)
class HeldOutScore:
    metric: str
    score: float
    low: float
    high: float
    sentence: str
    """What was held out."""
    per_class: dict[str, float | None]
    """Average precision or, where each video has one class, accuracy. None if none was held out."""
    chance: float | None = None
    caveat: str = ""
    """Why the score is not to be taken at its word. It must be shown wherever the score is."""


@dataclass(frozen=True, eq=False)
class Scores:
    """A model's view of one recording, as far as that has been read."""

    classes: tuple[str, ...]
    seconds: np.ndarray
    """(windows,)."""
    scores: np.ndarray
    """(windows, classes), from 0 to 1."""
    segments: list[FoundSegment]
    read: tuple[Stretch, ...]
    probabilities: dict[str, float] = field(default_factory=dict)
    """The answer for the whole video, where videos are labelled whole."""


@dataclass(frozen=True)
class Status:
    version: int = 0
    """Rises whenever scores or queues may have changed."""
    read_share: float = 0.0
    model: Path | None = None
    error: str | None = None
    notes: tuple[str, ...] = ()
    held_out: HeldOutScore | None = None
    warnings: tuple[str, ...] = ()
    """Those of the latest retraining."""
