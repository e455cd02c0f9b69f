"""What the store knows of an extractor, and the one pass over a video that serves them all."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vidspan.geometry import Look, Run
from vidspan.video.decode import read_views
from vidspan.video.view import View


@dataclass(frozen=True, eq=False)
class Reader:
    """An extractor at one view and frame rate."""

    key: str
    """It changes with all else that the vectors depend on: the version, weights and precision."""
    view: View
    fps: float | None
    batch_runs: int
    open: Callable[[], Look]
    """Called only when there is something to extract, since the first call may compile."""


class Request(NamedTuple):
    reader: Reader
    path: Path
    view: View
    runs: Sequence[Run]


def extract(requests: Sequence[Request]) -> list[dict[Run, np.ndarray]]:
    """From one decoding. The requests are of one video and frame rate. Raises `VideoError`."""
    found: list[dict[Run, np.ndarray]] = [{} for _ in requests]
    frames = [sorted({*chain(*each.runs)}) for each in requests]
    held: list[dict[int, np.ndarray]] = [{} for _ in requests]
    numbers, batches = [*map(iter, frames)], [[*_batches(each)][::-1] for each in requests]
    views = [(each.view, wanted) for each, wanted in zip(requests, frames, strict=True)]
    with closing(read_views(requests[0].path, requests[0].reader.fps, views)) as pictures:
        for turn, picture in pictures:
            reader, number = requests[turn].reader, next(numbers[turn])
            held[turn][number] = picture
            while batches[turn] and max(batches[turn][-1][0][-1]) <= number:
                runs, first_needed = batches[turn].pop()
                found[turn].update(zip(runs, reader.open()(held[turn], runs), strict=True))
                held[turn] = {n: each for n, each in held[turn].items() if n >= first_needed}
    return found


def _batches(request: Request) -> Iterator[tuple[list[Run], float]]:
    """In the order in which they are complete, each with the first frame that later ones need."""
    runs, size = sorted(request.runs, key=lambda run: (max(run), run)), request.reader.batch_runs
    needed = [*accumulate(map(min, reversed(runs)), min, initial=np.inf)][::-1]
    for first in range(0, len(runs), size):
        yield runs[first : first + size], needed[min(first + size, len(runs))]
