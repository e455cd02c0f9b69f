"""What a comparison of spans leaves in a model folder, as `training.sweep`."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

Score = Annotated[float, Field(ge=0, le=1)]
_Span = Annotated[int, Field(ge=1, le=10**6)] | Literal["video"]
_Lines = Annotated[list[Annotated[str, Field(max_length=2000)]], Field(max_length=50)]


class _Checked(BaseModel):
    """A model's file may hold anything."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class _Interval(_Checked):
    score: Score
    low: Score
    high: Score


class SpanRow(_Interval):
    span: _Span
    stopped_at: Score | None = None


class ClassBias(_Checked):
    score: Score | None
    chance: Score | None


class StaticBias(_Interval):
    """The score of one frame."""

    chance: Score
    classes: dict[str, ClassBias] = {}


class SweepRecord(_Checked):
    metric: Literal["top1", "balanced_top1", "map", "frame_map", "frame_accuracy"]
    chance: Score
    fps: Annotated[float, Field(gt=1e-6)] | None = None
    spans: Annotated[list[SpanRow], Field(min_length=1, max_length=16)]
    recommended: _Span
    static_bias: StaticBias | None = None
    sentences: _Lines = []
    caveats: _Lines = []

    @model_validator(mode="after")
    def _recommends_a_span(self) -> SweepRecord:
        if all(each.span != self.recommended for each in self.spans):
            raise ValueError("the recommended span is not among the spans")
        return self
