"""Where and how a run computes. None of it changes what is learnt, so a resumed run may differ."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from vidspan.distributed import ALONE, Processes
from vidspan.engines.devices import pick_device, uses_bf16
from vidspan.training.settings import Settings


@contextmanager
def single_threaded() -> Iterator[None]:
    """Small operations gain more from one job on each core, and stall if they share a busy one."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool
    processes: Processes = ALONE
    workers: int | None = None
    compile: bool = False

    @classmethod
    def of(cls, settings: Settings, processes: Processes) -> Hardware:
        device = pick_device(settings.device)
        bf16 = uses_bf16(device, settings.precision)
        return cls(device, bf16, processes, settings.workers, settings.compile)

    @property
    def precision(self) -> str:
        return "bf16" if self.bf16 else "float32"
