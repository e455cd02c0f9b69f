"""The optimiser and the learning-rate schedules."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import nn

from vidspan.training.loop.candidates import Candidates
from vidspan.training.loop.muon import Muon
from vidspan.training.plan import Recipe

_LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


def make_optimizer(candidates: Candidates, recipe: Recipe) -> torch.optim.Optimizer:
    """SGD is the papers': no Nesterov step, and every parameter decays."""
    learning = [parameter for parameter in candidates.parameters() if parameter.requires_grad]
    lr, decay = recipe.lr, recipe.weight_decay
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(learning, lr, recipe.momentum, weight_decay=decay, foreach=True)
    hidden = _hidden(candidates) if recipe.optimizer == "muon" else set()
    groups = [
        {"params": [p for p in learning if p.ndim > 1 and p not in hidden], "weight_decay": decay},
        {"params": [p for p in learning if p.ndim <= 1], "weight_decay": 0.0},
        {"params": [p for p in learning if p in hidden], "weight_decay": decay, "hidden": True},
    ]
    return Muon(groups, lr, betas=(recipe.momentum, 0.99), foreach=True)


def _hidden(candidates: Candidates) -> set[torch.Tensor]:
    """The weights of all layers but each network's first and its classifier."""
    found: set[torch.Tensor] = set()
    for net in candidates.nets.values():
        layers = [each for each in net.modules() if isinstance(each, _LAYERS)]
        found |= {each.weight for each in layers[1:] if each is not net.fc}
    return found


def learning_rate(recipe: Recipe, progress: float, validation_losses: Sequence[float]) -> float:
    """At `progress` from 0 to 1 through the run."""
    lr, warmup = recipe.lr, recipe.warmup
    if progress < warmup:
        return lr * max(progress / warmup, 0.01)
    if recipe.schedule == "cosine":
        return lr * (1 + math.cos(math.pi * (progress - warmup) / (1 - warmup))) / 2
    if recipe.schedule == "step":
        return lr * 0.1 ** sum(progress >= share for share in recipe.milestones)
    if recipe.schedule == "plateau":
        lowest, waited = math.inf, 0
        for loss in validation_losses:
            lowest, waited = (loss, 0) if loss < lowest else (lowest, waited + 1)
            if waited > recipe.patience:
                lr, waited = lr / 10, 0
    return lr
