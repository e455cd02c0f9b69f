"""What a network costs, counted without computing anything."""

from __future__ import annotations

import copy

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode


def count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def count_multiply_adds(module: nn.Module, *shape: int) -> int:
    """In convolutions and matrix products, for one input of this shape. The papers' "FLOPs"."""
    weightless = copy.deepcopy(module).to("meta").eval()
    with FlopCounterMode(display=False) as counter:
        weightless(torch.empty(shape, device="meta"))
    return counter.get_total_flops() // 2
