"""A label file's content, parsed as far as is needed to tell its format."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from vidspan.data.readers import limits
from vidspan.data.readers.column_option import ColumnOption
from vidspan.data.readers.documents import parse_json, parse_xml
from vidspan.data.readers.entries import Entry
from vidspan.data.readers.locate import has_video_suffix
from vidspan.data.readers.sheets import HEAD_ROWS, Grid, Table, find_table, text_grids
from vidspan.data.readers.source import Source
from vidspan.data.readers.text import UnknownFormatError, numbered_lines, read_text
from vidspan.data.readers.workbook import workbook_grids

Reader = Callable[[Source], Iterator[Entry]]

_WORKBOOKS = (".xlsx", ".xlsm")
_JSON_SUFFIXES = (".json", ".boris")
_OTHER_SHEETS = (".xls", ".ods", ".numbers")
_ADVICE = {**dict.fromkeys(_OTHER_SHEETS, "Save it as .xlsx or CSV."), ".gz": "Unpack it."}
LABEL_SUFFIXES = (".csv", ".tsv", ".txt", ".eaf", *_JSON_SUFFIXES, *_WORKBOOKS, *_OTHER_SHEETS)

# A title above a table may start with a bracket too.
_JSON = re.compile(r'\s*+(\{\s*+["}]|\[\s*+[\[\]{"])')
_XML = re.compile(r"\s*+<(\?xml|!|ANNOTATION_DOCUMENT)")


@dataclass(frozen=True)
class LabelFile:
    """What a kind of file lacks is empty, so that any format can look at any file."""

    path: Path
    columns: ColumnOption
    text: str = ""
    """Only of a file that is neither JSON nor XML."""
    sheets: Sequence[Sequence[Grid]] = ()
    """Each sheet as the grids that it may be. Text is one sheet."""
    json: Any = None
    xml: Element | None = None

    @cached_property
    def head(self) -> list[str]:
        """The first lines that are neither empty nor comments."""
        return [line for _, line in islice(numbered_lines(self.path, self.text), HEAD_ROWS)]

    def tables(self, is_header: Callable[[set[str]], bool]) -> list[Table]:
        """One for each sheet that has such a header."""
        return [table for grids in self.sheets if (table := find_table(grids, is_header))]


def open_label_file(path: Path, columns: ColumnOption) -> LabelFile:
    suffix = path.suffix.lower()
    if suffix in _ADVICE:
        raise UnknownFormatError(f"{path}: {suffix} files are not read. {_ADVICE[suffix]}")
    if has_video_suffix(path.name) or not path.is_file():
        raise UnknownFormatError(
            f"{path} is not a label file. Give a folder of class folders or a label file."
        )
    if suffix in _WORKBOOKS:
        return LabelFile(path, columns, sheets=[[grid] for grid in workbook_grids(path)])
    text = read_text(path)
    if not text or text.isspace():
        raise UnknownFormatError(f"{path} is empty.")
    if suffix in _JSON_SUFFIXES or _JSON.match(text):
        return LabelFile(path, columns, json=parse_json(path, text))
    if suffix == ".eaf" or _XML.match(text):
        return LabelFile(path, columns, xml=parse_xml(path, text.lstrip()))
    limits.check_limit(path, text.count("\n") - 1, limits.MAX_ROWS, "rows in a label file")
    return LabelFile(path, columns, text, [text_grids(path, text)])
