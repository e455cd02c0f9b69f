"""`vidspan reproduce`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidspan.cli.common import DeviceFlag, JsonFlag, OverwriteFlag, print_json, show, show_table

if TYPE_CHECKING:
    from vidspan.experiments.report import Reproduction


def command(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Leave it out to list the experiments.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where the results go. Default: results/NAME."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only the headline rows.")] = False,
    full: Annotated[bool, typer.Option("--full", help="At the papers' sizes, for a GPU.")] = False,
    data: Annotated[
        Path | None,
        typer.Option(
            "--data",
            "--mnist",
            metavar="DIR",
            help="The benchmark's folder, or MNIST's IDX files for moving-digits.",
        ),
    ] = None,
    layout: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of the BagNets: default or table1.")
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="How often to train each model.")] = 1,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", help="In place of the recipe's.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Training settings over the recipe's, TOML.")
    ] = None,
    device: DeviceFlag = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Rerun a table or figure of the papers.

    Each finished run is kept: after an interruption, give the same command again.
    """
    from vidspan.experiments.reproduce import reproduce

    if name is None:
        _list(as_json)
        return
    result = reproduce(
        name,
        out,
        quick=quick,
        full=full,
        data=data,
        layout=layout,
        seeds=seeds,
        device=device,
        config=config,
        overwrite=overwrite,
        epochs=epochs,
    )
    if as_json:
        print_json(result.as_dict())
    else:
        _show(result)
    if any(table.name == "problems" and table.rows for table in result.tables):
        raise typer.Exit(1)


def _show(result: Reproduction) -> None:
    for table in result.tables:
        show(table.title)
        show_table(table.columns, table.cells())
        show()
    for note in result.notes:
        show(note)
    show(f"Tables, figures and settings are in {result.out}")


def _list(as_json: bool) -> None:
    from vidspan.experiments.reproduce import EXPERIMENTS

    header = ("name", "shows", "needs", "time")
    rows = [(name, row.shows, row.needs, row.time) for name, row in EXPERIMENTS.items()]
    if as_json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
        return
    show_table(header, rows)
    show("\nTimes are for two recent CPU cores unless a GPU is named. Old ones take far longer.")
    show("Run: vidspan reproduce NAME")
