"""Dropout whose mask for a clip need not depend on the rest of its batch."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_SOURCES: ContextVar[list[random.Random] | None] = ContextVar("sources", default=None)


@contextmanager
def seeded_by_clip(seeds: Sequence[str]) -> Iterator[None]:
    """Inside it, a batch gets the same masks however it is divided among passes or processes."""
    token = _SOURCES.set([random.Random(seed) for seed in seeds])
    try:
        yield
    finally:
        _SOURCES.reset(token)


def dropout(x: Tensor, share: float, training: bool) -> Tensor:
    sources = _SOURCES.get()
    if sources is None or not training or not share:
        return F.dropout(x, share, training)
    generators = (torch.Generator().manual_seed(source.getrandbits(32)) for source in sources)
    draws = torch.stack([torch.rand(x.shape[1:], generator=each) for each in generators])
    return x * ((draws >= share) / (1 - share)).to(x)


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p, self.training)
