"""`vidspan summarize`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from vidspan.cli import common
from vidspan.cli.common import print_json, show, show_table

_ROWS_SHOWN = 40
_SHOWN = (
    *("label", "total_seconds", "count", "count_present", "mean_seconds"),
    *("latency_seconds", "scored_seconds"),
)
_AGREEMENT_SHOWN = ("first", "second", "label", "frame_f1", "frame_kappa", "bout_f1")


def _file(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def command(
    labels: Annotated[
        Path,
        typer.Argument(metavar="LABELS", help="Segments from predict, or from a labelling tool."),
    ],
    out: Annotated[Path | None, _file("FILE.csv", "Write the table.")] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Add up what has the same value in this column. May be repeated. Default: each "
            "video, arena and subject apart.",
        ),
    ] = None,
    bin_seconds: Annotated[
        float | None, typer.Option(metavar="N", help="Divide the time into bins this long.")
    ] = None,
    merge_gap: Annotated[
        float, typer.Option(metavar="SECONDS", help="Join bouts that are at most this far apart.")
    ] = 0.0,
    label: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A class to report, even if it never happened. May be repeated. Default: all.",
        ),
    ] = None,
    recordings: Annotated[
        Path | None, _file("FILE.csv", "A recordings table, whose columns are added to the labels.")
    ] = None,
    from_start: Annotated[
        bool,
        typer.Option("--from-start", help="Count time from where each recording's scoring starts."),
    ] = False,
    compare: Annotated[
        list[Path] | None,
        _file("LABELS", "Other labels of the same videos, to report agreement. May be repeated."),
    ] = None,
    agreement: Annotated[Path | None, _file("FILE.csv", "Write the agreement.")] = None,
    ethogram: Annotated[
        Path | None, _file("FILE.png", "Draw the bouts along time. Also .svg or .pdf.")
    ] = None,
    plot: Annotated[
        Path | None, _file("FILE.png", "Draw each group, with its subjects. Also .svg or .pdf.")
    ] = None,
    measure: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="What --plot shows: share (default), total_seconds, count, mean_seconds or "
            "latency_seconds.",
        ),
    ] = None,
    videos: common.VideosFlag = None,
    tier: common.TierFlag = None,
    label_fps: common.LabelFpsFlag = None,
    point_seconds: common.PointSecondsFlag = None,
    modifiers: common.ModifiersFlag = False,
    columns: common.ColumnsFlag = None,
    video_fps: common.VideoFpsFlag = None,
    rater: common.RaterFlag = None,
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Give each action's total time, bouts and latency, by group and time bin."""
    from vidspan.study.summarize import summarize

    result = summarize(
        labels,
        out,
        by=by or (),
        bin_seconds=bin_seconds,
        merge_gap=merge_gap,
        label=label or (),
        recordings=recordings,
        from_start=from_start,
        compare=compare or (),
        agreement=agreement,
        ethogram=ethogram,
        plot=plot,
        measure=measure,
        read=common.read_options(
            videos, tier, label_fps, point_seconds, modifiers, columns, video_fps, rater
        ),
        overwrite=overwrite,
    )
    if as_json:
        print_json(result.as_dict())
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
