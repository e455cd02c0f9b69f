"""The models that `--span` selects: some parts, and one classifier of all their features."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor, nn

from vidspan.errors import InputError
from vidspan.geometry import Geometry, Pooling, Span
from vidspan.models.base import VideoNet
from vidspan.models.extractors.base import VIDEO_WINDOW_FRAMES
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.heads.temporal import TemporalHead
from vidspan.models.part import Part, centred

TEMPORAL = "temporal"


def vector_span(parts: Sequence[Part], step: int) -> int:
    """The frames around its centre that a window sees through one vector of each part."""
    reach = 0
    for runs in (part.all_runs for part in parts):
        # A vector serves all the windows in its step.
        before = runs.padding - runs.extra // 2 * runs.step
        reach = max(reach, before + runs.step - step, runs.span - 1 - before)
    return 2 * reach + 1


class SmallNet(VideoNet):
    """The classifier is linear, so a window's score is a weighted sum.

    Each part's own head gives it features. A temporal head reads the vectors of several parts,
    and its logits are features too.
    """

    grid: Geometry
    """Where the parts' windows lie. A temporal head widens them to `geometry`."""

    def __init__(
        self,
        span: Span,
        num_classes: int,
        parts: Mapping[str, Part],
        pooling: Pooling,
        size: Sequence[int] | None,
    ) -> None:
        super().__init__()
        self.pooling, self.whole_video, self.options = pooling, span == "video", {}
        self._frames = VIDEO_WINDOW_FRAMES if span == "video" else span
        self._attributes: dict[str, str] = {}
        self._reads: list[str] = []
        self.encoder: Encoder | None = None
        self.temporal: TemporalHead | None = None
        self._add(parts, size, num_classes)

    @property
    def parts(self) -> dict[str, Part]:
        """Encoders are the last."""
        parts = [(name, getattr(self, attribute)) for name, attribute in self._attributes.items()]
        return dict(sorted(parts, key=lambda item: item[1].pretrained))

    @property
    def columns(self) -> dict[str, slice]:
        """The temporal head's lie before the encoders'."""
        widths = [(name, part.columns) for name, part in self.parts.items()]
        if self.temporal:
            widths.insert(self._temporal_place, (TEMPORAL, self.temporal.options["classes"]))
        edges = pairwise(accumulate((width for _, width in widths), initial=0))
        return {name: slice(*edge) for (name, _), edge in zip(widths, edges, strict=True)}

    def add_paths(self, frozen: Mapping[str, Part], size: Sequence[int] | None) -> None:
        """With a new classifier. The trained paths go on reading pictures of `size`."""
        self._add(frozen, size, self.num_classes)
        given = {name: dict(part.options) for name, part in self.parts.items()}
        self.options = self.options | {"motion_size": size and [*size], "paths": [*given]}
        for name, part in self.parts.items():
            if isinstance(part, Encoder):
                keys = part.keys and [*part.keys]
                placed = {"subject": part.subject is not None, "key_frames": keys}
                (self.options if part is self.encoder else given[name]).update(placed)
        self.options["appearance"] = self.encoder is not None
        self.options["path_options"] = {name: each for name, each in given.items() if each} or None

    @torch.no_grad()
    def add_temporal(self, head: TemporalHead, reads: Sequence[str], weight: float = 1.0) -> None:
        """The classifier stays as it is, and adds the head's logits with this weight."""
        shape = sum(self.parts[name].channels for name in reads), self.num_classes
        steps = (*head.dilations, head.smoothing)
        if (
            shape != (head.options["inputs"], head.options["classes"])
            or not all(type(each) is int and each > 0 for each in steps)
            or head.smoothing % 2 == 0
            or self.pooling == "feature_max"
        ):
            raise InputError("The temporal head does not fit this model.")
        step = self.grid.step
        span = vector_span([self.parts[name] for name in reads], step)
        self.geometry = centred(max(self.grid.span, span + 2 * head.geometry.padding * step), step)
        self.temporal, self._reads = head, [*reads]
        self.whole_video |= head.whole_video
        self.options = self.options | {TEMPORAL: {"reads": [*reads], **head.options}}
        old, at = self.fc.weight, self.columns[TEMPORAL].start
        added = weight * torch.eye(len(old)).to(old)
        self.fc.weight = nn.Parameter(torch.cat([old[:, :at], added, old[:, at:]], 1))
        self.fc.in_features += len(old)

    def _add(self, parts: Mapping[str, Part], size: Sequence[int] | None, classes: int) -> None:
        for name, part in parts.items():
            is_first = isinstance(part, Encoder) and self.encoder is None
            self._attributes[name] = "encoder" if is_first else name
            setattr(self, self._attributes[name], part)
        dense = [part for part in self.paths if not part.pretrained]
        if len({(part.geometry.step, part.geometry.centre(0)) for part in dense}) > 1:
            raise InputError(f"The windows of {' and '.join(self.parts)} do not lie together.")
        usual = centred(self._frames, min(self._frames, 2))
        windows = (part.geometry for part in dense)
        self.geometry = self.grid = max(windows, key=lambda each: each.span, default=usual)
        for part in self.paths:
            part.size = None if size is None or part.frozen else (size[0], size[1])
            if isinstance(part, Encoder):
                self._place(part)
        # Without parts, it is yet to be given some.
        self.fc = nn.Linear(max(sum(part.columns for part in self.paths), 1), classes)

    def _place(self, encoder: Encoder) -> None:
        if encoder.keys is not None:
            step, each = encoder.keys
            room = math.inf if self.whole_video else encoder.fitting_keys(self.grid).step
            if min(step, each) < 1 or step % self.grid.step or step * each > room:
                raise InputError(f"{each} key frames, {step} frames apart, do not fit the windows.")
        if (first := self.encoder) and encoder is not first:
            # On another view it has the same weights, which are held and stored once.
            encoder._parameters, encoder._modules = first._parameters, dict(first._modules)
        encoder.place(self.grid)

    @property
    def _temporal_place(self) -> int:
        return sum(not part.pretrained for part in self.paths)

    def share_with(self, other: SmallNet) -> None:
        for ours, theirs in zip(self.paths, other.paths, strict=True):
            ours.share_with(theirs)

    def mix(
        self, vectors: Sequence[Tensor], windows: Tensor, counts: Tensor | None = None
    ) -> Tensor:
        """From each part's vectors of its `all_runs` to (batch, features, windows).

        `windows` holds their numbers, from 0, so that a graph too knows how many there are.
        """

        def on_grid(values: Tensor, part: Part, skipped: int = 0) -> Tensor:
            repeats = part.geometry.step // self.grid.step
            return values.index_select(2, windows // repeats + skipped)

        found = dict(zip(self.parts, zip(vectors, self.paths, strict=True), strict=True))
        features = [
            on_grid(part.mix(each), part) if part.keyed else part.mix(each, counts)
            for each, part in found.values()
        ]
        if self.temporal:
            read = (found[name] for name in self._reads)
            inputs = [on_grid(each, part, part.all_runs.extra // 2) for each, part in read]
            features.insert(self._temporal_place, self.temporal(torch.cat(inputs, 1), counts))
        return torch.cat(features, 1)

    def window_features(
        self,
        clip: Tensor | Mapping[str, Tensor],
        lengths: Tensor | None = None,
        shared: dict[Any, Tensor] | None = None,
    ) -> Tensor:
        """Of one clip, or of one for each part by its name, where their views differ."""
        if isinstance(clip, Tensor) and any(part.reads_track for part in self.paths):
            raise InputError(f"This model needs a clip for each of {', '.join(self.parts)}.")
        clips = [clip if isinstance(clip, Tensor) else clip[name] for name in self.parts]
        vectors = [p.vectors(c, lengths, shared) for p, c in zip(self.paths, clips, strict=True)]
        windows = torch.arange(self.grid.count(clips[0].shape[2]), device=clips[0].device)
        return self.mix(vectors, windows, self.grid.counts(lengths))
