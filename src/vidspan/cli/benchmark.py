"""`vidspan benchmark`."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated

import typer

from vidspan.cli import common


def command(
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Only the rows that start so, such as tsn50 or bagnet9-training. May be repeated.",
        ),
    ] = None,
    rounds: Annotated[int, typer.Option(metavar="N", help="How often each is timed.")] = 5,
    device: common.DeviceFlag = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Time the default path against plain PyTorch on this computer."""
    from vidspan.workflows.timing import benchmark

    result = benchmark(only=only or (), rounds=rounds, device=device)
    if as_json:
        common.print_json(asdict(result))
        return
    hardware = result.hardware
    common.show("{processor} ({instructions}), {threads} threads; on {device}".format(**hardware))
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
    for name, reason in result.skipped.items():
        common.show(f"Not timed: {name}: {reason}.")
