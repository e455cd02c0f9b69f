"""What a sweep stored in the model that it made. A model's file may hold anything."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from vidspan.evaluation.report import Metric
from vidspan.store.spec import ModelSpec

_Score = Annotated[float, Field(ge=0, le=1)]
_Span = Annotated[int, Field(ge=1, le=10**6)] | Literal["video"]
_Lines = Annotated[list[Annotated[str, Field(max_length=2000)]], Field(max_length=50)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Scored(_Record):
    score: _Score
    low: _Score
    high: _Score


class SpanScore(Scored):
    span: _Span
    stopped_at: _Score | None = None


class ClassBias(_Record):
    score: _Score | None
    chance: _Score | None


class StaticBias(Scored):
    chance: _Score
    classes: dict[str, ClassBias] = {}


class SweepRecord(_Record):
    metric: Metric
    chance: _Score
    fps: Annotated[float, Field(gt=1e-6)] | None = None
    spans: Annotated[list[SpanScore], Field(min_length=1, max_length=12)]
    recommended: _Span
    static_bias: StaticBias | None = None
    caveats: _Lines = []

    @model_validator(mode="after")
    def _recommends_a_span(self) -> SweepRecord:
        if all(each.span != self.recommended for each in self.spans):
            raise ValueError("the recommended span is not among the spans")
        return self


def read_sweep(spec: ModelSpec, notes: list[str]) -> SweepRecord | None:
    """A record that is damaged is named in `notes`."""
    stored = spec.training.get("sweep")
    if stored is None:
        return None
    try:
        return SweepRecord.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, ("training.sweep", *first["loc"])))
        notes.append(f"The model's record of its sweep is left out. {where}: {first['msg']}.")
        return None
