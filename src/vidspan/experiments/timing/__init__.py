"""`benchmark`: networks against plain PyTorch, and whole jobs against the least they could cost."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from vidspan.engines.backend import can_compile
from vidspan.engines.devices import pick_device, uses_bf16
from vidspan.errors import InputError, unknown
from vidspan.experiments.hardware import describe_hardware
from vidspan.experiments.timing import auditing, decoding, reviewing
from vidspan.experiments.timing.device_check import CHECKS, Checked, run_checks
from vidspan.experiments.timing.job import CannotTimeError, Job, Run, scratch
from vidspan.experiments.timing.meters import Peak, seconds, warmed
from vidspan.experiments.timing.works import WORKS, Work
from vidspan.progress import quiet, say, track
from vidspan.training.loop.memory import keeping_freed_memory

JOBS = (*decoding.JOBS, *auditing.JOBS, *reviewing.JOBS)

_BASELINE, _WITHOUT_TFC, _JOB = "baseline", "without TFC", "job"

Times = dict[str, list[float]]
"""Each side's seconds in every round."""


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
    """The speed of the fastest round, over that of the fastest matrix product in any round."""
    memory_mb: int
    baseline_memory_mb: int
    """How much the process, or the GPU's memory in use, grew to set that up and run it."""


@dataclass(frozen=True)
class JobRow:
    name: str
    against: str
    ratio: float
    """The median, over the rounds, of the job's time over the baseline's. Lower is better."""
    low: float
    high: float
    seconds: float
    baseline_seconds: float


@dataclass(frozen=True)
class Benchmark:
    rows: list[Row]
    tfc_cost: float | None
    """How much longer `tfc_v3d_dw50` takes than `v3d_dw50` on the default path, as a share."""
    peak_gflops: dict[str, float]
    skipped: dict[str, str]
    """The rows that this computer cannot run natively, and why."""
    hardware: dict[str, Any]
    jobs: list[JobRow] = field(default_factory=list)
    checks: list[Checked] = field(default_factory=list)


def benchmark(
    *, only: Sequence[str] = (), rounds: int = 5, device: str | None = None, verify: bool = False
) -> Benchmark:
    """Time each row, or those whose names start with one of `only`, `rounds` times.

    With `verify`, the device's scores, gradients, training and resuming are checked first.
    """
    chosen, starts = pick_device(device), (only,) if isinstance(only, str) else tuple(only)
    if rounds < 1:
        raise InputError(f"--rounds must be 1 or more; got {rounds}.")
    names = [f"{work.name}-{precision}" for work in WORKS for precision in work.precisions]
    names += [*(job.name for job in JOBS), *(CHECKS if verify else ())]
    for start in starts:
        if not any(name.startswith(start) for name in names):
            raise unknown("row", start, names)
    asked = [name for name in names if name.startswith(starts or "")]
    skipped: dict[str, str] = {}
    with scratch() as folder:
        checks = run_checks([name for name in asked if name in CHECKS], chosen, folder, skipped)
    rows, tfc_cost, peaks = _time_networks(asked, rounds, chosen, skipped)
    jobs = []
    with scratch() as folder:
        for job in (job for job in JOBS if job.name in asked):
            try:
                jobs.append(_time_job(job, folder, rounds, chosen))
            except CannotTimeError as error:
                skipped[job.name] = str(error).rstrip(".")
    return Benchmark(rows, tfc_cost, peaks, skipped, describe_hardware(device), jobs, checks)


def _time_networks(
    asked: Sequence[str], rounds: int, device: torch.device, skipped: dict[str, str]
) -> tuple[list[Row], float | None, dict[str, float]]:
    lacking = {
        "bf16": None if uses_bf16(device) else "this hardware has no native bf16",
        "int8": None if can_compile(device) else "int8 runs on x86-64 processors, through OpenVINO",
    }
    peaks: dict[str, Peak] = {}
    timed, tfc_cost = [], None
    for work in WORKS:
        wanted = [p for p in work.precisions if f"{work.name}-{p}" in asked]
        skipped |= {f"{work.name}-{p}": why for p in wanted if (why := lacking.get(p))}
        if not (precisions := [p for p in wanted if not lacking.get(p)]):
            continue
        peaks |= {p: Peak(device, p) for p in precisions if p not in peaks}
        times, memory = _time_work(work, {p: peaks[p] for p in precisions}, rounds, device)
        timed += [(work, precision, times, memory) for precision in precisions]
        if _WITHOUT_TFC in times:
            tfc_cost = _ratios(times[precisions[0]], times[_WITHOUT_TFC])[0] - 1
    rows = [
        Row(
            f"{work.name}-{precision}",
            *_ratios(times[_BASELINE], times[precision]),
            statistics.median(times[precision]),
            statistics.median(times[_BASELINE]),
            work.flops() / min(times[precision]) / 1e9 / peaks[precision].gflops,
            memory[precision],
            memory[_BASELINE],
        )
        for work, precision, times, memory in timed
    ]
    return rows, tfc_cost, {precision: peak.gflops for precision, peak in peaks.items()}


def _time_work(
    work: Work, peaks: Mapping[str, Peak], rounds: int, device: torch.device
) -> tuple[Times, dict[str, int]]:
    """In the precisions of `peaks`. It also gives each side's megabytes."""
    makers = {_BASELINE: partial(work.baseline, device)}
    if work.model.startswith("tfc_"):
        plain = replace(work, model=work.model.removeprefix("tfc_"))
        makers[_WITHOUT_TFC] = partial(plain.default, device, next(iter(peaks)))
    makers |= {precision: partial(work.default, device, precision) for precision in peaks}
    sides = {name: warmed(make, device) for name, make in makers.items()}
    runs = {name: run for name, (run, _) in sides.items()}
    # As between the steps of a real run. The baseline gains from it too.
    with keeping_freed_memory() if work.training_batch else nullcontext():
        times = _alternate(work.name, runs, rounds, device, [*peaks.values()])
    return times, {name: megabytes for name, (_, megabytes) in sides.items()}


def _time_job(job: Job, folder: Path, rounds: int, device: torch.device) -> JobRow:
    say(f"Preparing {job.name}.")
    with quiet():
        runs = dict(zip((_JOB, _BASELINE), job.prepare(folder, device), strict=True))
        for run in runs.values():
            run()
    times = _alternate(job.name, runs, rounds, device)
    spent, baseline = times[_JOB], times[_BASELINE]
    medians = statistics.median(spent), statistics.median(baseline)
    return JobRow(job.name, job.against, *_ratios(spent, baseline), *medians)


def _alternate(
    title: str,
    runs: Mapping[str, Run],
    rounds: int,
    device: torch.device,
    peaks: Sequence[Peak] = (),
) -> Times:
    times: Times = {name: [] for name in runs}
    for number in track(range(rounds), title, rounds):
        for peak in peaks:
            peak.measure()
        # Every other round runs backwards, so that no side always follows the same one.
        for name in list(runs)[:: -1 if number % 2 else 1]:
            with quiet():
                times[name].append(seconds(runs[name], device))
    return times


def _ratios(above: Sequence[float], below: Sequence[float]) -> tuple[float, float, float]:
    """The median, the least and the greatest."""
    ratios = [a / b for a, b in zip(above, below, strict=True)]
    return statistics.median(ratios), min(ratios), max(ratios)
