"""`vidspan reproduce`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option, show, show_table, switch

if TYPE_CHECKING:
    from vidspan.experiments.report import Reproduction


def command(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Leave it out to list the experiments.")
    ] = None,
    out: Annotated[
        Path | None, option("DIR", "Where the results go. Default: results/NAME.")
    ] = None,
    quick: Annotated[bool, switch("--quick", "Only the headline rows.")] = False,
    full: Annotated[bool, switch("--full", "At the papers' sizes, for a GPU.")] = False,
    data: Annotated[
        Path | None,
        option(
            "DIR",
            "The benchmark's folder, or MNIST's IDX files for moving-digits.",
            "--data",
            "--mnist",
        ),
    ] = None,
    layout: Annotated[str | None, option("NAME", "Of the BagNets: default or table1.")] = None,
    seeds: Annotated[int, option("N", "How often to train each model.")] = 1,
    epochs: Annotated[int | None, option("N", "In place of the recipe's.")] = None,
    config: Annotated[
        Path | None, option("FILE", "Training settings over the recipe's, TOML.")
    ] = None,
    device: common.DeviceFlag = None,
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Rerun a table or figure of the papers.

    Each finished run is kept: after an interruption, give the same command again.
    """
    if name is None:
        _list(as_json)
        return
    result = vidspan.reproduce(**common.keywords(locals()))
    if as_json:
        common.print_json(result.as_dict())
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
        common.print_json([dict(zip(header, row, strict=True)) for row in rows])
        return
    show_table(header, rows)
    show("\nTimes are for two recent CPU cores unless a GPU is named. Old ones take far longer.")
    show("Run: vidspan reproduce NAME")
