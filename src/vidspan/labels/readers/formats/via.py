"""The VGG Image Annotator (VIA 3): its two CSV exports."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pydantic import BaseModel, FiniteFloat

from vidspan.errors import InputError
from vidspan.labels.readers.documents import parse_json, shaped
from vidspan.labels.readers.entries import Entry
from vidspan.labels.readers.formats.controls import Controls
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.locate import url_path
from vidspan.labels.readers.sheets import Table, find_table, text_grids
from vidspan.labels.readers.text import PartError
from vidspan.labels.readers.times import TimeParser

_COMMENT = re.compile(r"# CSV_HEADER *= *|^#.*", re.MULTILINE)
_ATTRIBUTES = re.compile(r"^# ATTRIBUTE = (.*)", re.MULTILINE)
_TEXT_TYPE = 1
_PLACEHOLDER = "_DEFAULT"


class _Attribute(BaseModel):
    aname: str
    type: int = _TEXT_TYPE
    options: dict[str, str] = {}


def find(file: LabelFile) -> Iterator[Entry] | None:
    if not re.search("metadata.id", file.text[:100_000], re.IGNORECASE):
        return None
    # The comments hold JSON that is not quoted as CSV. Emptying them keeps the rows' numbers.
    text = _COMMENT.sub("", file.text)
    if '"{\\"' in text:
        text = text.replace('\\"', '""')
    table = find_table(text_grids(file.path, text), _is_header)
    return _read(table, file) if table else None


def _is_header(keys: set[str]) -> bool:
    times = "temporalcoordinates" in keys or {"temporalsegmentstart", "temporalsegmentend"} <= keys
    return times and {"metadataid", "filelist", "metadata"} <= keys


def _read(table: Table, file: LabelFile) -> Iterator[Entry]:
    attributes = {}
    if found := _ATTRIBUTES.search(file.text):
        where = f"{file.name}, the ATTRIBUTE line"
        attributes = shaped(dict[str, _Attribute], parse_json(where, found[1]), where)
    is_resaved = '"# ATTRIBUTE = ' in file.text
    controls = Controls(file, "attribute")
    for where, row in table.records(file.faults):
        if row.get("spatialcoordinates", "").strip("[] "):
            file.note("Left out, a region of the picture", where)
            continue
        with file.or_left_out():
            paths = [file.find_video(where, url_path(n), moved=True) for n in _files(row, where)]
            times, labels = _times(row, where), [*_labels(row["metadata"], attributes, where)]
            stretch = (times[0], times[-1]) if times else None
            for path in paths:
                controls.add_video(path, where)
            for name, label in labels:
                if label == _PLACEHOLDER:
                    file.note(f"Left out, VIA's placeholder {_PLACEHOLDER}", where)
                    continue
                if is_resaved and re.fullmatch(r"[\d,]+", label):
                    raise InputError(
                        f"{where}: {label!r} may number the options of an attribute, whose names"
                        " were lost when a spreadsheet saved the file. Export it again from VIA."
                    )
                for path in paths:
                    entry = Entry(
                        path, where, label, stretch, bool(times), is_point=len(times) == 1
                    )
                    controls.add(name, entry)
    yield from controls.chosen()


def _files(row: dict[str, str], where: str) -> list[str]:
    cell = row["filelist"]
    if not re.match(r'\[\s*"', cell):
        return [cell]
    return shaped(list[str], parse_json(f"{where}: file_list", cell), where)


def _times(row: dict[str, str], where: str) -> list[float]:
    if "temporalcoordinates" in row:
        times = parse_json(f"{where}: temporal_coordinates", row["temporalcoordinates"] or "[]")
        return shaped(list[FiniteFloat], times, where)
    cells = row["temporalsegmentstart"], row["temporalsegmentend"]
    return [TimeParser(cells).seconds(cell, where) for cell in cells]


def _labels(cell: str, attributes: dict[str, _Attribute], where: str) -> Iterator[tuple[str, str]]:
    """Each attribute's name with each of its values."""
    values = shaped(dict[str, str | int], parse_json(f"{where}: metadata", cell), where)
    for key, value in values.items():
        attribute = attributes.get(key) or _Attribute(aname=key)
        if not (text := str(value).strip()):
            continue
        if attribute.type == _TEXT_TYPE:
            yield attribute.aname, text
            continue
        for option in text.split(","):
            if option not in attribute.options and option != _PLACEHOLDER:
                raise PartError(f"{where}: {attribute.aname!r} has no option {option!r}.")
            yield attribute.aname, attribute.options.get(option, option).strip()
