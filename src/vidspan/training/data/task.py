"""What is to be learnt: the classes, their targets, the loss and the validation score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vidspan.data.overlap import labels_exclusive
from vidspan.errors import InputError
from vidspan.evaluation.metrics import score_of
from vidspan.labels.labelled import (
    LabelledVideo,
    Segment,
    class_names,
    has_segments,
    is_multi_label,
)


@dataclass(frozen=True)
class Task:
    """Logits and targets are (examples, classes): of videos or, with segments, of windows."""

    classes: tuple[str, ...]
    multi_label: bool = False
    from_segments: bool = False
    competing: bool = False
    balance: bool = True
    exclusive: bool = False
    """Whether the labels never have two classes on at once."""

    @classmethod
    def of(cls, videos: Sequence[LabelledVideo], balance: bool) -> Task:
        classes, segments = tuple(class_names(videos)), has_segments(videos)
        multi_label = is_multi_label(videos)
        if len(classes) < (1 if multi_label else 2):
            found = f"only the class {classes[0]!r}" if classes else "no label"
            raise InputError(f"The training videos have {found}, so there is nothing to learn.")
        if segments and (whole := [v for v in videos if v.segments is None]):
            raise InputError(
                f"{whole[0].key} has a label but no times, while other videos have segments. "
                "Give it a start and an end."
            )
        exclusive = labels_exclusive(videos)
        return cls(classes, multi_label, segments, segments and exclusive, balance, exclusive)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.classes)}

    @property
    def metric(self) -> str:
        if self.multi_label:
            return "frame_map" if self.from_segments else "map"
        return "balanced_top1" if self.balance else "top1"

    def video_target(self, labels: Sequence[str]) -> np.ndarray:
        target = np.zeros(len(self.classes), np.float32)
        target[[self.index[label] for label in labels]] = 1
        return target

    def window_targets(
        self, segments: Sequence[Segment], seconds: np.ndarray, step_seconds: float
    ) -> np.ndarray:
        """(windows, classes): the share of the step around each time that a class covers."""
        targets = np.zeros((len(seconds), len(self.classes)), np.float32)
        starts, ends = seconds - step_seconds / 2, seconds + step_seconds / 2
        for segment in segments:
            overlap = ends.clip(max=segment.end_seconds) - starts.clip(min=segment.start_seconds)
            targets[:, self.index[segment.label]] += overlap.clip(min=0) / step_seconds
        targets = targets.clip(max=1)
        return targets / targets.sum(1, keepdims=True).clip(min=1) if self.competing else targets

    def losses(self, logits: Tensor, targets: Tensor, smoothing: float = 0.0) -> Tensor:
        """(examples,)."""
        logits = logits.float()
        if self.competing:
            logits = F.pad(logits, (0, 1))
            targets = torch.cat([targets, (1 - targets.sum(1, keepdim=True)).clamp(min=0)], dim=1)
        elif self.multi_label:
            targets = targets * (1 - smoothing) + smoothing / 2
            return F.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(1)
        return F.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)

    def ranking(self, logits: Tensor) -> Tensor:
        """Values that put a class's examples in the order of their probability."""
        return F.pad(logits, (0, 1)).log_softmax(1)[:, :-1] if self.competing else logits

    def score(self, logits: Tensor, targets: Tensor) -> float:
        """The value of `metric`."""
        if self.multi_label:
            truth, scores = targets.numpy() >= 0.5, self.ranking(logits).numpy()
            return score_of(self.metric, truth, scores) if truth.any() else 0.0
        right = (logits.argmax(1) == targets.argmax(1)).float()
        if not self.balance:
            return right.mean().item()
        counts = targets.sum(0)
        return ((right @ targets)[counts > 0] / counts[counts > 0]).mean().item()

    def chance(self, targets: Tensor) -> float:
        """About the score of guessing."""
        present = targets[:, (targets >= 0.5).any(0)]
        if not present.numel():
            return 0.0
        shares = present.mean(0)
        return (shares.max() if self.metric == "top1" else shares.mean()).item()
