"""The label formats, and which of them a file has.

A format is a file here and a line in `FORMATS`. Its function takes a `LabelFile` and returns None
if the file is of another format. Otherwise it returns a generator of the file's entries, so that
nothing is read until they are asked for. `activitynet.py` is a short example.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pkgutil import resolve_name

from vidspan.labels.readers.entries import Entry
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.text import UnknownFormatError

TABLE = "a table"


@dataclass(frozen=True)
class Format:
    name: str
    function: str
    """As `module:name`."""
    suffix: str | None = None
    """What a folder is searched for, besides tables, text and JSON."""
    is_export: bool = True
    """Whether it comes from an annotation tool, as opposed to being a list of videos."""
    has_columns: bool = False
    """Whether `--columns` applies."""
    is_original: bool = False
    """Whether other label files are often made from it. In a folder, those then come first."""


# The first that fits is taken.
FORMATS = (
    Format("MultiTHUMOS JSON", "thumos:find_document"),
    Format("Label Studio", "label_studio:find"),
    Format("ActivityNet JSON", "activitynet:find", is_export=False, is_original=True),
    Format("a BORIS project", "boris_project:find", ".boris", is_original=True),
    Format("ELAN", "elan:find", ".eaf"),
    Format("VIA", "via:find"),
    Format("BORIS", "boris:find"),
    Format("Noldus Observer", "observer:find"),
    Format("one row a frame", "per_frame:find_of_one_video", has_columns=True),
    Format("one row a frame", "per_frame:find_of_videos", is_export=False, has_columns=True),
    Format(
        "a table of the video that it is named after", "tables:find_of_one_video", has_columns=True
    ),
    Format(TABLE, "tables:find_named", is_export=False, has_columns=True),
    Format("one label a line", "lines:find"),
    Format("Kinetics", "kinetics:find", is_export=False),
    Format(TABLE, "tables:find", is_export=False, has_columns=True),
    Format("ELAN", "elan_text:find"),
    Format("THUMOS", "thumos:find_class_file"),
    Format("a list of paths", "lists:find", is_export=False, has_columns=True),
    Format(TABLE, "tables:find_mistyped", is_export=False, has_columns=True),
)


def recognise(file: LabelFile) -> tuple[Format, Iterator[Entry]]:
    for candidate in FORMATS:
        if entries := resolve_name(f"{__name__}.{candidate.function}")(file):
            return candidate, entries
    if file.json is not None:
        raise UnknownFormatError(
            f"{file.path} is JSON, but not of Label Studio, BORIS, ActivityNet or MultiTHUMOS. From"
            " VIA, export CSV; from anything else, make a table. Segments have the columns"
            " video,start,end,label in seconds, or start_frame and end_frame in frames. Only"
            " labels that hold for a whole video have just video,label."
        )
    raise UnknownFormatError(
        f"{file.path} has no header with the columns video,label or video,start,end,label, and is"
        " no list or export of a known tool. Say which column holds what, by name or number, as in"
        " --columns video=1,start=2,end=3,label=4,unit=UNIT, where UNIT is seconds, ms or frames."
    )
