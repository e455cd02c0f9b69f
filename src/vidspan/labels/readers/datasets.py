"""What a path given as the data stands for: a label file, a folder of them, or class folders."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vidspan.errors import InputError
from vidspan.labels.readers.class_folders import ClassFolders, scan_class_folders
from vidspan.labels.readers.column_option import ColumnOption
from vidspan.labels.readers.entries import Entry, standard_split
from vidspan.labels.readers.formats import FORMATS, TABLE, THUMOS, Format, deepethogram, recognise
from vidspan.labels.readers.label_file import USUAL_SUFFIXES, LabelFile
from vidspan.labels.readers.locate import videos_below
from vidspan.labels.readers.named_tables import named_tables
from vidspan.labels.readers.reading import Reading
from vidspan.labels.readers.sheets import Grid
from vidspan.labels.readers.text import UnknownFormatError

_FILES_SAMPLED = 20
_UNKNOWN = "Left out, with no labels in a known format"
_SPLIT_IN_NAME = re.compile(r"(?<![a-z])(train|val|valid|validation|test)(?:ing|list)?(?![a-z])")


def read_entries(data: Path | Grid, reading: Reading) -> Iterator[Entry]:
    if isinstance(data, Path) and data.is_dir():
        reading.search = True
        yield from _read_folder(data, reading)
    else:
        reading.search = False
        found, entries = recognise(file := _open(data, reading))
        _note_format(found, file.path, reading)
        yield from entries


def _open(source: Path | Grid, reading: Reading) -> LabelFile:
    file = LabelFile(source, reading)
    if reading.several and file.columns.names and not named_tables(file):
        reading.note("--columns is not used for a file that lacks those columns", file.name)
        file.columns = ColumnOption()
    return file


def _read_folder(root: Path, reading: Reading) -> Iterator[Entry]:
    classes = scan_class_folders(root)
    files = _label_files(classes)
    if recordings := deepethogram.find_recordings(root, files):
        reading.note("Read as a DeepEthogram project", root)
        reading.used_columns = True
        yield from deepethogram.read_project(root, recordings, reading)
        return
    # Exports beside the folders `day1` and `day2` are the labels; a table there may be a list
    # of sources. One folder of videos beside any label file is no class.
    if files and (
        reading.options.videos
        or reading.options.columns
        or len({entry.label for entry in classes.entries}) < 2
        or any(_is_export(path, reading) for path in files[:_FILES_SAMPLED])
    ):
        has_labels = False
        for entry in _read_files(root, files, reading):
            has_labels = True
            yield entry
        if has_labels or reading.options.tier:
            return
    if reading.options.videos:
        reading.note("--videos has no effect on class folders", root)
    for reason, paths in classes.left_out.items():
        reading.note(f"Left out, {reason}", paths[0], len(paths))
    yield from classes.entries


def _read_files(root: Path, files: Sequence[Path], reading: Reading) -> Iterator[Entry]:
    named_splits = any(_split_in_name(path) == "train" for path in files)
    first_files: dict[Path, Path] = {}
    labelled_by_others: set[Path] = set()
    for path, found, entries in _recognised(files, reading):
        # An export's name is its observation's, where "test" means something else.
        split = _split_in_name(path) if named_splits and not found.is_export else None
        folders = map(standard_split, path.relative_to(root).parts[:-1])
        split = next(filter(None, folders), split)
        videos = set()
        try:
            if found.is_original and labelled_by_others:
                entries = iter(held := list(entries))
                if any(entry.path in labelled_by_others for entry in held):
                    reading.note("Left out, since other files label its videos", path)
                    continue
            for entry in entries:
                videos.add(entry.path)
                yield replace(entry, split=split) if split and not entry.split else entry
        except InputError as error:
            # A project may hold unfinished observations beside the exports of finished ones.
            if isinstance(error, UnknownFormatError):
                reading.note(_UNKNOWN, error)
            elif found.is_original and labelled_by_others:
                reading.note("Left out, beside other label files", error)
            else:
                raise
            continue
        _note_format(found, path, reading)
        if not found.is_original:
            labelled_by_others |= videos
        for video in sorted(videos) if found.name != THUMOS else ():
            if first_files.setdefault(video, path) != path:
                example = f"{first_files[video].name} and {path.name} on {video.name}"
                reading.note("Several files on one video are added together", example)


def _recognised(
    files: Sequence[Path], reading: Reading
) -> Iterator[tuple[Path, Format, Iterator[Entry]]]:
    """In order, but with the originals last."""
    originals = []
    for path in files:
        try:
            found, entries = recognise(_open(path, reading))
        except UnknownFormatError as error:
            reading.note(_UNKNOWN, error)
            continue
        if found.is_original:
            originals.append((path, found, entries))
        else:
            yield path, found, entries
    yield from originals


def _note_format(found: Format, path: Path, reading: Reading) -> None:
    reading.used_columns |= found.has_columns
    if found.name != TABLE or reading.search:
        reading.note(f"Read as {found.name}", path.name)


def _label_files(classes: ClassFolders) -> list[Path]:
    """Those at any depth that are named like label files, the least deep first."""
    others: list[Path] = []
    for path in (path for paths in classes.left_out.values() for path in paths):
        if path.is_dir():
            videos_below(path, others)
        else:
            others.append(path)
    suffixes = {*USUAL_SUFFIXES, *(each.suffix for each in FORMATS)}
    # A spreadsheet keeps a `~$` file beside each workbook that it has open.
    files = [p for p in others if p.suffix.lower() in suffixes and p.name[:2] != "~$"]
    return sorted(files, key=lambda path: (len(path.parts), path.parts))


def _is_export(path: Path, reading: Reading) -> bool:
    try:
        return recognise(LabelFile(path, reading))[0].is_export
    except (InputError, OSError):
        return False


def _split_in_name(path: Path) -> str | None:
    names = {standard_split(name) for name in _SPLIT_IN_NAME.findall(path.stem.lower())}
    return names.pop() if len(names) == 1 else None
