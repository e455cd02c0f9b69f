"""The small models' motion network, which reads every frame and starts from frame differences."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vidspan.geometry import Span, convolution
from vidspan.models.dropout import Dropout, dropout
from vidspan.models.papers.layers import FullTFC
from vidspan.models.part import Network, Part, average_down, centred, size_of, stretches
from vidspan.normalisation import IMAGENET_STD
from vidspan.streaming import repeat_edges

_STEP_FRAMES = 2
_TOWER_FRAMES = 5
# The tower sees 5 frames and steps 2, and a dilation d adds 4d frames.
_DILATIONS: dict[Span, tuple[int, ...]] = {
    1: (0, 0),
    9: (1, 0),
    17: (1, 2),
    33: (1, 2, 4),
    65: (1, 2, 4, 8),
    "video": (1, 2),
}
# From normalised colour to grey, in units of eight grey levels.
_LUMA = (0.299, 0.587, 0.114)
_GREY = [luma * std * 255 / 8 for luma, std in zip(_LUMA, IMAGENET_STD, strict=True)]
_GRID = (4, 6)
_DROPOUT = 0.1
_FAR_BELOW = -1e30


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
        self.geometry = convolution(frames, _STEP_FRAMES if frames > 1 else 1, padded=False)
        a, b, c, d, e = (max(round(n * width), 1) for n in (16, 32, 48, 96, 32))
        self.convs = nn.Sequential(
            _conv2d(3 + frames if frames > 1 else 3, a, 5, 2),
            _conv2d(a, b, 3, 2),
            _conv2d(b, c, 3),
            _conv2d(c, d, 3, 2),
        )
        self.place = nn.Conv2d(d, e, 1, bias=False)
        self.project = nn.Linear(2 * d + e * _GRID[0] * _GRID[1], out_channels, bias=False)
        self.norm = nn.BatchNorm1d(out_channels)
        if frames > 1:
            # A network that starts on the picture learns the scene and never finds the motion.
            self.convs.get_parameter("0.0.weight").data[:, :3] = 0
        self.convs.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _images(self, clip: Tensor, before: int, after: int) -> Tensor:
        """(batch, windows, height, width, channels): colours, differences, and one's size."""
        frames = clip.permute(0, 2, 3, 4, 1)
        span, step, count = self.geometry.span, self.geometry.step, frames.shape[1]
        if span == 1:
            return frames
        grey = frames[..., 0] * _GREY[0]
        grey = grey.add_(frames[..., 1], alpha=_GREY[1]).add_(frames[..., 2], alpha=_GREY[2])
        # Differences are taken in full precision, since bf16 would round them away.
        change, dtype = grey[:, 1:] - grey[:, :-1], _computing_type(clip)
        change = change.abs().add_(1).log().mul_(change.sign()).to(dtype)
        # Repeated edge frames differ by nothing.
        change = F.pad(change, (0, 0, 0, 0, before, after)) if before or after else change
        changes = [change[:, n : n + 2 - span or None : step] for n in range(span - 1)]
        middles = torch.arange(changes[0].shape[1], device=clip.device) * step + span // 2 - before
        colours = frames.index_select(1, middles.clamp(0, count - 1)).to(dtype).unbind(-1)
        return torch.stack([*colours, *changes, changes[span // 2].abs()], dim=-1)

    def forward(self, clip: Tensor, before: int = 0, after: int = 0) -> Tensor:
        """`before` and `after` say how often the edge frames are repeated."""
        images = self._images(clip, before, after)
        maps = self.convs(images.flatten(0, 1).permute(0, 3, 1, 2))
        where = self.place(maps)
        if size_of(where) != _GRID:
            where = average_down(where, _GRID)
        # The mean and the maximum say what is anywhere in the picture; the grid says where.
        cells, where = maps.permute(0, 2, 3, 1).flatten(1, 2), where.permute(0, 2, 3, 1).flatten(1)
        vectors = self.project(torch.cat([cells.mean(1), cells.max(1).values, where], dim=1))
        vectors = F.relu(self.norm(vectors))
        return vectors.reshape(images.shape[0], -1, vectors.shape[1]).transpose(1, 2)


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

    def forward(self, x: Tensor, counts: Tensor | None) -> Tensor:
        """`counts` is the number of real windows of each clip."""
        if counts is None:
            counts = torch.full(x.shape[:1], x.shape[2], device=x.device)
        rows, inside = (
            self.narrow(x)[:, :, None],
            stretches(self.parts, counts, x.shape[2])[:, None],
        )
        means = torch.where(inside, rows, 0).sum(3) / inside.sum(3)
        peaks = torch.where(inside, rows, _FAR_BELOW).amax(3)
        mixed = F.relu(self.tfc(torch.cat([means, peaks], 1)[..., None, None])[..., 0, 0])
        # Linear interpolation from the parts to each clip's own number of windows.
        places = (torch.arange(x.shape[2], device=x.device) + 0.5) * self.parts / counts[:, None]
        places = (places - 0.5).clamp(0, self.parts - 1)[:, None]
        shares = F.relu(1 - (places - torch.arange(self.parts, device=x.device)[:, None]).abs())
        return F.relu(x + self.widen(mixed @ shares.to(mixed.dtype)))


class MotionNetwork(Network):
    title = "motion"
    traces_quickly = True

    def __init__(self, span: Span, width: float) -> None:
        super().__init__()
        self.channels = self.num_features = max(round(128 * width), 1)
        self.tower = Tower(1 if span == 1 else _TOWER_FRAMES, width, self.num_features)
        dilations = _DILATIONS[span]
        self.blocks = nn.Sequential(*(TemporalBlock(self.num_features, d) for d in dilations))
        self.whole = WholeVideoBlock(self.num_features) if span == "video" else None
        self.runs = runs = self.tower.geometry
        self.geometry = centred(runs.span + 2 * sum(dilations) * runs.step, runs.step)

    def look(self, clip: Tensor) -> Tensor:
        return self.tower(clip)

    def mix(self, vectors: Tensor, counts: Tensor | None = None) -> Tensor:
        x = self.blocks(vectors)
        return dropout(x if self.whole is None else self.whole(x, counts), _DROPOUT, self.training)

    def share_with(self, other: Part) -> None:
        """The tower sees five frames, so each span that shares it is still exactly its own."""
        if isinstance(other, MotionNetwork) and other.runs == self.runs:
            self.tower = other.tower

    def vectors(
        self, clip: Tensor, lengths: Tensor | None = None, shared: dict[Any, Tensor] | None = None
    ) -> Tensor:
        """Runs that hold nothing but a repeated edge frame are looked at once, for any span."""
        geometry, reach = self.geometry, self.runs.span - 1
        shared = {} if shared is None else shared
        if self.tower not in shared:
            shared[self.tower] = self.tower(self.shrink(clip), reach, reach + 1)
        needed = self.all_runs.count(clip.shape[2])
        before = (geometry.padding - reach) // geometry.step
        after = needed - before - shared[self.tower].shape[2]
        return repeat_edges(shared[self.tower], before, after, torch.cat)[:, :, :needed]
