"""Calibrating int8: measuring how far each layer's input reaches."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


@torch.no_grad()
def measure_ranges(net: nn.Module, inputs: Iterable[Tensor]) -> dict[str, Tensor]:
    """By each layer's name, (2, channels): the least and the greatest value that it was given."""
    ranges: dict[str, Tensor] = {}

    def note(name: str, layer: nn.Module, given: tuple[Tensor, ...]) -> None:
        rows = (given[0] if isinstance(layer, nn.Linear) else given[0].movedim(1, -1)).flatten(
            0, -2
        )
        rows = torch.cat([torch.stack(rows.aminmax(dim=0)).cpu(), ranges.get(name, torch.empty(0))])
        ranges[name] = torch.stack(rows.aminmax(dim=0))

    with ExitStack() as hooks:
        for name, layer in rounded_layers(net).items():
            hooks.enter_context(layer.register_forward_pre_hook(partial(note, name)))
        for each in inputs:
            net.eval()(each)
    return ranges


def rounded_layers(part: Any) -> dict[str, nn.Conv3d | nn.Linear]:
    """Of a model's costly part, or of None."""
    if part is None or not part.compiles:
        return {}
    return {name: layer for name, layer in part.named_modules() if isinstance(layer, part.rounds)}
