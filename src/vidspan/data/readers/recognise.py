"""Which format a label file has, told from what it holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from vidspan.data.readers import limits
from vidspan.data.readers.columns import likeliest_table, mistyped_table
from vidspan.data.readers.documents import parse_json, parse_xml
from vidspan.data.readers.entries import Entry
from vidspan.data.readers.formats import (
    boris,
    elan,
    elan_text,
    kinetics,
    label_studio,
    lists,
    thumos,
    via,
)
from vidspan.data.readers.formats.tables import read_tables
from vidspan.data.readers.locate import has_video_suffix
from vidspan.data.readers.sheets import HEAD_ROWS, Grid, find_table, text_grids
from vidspan.data.readers.source import Source
from vidspan.data.readers.text import UnknownFormatError, numbered_lines, read_text
from vidspan.data.readers.workbook import workbook_grids

TABLE = "a table"
THUMOS = "THUMOS"
_WORKBOOKS = (".xlsx", ".xlsm")
_ADVICE = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "Save it as .xlsx or CSV."),
    ".boris": "Export the project's aggregated events from BORIS, as TSV, CSV or .xlsx.",
}
LABEL_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".eaf", *_WORKBOOKS, *_ADVICE)

# A title above a table may start with a bracket too.
_JSON = re.compile(r'\s*+(\{\s*+["}]|\[\s*+[\[\]{"])')
_XML = re.compile(r"\s*+<(\?xml|!|ANNOTATION_DOCUMENT)")


@dataclass(frozen=True)
class Format:
    name: str
    read: Callable[[Source], Iterator[Entry]]
    is_export: bool = True
    """Whether it comes from an annotation tool, as opposed to being a list of videos."""


def recognise(path: Path) -> Format:
    suffix = path.suffix.lower()
    if suffix in _ADVICE:
        raise UnknownFormatError(f"{path}: {suffix} files are not read. {_ADVICE[suffix]}")
    if has_video_suffix(path.name) or not path.is_file():
        raise UnknownFormatError(
            f"{path} is not a label file. Give a folder of class folders or a label file."
        )
    if suffix in _WORKBOOKS:
        sheets = [[grid] for grid in workbook_grids(path)]
        found = _with_header(sheets) or _mistyped(sheets)
    else:
        found = _of_text(path, read_text(path))
    if found is None:
        raise UnknownFormatError(
            f"{path} has no header with the columns video,label or video,start,end,label, and is"
            " no list or export of MMAction2, UCF101, Kinetics, THUMOS, BORIS, ELAN, VIA or"
            " Label Studio."
        )
    return found


def _of_text(path: Path, text: str) -> Format | None:
    if not text or text.isspace():
        raise UnknownFormatError(f"{path} is empty.")
    if path.suffix.lower() == ".json" or _JSON.match(text):
        return _of_json(path, text)
    if path.suffix.lower() == ".eaf" or _XML.match(text):
        root = parse_xml(path, text.lstrip())
        is_eaf = root.tag == "ANNOTATION_DOCUMENT"
        return Format("ELAN", partial(elan.read_eaf, root)) if is_eaf else None
    limits.check_limit(path, text.count("\n") - 1, limits.MAX_ROWS, "rows in a label file")
    grids = text_grids(path, text)
    if export := via.find_export(path, text):
        return Format("VIA", partial(via.read_via, text, export))
    return _with_header([grids]) or _without_header(path, text) or _mistyped([grids])


def _of_json(path: Path, text: str) -> Format:
    document = parse_json(path, text)
    if thumos.is_document(document):
        return Format("MultiTHUMOS JSON", partial(thumos.read_document, document))
    if label_studio.is_document(document):
        return Format("Label Studio", partial(label_studio.read_label_studio, document))
    raise UnknownFormatError(
        f"{path} is JSON, but neither a Label Studio export nor MultiTHUMOS's. From VIA, export"
        " CSV; from anything else, make a table of video,label or video,start,end,label."
    )


def _with_header(sheets: Sequence[Sequence[Grid]]) -> Format | None:
    """Each sheet comes as the grids that it may be."""
    if tables := [t for grids in sheets if (t := find_table(grids, boris.is_header))]:
        return Format("BORIS", partial(boris.read_boris, tables))
    if tables := [t for grids in sheets if (t := find_table(grids, kinetics.is_header))]:
        return Format("Kinetics", partial(kinetics.read_kinetics, tables), is_export=False)
    if tables := [t for grids in sheets if (t := likeliest_table(grids))]:
        return Format(TABLE, partial(read_tables, tables), is_export=False)
    return None


def _without_header(path: Path, text: str) -> Format | None:
    head = [line for _, line in islice(numbered_lines(path, text), HEAD_ROWS)]
    if layout := elan_text.find_layout(path, text):
        return Format("ELAN", partial(elan_text.read_tab_delimited, text, layout))
    if thumos.is_class_file(path, head):
        return Format(THUMOS, partial(thumos.read_class_file, text))
    if lists.is_list(head):
        return Format("a list of paths", partial(lists.read_list, text), is_export=False)
    if names := lists.class_index(path, text):
        raise UnknownFormatError(
            f"{path} names {len(names)} classes, but no videos. Give a list of the videos."
        )
    return None


def _mistyped(sheets: Sequence[Sequence[Grid]]) -> Format | None:
    table = mistyped_table([grid for grids in sheets for grid in grids])
    return Format(TABLE, partial(read_tables, [table]), is_export=False) if table else None
