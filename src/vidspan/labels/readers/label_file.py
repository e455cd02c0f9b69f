"""A label file as every format sees it: its content, its videos and the user's options."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from vidspan.labels.labelled import Stretch
from vidspan.labels.readers import limits
from vidspan.labels.readers.documents import parse_json, parse_xml
from vidspan.labels.readers.locate import has_video_suffix
from vidspan.labels.readers.reading import Reading
from vidspan.labels.readers.sheets import HEAD_ROWS, Grid, Table, find_table, text_grids
from vidspan.labels.readers.text import UnknownFormatError, numbered_lines, read_text
from vidspan.labels.readers.workbook import workbook_grids
from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoError, VideoInfo

_WORKBOOKS = (".xlsx", ".xlsm")
_JSON_SUFFIXES = (".json", ".boris")
_OTHER_SHEETS = (".xls", ".ods", ".numbers")
_ADVICE = {**dict.fromkeys(_OTHER_SHEETS, "Save it as .xlsx or CSV."), ".gz": "Unpack it."}
USUAL_SUFFIXES = (".csv", ".tsv", ".txt", ".json", *_WORKBOOKS, *_OTHER_SHEETS)

# A title above a table may start with a bracket too.
_JSON = re.compile(r'\s*+(\{\s*+["}]|\[\s*+[\[\]{"])')
_XML = re.compile(r"\s*+<(\?xml|!|ANNOTATION_DOCUMENT)")


class LabelFile:
    """What a kind of file lacks is empty, so that any format can look at any file."""

    text = ""
    """Only of a file that is neither JSON nor XML."""
    sheets: Sequence[Sequence[Grid]] = ()
    """Each sheet as the grids that it may be. Text is one sheet."""
    json: Any = None
    xml: Element | None = None

    def __init__(self, source: Path | Grid, reading: Reading) -> None:
        path = source.path if isinstance(source, Grid) else source
        self.path, self.name = path, path.name
        self.options, self.columns, self.frames = reading.options, reading.columns, reading.frames
        self.note, self.choose_tiers = reading.note, partial(reading.choose_tiers, path)
        self.find_video = reading.locator(path).find
        if isinstance(source, Grid):
            self.sheets = [[source]]
        else:
            self._parse(path, path.suffix.lower())

    def _parse(self, path: Path, suffix: str) -> None:
        if suffix in _ADVICE:
            raise UnknownFormatError(f"{path}: {suffix} files are not read. {_ADVICE[suffix]}")
        if has_video_suffix(path.name) or not path.is_file():
            raise UnknownFormatError(
                f"{path} is not a label file. Give a folder of class folders or a label file."
            )
        if suffix in _WORKBOOKS:
            self.sheets = [[grid] for grid in workbook_grids(path)]
        elif not (text := read_text(path)) or text.isspace():
            raise UnknownFormatError(f"{path} is empty.")
        elif suffix in _JSON_SUFFIXES or _JSON.match(text):
            self.json = parse_json(path, text)
        elif suffix == ".eaf" or _XML.match(text):
            self.xml = parse_xml(path, text.lstrip())
        else:
            limits.check_limit(path, text.count("\n") - 1, limits.MAX_ROWS, "rows in a label file")
            self.text, self.sheets = text, [text_grids(path, text)]

    @cached_property
    def head(self) -> list[str]:
        """The first lines that are neither empty nor comments."""
        return [line for _, line in islice(numbered_lines(self.path, self.text), HEAD_ROWS)]

    def tables(self, is_header: Callable[[set[str]], bool]) -> list[Table]:
        """One for each sheet that has such a header."""
        return [table for grids in self.sheets if (table := find_table(grids, is_header))]

    def around(self, seconds: float) -> Stretch:
        """The segment that stands for a point event."""
        half = self.options.point_seconds / 2
        return round(max(seconds - half, min(seconds, 0.0)), 9), round(seconds + half, 9)


def info_of(video: Path) -> VideoInfo | None:
    """What a video holds, if it is here and readable. The checks name it if not."""
    try:
        return FrameCache().info(video)
    except (VideoError, OSError):
        return None


def seconds_of(video: Path) -> float | None:
    return info.seconds if (info := info_of(video)) else None
