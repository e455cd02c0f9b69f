"""A label file as every format sees it: its content, its videos and the user's options."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from vidspan.errors import InputError
from vidspan.labels.labelled import Stretch
from vidspan.labels.model import Fault
from vidspan.labels.readers import limits
from vidspan.labels.readers.documents import parse_json, parse_xml
from vidspan.labels.readers.entries import UNSCORED, Entry, FileLabels
from vidspan.labels.readers.locate import has_video_suffix
from vidspan.labels.readers.reading import Reading
from vidspan.labels.readers.sheets import HEAD_ROWS, Grid, Table, find_table, text_grids
from vidspan.labels.readers.text import PartError, UnknownFormatError, numbered_lines, read_text
from vidspan.labels.readers.workbook import workbook_grids
from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoError, VideoInfo

_WORKBOOKS = (".xlsx", ".xlsm")
_JSON_SUFFIXES = (".json", ".boris")
_OTHER_SHEETS = (".xls", ".ods", ".numbers")
_ADVICE = {**dict.fromkeys(_OTHER_SHEETS, "Save it as .xlsx or CSV."), ".gz": "Unpack it."}
_LABELS_SUFFIX = re.compile(r"[ _.-](labels?|events|annotations?)$", re.IGNORECASE)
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
        self._find_in_folder = reading.locator(
            reading.root / path.name if reading.root else path
        ).find
        self.info_of = partial(info_of, video_fps=self.options.video_fps)
        self.seconds_of = partial(seconds_of, video_fps=self.options.video_fps)
        self.ethogram: list[str] = []
        self.listed: dict[str, list[str]] = {}
        self.faults: list[str] = []
        """A format fills these three, as `FileLabels` describes them."""
        if isinstance(source, Grid):
            self.sheets = [[source]]
        else:
            self._parse(path, suffix_of(path))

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

    def own_video(self, sheet: str | None = None) -> Path:
        """The video that the file, or one of its several sheets, is named after."""
        stem = sheet or self.path.stem
        names = _LABELS_SUFFIX.sub("", stem) or stem, stem
        near = self.find_video(self.name, *names)
        # As with `groundTruth/` and `videos/`, it may be in a folder beside this file's.
        return near if near.exists() else self._find_in_folder(self.name, *names)

    @contextmanager
    def or_left_out(self) -> Iterator[None]:
        """Around the reading of one row or observation, whose fault must not stop the rest."""
        try:
            yield
        except PartError as error:
            self.faults.append(str(error))

    def collect(self, entries: Iterable[Entry]) -> FileLabels:
        kept = []
        for count, entry in enumerate(entries, 1):
            limits.check_limit(entry.origin, count, limits.MAX_ROWS, "rows of labels")
            start, end = entry.stretch or (0, 0)
            if max(abs(start), 0 if entry.is_mark else abs(end)) >= limits.MAX_SECONDS:
                self.faults.append(f"{entry.origin}: {start:g} to {end:g} s is no time in a video.")
            elif end >= start:
                kept.append(entry)
            else:
                self.faults.append(
                    f"{entry.origin}: the segment from {start:g} to {end:g} s is reversed. Its end"
                    " must come after its start."
                )
                if entry.is_mark:
                    raise InputError(self.faults[-1])
                kept.append(left_out(entry, (end, start)))
        faults = [fault_of(self.path, text) for text in self.faults]
        return FileLabels(self.path, kept, self.ethogram, self.listed, faults, self.name)


def left_out(entry: Entry, stretch: Stretch) -> Entry:
    """The time of a row that is left out is no background."""
    reason = "The time of a row that is left out is not used to train or evaluate"
    return replace(entry, label=UNSCORED, stretch=stretch, columns=(), uncoded=reason)


def fault_of(path: Path, message: str) -> Fault:
    origin, colon, problem = message.partition(": ")
    return Fault(path, origin if colon else path.name, (problem or origin).rstrip("."))


def suffix_of(path: Path) -> str:
    return ".boris" if path.name.lower().endswith(".boris.gz") else path.suffix.lower()


def info_of(video: Path, video_fps: float | None) -> VideoInfo | None:
    """What a video holds, if it is here and readable. The checks name it if not."""
    try:
        return FrameCache().info(video, video_fps)
    except (VideoError, OSError):
        return None


def seconds_of(video: Path, video_fps: float | None) -> float | None:
    return info.seconds if (info := info_of(video, video_fps)) else None
