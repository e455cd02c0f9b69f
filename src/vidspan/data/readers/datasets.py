"""What a path given as the data stands for."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from vidspan import progress
from vidspan.data.readers.columns import roles
from vidspan.data.readers.entries import Entry
from vidspan.data.readers.folders import scan_class_folders
from vidspan.data.readers.locate import Locator, absolute
from vidspan.data.readers.options import ReadOptions
from vidspan.data.readers.sheets import text_grids
from vidspan.data.readers.source import Source, Tiers
from vidspan.data.readers.tables import read_table
from vidspan.data.readers.text import read_text
from vidspan.errors import InputError


def read_entries(data: Path, options: ReadOptions) -> Iterator[Entry]:
    if data.is_dir():
        found = scan_class_folders(data)
        for reason, paths in found.left_out.items():
            progress.say(f"Left out, {reason}: {paths[0]} ({len(paths)} in all)")
        return iter(found.entries)
    base = absolute(Path(options.videos or data.parent))
    source = Source(data, options, Locator(base, search=bool(options.videos)), Tiers(options.tier))
    for grid in text_grids(data, read_text(data)):
        for index, cells in enumerate(grid.head):
            if len(roles(cells)) > 1:
                return read_table(source, grid, index)
    raise InputError(f"{data} has no header with the columns video,label.")
