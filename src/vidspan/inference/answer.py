"""From a video's logits to its answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.model import SUBJECT
from vidspan.notebook import Row, Tabular
from vidspan.store.spec import ModelSpec
from vidspan.video.view import Crop

if TYPE_CHECKING:
    from vidspan.plots import Plot

PRESENT_FROM = 0.5
"""The score from which a class of a multi-label model counts as present."""


@dataclass(frozen=True)
class Prediction(Tabular):
    video: Path
    label: str
    """The class with the highest score."""
    scores: dict[str, float]
    """Each class's probability, in the model's order of classes."""
    labels: tuple[str, ...]
    """Every class that is present, the highest first. Only `label`, unless multi-label."""
    unsure: bool
    notes: tuple[str, ...] = ()
    """What a user should know about how the answer was reached."""
    unfamiliar: bool | None = None
    """Whether the video is further from the training videos than held-out ones were, so that the
    scores mean little. None where the model cannot tell."""
    arena: str | None = None
    crop: Crop | None = None
    """The one that was asked for, if any."""
    columns: dict[str, str] = field(default_factory=dict)
    """The user's own columns of a recordings table."""
    track: str | None = None
    """The name of the subject that the answer is about, if the model tells subjects apart."""

    def of(self, row: LabelledVideo) -> Prediction:
        """With what a recordings table says of the video."""
        return replace(
            self, arena=row.arena, crop=row.crop, columns=dict(row.columns), track=row.track
        )

    @property
    def facts(self) -> dict[str, str | None]:
        """What outputs repeat after the video."""
        return {"arena": self.arena, "track": self.track, **self.columns}

    @property
    def name(self) -> str:
        """The video's, with its arena, track and subject."""
        subjects = (value for name, value in self.columns.items() if name.casefold() == SUBJECT)
        parts = [self.video.name, self.arena, self.track and f"track {self.track}", *subjects]
        return " ".join(dict.fromkeys(filter(None, parts)))

    @property
    def caption(self) -> str:
        """The video's name, with its arena, track and the user's columns."""
        facts = self.facts.items()
        return ", ".join([self.video.name, *(f"{name} {value}" for name, value in facts if value)])

    def plot(self) -> Plot:
        """Each class's probability."""
        from vidspan.plots.grids import score_figure

        return score_figure([(self.name, self.scores)])

    def _sentences(self) -> Sequence[str]:
        marks = [f" It is {word}." for word in ("unsure", "unfamiliar") if getattr(self, word)]
        return [f"{self.caption}: {', '.join(self.labels) or 'no class'}.{''.join(marks)}"]

    def _rows(self) -> Sequence[Row]:
        ranked = sorted(self.scores, key=self.scores.__getitem__, reverse=True)
        return [{"label": c, "score": self.scores[c], "present": c in self.labels} for c in ranked]


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def probabilities(logits: np.ndarray, spec: ModelSpec) -> np.ndarray:
    """Calibrated scores from videos' logits, (..., classes)."""
    scaled = spec.calibration.scale * np.asarray(logits, np.float64) + spec.calibration.bias
    if spec.multi_label:
        return sigmoid(scaled)
    return np.exp(scaled - np.logaddexp.reduce(scaled, axis=-1, keepdims=True))


def confidence(scores: np.ndarray, multi_label: bool) -> np.ndarray:
    """The probability of the top class or, if multi-label, of the least certain yes or no."""
    return np.maximum(scores, 1 - scores).min(-1) if multi_label else scores.max(-1)


def interpret(
    video: Path,
    logits: np.ndarray,
    spec: ModelSpec,
    notes: tuple[str, ...] = (),
    unfamiliar: bool | None = None,
) -> Prediction:
    scores = probabilities(logits, spec)
    order = np.argsort(-scores, kind="stable")
    present = order[scores[order] >= PRESENT_FROM] if spec.multi_label else order[:1]
    doubt = confidence(scores, spec.multi_label) < spec.calibration.unsure_below
    return Prediction(
        video,
        label=spec.classes[order[0]],
        scores=dict(zip(spec.classes, scores.tolist(), strict=True)),
        labels=tuple(spec.classes[number] for number in present),
        # With no class present, `label` is only the least unlikely.
        unsure=bool(doubt or not len(present)),
        notes=notes,
        unfamiliar=unfamiliar,
    )
