"""What every part of a small model is. A new one is a subclass, and a line in `table.py`."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vidspan.geometry import Geometry, Runs, Span

_BATCH_KEYS = 8


class Part(nn.Module):
    """Turns frames into one feature vector for each window, in two steps that pad nothing.

    `look` makes a vector of each short run of frames, and is nearly all of the cost. `mix` joins
    those along time. Padding, streaming, the audit's reuse of vectors and the graphs all follow
    from these two. A part is a `Network` or an `Extractor`, built as `Subclass(span, width)`.
    """

    title: ClassVar[str]
    """What it sees, in a word for users."""
    version: ClassVar[int] = 1
    """Raise it whenever `look` gives other vectors, since the feature store keeps them under it."""
    costly: ClassVar[bool] = False
    """Whether it is worth a lower precision, and worth sparing in an audit."""
    frozen: ClassVar[bool] = False
    """Whether it learns nothing. Its vectors are then computed once, and kept in the store."""
    pretrained: ClassVar[bool] = False
    """Whether its weights are published ones, which must be fetched."""
    reads_track: ClassVar[bool] = False
    """Whether its clip is a track's numbers, (batch, channels, frames), and not pictures."""
    keyed: ClassVar[bool] = False
    """Whether it looks only at key frames, each by itself. Otherwise its runs overlap."""
    compiles: ClassVar[bool] = True
    """Otherwise it always runs in PyTorch, and has no int8 form. It can still be exported."""
    rounds: ClassVar[type[nn.Module]] = nn.Linear
    """The layers that run in int8, if it is costly."""
    sees_scene: ClassVar[bool] = True
    """Whether what it learns may depend on the look of the place."""
    traces_quickly: ClassVar[bool] = False
    """Whether PyTorch's older and faster ONNX exporter can make its graph."""
    least_span: ClassVar[int] = 1
    picture_pixels: ClassVar[int] = 0
    side_multiple: ClassVar[int] = 1
    """An extractor reads best a picture of about that area, whose sides are multiples of this."""

    channels: int
    """The length of a vector."""
    num_features: int
    runs: Geometry
    """The frames that each vector of `look` depends on."""
    geometry: Geometry
    """Where its windows lie. Those of a model's unkeyed parts must have the same centres."""
    size: tuple[int, int] | None = None
    """The (height, width) that it shrinks frames to."""
    options: Mapping[str, Any] = MappingProxyType({})
    """Any further arguments with which it was built, as JSON holds them."""

    @property
    def all_runs(self) -> Runs:
        """Those that its windows need."""
        span, geometry = self.runs.span, self.geometry
        return Runs(span, geometry.step, geometry.padding, (geometry.span - span) // geometry.step)

    @property
    def columns(self) -> int:
        """How many of the classifier's inputs are its own."""
        return self.num_features

    @classmethod
    def fits(cls, span: Span) -> bool:
        return span == "video" or span >= cls.least_span

    @classmethod
    def description(cls) -> str:
        """What it gives, in the words of a paper's methods."""
        return f"{cls.title} features"

    def look(self, clip: Tensor) -> Tensor:
        """Normalised (batch, 3, frames, height, width) to (batch, channels, runs)."""
        raise NotImplementedError

    def mix(self, vectors: Tensor, counts: Tensor | None = None) -> Tensor:
        """(batch, channels, runs) to (batch, features, windows), of which `counts` are real."""
        return vectors

    def share_with(self, other: Part) -> None:
        """Use `look` of the same part at another span, where the two train side by side."""

    def simplified(self) -> Part:
        """A part for inference alone, with the same output. This one is left as it is."""
        return self

    def shrink(self, clip: Tensor) -> Tensor:
        if self.size is None or size_of(clip) == self.size:
            return clip
        if is_traced():
            clip = with_rows(clip, _averaging(self.size[0], size_of(clip)[0]).to(clip))
            return clip @ _averaging(self.size[1], size_of(clip)[1]).T.to(clip)
        return average_down(clip.transpose(1, 2), self.size).transpose(1, 2)

    def forward(self, clip: Tensor) -> Tensor:
        """A vector of every whole run in the clip. A part's graph holds this much."""
        return self.look(self.shrink(clip))

    def vectors(
        self, clip: Tensor, lengths: Tensor | None = None, shared: dict[Any, Tensor] | None = None
    ) -> Tensor:
        """`look` of `all_runs`. `shared` may hold work for `share_with`'s other part."""
        if not self.keyed:
            return self.look(self.shrink(clip)[:, :, self.geometry.frames(clip.shape[2])])
        runs = clip[:, :, self.all_runs.places(clip.shape[2])].transpose(1, 2).flatten(0, 1)
        vectors = torch.cat([self.look(each)[:, :, 0] for each in runs.split(_BATCH_KEYS)])
        vectors = vectors.unflatten(0, (len(clip), -1)).transpose(1, 2)
        if (counts := self.geometry.counts(lengths)) is None:
            return vectors
        real = torch.arange(vectors.shape[2], device=counts.device).minimum(counts[:, None] - 1)
        return vectors.take_along_dim(real[:, None].to(vectors.device), 2)

    def window_features(
        self, clip: Tensor, lengths: Tensor | None = None, shared: dict[Any, Tensor] | None = None
    ) -> Tensor:
        """As `VideoNet.window_features`."""
        return self.mix(self.vectors(clip, lengths, shared), self.geometry.counts(lengths))


class Network(Part):
    """A part that learns from the pixels."""


def centred(span: int, step: int) -> Geometry:
    """Windows of an odd number of frames, the first centred on the first frame."""
    return Geometry(span, step, padding=span // 2)


def size_of(images: Tensor) -> tuple[int, int]:
    """Plain numbers, which a shape does not hold while it is traced."""
    return int(images.shape[-2]), int(images.shape[-1])


def is_traced() -> bool:
    """Whether a graph is being made."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def with_rows(clip: Tensor, rows: Tensor) -> Tensor:
    """`rows @ clip`. Colours lie last in memory, and a graph then has fewer of them to move."""
    lines = rows @ clip.permute(0, 2, 3, 4, 1).flatten(3)
    colours = lines.reshape(clip.shape[0], -1, int(rows.shape[0]), size_of(clip)[1], 3)
    return colours.permute(0, 4, 1, 2, 3)


def average_down(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Adaptive average pooling. ONNX and Apple's GPU lack it, so they get two matrix products."""
    if not (is_traced() or images.is_mps):
        return F.adaptive_avg_pool2d(images.flatten(0, -4), size).unflatten(0, images.shape[:-3])
    rows, columns = (each.to(images) for each in map(_averaging, size, size_of(images)))
    return rows @ (images @ columns.T)


def _averaging(parts: int, length: int) -> Tensor:
    inside = stretches(parts, torch.tensor([length]), length)[0]
    return inside / inside.sum(1, True)


def stretches(parts: int, counts: Tensor, length: int) -> Tensor:
    """(len(counts), parts, length): which places adaptive pooling of `counts` puts in each part."""
    numbers = torch.arange(parts, device=counts.device)[:, None]
    places, counts = torch.arange(length, device=counts.device), counts[:, None, None]
    return ((places + 1) * parts > numbers * counts) & (places * parts < (numbers + 1) * counts)
