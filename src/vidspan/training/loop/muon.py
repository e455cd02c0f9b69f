"""Muon (Jordan and others, 2024), with the step sizes of AdamW (Liu and others, 2025).

A hidden layer's update is its momentum with all singular values made about equal. PyTorch's own
Muon takes no convolutions, and computes in bf16, which most CPUs only emulate.
"""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

# The odd polynomial that pushes singular values towards 1, and how often it is applied.
_POLYNOMIAL, _ITERATIONS = (3.4445, -4.775, 2.0315), 3
# The root mean square of an update whose singular values are all 1. AdamW's is about 0.2.
_SIZE = 0.5


class Muon(torch.optim.AdamW):
    """Groups that are marked `hidden` take Muon's steps, and the others AdamW's.

    In a group that is `stacked`, each parameter holds several layers along its first axis.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if group.get("hidden"):
                self._step_hidden(group)
        super().step()

    def _step_hidden(self, group: dict[str, Any]) -> None:
        alike, share = defaultdict(list), 1 - group["betas"][0]
        for weight in group["params"]:
            if weight.grad is not None:
                mean = self.state[weight].setdefault("mean", torch.zeros_like(weight))
                ahead = weight.grad.lerp(mean.lerp_(weight.grad, share), 1 - share)
                layers = ahead if group.get("stacked") else ahead.flatten(1)[None]
                alike[weight.shape].append((weight, layers))
                weight.grad = None
        for pairs in alike.values():
            weights, aheads = zip(*pairs, strict=True)
            size = _SIZE * math.sqrt(max(aheads[0].shape[1:]))
            updates = orthogonal(torch.cat(aheads)).chunk(len(weights))
            for weight, update in zip(weights, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * size)


def orthogonal(matrices: Tensor) -> Tensor:
    """(count, rows, columns), with singular values nearer 1. It is a Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonal(matrices.mT).mT
    x, (a, b, c) = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12), _POLYNOMIAL
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
