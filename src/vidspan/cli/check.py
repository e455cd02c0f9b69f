"""`vidspan check`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option, show, switch
from vidspan.wording import counted, some_names

if TYPE_CHECKING:
    from vidspan.reports.check_results import LabelCheck

_COMMONEST = 4
_LEAK_KINDS = {
    "identical": "identical",
    "copy": "near-identical",
    "scene": "perhaps from a shared recording",
}


@common.reads_labels()
def command(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...|VIDEO", help="Class folders or label files, or else one video."
        ),
    ],
    decode: Annotated[
        bool, switch("--decode", "Decode every frame, to find damage inside the files too.")
    ] = False,
    sheet: Annotated[
        Path | None, option("FILE.png", "Draw a contact sheet of what the model will see.")
    ] = None,
    leaks: Annotated[
        Path | None, option("FILE.png", "Draw the videos that match across splits.")
    ] = None,
    table: Annotated[
        Path | None, option("FILE.csv", "Write the labels as they were read, in seconds.")
    ] = None,
    crop: Annotated[
        str | None, option("X,Y,W,H", "The part of the picture to use, as for train.")
    ] = None,
    size: Annotated[int | None, option("N", "The frames' size in pixels, as for train.")] = None,
    fit: Annotated[str | None, option("HOW", "pad, fill or stretch, as for train.")] = None,
    tracks: Annotated[
        Path | None, option("DIR", "Check that these tracks fit the videos and the labels.")
    ] = None,
    *,
    read: common.Reading,
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Show what a data set or a video holds, and what is wrong with it.

    The exit status is 1 if a video of the data set cannot be used.
    """
    report = vidspan.check(**common.keywords(locals()))
    from vidspan.reports.check_results import VideoCheck

    if as_json:
        common.print_json(asdict(report))
    elif isinstance(report, VideoCheck):
        show(
            f"{data[0]}: {counted(report.frames, 'frame')} of {report.width}x{report.height},"
            f" {report.seconds:g} s at {round(report.fps, 2):g} frames a second"
        )
        for note in report.notes:
            show(f"warning: {data[0]}: {note}")
    else:
        _show_contents(report)
        _show_problems(report)
        _show_leaks(report, drawn=leaks is not None)
    if not isinstance(report, VideoCheck) and any(each.blocking for each in report.problems):
        raise typer.Exit(1)


def _show_contents(report: LabelCheck) -> None:
    from vidspan.labels.names import natural

    kind = "several labels a video" if report.multi_label else "one label a video"
    if report.segments:
        kind = counted(report.segments, "segment")
    show(f"{report.amount}, {counted(len(report.classes), 'class')}, {kind}")
    show("splits   " + ", ".join(f"{name} {count}" for name, count in report.splits.items()))
    if report.sizes:
        lengths = (f"{name} {_length(seconds)}" for name, seconds in report.seconds.items())
        show(f"lengths  {', '.join(lengths)}")
        show(f"sizes    {_commonest(report.sizes)}")
        show(f"fps      {_commonest(report.frame_rates)}")
    show()
    columns: dict[str, Mapping[str, object]] = {"videos": report.class_counts}
    if report.class_bouts:
        columns["bouts"] = report.class_bouts
    columns["seconds"] = {name: f"{total:.1f}" for name, total in report.class_seconds.items()}
    names = sorted(report.classes, key=natural)
    rows = ([name, *(column.get(name) for column in columns.values())] for name in names)
    common.show_table(("class", *columns), rows)
    show()


def _show_problems(report: LabelCheck) -> None:
    for problem in report.problems:
        show(f"{'error' if problem.blocking else 'warning'}: {problem}")
    for warning in report.warnings:
        show(f"warning: {warning}")
    errors = sum(problem.blocking for problem in report.problems)
    if count := len(report.problems) + len(report.warnings):
        show(f"{counted(errors, 'error')}, {counted(count - errors, 'warning')}.")
    else:
        show("No problems found.")


def _show_leaks(report: LabelCheck, *, drawn: bool) -> None:
    if not report.leaks:
        return
    kinds = Counter(leak.kind for leak in report.leaks)
    parts = ", ".join(f"{count} {_LEAK_KINDS[kind]}" for kind, count in kinds.items())
    advice = "" if drawn else " To see them, add --leaks FILE.png."
    show(f"{counted(len(report.leaks), 'held-out video')} may leak: {parts}.{advice}")


def _length(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.3g} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _commonest(counts: Mapping[str, int]) -> str:
    parts = [f"{name} ({counted(count, 'video')})" for name, count in counts.items()]
    return some_names(parts, _COMMONEST)
