"""A model's part as the store reads it, and which runs its windows need."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

import numpy as np
from torch import Tensor

from vidspan.engines.backend import Backend
from vidspan.engines.pytorch import batch_runs
from vidspan.features.reader import Reader, Run
from vidspan.models.part import Part
from vidspan.store.spec import ModelSpec


def reader_of(
    part: Part, spec: ModelSpec, backend: Backend, ranges: Mapping[str, Tensor] | None = None
) -> Reader:
    """`ranges` are for a back end in int8. Only a costly part runs in less than float32."""
    key, size = backend.key(part, spec, ranges), batch_runs(part, spec.view, backend.device)
    look = functools.cache(functools.partial(backend.look, part, spec, ranges))
    return Reader(key, spec.view, spec.sampler.fps, size, look)


def runs_of(part: Part, windows: Sequence[int], frames: int) -> list[Run]:
    """What `look` needs for these windows of a video. Only a keyed part's may lie apart."""
    geometry, span = part.geometry, part.runs.span
    starts = np.array(windows) * geometry.step - geometry.padding
    later = np.arange(starts[-1], starts[-1] + geometry.span - span + 1, geometry.step)[1:]
    numbers = np.append(starts, later)[:, None] + np.arange(span)
    return [*map(tuple, numbers.clip(0, frames - 1).tolist())]
