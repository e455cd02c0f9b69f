"""A whole job, such as `predict`, that is timed against the least that it could cost."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from vidspan.errors import VidspanError
from vidspan.video.cache import FrameCache

Run = Callable[[], object]


class CannotTimeError(VidspanError):
    """This computer lacks what a job needs. The message is given as the reason for skipping it."""


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder that also holds the cache, so that nothing of the user's is pushed out of theirs."""
    usual = os.environ.get("VIDSPAN_CACHE")
    with tempfile.TemporaryDirectory(prefix="vidspan-", ignore_cleanup_errors=True) as folder:
        os.environ["VIDSPAN_CACHE"] = str(Path(folder, "cache"))
        try:
            yield Path(folder)
        finally:
            del os.environ["VIDSPAN_CACHE"]
            os.environ.update({} if usual is None else {"VIDSPAN_CACHE": usual})


def anew(run: Run) -> Run:
    """It finds nothing about any video in the cache of `scratch`. Compiled graphs stay."""

    def forgetting() -> object:
        for shelf in FrameCache().folder.glob("[0-9a-f][0-9a-f]"):
            shutil.rmtree(shelf)
        return run()

    return forgetting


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
