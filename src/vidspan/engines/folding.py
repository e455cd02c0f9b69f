"""A copy of a network for inference alone, which gives the same scores with less work."""

from __future__ import annotations

import copy
import itertools
from collections import OrderedDict
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from vidspan.engines.loading import Undrawn
from vidspan.models.base import VideoNet
from vidspan.models.papers.blocks import BasicBlock
from vidspan.models.papers.layers import ResidualDepthwise
from vidspan.models.papers.resnet import VideoResNet
from vidspan.models.zoo import BAGNETS, create_model

Norm = nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d
M = TypeVar("M", bound=nn.Module)


def without_dead_frames(net: VideoNet) -> VideoNet:
    """The same weights, not copied, in a network that computes no frame that is thrown away."""
    if getattr(net, "name", None) not in BAGNETS or net.options["skip_dead_frames"]:
        return net
    options: dict[str, Any] = {**net.options, "skip_dead_frames": True}
    with Undrawn():
        twin = create_model(net.name, net.num_classes, **options)
    twin.load_state_dict(net.state_dict(), assign=True)
    for twin_layer, other in zip(twin.modules(), net.modules(), strict=True):
        if isinstance(twin_layer, Norm) and isinstance(other, Norm):
            twin_layer.eps = other.eps
    return twin.eval()


def with_norms_folded(net: M) -> M:
    """A copy in which convolutions do their norms' work. An encoder has none, and is shared."""
    net = copy.deepcopy(
        net, {id(each): each for each in net.modules() if getattr(each, "pretrained", False)}
    )
    pairs: list[tuple[nn.Module, str, str]] = [
        (module, str(number), str(number + 1))
        for module in net.modules()
        if isinstance(module, nn.Sequential)
        for number, (_, after) in enumerate(itertools.pairwise(module))
        if isinstance(after, Norm)
    ]
    if isinstance(net, VideoResNet):
        pairs.append((net, "conv1", "bn1"))
        for block in net.blocks():
            basic, plain = isinstance(block, BasicBlock), isinstance(block.depthwise1, nn.Identity)
            direct = [plain and block.branch is None, plain or not basic, not basic]
            pairs += [(block, f"conv{n}", f"bn{n}") for n, ok in enumerate(direct, 1) if ok]
            for n in 1, 2:
                if isinstance(added := getattr(block, f"depthwise{n}", None), ResidualDepthwise):
                    added.conv.weight.data[:, :, 1] += 1  # The middle tap adds the input.
                    setattr(block, f"depthwise{n}", nn.Sequential(OrderedDict(conv=added.conv)))
                    pairs.append((block, f"depthwise{n}.conv", f"bn{n}"))
    for owner, layer_name, norm_name in pairs:
        layer: Any = owner.get_submodule(layer_name)
        weight, bias = _folded(layer.weight, layer.bias, getattr(owner, norm_name))
        if weight.ndim > 3:
            last = torch.channels_last if weight.ndim == 4 else torch.channels_last_3d
            weight = weight.contiguous(memory_format=last)
        layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(bias)
        setattr(owner, norm_name, nn.Identity())
    return net.eval()


@torch.no_grad()
def _folded(weight: Tensor, bias: Tensor | None, norm: Norm) -> tuple[Tensor, Tensor]:
    """The weights and bias of one layer that does the work of a layer and the norm after it."""
    weight, bias = weight.detach(), weight.new_zeros(len(weight)) if bias is None else bias.detach()
    assert norm.running_mean is not None and norm.running_var is not None
    gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
    bias = (bias - norm.running_mean) * gain + norm.bias
    return (weight.movedim(0, -1) * gain).movedim(-1, 0), bias
