"""A whole job, such as `predict`, that is timed against the least that it could cost."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from vidspan.errors import VidspanError

Run = Callable[[], object]


class CannotTimeError(VidspanError):
    """This computer lacks what a job needs. The message is given as the reason for skipping it."""


@dataclass(frozen=True)
class Job:
    name: str
    against: str
    """The baseline, in a few words."""
    prepare: Callable[[Path, torch.device], tuple[Run, Run]]
    """Makes what the job needs in a folder, and gives the job and its baseline.

    The jobs of one benchmark share the folder. Each of the two is run once before it is timed.
    """
