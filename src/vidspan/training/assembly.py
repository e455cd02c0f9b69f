"""Completing a trained network: its frozen paths, its rate, and what is familiar to it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from vidspan.models.base import VideoNet
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.part import Part
from vidspan.models.small import SmallNet
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.threads import DECODERS, ahead
from vidspan.training.data.folds import Folds
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.familiarity import learn_familiarity
from vidspan.training.loop.budget import Budget
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.linear import Linear
from vidspan.training.paths.weighting import Weights
from vidspan.training.settings import Settings

_LEAST_FAMILIAR, _MOST_FAMILIAR = 24, 300
_FAMILIAR_PLACES = np.array([1, 3, 5, 7]) / 8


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
    views = (each.reader.spec.view for each in used)
    return replace(spec, view=max(views, key=lambda view: view.width * view.height))


def _without_subject(encoder: Part, head: Linear) -> Linear:
    """The subject's vector has no weight, and the encoder's last layer has less to do without."""
    assert isinstance(encoder, Encoder)
    encoder.subject = None
    pairs = head.weight.unflatten(1, (-1, 2, encoder.num_features))
    return Linear(pairs[:, :, 1].flatten(1), head.bias)


def thinned(spec: ModelSpec, net: VideoNet, asked: Settings, step: int) -> ModelSpec:
    """A one-frame model encodes every frame that it reads, so it reads one in `step`."""
    sampler, open_ = spec.sampler, asked.fps is None and asked.init is None
    if net.span != 1 or sampler.kind != "consecutive" or not sampler.fps or not open_:
        return spec
    say(f"It encodes every frame that it reads, so it will read {sampler.fps / step:.2g} a second.")
    return replace(spec, sampler=replace(sampler, fps=sampler.fps / step))


def with_familiarity(
    spec: ModelSpec, encoder: Frozen | None, folds: Folds, frames: Frames, budget: Budget
) -> ModelSpec:
    """From a few frames of as many sections as the time allows."""

    def read(section: Section) -> np.ndarray | None:
        return frames.stills(section, spec.view, (_FAMILIAR_PLACES * section.frames).astype(int))

    found: dict[Section, np.ndarray] = {}
    sections = folds.sections[:_MOST_FAMILIAR]
    with closing(ahead(read, sections, DECODERS)) as stills:
        for section, own in zip(sections, stills, strict=True):
            found |= {} if own is None else {section: own}
            if len(found) >= _LEAST_FAMILIAR and budget.sync() > budget.total:
                break
    vectors: list[np.ndarray | None] = [None] * len(found)
    if encoder:
        looked = (encoder.looked.get(section) for section in found)
        whole = slice(-encoder.path.num_features, None)
        vectors = [None if own is None else own.vectors[whole].T.numpy() for own in looked]
    known = learn_familiarity([*found.values()], folds.groups([*found]), vectors)
    return replace(spec, familiarity=known)
