"""`vidspan audit`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option, show, show_table, switch
from vidspan.cli.predict import SubjectsFlag
from vidspan.cli.train import TracksFlag
from vidspan.wording import points

if TYPE_CHECKING:
    from vidspan.auditing.result import Audit


@common.reads_labels()
def command(
    model: common.ModelArgument,
    data: common.DataArgument,
    out: Annotated[Path, option("FILE.html", "Where the report goes.")],
    split: Annotated[
        str | None, option("NAME", "The split to audit, or all. Default: test, else val.")
    ] = None,
    thorough: Annotated[
        bool, switch("--thorough", "Give every video every probe, with no short cut. Much slower.")
    ] = False,
    *,
    read: common.Reading,
    one_arena: common.OneArenaFlag = False,
    tracks: TracksFlag = None,
    subjects: SubjectsFlag = None,
    device: common.DeviceFlag = None,
    precision: common.PrecisionFlag = None,
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Find what a model relies on, by scoring it on changed videos."""
    result = vidspan.audit(**common.keywords(locals()))
    if as_json:
        common.print_json(result.as_dict())
    else:
        _show(result)
    for failure in result.problems:
        common.say(f"{'Left out' if failure.left_out else 'Unreadable, and left out'}: {failure}")
    common.say(f"Wrote {out}")
    if result.problems:
        raise typer.Exit(1)


def _show(result: Audit) -> None:
    show(" ".join(result.findings[:2]))
    show()
    for finding in result.findings[2:]:
        show(f"- {finding}")
    show()
    show_table(
        ("probe", "videos", "change in points", "low", "high"),
        (
            (name, each.videos, *map(points, (each.change, each.change_low, each.change_high)))
            for name, each in result.probes.items()
            if name != "original"
        ),
    )
