"""Everything besides the weights that is needed to use a model. It is stored as `model.json`."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from vidspan.normalisation import IMAGENET_MEAN, IMAGENET_STD
from vidspan.store.records import TrainingRecord
from vidspan.video.sampling import Sampler
from vidspan.video.view import Fit, View, Zoom


@dataclass(frozen=True)
class Calibration:
    """From logits to scores between 0 and 1.

    A video's scores are the softmax (the sigmoid, if multi-label) of `scale * pooled + bias`.
    A window's scores are the sigmoid of `window_scale * logit + window_bias`.
    """

    scale: float = 1.0
    bias: float = 0.0
    window_scale: float = 1.0
    window_bias: float = 0.0
    unsure_below: float = 0.5
    """An answer whose probability is below this is marked as unsure."""


@dataclass(frozen=True)
class SegmentRules:
    """From a timeline to segments."""

    thresholds: tuple[float, ...] = ()
    """One for each class. Empty means 0.5 for all."""
    smoothing_seconds: float = 0.0
    min_seconds: float = 0.0
    exclusive: bool = False
    """Whether only the strongest class may be on at any moment."""
    steps: bool = False
    """Whether exactly one class is on at every moment: the strongest, whatever the thresholds.

    A run shorter than `min_seconds` then goes to the step before it.
    """


@dataclass(frozen=True)
class Order:
    """How segments followed one another in the training labels. See `engines.order`."""

    weight: float
    """How much of an independent observation one window is."""
    follows: tuple[dict[int, int], ...]
    """For each state, how many of its windows came just before one in each state of its chain."""


@dataclass(frozen=True)
class Reference:
    """One kind of description of the training videos, and how far from them is unfamiliar."""

    limit: float
    columns: int
    scale: tuple[float, ...]
    """What a description is divided by: one number for each column, or one for all."""
    rows: str = field(repr=False)
    """Little-endian float16 in Base64: videos' scaled descriptions or, for an encoder, the main
    directions of its vectors."""

    @classmethod
    def of(cls, points: np.ndarray, scale: np.ndarray, limit: float) -> Reference:
        packed = base64.b64encode(points.astype("<f2").tobytes()).decode()
        return cls(limit, points.shape[1], tuple(scale.tolist()), packed)

    def points(self) -> np.ndarray:
        """(rows, columns)."""
        values = np.frombuffer(base64.b64decode(self.rows, validate=True), "<f2")
        return values.astype(np.float32).reshape(-1, self.columns)


@dataclass(frozen=True)
class Picture:
    """How a part's view differs from its model's."""

    width: int
    height: int
    fit: Fit = "pad"
    follows: bool = False


@dataclass(frozen=True)
class ModelSpec:
    classes: tuple[str, ...]
    view: View
    sampler: Sampler
    multi_label: bool = False
    from_segments: bool = False
    """Whether segment labels supervised the windows. Such a model is also multi-label."""
    competing: bool = False
    """Whether each window's classes share one softmax with a background whose logit is 0.

    A window's logits are then each class's log-odds under that softmax.
    """
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[float, float, float] = IMAGENET_STD
    """The network's input is (RGB / 255 - mean) / std."""
    clip_seconds: float | None = None
    """The usual length of a training clip. A whole-video model slides over much longer files."""
    calibration: Calibration = Calibration()
    segment_rules: SegmentRules = SegmentRules()
    int8: bool | None = None
    """Whether int8 held the validation score, and so is the default. None if not calibrated."""
    training: TrainingRecord = field(default_factory=TrainingRecord)
    familiarity: dict[str, Reference] = field(default_factory=dict)
    """By the kind of description. Empty where the model cannot tell an unfamiliar video."""
    order: Order | None = None
    zoom: Zoom | None = None
    """How it follows subjects, if any of its parts does."""
    views: dict[str, Picture] = field(default_factory=dict)
    """By the part's name. A part that is not here reads `view`."""

    def view_of(self, part: str) -> View:
        return replace(self.view, **vars(self.views[part])) if part in self.views else self.view

    def with_views(self, views: Mapping[str, View]) -> ModelSpec:
        """In which these parts read pictures of these sizes."""
        pictures = {n: Picture(v.width, v.height, v.fit, v.follows) for n, v in views.items()}
        usual = Picture(self.view.width, self.view.height, self.view.fit, self.view.follows)
        return replace(self, views={n: p for n, p in (self.views | pictures).items() if p != usual})
