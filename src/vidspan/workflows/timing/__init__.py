"""`benchmark`: the default path against plain PyTorch, timed in alternation."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from vidspan.engines.backend import can_compile
from vidspan.engines.devices import pick_device, uses_bf16
from vidspan.errors import InputError, unknown
from vidspan.progress import track
from vidspan.workflows.hardware import describe_hardware
from vidspan.workflows.timing.meters import peak_gflops, seconds, warmed
from vidspan.workflows.timing.works import WORKS, Work

_BASELINE, _WITHOUT_TFC = "baseline", "without TFC"


@dataclass(frozen=True)
class Row:
    name: str
    ratio: float
    """The median, over the rounds, of the baseline's time over the default path's."""
    low: float
    high: float
    """With `low`, the least and the greatest of those ratios."""
    seconds: float
    baseline_seconds: float
    share_of_peak: float
    memory_mb: int
    baseline_memory_mb: int
    """How much the process, or the GPU's memory in use, grew to set that up and run it."""


@dataclass(frozen=True)
class Benchmark:
    rows: list[Row]
    tfc_cost: float | None
    """How much longer `tfc_v3d_dw50` takes than `v3d_dw50` on the default path, as a share."""
    peak_gflops: dict[str, float]
    skipped: dict[str, str]
    """The rows that this computer cannot run natively, and why."""
    hardware: dict[str, Any]


def benchmark(*, only: Sequence[str] = (), rounds: int = 5, device: str | None = None) -> Benchmark:
    """Time each row, or those whose names start with one of `only`, `rounds` times."""
    chosen, starts = pick_device(device), (only,) if isinstance(only, str) else tuple(only)
    if rounds < 1:
        raise InputError(f"--rounds must be 1 or more; got {rounds}.")
    names = [f"{work.name}-{precision}" for work in WORKS for precision in work.precisions]
    for start in starts:
        if not any(name.startswith(start) for name in names):
            raise unknown("row", start, names)
    lacking = {
        "bf16": None if uses_bf16(chosen) else "this hardware has no native bf16",
        "int8": None if can_compile(chosen) else "int8 runs on x86-64 processors, through OpenVINO",
    }
    peaks: dict[str, float] = {}
    skipped: dict[str, str] = {}
    rows, tfc_cost = [], None
    for work in WORKS:
        asked = [p for p in work.precisions if f"{work.name}-{p}".startswith(starts or "")]
        skipped |= {f"{work.name}-{p}": why for p in asked if (why := lacking.get(p))}
        if not (precisions := [p for p in asked if not lacking.get(p)]):
            continue
        peaks |= {p: peak_gflops(chosen, p) for p in precisions if p not in peaks}
        times, memory = _alternate(work, precisions, rounds, chosen)
        flops = work.flops()
        for precision in precisions:
            ratios, own = _ratios(times[_BASELINE], times[precision]), times[precision]
            rows.append(
                Row(
                    f"{work.name}-{precision}",
                    statistics.median(ratios),
                    min(ratios),
                    max(ratios),
                    statistics.median(own),
                    statistics.median(times[_BASELINE]),
                    flops / statistics.median(own) / 1e9 / peaks[precision],
                    memory[precision],
                    memory[_BASELINE],
                )
            )
        if _WITHOUT_TFC in times:
            tfc_cost = statistics.median(_ratios(times[precisions[0]], times[_WITHOUT_TFC])) - 1
    return Benchmark(rows, tfc_cost, peaks, skipped, describe_hardware(device))


def _alternate(
    work: Work, precisions: Sequence[str], rounds: int, device: torch.device
) -> tuple[dict[str, list[float]], dict[str, int]]:
    """Each side's seconds in every round, and its megabytes."""
    makers = {_BASELINE: partial(work.baseline, device)}
    if work.model.startswith("tfc_"):
        plain = replace(work, model=work.model.removeprefix("tfc_"))
        makers[_WITHOUT_TFC] = partial(plain.default, device, precisions[0])
    makers |= {precision: partial(work.default, device, precision) for precision in precisions}
    sides = {name: warmed(make, device) for name, make in makers.items()}
    times: dict[str, list[float]] = {name: [] for name in sides}
    for number in track(range(rounds), work.name, rounds):
        # Every other round runs backwards, so that no side always follows the same one.
        for name in list(sides)[:: -1 if number % 2 else 1]:
            times[name].append(seconds(sides[name][0], device))
    return times, {name: megabytes for name, (_, megabytes) in sides.items()}


def _ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(above, below, strict=True)]
