"""Which format a label file has, told from what it holds.

A format is a file in `formats/` and a line in `FORMATS`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from vidspan.data.readers.column_option import ColumnOption
from vidspan.data.readers.columns import TABLE_ADVICE
from vidspan.data.readers.formats import (
    activitynet,
    boris,
    boris_project,
    elan,
    elan_text,
    kinetics,
    label_studio,
    lists,
    observer,
    per_frame,
    tables,
    thumos,
    via,
)
from vidspan.data.readers.label_file import LabelFile, Reader, open_label_file
from vidspan.data.readers.text import UnknownFormatError

TABLE = "a table"
THUMOS = "THUMOS"
_PER_FRAME = "one row a frame"


@dataclass(frozen=True)
class Format:
    name: str
    find: Callable[[LabelFile], Reader | None]
    """Gives what reads the file, if it has this format."""
    is_export: bool = True
    """Whether it comes from an annotation tool, as opposed to being a list of videos."""
    has_columns: bool = False
    """Whether `--columns` applies."""
    is_original: bool = False
    """Whether other label files are often made from it. In a folder, those then come first."""


# The first that fits is taken.
FORMATS = (
    Format("MultiTHUMOS JSON", thumos.find_document),
    Format("Label Studio", label_studio.find),
    Format("ActivityNet JSON", activitynet.find, is_export=False, is_original=True),
    Format("a BORIS project", boris_project.find, is_original=True),
    Format("ELAN", elan.find),
    Format("VIA", via.find),
    Format(_PER_FRAME, per_frame.find_of_one_video, has_columns=True),
    Format(_PER_FRAME, per_frame.find_of_videos, is_export=False, has_columns=True),
    Format(TABLE, tables.find_named, is_export=False, has_columns=True),
    Format("BORIS", boris.find),
    Format("Noldus Observer", observer.find),
    Format("Kinetics", kinetics.find, is_export=False),
    Format(TABLE, tables.find, is_export=False, has_columns=True),
    Format("ELAN", elan_text.find),
    Format(THUMOS, thumos.find_class_file),
    Format("a list of paths", lists.find, is_export=False, has_columns=True),
    Format(TABLE, tables.find_mistyped, is_export=False, has_columns=True),
)


def recognise(path: Path, columns: ColumnOption) -> tuple[Format, Reader]:
    file = open_label_file(path, columns)
    for candidate in FORMATS:
        if reader := candidate.find(file):
            return candidate, reader
    if file.json is not None:
        raise UnknownFormatError(
            f"{path} is JSON, but not of Label Studio, BORIS, ActivityNet or MultiTHUMOS. From"
            f" VIA, export CSV; from anything else, make a table. {TABLE_ADVICE}"
        )
    raise UnknownFormatError(
        f"{path} has no header with the columns video,label or video,start,end,label, and is no"
        " list or export of a known tool. Say which column holds what, by name or number, as in"
        " --columns video=1,start=2,end=3,label=4,unit=UNIT, where UNIT is seconds, ms or frames."
    )
