"""A model's part as the store reads it, and which runs its windows need."""

from __future__ import annotations

import copy
import functools
import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from vidspan.engines.backend import Backend
from vidspan.engines.devices import to_clip, to_device
from vidspan.features.reader import Look, Reader, Run
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.part import Part
from vidspan.store.spec import ModelSpec
from vidspan.video.cache import entry_key

# More at a time leave the processor's cache.
_BATCH_KEYS, _BATCH_FRAMES, BATCH_RUNS = 8, 16, 48


def reader_of(
    part: Part, spec: ModelSpec, backend: Backend, ranges: Mapping[str, Tensor] | None = None
) -> Reader:
    """`ranges` are for a back end in int8. Only a costly part runs in less than float32."""
    precision = backend.precision if part.costly else "float32"
    rounding = _checksum(ranges or {}) if precision == "int8" else None
    key = entry_key(identity(part), part.size, spec.mean, spec.std, precision, rounding)

    def open_keyed() -> Look:
        encode = backend.encoder(part.to(backend.device), spec, ranges)
        return lambda pictures, runs: encode(np.array([[pictures[n] for n in r] for r in runs]))

    def open_overlapping() -> Look:
        twin = copy.deepcopy(part).to(backend.device)

        def look(pictures: Mapping[int, np.ndarray], runs: Sequence[Run]) -> np.ndarray:
            def shrunk(numbers: list[int]) -> Tensor:
                frames = torch.from_numpy(np.stack([pictures[number] for number in numbers]))
                return twin.shrink(to_clip(to_device(frames[None], backend.device), spec))

            def clip_of(numbers: list[int]) -> Tensor:
                firsts = range(0, len(numbers), _BATCH_FRAMES)
                return torch.cat([shrunk(numbers[at : at + _BATCH_FRAMES]) for at in firsts], 2)

            return look_at_runs(twin, clip_of, runs).float().cpu().numpy()

        return look

    if part.keyed:
        return Reader(key, spec.view, spec.sampler.fps, _BATCH_KEYS, functools.cache(open_keyed))
    return Reader(key, spec.view, spec.sampler.fps, BATCH_RUNS, functools.cache(open_overlapping))


def identity(part: Part) -> str:
    """Of its `look`: the same at every span."""
    kind = type(part)
    form = part.version, part.run_frames if isinstance(part, Encoder) else part.runs.span
    return entry_key(kind.__qualname__, form, dict(part.options), _checksum(part.state_dict()))


@torch.no_grad()
def look_at_runs(part: Part, clip_of: Callable[[list[int]], Tensor], runs: Sequence[Run]) -> Tensor:
    """(runs, channels). One clip holds them all, so runs that overlap share their work."""
    span, step = part.runs.span, part.runs.step
    numbers, places = list[int](), []
    for run in runs:
        if span > step and tuple(numbers[step - span :]) == run[:-step]:
            numbers += run[-step:]
        else:
            numbers += run[:1] * (-len(numbers) % step) + run
        places.append((len(numbers) - span) // step)
    return part.look(clip_of(numbers))[0].T[places]


def runs_of(part: Part, windows: Sequence[int], frames: int) -> list[Run]:
    """What `look` needs for these windows of a video. Only a keyed part's may lie apart."""
    geometry, span = part.geometry, part.runs.span
    starts = np.array(windows) * geometry.step - geometry.padding
    later = np.arange(starts[-1], starts[-1] + geometry.span - span + 1, geometry.step)[1:]
    numbers = np.append(starts, later)[:, None] + np.arange(span)
    return [*map(tuple, numbers.clip(0, frames - 1).tolist())]


def runs_in(part: Part, clip: np.ndarray) -> list[Run]:
    """What `look` needs for all the windows of a clip, which is given as its frames' numbers."""
    runs = runs_of(part, range(part.geometry.count(len(clip))), len(clip))
    return [*map(tuple, clip[np.array(runs)].tolist())]


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    checksum = 0
    for _, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(tensor.cpu().contiguous().numpy().reshape(-1).data, checksum)
    return checksum
