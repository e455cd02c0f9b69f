"""The models that `--span` selects: a list of paths, and one classifier of all their features."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from vidspan.errors import InputError
from vidspan.geometry import Pooling, Span
from vidspan.models.base import VideoNet
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.part import Part
from vidspan.models.table import PARTS
from vidspan.streaming import SideBySide, Stream, side_by_side


class SmallNet(VideoNet):
    """The classifier is linear, so a window's score is the sum of one score from each path."""

    pads_with_last_frame = True

    def __init__(
        self,
        span: Span,
        num_classes: int,
        named: Sequence[str],
        encoder: Encoder | None,
        width: float,
        pooling: Pooling,
        size: Sequence[int] | None,
    ) -> None:
        super().__init__()
        self.pooling, self.whole_video, self._named = pooling, span == "video", list(named)
        for name in named:
            self.add_module(name, PARTS[name](span, width))
        self._complete(encoder, size, num_classes)

    @property
    def paths(self) -> list[Part]:
        """The encoder, if there is one, is the last."""
        named = [getattr(self, name) for name in self._named]
        return named if self.encoder is None else [*named, self.encoder]

    def add_paths(self, frozen: Mapping[str, Part], size: Sequence[int]) -> None:
        """With a new classifier. The trained paths go on reading pictures of `size`."""
        encoder, paths = None, [*self._named, *frozen]
        for name, path in frozen.items():
            if isinstance(path, Encoder):
                encoder = path
            else:
                self.add_module(name, path)
                self._named.append(name)
        self._complete(encoder, size, self.num_classes)
        added = {"appearance": encoder is not None, "motion_size": [*size], "paths": paths}
        if encoder is not None:
            keys = encoder.keys and [*encoder.keys]
            added |= {"subject": encoder.subject is not None, "key_frames": keys}
        self.options = self.options | added

    def _complete(self, encoder: Encoder | None, size: Sequence[int] | None, classes: int) -> None:
        self.encoder: Encoder | None = None
        self.geometry = max((path.geometry for path in self.paths), key=lambda each: each.span)
        if len({(path.geometry.step, path.geometry.centre(0)) for path in self.paths}) > 1:
            raise InputError(f"The windows of {' and '.join(self._named)} do not lie together.")
        for path in self.paths:
            path.size = None if size is None or path.frozen else (size[0], size[1])
        if encoder is not None:
            self._check_keys(encoder)
            encoder.place(self.geometry)
        self.encoder = encoder
        self.fc = nn.Linear(sum(path.columns for path in self.paths), classes)

    def _check_keys(self, encoder: Encoder) -> None:
        if encoder.keys is None:
            return
        step, each = encoder.keys
        room = math.inf if self.whole_video else encoder.fitting_keys(self.geometry).step
        if min(step, each) < 1 or step % self.geometry.step or step * each > room:
            raise InputError(f"{each} key frames, {step} frames apart, do not fit these windows.")

    def share_with(self, other: SmallNet) -> None:
        for ours, theirs in zip(self.paths, other.paths, strict=True):
            ours.share_with(theirs)

    def window_features(
        self, clip: Tensor, lengths: Tensor | None = None, shared: dict[Any, Tensor] | None = None
    ) -> Tensor:
        features = [path.window_features(clip, lengths, shared) for path in self.paths]
        return side_by_side(features, self.steps, torch.cat)

    def open_stream(self) -> Stream:
        return SideBySide([path.open_stream() for path in self.paths], self.steps, torch.cat)
