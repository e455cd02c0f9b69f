"""Giving a trained network the frozen paths that were chosen for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from vidspan.models.base import VideoNet
from vidspan.models.small.network import SmallNet
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.weighting import Weights
from vidspan.training.settings import Settings


def add_paths(
    net: VideoNet, spec: ModelSpec, used: Sequence[Frozen], weights: Weights
) -> ModelSpec:
    """Their classifiers are fitted to all the videos. Gives the spec that goes with the result."""
    if not used:
        return spec
    assert isinstance(net, SmallNet)
    heads: list[Any] = [net.cpu().fc, *(each.classifier(net.span) for each in used)]
    net.add_paths({f.name: f.paths[net.span] for f in used}, [spec.view.height, spec.view.width])
    weighted = list(zip(weights.of.values(), heads, strict=True))
    with torch.no_grad():
        net.fc.weight.copy_(torch.cat([weight * head.weight for weight, head in weighted], 1))
        net.fc.bias.copy_(sum((w * head.bias for w, head in weighted), torch.tensor(weights.bias)))
    return replace(spec, view=used[0].reader.spec.view)


def thinned(spec: ModelSpec, net: VideoNet, asked: Settings, step: int) -> ModelSpec:
    """A one-frame model encodes every frame that it reads, so it reads one in `step`."""
    sampler, open_ = spec.sampler, asked.fps is None and asked.init is None
    if net.span != 1 or sampler.kind != "consecutive" or not sampler.fps or not open_:
        return spec
    say(f"It encodes every frame that it reads, so it will read {sampler.fps / step:.2g} a second.")
    return replace(spec, sampler=replace(sampler, fps=sampler.fps / step))
