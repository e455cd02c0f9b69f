"""A whole job, such as `predict`, that is timed against the least that it could cost."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from vidspan.errors import VidspanError

Run = Callable[[], object]


class CannotTimeError(VidspanError):
    """This computer lacks what a job needs. The message is given as the reason for skipping it."""


@contextmanager
def stopping_after(steps: int) -> Iterator[None]:
    """Ends a training before its next step, as Ctrl-C would."""

    class Stop(BaseException):
        pass

    taken = count()

    def stop(*_: object) -> None:
        if next(taken) >= steps:
            raise Stop

    with register_optimizer_step_pre_hook(stop), suppress(Stop):
        yield
        raise RuntimeError("Training ended before it could be stopped.")


@dataclass(frozen=True)
class Job:
    name: str
    against: str
    """The baseline, in a few words."""
    prepare: Callable[[Path, torch.device], tuple[Run, Run]]
    """Makes what the job needs in a folder, and gives the job and its baseline.

    The jobs of one benchmark share the folder. Each of the two is run once before it is timed.
    """
