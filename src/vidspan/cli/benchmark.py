"""`vidspan benchmark`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option, switch

if TYPE_CHECKING:
    from vidspan.experiments.timing import Benchmark

_MOST_NAMED = 8


def command(
    only: Annotated[
        list[str] | None,
        option(
            "NAME",
            "Only the rows that start so, such as tsn50 or bagnet9-training. May be repeated.",
        ),
    ] = None,
    rounds: Annotated[int, option("N", "How often each is timed.")] = 5,
    verify: Annotated[
        bool,
        switch(
            "--verify", "First check that the device scores, trains and resumes as the CPU does."
        ),
    ] = False,
    device: common.DeviceFlag = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Time the default path against plain PyTorch on this computer, or check a GPU."""
    result = vidspan.benchmark(**common.keywords(locals()))
    if as_json:
        common.print_json(asdict(result))
    else:
        _show(result)
    if not all(check.passed for check in result.checks):
        raise typer.Exit(1)


def _show(result: Benchmark) -> None:
    hardware = result.hardware
    common.show("{processor} ({instructions}), {threads} threads; on {device}".format(**hardware))
    if result.rows:
        _show_networks(result)
    if result.jobs:
        common.show("\nHow many times as long each job takes as its baseline:\n")
        common.show_table(
            ["name", "against", "ratio", "least", "most", "seconds", "baseline"],
            (
                [
                    job.name,
                    job.against,
                    *(f"{value:.2f}" for value in (job.ratio, job.low, job.high)),
                    job.seconds,
                    job.baseline_seconds,
                ]
                for job in result.jobs
            ),
        )
    for reason in dict.fromkeys(result.skipped.values()):
        names = [name for name, why in result.skipped.items() if why == reason]
        listed = ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} rows and checks"
        common.show(f"Not run: {listed}: {reason}.")
    if result.checks:
        failed = [check for check in result.checks if not check.passed]
        common.show(f"\n{len(result.checks) - len(failed)} of {len(result.checks)} checks passed.")
        for check in failed:
            why = (
                check.problem or f"it is off by {check.difference:.3g}; the limit is {check.limit}"
            )
            common.show(f"Failed: {check.name}: {why}")


def _show_networks(result: Benchmark) -> None:
    peaks = ", ".join(f"{name} {value:.0f}" for name, value in result.peak_gflops.items())
    common.show(f"Matrix products peak at: {peaks} GFLOP/s\n")
    common.show_table(
        ["name", "ratio", "least", "most", "seconds", "baseline", "of peak", "MB", "baseline MB"],
        (
            [
                row.name,
                *(f"{value:.2f}" for value in (row.ratio, row.low, row.high)),
                row.seconds,
                row.baseline_seconds,
                f"{row.share_of_peak:.0%}",
                row.memory_mb,
                row.baseline_memory_mb,
            ]
            for row in result.rows
        ),
    )
    if result.tfc_cost is not None:
        common.show(
            f"\nTFC changes the time of the same network without it by {result.tfc_cost:+.1%}."
        )
