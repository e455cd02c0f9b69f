"""What a model folder records about how it was made, under `training`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from vidspan.store.sweep_record import Score, SweepRecord

HeldOut = Literal["given", "groups", "scenes", "stretches", "videos"]
_FEW = Field(max_length=16)


@dataclass(frozen=True)
class Estimate:
    """The score to expect on new data of the kind that was held out. Nothing was chosen on it."""

    score: Score
    low: Score
    high: Score
    """With `low`, a 95% interval over the groups, scenes or videos."""
    held_out: HeldOut
    low_here: Score | None = None
    high_here: Score | None = None
    """A 95% interval for more videos of the very groups that were held out."""
    per_class: dict[str, Score] = field(default_factory=dict)
    """The same measure of each class, so that a test of fewer classes can be compared."""


@dataclass(frozen=True)
class PathScore:
    name: str
    title: str
    weight: float
    """0 for a path that was tried and left out."""
    alone: Score
    without: Score | None
    """The held-out scores of this path alone, and of the others together."""


@dataclass(frozen=True)
class CurvePoint:
    """The held-out score after learning from a share of the labelled data."""

    share: float
    videos: int
    score: Score


@dataclass(frozen=True)
class TrainingRecord:
    """An older or imported model lacks some or all of it. No score of a video depends on it."""

    vidspan: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    videos: dict[str, int] = field(default_factory=dict)
    """How many were learnt from, as `train`, and how many were held out, as `val`."""
    steps: int | None = None
    kept_step: int | None = None
    seconds: float | None = None
    failed: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    diverged: str | None = None
    """The error with which the run ended."""

    metric: str | None = None
    score: float | None = None
    estimate: Estimate | None = None
    paths: Annotated[list[PathScore], _FEW] = field(default_factory=list)
    learning_curve: Annotated[list[CurvePoint], _FEW] = field(default_factory=list)
    sweep: SweepRecord | None = None
    reordered: dict[str, float] | None = None
    """The held-out `score` as recorded, and that with the steps `reordered`."""
    int8: dict[str, Any] | None = None

    trained_on: list[str] = field(default_factory=list)
    only_validated_on: list[str] = field(default_factory=list)
    """See `datasets.marks` for both."""
    arenas: bool | None = None
    """Whether every video had a crop."""

    other: dict[str, Any] = field(default_factory=dict)
    """Keys of other versions and programs, and those above whose value is damaged, as they were."""

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> TrainingRecord:
        """A model's file may hold anything here, and must open all the same."""
        known = {key: value for key, value in stored.items() if key in _KEYS}
        try:
            record = _RECORD.validate_python(known)
        except ValidationError as error:
            damaged = {each["loc"][0] for each in error.errors()}
            known = {key: value for key, value in known.items() if key not in damaged}
            record = _RECORD.validate_python(known)
        return replace(record, other={k: value for k, value in stored.items() if k not in known})

    def as_stored(self) -> dict[str, Any]:
        stored = _RECORD.dump_python(self, exclude={"other"})
        return {key: value for key, value in stored.items() if value is not None} | self.other


_KEYS = {each.name for each in fields(TrainingRecord)} - {"other"}
_RECORD = TypeAdapter(TrainingRecord)
