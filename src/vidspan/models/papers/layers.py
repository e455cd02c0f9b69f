"""The temporal layers of the TFCNet paper, for use in any network.

They take and give (batch, channels, frames, height, width), except `Conv4d`. Each starts with
random weights; `start_neutral()` makes it leave a pretrained network's output unchanged.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class TemporalLayer(nn.Module):
    def start_neutral(self) -> None:
        """Make a branch give zero, and a residual layer or gate give its input."""
        for parameter in self._last_parameters():
            nn.init.zeros_(parameter)

    def _last_parameters(self) -> list[nn.Parameter]:
        return list(self.parameters())


def _weights(*shape: int, fan_in: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


def resampling(source: int, target: int, *, average: bool = False) -> Tensor:
    """The (target, source) matrix that resamples a signal linearly, ends onto ends.

    With `average`, shrinking takes in every sample rather than the two nearest.
    """
    last = source - 1
    places = torch.linspace(0, last, target) if target > 1 else torch.tensor([last / 2])
    reach = max(last / max(target - 1, 1), 1) if average else 1
    weights = (1 - (places[:, None] - torch.arange(source)).abs() / reach).clamp(min=0)
    return weights / weights.sum(1, keepdim=True)


def _at_length(weight: Tensor, frames: int) -> Tensor:
    """Kernels (..., T, T) for another length: resample to T, apply them, and resample back.

    The outputs are not averaged, since a kernel may single out one frame, such as the last.
    """
    kernel_frames = weight.shape[-1]
    if frames == kernel_frames:
        return weight
    inputs = resampling(frames, kernel_frames, average=True)
    return resampling(kernel_frames, frames).to(weight) @ weight @ inputs.to(weight)


class TFC(TemporalLayer):
    """The simplified temporal fully connected operation, Equation 6.

    `weight[j, t, s]` carries the channel mean of frame `s` to channel `j` of frame `t`. The layer
    is a branch: add its output to a convolution's, and give it that convolution's spatial `stride`.
    On clips of other than `frames` frames, the kernels are resampled.
    """

    def __init__(self, out_channels: int, frames: int, *, stride: int = 1) -> None:
        super().__init__()
        self.stride = stride
        self.weight = _weights(out_channels, frames, frames, fan_in=frames)

    def kernels(self, frames: int) -> Tensor:
        """`weight`, for a clip of this length."""
        return _at_length(self.weight, frames)

    def forward(self, x: Tensor) -> Tensor:
        return self.spread(x[..., :: self.stride, :: self.stride].mean(1))

    def spread(self, mean: Tensor) -> Tensor:
        """From the mean of the channels, (batch, frames, height, width)."""
        kernels = self.kernels(mean.shape[1]).permute(1, 2, 0)
        # (batch, 1, pixels, s) @ (t, s, channels) lands in channels-last order, with no copy.
        out = mean.flatten(2).transpose(1, 2)[:, None] @ kernels
        return out.unflatten(2, mean.shape[2:]).permute(0, 4, 1, 2, 3)


class FullTFC(TemporalLayer):
    """Equation 3: `weight[j, c, t, s]` joins channel `c` at time `s` to channel `j` at `t`."""

    def __init__(self, in_channels: int, out_channels: int, frames: int) -> None:
        super().__init__()
        self.weight = _weights(
            out_channels, in_channels, frames, frames, fan_in=in_channels * frames
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.einsum("jcts,bcshw->bjthw", _at_length(self.weight, x.shape[2]), x)


class ResidualDepthwise(TemporalLayer):
    """Equation 1: the input plus a temporal convolution of each channel by itself."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv3d(
            channels, channels, (3, 1, 1), padding=(1, 0, 0), groups=channels, bias=False
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(x)


class SqueezeExcite3d(TemporalLayer):
    """Scales each channel by a gate computed from the whole clip.

    The gate is twice the sigmoid, so that zero weights give 1.
    """

    def __init__(self, channels: int, *, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(channels // reduction, 1)
        self.squeeze = nn.Linear(channels, hidden, bias=False)
        self.excite = nn.Linear(hidden, channels, bias=False)

    def _last_parameters(self) -> list[nn.Parameter]:
        return list(self.excite.parameters())

    def forward(self, x: Tensor) -> Tensor:
        gate = 2 * self.excite(F.relu(self.squeeze(x.mean((2, 3, 4))))).sigmoid()
        return x * gate[:, :, None, None, None]


class _Attention(TemporalLayer):
    def __init__(self, in_channels: int, inner_channels: int, out_channels: int) -> None:
        super().__init__()
        self.embed = nn.Linear(in_channels, 3 * inner_channels, bias=False)
        self.project = nn.Linear(inner_channels, out_channels, bias=False)

    def _last_parameters(self) -> list[nn.Parameter]:
        return list(self.project.parameters())

    def attend(self, tokens: Tensor) -> Tensor:
        """Among the second-last axis of (..., tokens, channels)."""
        query, key, value = self.embed(tokens).chunk(3, dim=-1)
        scores = query @ key.transpose(-1, -2) * query.shape[-1] ** -0.5
        return self.project(scores.softmax(-1) @ value)


class TemporalNonLocal(_Attention):
    """Attention among the frames at each pixel. A branch that stands in for `TFC` (section 3.4)."""

    def __init__(self, in_channels: int, out_channels: int | None = None) -> None:
        inner = max(in_channels // 4, 1)
        super().__init__(in_channels, inner, out_channels or inner)

    def forward(self, x: Tensor) -> Tensor:
        return self.attend(x.permute(0, 3, 4, 2, 1)).permute(0, 4, 3, 1, 2)


class NonLocal(_Attention):
    """The input plus attention among all pixels of all frames, at half the channels."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, max(channels // 2, 1), channels)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.attend(x.flatten(2).transpose(1, 2)).transpose(1, 2).reshape(x.shape)


class Conv4d(TemporalLayer):
    """V4D's convolution of (batch, channels, units, frames, height, width), padded to its size."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: tuple[int, int, int, int] = (3, 3, 1, 1),
    ) -> None:
        super().__init__()
        if not all(size % 2 for size in kernel_size):
            raise ValueError(f"Conv4d needs odd kernel sizes; got {kernel_size}.")
        fan_in = in_channels * torch.Size(kernel_size).numel()
        self.weight = _weights(out_channels, in_channels, *kernel_size, fan_in=fan_in)

    def forward(self, x: Tensor) -> Tensor:
        batch, _, units = x.shape[:3]
        reach, *padding = (size // 2 for size in self.weight.shape[2:])
        x = F.pad(x, (0, 0, 0, 0, 0, 0, reach, reach)).transpose(1, 2)
        bias = x.new_zeros(len(self.weight))  # Without one, PyTorch exports a broken graph.
        first, *rest = (
            F.conv3d(x[:, shift : shift + units].flatten(0, 1), kernel, bias, padding=padding)
            for shift, kernel in enumerate(self.weight.unbind(2))
        )
        return sum(rest, first).unflatten(0, (batch, units)).transpose(1, 2)
