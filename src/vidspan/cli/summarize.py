"""`vidspan summarize`."""

from __future__ import annotations

from collections import Counter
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
_MOVEMENT_SHOWN = ("distance", "mean_speed", "still_seconds", "unit", "tracked_seconds")
_SEQUENCES_SHOWN = ("video", "arena", "track", "subject", "skipped", "repeated", "out_of_order")
_P_VALUES = ("p", "p_adjusted")
_TESTS_SHOWN = ("label", "measure", "term", "n", "comparison", "effect", "low", "high")


@common.reads_labels()
def command(
    labels: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="LABELS...",
            help="Segments from predict, or from a labelling tool. With --tracks, a recordings "
            "table or videos will do.",
        ),
    ] = None,
    out: Annotated[Path | None, option("FILE.csv", "Write the table.")] = None,
    by: Annotated[
        list[str] | None,
        option(
            "COLUMN",
            "Add up what has the same value in this column. May be repeated. Default: each "
            "video, arena, track and subject apart.",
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
            "What --plot shows: share (default), total_seconds, count, mean_seconds, "
            "latency_seconds, distance, mean_speed or still_seconds.",
        ),
    ] = None,
    tests: Annotated[
        Path | None, option("FILE.csv", "Test the groups of --by, with the animal as the unit.")
    ] = None,
    animal: Annotated[
        list[str] | None,
        option("COLUMN", "The column that names the animal. May be repeated. Default: subject."),
    ] = None,
    expected: Annotated[
        str | None, option("A,B,C", "The steps in order, to find those skipped, repeated or moved.")
    ] = None,
    sequences: Annotated[
        Path | None, option("FILE.csv", "Write each recording's classes in order.")
    ] = None,
    transitions: Annotated[
        Path | None, option("FILE.csv", "Write how often each class follows each.")
    ] = None,
    tracks: Annotated[
        Path | None, option("DIR", "Tracks from `vidspan track`, SLEAP or DeepLabCut.")
    ] = None,
    movement: Annotated[
        Path | None, option("FILE.csv", "Write distance, speed and time still.")
    ] = None,
    zones: Annotated[
        Path | None, option("FILE", "Polygons, in JSON. Being in one becomes a class.")
    ] = None,
    pixels_per_cm: Annotated[float | None, option("N", "Give distances in centimetres.")] = None,
    occupancy: Annotated[
        Path | None, option("FILE.png", "Draw where each subject was. Also .svg or .pdf.")
    ] = None,
    *,
    read: common.Reading,
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Give each action's total time, bouts and latency by group, with tests and movement."""
    result = vidspan.summarize(**common.keywords(locals()))
    if as_json:
        common.print_json(result.as_dict())
    else:
        groups = result.columns[: result.columns.index("bin_start") + (2 if bin_seconds else 0)]
        if result.agreement:
            _show(_AGREEMENT_SHOWN, result.agreement.rows, "--agreement")
        elif result.rows or not result.movement:
            # The mean is over `count_present`, which differs from `count` only in bins.
            figures = [name for name in _SHOWN if bin_seconds or name != "count_present"]
            figures += ["unfamiliar"] * any(row.get("unfamiliar") is True for row in result.rows)
            _show([*groups, *figures], result.rows, "--out")
        if result.movement:
            show()
            _show([*groups, *_MOVEMENT_SHOWN], result.movement.rows, "--movement")
        if expected:
            show()
            names = [n for n in _SEQUENCES_SHOWN if n in result.sequences.columns]
            _show(names, result.sequences.rows, "--sequences")
        if result.tests:
            show(f"\n{result.tests.method}\n")
            names = [name for name in _TESTS_SHOWN if result.tests.factors[1:] or name != "term"]
            # Three decimals would show a small p as zero.
            rows = [r | {p: r[p] and f"{r[p]:.3g}" for p in _P_VALUES} for r in result.tests.rows]
            _show([*names, *_P_VALUES], rows, "--tests")
            if any(row["note"] for row in result.tests.rows):
                show(f"The column `note` in {tests} says more about some of these.")
        tables = out, agreement, tests, movement, sequences, transitions
        if written := [str(path) for path in (*tables, ethogram, plot, occupancy) if path]:
            show(f"\nResults are in {', '.join(written)}.")
    if result.failed:
        raise typer.Exit(1)


def _cell(value: object) -> object:
    if not isinstance(value, list):
        return value
    return ", ".join(f"{v} ×{n}" if n > 1 else v for v, n in Counter(value).items()) or None


def _show(columns: Sequence[str], rows: Sequence[Mapping[str, object]], flag: str) -> None:
    show_table(columns, ([_cell(row[name]) for name in columns] for row in rows[:_ROWS_SHOWN]))
    if len(rows) > _ROWS_SHOWN:
        show(f"These are the first {_ROWS_SHOWN} of {len(rows):,} rows. {flag} writes them all.")
