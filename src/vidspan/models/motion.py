"""The small models' cheap path, which reads every frame and starts from frame differences."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vidspan.models.base import IMAGENET_STD
from vidspan.models.dropout import Dropout, dropout
from vidspan.models.geometry import Geometry, Span, convolution
from vidspan.models.layers import FullTFC
from vidspan.models.streaming import Chain, EdgeStream, Stage, StageStream, Stream, repeat_edges

STEP_FRAMES = 2
_TOWER_FRAMES = 5
# The tower sees 5 frames and steps 2, and a dilation d adds 4d frames.
_DILATIONS: dict[Span, tuple[int, ...]] = {
    1: (0, 0),
    9: (1, 0),
    17: (1, 2),
    33: (1, 2, 4),
    "video": (1, 2),
}
# From normalised colour to grey, in units of eight grey levels.
_LUMA = (0.299, 0.587, 0.114)
GREY = [luma * std * 255 / 8 for luma, std in zip(_LUMA, IMAGENET_STD, strict=True)]
GRID = (4, 6)
_DROPOUT = 0.1


def _conv2d(in_channels: int, out_channels: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


class Tower(nn.Module):
    """One vector for each run of `frames` frames: a 2D network on their differences and middle."""

    def __init__(self, frames: int, width: float, out_channels: int) -> None:
        super().__init__()
        self.geometry = convolution(frames, STEP_FRAMES if frames > 1 else 1, padded=False)
        a, b, c, d, e = (max(round(n * width), 1) for n in (16, 32, 48, 96, 32))
        self.convs = nn.Sequential(
            _conv2d(3 + frames if frames > 1 else 3, a, 5, 2),
            _conv2d(a, b, 3, 2),
            _conv2d(b, c, 3),
            _conv2d(c, d, 3, 2),
        )
        self.place = nn.Conv2d(d, e, 1, bias=False)
        self.project = nn.Linear(2 * d + e * GRID[0] * GRID[1], out_channels, bias=False)
        self.norm = nn.BatchNorm1d(out_channels)
        if frames > 1:
            # A network that starts on the picture learns the scene and never finds the motion.
            self.convs.get_parameter("0.0.weight").data[:, :3] = 0
        self.convs.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def layers(self) -> list[Any]:
        """Each is a convolution, its norm and its activation."""
        return list(self.convs)

    def _images(self, clip: Tensor, before: int, after: int) -> Tensor:
        """(batch, windows, height, width, channels): colours, differences, and one's size."""
        frames = clip.permute(0, 2, 3, 4, 1)
        span, step, count = self.geometry.span, self.geometry.step, frames.shape[1]
        if span == 1:
            return frames
        grey = frames[..., 0] * GREY[0]
        grey = grey.add_(frames[..., 1], alpha=GREY[1]).add_(frames[..., 2], alpha=GREY[2])
        # Differences are taken in full precision, since bf16 would round them away.
        change, dtype = grey.diff(dim=1), _computing_type(clip)
        change = change.abs().add_(1).log().copysign(change).to(dtype)
        # Repeated edge frames differ by nothing.
        changes = F.pad(change, (0, 0, 0, 0, before, after)).unfold(1, span - 1, step).unbind(-1)
        middles = torch.arange(changes[0].shape[1], device=clip.device) * step + span // 2 - before
        colours = frames.index_select(1, middles.clamp(0, count - 1)).to(dtype).unbind(-1)
        return torch.stack([*colours, *changes, changes[span // 2].abs()], dim=-1)

    def forward(self, clip: Tensor, before: int = 0, after: int = 0) -> Tensor:
        """`before` and `after` say how often the edge frames are repeated."""
        images = self._images(clip, before, after)
        maps = self.convs(images.flatten(0, 1).permute(0, 3, 1, 2))
        where = self.place(maps)
        if where.shape[2:] != GRID:
            where = _pooled(F.adaptive_avg_pool2d, where, GRID)
        # The mean and the maximum say what is anywhere in the picture; the grid says where.
        cells, where = maps.permute(0, 2, 3, 1).flatten(1, 2), where.permute(0, 2, 3, 1).flatten(1)
        vectors = self.project(torch.cat([cells.mean(1), cells.max(1).values, where], dim=1))
        return F.relu(self.norm(vectors)).unflatten(0, images.shape[:2]).transpose(1, 2)


def _pooled(pool: Callable[..., Tensor], x: Tensor, size: int | tuple[int, int]) -> Tensor:
    """Where sizes do not divide, Apple's GPU refuses an adaptive mean and gives a wrong maximum."""
    return pool(x.cpu(), size).to(x.device) if x.device.type == "mps" else pool(x, size)


def _computing_type(clip: Tensor) -> torch.dtype:
    """What the convolutions will round their input to. Stacking is quicker after that."""
    kind = clip.device.type
    rounds = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    return torch.get_autocast_dtype(kind) if rounds else clip.dtype


class TemporalBlock(nn.Module):
    """An unpadded residual block along time. Dilation 0 mixes no frames."""

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.reach = dilation
        self.geometry = convolution(2 * dilation + 1, padded=False)
        self.branch = nn.Sequential(
            nn.Conv1d(channels, channels, 3 if dilation else 1, dilation=dilation or 1, bias=False),
            nn.BatchNorm1d(channels),
            nn.ReLU(inplace=True),
            Dropout(_DROPOUT),
            nn.Conv1d(channels, channels, 1, bias=False),
            nn.BatchNorm1d(channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x[:, :, self.reach : x.shape[2] - self.reach] + self.branch(x))


class WholeVideoBlock(nn.Module):
    """Tells every window about the whole video, through a TFC layer over its equal parts.

    It is the full operation of Equation 3: these features have no pixels left, so the simplified
    one would pass on a single number for each part.
    """

    def __init__(self, channels: int, inner: int = 16, parts: int = 8) -> None:
        super().__init__()
        self.parts = parts
        self.narrow = nn.Conv1d(channels, inner, 1)
        self.tfc = FullTFC(2 * inner, inner, parts)
        self.widen = nn.Conv1d(inner, channels, 1)

    def forward(self, x: Tensor, counts: list[int]) -> Tensor:
        """`counts` is the number of real windows of each clip."""
        own = [row[:, :count] for row, count in zip(self.narrow(x), counts, strict=True)]
        parts = torch.stack([self._summary(row) for row in own])
        mixed = F.relu(self.tfc(parts[..., None, None])[..., 0, 0])
        spread = [
            repeat_edges(F.interpolate(row[None], count, mode="linear"), 0, x.shape[2] - count)
            for row, count in zip(mixed, counts, strict=True)
        ]
        return F.relu(x + self.widen(torch.cat(spread)))

    def _summary(self, row: Tensor) -> Tensor:
        pools = F.adaptive_avg_pool1d, F.adaptive_max_pool1d
        return torch.cat([_pooled(pool, row, self.parts) for pool in pools])


class MotionPath(nn.Module):
    def __init__(self, span: Span, width: float, size: tuple[int, int] | None) -> None:
        super().__init__()
        self.size = size
        self.num_features = max(round(128 * width), 1)
        self.tower = Tower(1 if span == 1 else _TOWER_FRAMES, width, self.num_features)
        self._blocks = [TemporalBlock(self.num_features, d) for d in _DILATIONS[span]]
        self.blocks = nn.Sequential(*self._blocks)
        self.whole = WholeVideoBlock(self.num_features) if span == "video" else None
        local = self.tower.geometry
        for block in self._blocks:
            local = local.then(block.geometry)
        self.geometry = Geometry(local.span, local.step, padding=local.span // 2)

    def _shrink(self, clip: Tensor) -> Tensor:
        if self.size is None or clip.shape[3:] == self.size:
            return clip
        frames = _pooled(F.adaptive_avg_pool2d, clip.transpose(1, 2).flatten(0, 1), self.size)
        return frames.unflatten(0, (len(clip), -1)).transpose(1, 2)

    def forward(self, clip: Tensor, lengths: Tensor | None = None) -> Tensor:
        return self.mix(self.look(clip), clip.shape[2], lengths)

    def look(self, clip: Tensor) -> Tensor:
        """The tower's vectors, out to the first at each end that holds only the edge frame."""
        reach = self.tower.geometry.span - 1
        return self.tower(self._shrink(clip), reach, reach + 1)

    def mix(self, looked: Tensor, frames: int, lengths: Tensor | None = None) -> Tensor:
        """From `look` of a clip of `frames` frames to each window's features."""
        geometry, tower = self.geometry, self.tower.geometry
        needed = geometry.count(frames) + (geometry.span - tower.span) // geometry.step
        before = (geometry.padding - tower.span + 1) // geometry.step
        after = max(needed - before - looked.shape[2], 0)
        x = self.blocks(repeat_edges(looked, before, after)[:, :, :needed])
        if self.whole is not None:
            own = [frames] * len(looked) if lengths is None else lengths.tolist()
            x = self.whole(x, [geometry.count(length) for length in own])
        return dropout(x, _DROPOUT, self.training)

    def open_stream(self) -> Stream:
        stages = [Stage(self.tower, self.tower.geometry)]
        stages += [Stage(block, block.geometry) for block in self._blocks]
        shrink = StageStream(Stage(self._shrink, Geometry()))
        return Chain([shrink, EdgeStream(self.geometry), *map(StageStream, stages)])
