"""What is to be learnt: the classes, their targets, the loss and the validation score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vidspan.datasets.overlap import labels_exclusive
from vidspan.datasets.scored import unknown_at, unknown_in
from vidspan.errors import InputError
from vidspan.evaluation.metrics import chance_of, score_of
from vidspan.labels.labelled import (
    LabelledVideo,
    class_names,
    has_segments,
    is_multi_label,
)
from vidspan.store.spec import ModelSpec
from vidspan.training.data.sections import Section


class Kind(Enum):
    """What the labels say of a whole video, or with segments of each moment."""

    ONE_LABEL = auto()
    ONE_LABEL_OR_NONE = auto()
    MANY_LABELS = auto()
    EXCLUSIVE_SEGMENTS = auto()
    OVERLAPPING_SEGMENTS = auto()

    @classmethod
    def of(cls, videos: Sequence[LabelledVideo]) -> Kind:
        if has_segments(videos):
            return cls.EXCLUSIVE_SEGMENTS if labels_exclusive(videos) else cls.OVERLAPPING_SEGMENTS
        if is_multi_label(videos) or any(video.unknown for video in videos):
            return cls.ONE_LABEL_OR_NONE if labels_exclusive(videos) else cls.MANY_LABELS
        return cls.ONE_LABEL


@dataclass(frozen=True)
class Task:
    """Logits and targets are (examples, classes): of videos or, with segments, of windows.

    A target is NaN where nobody looked for its class.
    """

    classes: tuple[str, ...]
    kind: Kind = Kind.ONE_LABEL
    balance: bool = True
    steps: bool = False
    """Whether exactly one class is on at every moment of the scored time."""

    @classmethod
    def of(cls, videos: Sequence[LabelledVideo], balance: bool) -> Task:
        task = cls(classes := tuple(class_names(videos)), Kind.of(videos), balance)
        if len(classes) < (1 if task.multi_label else 2):
            found = f"only the class {classes[0]!r}" if classes else "no label"
            raise InputError(f"The training videos have {found}, so there is nothing to learn.")
        if task.from_segments and (whole := [v for v in videos if v.segments is None]):
            raise InputError(
                f"{whole[0].key} has a label but no times, while other videos have segments. "
                "Give it a start and an end."
            )
        return task

    @property
    def multi_label(self) -> bool:
        return self.kind is not Kind.ONE_LABEL

    @property
    def from_segments(self) -> bool:
        return self.kind in (Kind.EXCLUSIVE_SEGMENTS, Kind.OVERLAPPING_SEGMENTS)

    @property
    def competing(self) -> bool:
        """Whether each window's classes share one softmax with the background."""
        return self.kind is Kind.EXCLUSIVE_SEGMENTS

    @property
    def exclusive(self) -> bool:
        """Whether the labels never have two classes on at once."""
        return self.kind not in (Kind.MANY_LABELS, Kind.OVERLAPPING_SEGMENTS)

    def applied_to(self, spec: ModelSpec) -> ModelSpec:
        kinds = {
            name: getattr(self, name) for name in ("multi_label", "from_segments", "competing")
        }
        return replace(spec, classes=self.classes, **kinds)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.classes)}

    @property
    def metric(self) -> str:
        if self.steps:
            return "frame_accuracy"
        if self.multi_label:
            return "frame_map" if self.from_segments else "map"
        return "balanced_top1" if self.balance else "top1"

    def video_target(self, section: Section) -> np.ndarray:
        """(classes,): whether each occurs in the section."""
        part = replace(section.video, labels=section.labels, scored=(section.stretch,))
        target = np.where(unknown_in(part, self.classes), np.nan, 0).astype(np.float32)
        target[[self.index[label] for label in section.labels]] = 1
        return target

    def window_targets(self, section: Section, seconds: np.ndarray, step_frames: int) -> np.ndarray:
        """(windows, classes): the share of the step around each time that a class covers."""
        targets = np.zeros((len(seconds), len(self.classes)), np.float32)
        step_seconds = step_frames / section.fps
        starts, ends = seconds - step_seconds / 2, seconds + step_seconds / 2
        for segment in section.segments:
            overlap = ends.clip(max=segment.end_seconds) - starts.clip(min=segment.start_seconds)
            targets[:, self.index[segment.label]] += overlap.clip(min=0) / step_seconds
        targets = targets.clip(max=1)
        if self.competing:
            targets /= targets.sum(1, keepdims=True).clip(min=1)
        targets[unknown_at(section.video, self.classes, seconds)] = np.nan
        return targets

    def losses(self, logits: Tensor, targets: Tensor, smoothing: float = 0.0) -> Tensor:
        """(examples,)."""
        logits = logits.float()
        if not self.multi_label:
            return F.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)
        if not self.competing:
            smoothed = targets.nan_to_num() * (1 - smoothing) + smoothing / 2
            losses = F.binary_cross_entropy_with_logits(logits, smoothed, reduction="none")
            return losses.masked_fill(targets.isnan(), 0).mean(1)
        # Time without a label shows the background or any class that nobody looked for.
        # Classes come first, since a softmax along a short last axis is slow.
        targets, unlabelled = (each.T for each in with_background(targets))
        logs = F.pad(logits.T, (0, 0, 0, 1)).log_softmax(0)
        if unlabelled[:-1].any():
            rest = logs.masked_fill(~unlabelled, -torch.inf).logsumexp(0, keepdim=True)
            logs = torch.where(unlabelled, rest, logs)
        return -((targets * (1 - smoothing) + smoothing / len(targets)) * logs).sum(0)

    def ranking(self, logits: Tensor) -> Tensor:
        """Values that put a class's examples in the order of their probability."""
        return F.pad(logits, (0, 1)).log_softmax(1)[:, :-1] if self.competing else logits

    def cases(self, logits: Tensor, targets: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """The truth and the scores, as the metrics take them."""
        scores = self.ranking(logits).masked_fill(targets.isnan(), torch.nan)
        return targets.numpy() >= 0.5, scores.numpy()

    def score(self, logits: Tensor, targets: Tensor) -> float:
        """The value of `metric`."""
        truth, scores = self.cases(logits, targets)
        return score_of(self.metric, truth, scores) if truth.any() else 0.0

    def chance(self, targets: Tensor) -> float:
        """The score of guessing."""
        truth, scores = self.cases(torch.zeros_like(targets), targets)
        return chance_of(self.metric, truth, scores) if truth.any() else 0.0


def with_background(targets: Tensor) -> tuple[Tensor, Tensor]:
    """Competing classes' targets, with a last column for the time that has no label.

    The second says what that time may show: the background, and the classes that are unknown.
    """
    rest = (1 - targets.nansum(1, keepdim=True)).clamp(min=0)
    return torch.cat([targets.nan_to_num(), rest], 1), F.pad(targets.isnan(), (0, 1), value=True)
