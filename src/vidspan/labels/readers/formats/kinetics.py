"""Kinetics CSV: each row names a clip by its YouTube video and the seconds that it was cut at."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vidspan.labels.readers.entries import Entry, split_name
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.sheets import Table
from vidspan.labels.readers.text import PartError
from vidspan.labels.readers.times import TimeParser

_SLACK_SECONDS = 2.0


def find(file: LabelFile) -> Iterator[Entry] | None:
    tables = file.tables({"youtubeid", "timestart", "timeend"}.issubset)
    return _read(tables, file) if tables else None


def _read(tables: Sequence[Table], file: LabelFile) -> Iterator[Entry]:
    for where, row in (record for table in tables for record in table.records(file.faults)):
        with file.or_left_out():
            yield _entry(where, row, file)


def _entry(where: str, row: dict[str, str], file: LabelFile) -> Entry:
    parser = TimeParser(())
    video, label, split = row["youtubeid"], row.get("label", ""), row.get("split", "")
    if not video:
        raise PartError(f"{where}: the youtube_id is empty.")
    start, end = (round(parser.seconds(row[key], where)) for key in ("timestart", "timeend"))
    # Download scripts differ in the file's name, and in the folder that they put it in.
    folders = dict.fromkeys(("", label, label.replace(" ", "_"), split))
    names = tuple(
        f"{folder}/{stem}" if folder else stem
        for stem in (f"{video}_{start:06d}_{end:06d}", video)
        for folder in folders
    )
    path = file.find_video(where, *names)
    if path.stem == video and (file.seconds_of(path) or 0) > end - start + _SLACK_SECONDS:
        raise PartError(
            f"{where}: {path} is the uncut video. Cut it to {start} to {end} s, or list it in"
            " a table of video,start,end,label, with a [scored] row for the same time."
        )
    return Entry(path, where, label or None, split=split_name(split), group=video)
