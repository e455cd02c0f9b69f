"""A frozen path's features, which are computed once and shared among spans and folds."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vidspan.distributed import Processes
from vidspan.engines.devices import to_clip
from vidspan.geometry import Geometry, Span
from vidspan.models.part import Part
from vidspan.progress import track
from vidspan.store.spec import ModelSpec
from vidspan.threads import DECODERS, ahead
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.loop.budget import Budget
from vidspan.video.decode import count_frames

_LOOKED_FRAMES = 64
_CHUNK_SECTIONS = 8
_MOST_VECTORS = 150_000


class Features(NamedTuple):
    frames: np.ndarray
    """(places,): the frame of the video that each is centred on. They are windows or key frames."""
    vectors: Tensor
    """(channels, runs) of `Part.look`. The runs reach as far past the places as any span does."""


class Reader:
    """Gives a path some or all of a section. `amount` counts the places."""

    step: int
    """How many frames apart the places lie."""
    least: int
    usual: float
    """The amounts that are enough to judge a video by, and beyond which more does not help."""

    def __init__(self, spec: ModelSpec, frames: Frames) -> None:
        self.spec, self._frames = spec, frames

    def read(self, sections: Sequence[Section], amount: float) -> list[Features | None]:
        """None where a video cannot be decoded."""
        raise NotImplementedError

    def count(self, section: Section) -> int:
        return count_frames(self._frames.cache.info(section.video.path), self._frames.fps)


class RunReader(Reader):
    """For a path that looks at every frame: the windows in the middle of a section."""

    least, usual = 8, math.inf

    def __init__(
        self, paths: Mapping[Span, Part], spec: ModelSpec, frames: Frames, device: torch.device
    ) -> None:
        super().__init__(spec, frames)
        longest = max(paths.values(), key=lambda path: path.geometry.span)
        self._path = copy.deepcopy(longest).to(device)
        self._device, self.step = device, self._path.geometry.step

    def read(self, sections: Sequence[Section], amount: float) -> list[Features | None]:
        def one(section: Section) -> Features | None:
            return self._frames.guarded(section.video.path, lambda: self._look(section, amount))

        with _single_threaded():
            return list(ahead(one, sections, DECODERS))

    @torch.no_grad()
    def _look(self, section: Section, amount: float) -> Features:
        path, step, last = self._path, self.step, self.count(section) - 1
        centres = np.arange(min(-(-section.start // step), last // step) * step, section.stop, step)
        spare = max(len(centres) - amount, 0)
        centres = centres[int(spare) // 2 :][: len(centres) - int(spare)]
        span, run, before = path.geometry.span, path.runs.span, path.geometry.padding
        starts = np.arange(centres[0] - before, centres[-1] - before + span - run + 1, step)
        # Runs that hold nothing but a repeated edge frame are all alike.
        first = max(starts[0], starts[0] + (1 - run - starts[0]) // step * step)
        final = min(starts[-1], first + -(-(last - first) // step) * step)
        numbers = np.arange(first, final + run).clip(0, last)

        wanted, shrunk = range(numbers[0], numbers[-1] + 1), []
        with closing(self._frames.once(section, self.spec.view, wanted)) as pictures:
            while chunk := list(islice(pictures, _LOOKED_FRAMES)):
                frames = torch.from_numpy(np.stack(chunk)[None]).to(self._device)
                shrunk.append(path.shrink(to_clip(frames, self.spec)))
        clip = torch.cat(shrunk, 2)[:, :, numbers - numbers[0]]
        parts = range(0, final - first + 1, _LOOKED_FRAMES)
        looked = [path.look(clip[:, :, at : at + _LOOKED_FRAMES + run - step]) for at in parts]
        return Features(
            centres, torch.cat(looked, 2)[0, :, (starts.clip(first, final) - first) // step].cpu()
        )


class KeyReader(Reader):
    """For an encoder: key frames, spread evenly over a section."""

    least, usual = 1, 5

    def __init__(
        self,
        encode: Callable[[], Callable[[np.ndarray], np.ndarray]],
        keys: Geometry,
        spec: ModelSpec,
        frames: Frames,
    ) -> None:
        """`encode` gives the function, since it may have to compile it first."""
        super().__init__(spec, frames)
        self._encode, self._keys, self.step = encode, keys, keys.step
        self.ranges: dict[str, Tensor] = {}
        """Those with which it encodes in int8, if it does."""

    def read(self, sections: Sequence[Section], amount: float) -> list[Features | None]:
        return self.read_at([(section, self._places(section, amount)) for section in sections])

    def read_at(self, wanted: Sequence[tuple[Section, np.ndarray]]) -> list[Features | None]:
        """Decoding and encoding take turns, since each can use every core."""
        read = list(ahead(lambda one: self.runs(*one), wanted, DECODERS))
        if not (found := [runs for runs in read if runs is not None]):
            return [None] * len(wanted)
        vectors = torch.from_numpy(self._encode()(np.concatenate(found)))
        parts = iter(vectors.split([len(runs) for runs in found]))
        return [
            None if runs is None else Features(places, next(parts).T.clone())
            for (_, places), runs in zip(wanted, read, strict=True)
        ]

    def runs(self, section: Section, places: np.ndarray) -> np.ndarray | None:
        """uint8 (places, run's frames, H, W, 3)."""
        numbers = places[:, None] + np.arange(self._keys.span) - self._keys.span // 2
        frames = self._frames.stills(section, self.spec.view, numbers.ravel() - section.start)
        return None if frames is None else frames.reshape(*numbers.shape, *frames.shape[1:])

    def _places(self, section: Section, amount: float) -> np.ndarray:
        keys = np.arange(section.start // self.step * self.step, section.stop, self.step)
        keys = (keys + math.ceil(self._keys.centre(0))).clip(section.start, section.stop - 1)
        count = int(min(amount, len(keys)))
        return keys[(2 * np.arange(count) + 1) * len(keys) // (2 * count)]


def gather(
    reader: Reader,
    sections: Sequence[Section],
    budget: Budget,
    processes: Processes,
    what: str,
    *,
    amount: float | None = None,
) -> dict[Section, Features]:
    """From the front of `sections` until the budget ends.

    Without an `amount`, each gets what leaves time for all the others.
    """
    size, found = _CHUNK_SECTIONS * processes.size, {}
    firsts, done, pace, now = range(0, len(sections), size), 0, None, budget.sync()
    for first in track(firsts, what, len(firsts)):
        chunk, left = sections[first : first + size], len(sections) - first
        each = min(reader.usual, (_MOST_VECTORS - done) / left)
        if budget.limited:
            each = min(each, (budget.total - now) / pace / left if pace else 2 * reader.least)
        read = partial(reader.read, amount=amount or max(each, reader.least))
        new = {s: own for s, own in zip(chunk, processes.share(chunk, read), strict=True) if own}
        count = sum(len(own.frames) for own in new.values())
        found.update(new)
        done, began, now = done + count, now, budget.sync()
        latest = max(now - began, 1e-6) / max(count, 1)
        # The first chunk also pays for warming up.
        pace = latest if first <= size or not pace else 0.8 * pace + 0.2 * latest
        if now > budget.total or done > _MOST_VECTORS:
            break
    return found


def to_tensors(
    looked: Mapping[Section, Features], sections: Sequence[Section]
) -> dict[str, Tensor]:
    """For a checkpoint. Each goes by its number among `sections`."""
    tensors = {}
    for number, section in enumerate(sections):
        if own := looked.get(section):
            tensors[f"{number}.frames"] = torch.from_numpy(own.frames)
            tensors[f"{number}.vectors"] = own.vectors
    return tensors


def from_tensors(
    tensors: Mapping[str, Tensor], sections: Sequence[Section]
) -> dict[Section, Features]:
    return {
        section: Features(tensors[f"{number}.frames"].numpy(), tensors[f"{number}.vectors"])
        for number, section in enumerate(sections)
        if f"{number}.frames" in tensors
    }


@contextmanager
def _single_threaded() -> Iterator[None]:
    """Small operations gain more from one video on each core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
