"""`vidspan summarize`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option, show, show_table, switch

_ROWS_SHOWN = 40
_SHOWN = (
    *("label", "total_seconds", "count", "count_present", "mean_seconds"),
    *("latency_seconds", "scored_seconds"),
)
_AGREEMENT_SHOWN = ("first", "second", "label", "frame_f1", "frame_kappa", "bout_f1")


@common.reads_labels()
def command(
    labels: Annotated[
        Path,
        typer.Argument(metavar="LABELS", help="Segments from predict, or from a labelling tool."),
    ],
    out: Annotated[Path | None, option("FILE.csv", "Write the table.")] = None,
    by: Annotated[
        list[str] | None,
        option(
            "COLUMN",
            "Add up what has the same value in this column. May be repeated. Default: each "
            "video, arena and subject apart.",
        ),
    ] = None,
    bin_seconds: Annotated[
        float | None, option("N", "Divide the time into bins this long.")
    ] = None,
    merge_gap: Annotated[
        float, option("SECONDS", "Join bouts that are at most this far apart.")
    ] = 0.0,
    label: Annotated[
        list[str] | None,
        option(
            "NAME", "A class to report, even if it never happened. May be repeated. Default: all."
        ),
    ] = None,
    recordings: Annotated[
        Path | None,
        option("FILE.csv", "A recordings table, whose columns are added to the labels."),
    ] = None,
    from_start: Annotated[
        bool, switch("--from-start", "Count time from where each recording's scoring starts.")
    ] = False,
    compare: Annotated[
        list[Path] | None,
        option("LABELS", "Other labels of the same videos, to report agreement. May be repeated."),
    ] = None,
    agreement: Annotated[Path | None, option("FILE.csv", "Write the agreement.")] = None,
    ethogram: Annotated[
        Path | None, option("FILE.png", "Draw the bouts along time. Also .svg or .pdf.")
    ] = None,
    plot: Annotated[
        Path | None, option("FILE.png", "Draw each group, with its subjects. Also .svg or .pdf.")
    ] = None,
    measure: Annotated[
        str | None,
        option(
            "NAME",
            "What --plot shows: share (default), total_seconds, count, mean_seconds or "
            "latency_seconds.",
        ),
    ] = None,
    *,
    read: common.Reading,
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Give each action's total time, bouts and latency, by group and time bin."""
    result = vidspan.summarize(**common.keywords(locals()))
    if as_json:
        common.print_json(result.as_dict())
    else:
        if result.agreement:
            _show(_AGREEMENT_SHOWN, result.agreement.rows, "--agreement")
        else:
            groups = result.columns[: result.columns.index("bin_start") + (2 if bin_seconds else 0)]
            # The mean is over `count_present`, which differs from `count` only in bins.
            figures = [name for name in _SHOWN if bin_seconds or name != "count_present"]
            figures += ["unfamiliar"] * any(row.get("unfamiliar") is True for row in result.rows)
            _show([*groups, *figures], result.rows, "--out")
        if written := [str(path) for path in (out, agreement, ethogram, plot) if path]:
            show(f"\nResults are in {', '.join(written)}.")
    if result.failed:
        raise typer.Exit(1)


def _show(columns: Sequence[str], rows: Sequence[Mapping[str, object]], flag: str) -> None:
    show_table(columns, ([row[name] for name in columns] for row in rows[:_ROWS_SHOWN]))
    if len(rows) > _ROWS_SHOWN:
        show(f"These are the first {_ROWS_SHOWN} of {len(rows):,} rows. {flag} writes them all.")
