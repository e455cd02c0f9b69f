"""Completing a trained network with its frozen paths and its rate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from vidspan.models.base import VideoNet
from vidspan.models.extractors.base import Extractor
from vidspan.models.small import SmallNet
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.linear import Linear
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
    if used[-1].regard == "picture":
        heads[-1] = _without_subject(used[-1].paths[net.span], heads[-1])
    net.add_paths({f.name: f.paths[net.span] for f in used}, [spec.view.height, spec.view.width])
    weighted = list(zip(weights.of.values(), heads, strict=True))
    with torch.no_grad():
        net.fc.weight.copy_(torch.cat([weight * head.weight for weight, head in weighted], 1))
        net.fc.bias.copy_(sum((w * head.bias for w, head in weighted), torch.tensor(weights.bias)))
    net.int8_ranges = dict(used[-1].extracted.ranges)
    spec = replace(spec, int8=bool(net.int8_ranges) or None)
    views = (each.extracted.spec.view for each in used)
    return replace(spec, view=max(views, key=lambda view: view.width * view.height))


def _without_subject(encoder: Extractor, head: Linear) -> Linear:
    """The subject's vector has no weight, and the encoder's last layer has less to do without."""
    return Linear(encoder.drop_subject(head.weight), head.bias)


def thinned(spec: ModelSpec, net: VideoNet, asked: Settings, step: int) -> ModelSpec:
    """A one-frame model encodes every frame that it reads, so it reads one in `step`."""
    sampler, open_ = spec.sampler, asked.fps is None and asked.init is None
    if net.span != 1 or sampler.kind != "consecutive" or not sampler.fps or not open_:
        return spec
    say(f"It encodes every frame that it reads, so it will read {sampler.fps / step:.2g} a second.")
    return replace(spec, sampler=replace(sampler, fps=sampler.fps / step))
