"""The head that reads tens of seconds: dilated layers as in MS-TCN (Abu Farha and Gall, 2019)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vidspan.geometry import Geometry
from vidspan.models.part import stretches

_DROPOUT = 0.2
_TFC_PARTS, _TFC_CHANNELS = 8, 12


class Dense(nn.Module):
    """A linear layer for each member, on (members, batch, windows, channels)."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))
        nn.init.uniform_(self.weight, -(inputs**-0.5), inputs**-0.5)

    def forward(self, x: Tensor) -> Tensor:
        rows = torch.baddbmm(self.bias, x.flatten(1, 2), self.weight)
        return rows.reshape(x.shape[0], x.shape[1], -1, self.weight.shape[2])


class _Dilated(nn.Module):
    def __init__(self, members: int, channels: int) -> None:
        super().__init__()
        self.taps = Dense(members, 3 * channels, channels)
        self.mix = Dense(members, channels, channels)

    def forward(self, x: Tensor, dilation: int) -> Tensor:
        padded = F.pad(x, (0, 0, dilation, dilation))
        taps = torch.cat([padded[:, :, : -2 * dilation], x, padded[:, :, 2 * dilation :]], 3)
        branch = self.mix(F.relu(self.taps(taps)))
        if self.training:
            # Whole channels, since neighbouring windows would stand in for a dropped one.
            branch = branch * F.dropout(torch.ones_like(x[:, :, :1]), _DROPOUT)
        return x + branch


class _WholeVideo(nn.Module):
    """TFCNet's Equation 3 over a video's equal parts: every part is joined to every other."""

    def __init__(self, members: int, channels: int) -> None:
        super().__init__()
        self.narrow = Dense(members, channels, _TFC_CHANNELS)
        self.tfc = Dense(members, _TFC_PARTS * _TFC_CHANNELS, _TFC_PARTS * _TFC_CHANNELS)
        self.widen = Dense(members, _TFC_CHANNELS, channels)

    def forward(self, x: Tensor, counts: Tensor) -> Tensor:
        inside = stretches(_TFC_PARTS, counts, x.shape[2]).to(x.dtype)
        parts = self.narrow(inside / inside.sum(2, True) @ x)
        joined = F.relu(self.tfc(parts.flatten(2)[:, :, None])).reshape(parts.shape)
        # Linear interpolation from the parts to each clip's own number of windows.
        places = (torch.arange(x.shape[2], device=x.device) + 0.5) * _TFC_PARTS / counts[:, None]
        places = (places - 0.5).clamp(0, _TFC_PARTS - 1)[:, :, None]
        shares = F.relu(1 - (places - torch.arange(_TFC_PARTS, device=x.device)).abs())
        return x + shares.to(x.dtype) @ self.widen(joined)


class TemporalHead(nn.Module):
    """From extractors' vectors, one of each for every window, to that window's logits.

    The vectors are reduced to `features` numbers, and averaged over `smoothing` windows, which is
    odd. Then come `members` networks side by side, whose logits are averaged. `dilations` count
    windows. With `whole_video`, a TFC layer ends each network.
    """

    def __init__(
        self,
        inputs: int,
        classes: int,
        dilations: Sequence[int],
        *,
        features: int,
        channels: int,
        members: int = 1,
        smoothing: int = 1,
        whole_video: bool = False,
    ) -> None:
        super().__init__()
        self.dilations, self.smoothing, self.whole_video = [*dilations], smoothing, whole_video
        self.options: dict[str, Any] = {
            "inputs": inputs,
            "classes": classes,
            "dilations": self.dilations,
            "features": features,
            "channels": channels,
            "members": members,
            "smoothing": smoothing,
            "whole_video": whole_video,
        }
        reach = sum(dilations) + smoothing // 2
        self.geometry = Geometry(2 * reach + 1, 1, reach)
        """In windows."""
        self.reduce = nn.Linear(inputs, features)
        self.entry = Dense(members, features, channels)
        self.layers = nn.ModuleList(_Dilated(members, channels) for _ in dilations)
        self.whole = _WholeVideo(members, channels) if whole_video else None
        self.classifier = Dense(members, channels, classes)

    def forward(self, vectors: Tensor, counts: Tensor | None = None) -> Tensor:
        """(batch, inputs, windows) to (batch, classes, windows), of which `counts` are real."""
        if counts is None:
            counts = torch.ones_like(vectors[:, 0], dtype=torch.long).sum(1)
        *_, last = self.depths(self.reduced(vectors, counts), counts)
        logits: Tensor = self.classifier(last).mean(0)
        return logits.transpose(1, 2)

    def reduced(self, vectors: Tensor, counts: Tensor) -> Tensor:
        """(batch, windows, features). Nothing up to here is learnt from labels."""
        rows = self.reduce(rooted(vectors.transpose(1, 2))) * _real(counts, vectors.shape[2])
        half = self.smoothing // 2
        padded = F.pad(rows.transpose(1, 2), (half, half))
        return F.avg_pool1d(padded, self.smoothing, 1).transpose(1, 2)

    def depths(self, reduced: Tensor, counts: Tensor, stride: int = 1) -> Iterator[Tensor]:
        """(members, batch, windows, channels) after each layer.

        Training gives only one window in `stride`, since the dilations skip the others anyway.
        """
        x = self.entry(reduced.expand(self.entry.weight.shape[0], -1, -1, -1))
        real = _real(counts, x.shape[2]).to(x.dtype)
        for layer, dilation in zip(self.layers, self.dilations, strict=True):
            yield (x := layer(x * real, max(round(dilation / stride), 1)))
        if self.whole is not None:
            yield self.whole(x, counts)


def rooted(vectors: Tensor) -> Tensor:
    """Signed square roots, so that slow motion counts beside fast."""
    return vectors / (vectors.abs() + 1e-4).sqrt()


def _real(counts: Tensor, windows: int) -> Tensor:
    return (torch.arange(windows, device=counts.device) < counts[:, None])[:, :, None]
