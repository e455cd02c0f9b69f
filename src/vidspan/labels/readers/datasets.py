"""What a path given as the data stands for: a label file, a folder of them, or class folders."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vidspan.errors import InputError
from vidspan.labels.readers.class_folders import ClassFolders, scan_class_folders
from vidspan.labels.readers.entries import FileLabels, standard_split
from vidspan.labels.readers.formats import FORMATS, TABLE, Format, deepethogram, recognise
from vidspan.labels.readers.label_file import USUAL_SUFFIXES, LabelFile, fault_of, suffix_of
from vidspan.labels.readers.locate import videos_below
from vidspan.labels.readers.named_tables import named_tables
from vidspan.labels.readers.options import ColumnOption
from vidspan.labels.readers.reading import Reading
from vidspan.labels.readers.sheets import Grid
from vidspan.labels.readers.text import PartError, UnknownFormatError

_FILES_SAMPLED = 20
_UNKNOWN = "Left out, with no labels in a known format"
_SPLIT_IN_NAME = re.compile(r"(?<![a-z])(train|val|valid|validation|test)(?:ing|list)?(?![a-z])")


def read_files(data: Path | Grid, reading: Reading) -> Iterator[FileLabels]:
    if isinstance(data, Path) and data.is_dir():
        reading.root = data
        yield from _read_folder(data, reading)
    else:
        reading.root = None
        found, entries = recognise(file := _open(data, reading))
        _note_format(found, file.path, reading)
        yield file.collect(entries)


def _open(source: Path | Grid, reading: Reading) -> LabelFile:
    file = LabelFile(source, reading)
    if reading.several and file.columns.names and not named_tables(file):
        reading.note("--columns is not used for a file that lacks those columns", file.name)
        file.columns = ColumnOption()
    return file


def _read_folder(root: Path, reading: Reading) -> Iterator[FileLabels]:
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
        found = list(_read_files(root, files, reading))
        if reading.options.tier or any(each.entries or each.faults for each in found):
            yield from found
            return
    if reading.options.videos:
        reading.note("--videos has no effect on class folders", root)
    for reason, paths in classes.left_out.items():
        reading.note(f"Left out, {reason}", *paths)
    yield FileLabels(root, classes.entries, name=root.name)


def _read_files(root: Path, paths: Sequence[Path], reading: Reading) -> Iterator[FileLabels]:
    """In order, but with the originals last. A file with a fault does not stop the others."""
    named_splits = any(_split_in_name(path) == "train" for path in paths)
    pending = [(path, False) for path in paths]
    labelled_by_others: set[Path] = set()
    for path, is_last in pending:
        try:
            found, entries = recognise(file := _open(path, reading))
            if found.is_original and not is_last:
                pending.append((path, True))
                continue
            labels = file.collect(entries)
        except UnknownFormatError as error:
            reading.note(_UNKNOWN, error)
            continue
        except PartError as error:
            yield FileLabels(path, [], faults=[fault_of(path, str(error))])
            continue
        videos = {entry.path for entry in labels.entries}
        if found.is_original and videos & labelled_by_others:
            reading.note("Left out, since other files label its videos", path)
            continue
        labelled_by_others |= set() if found.is_original else videos
        _note_format(found, path, reading)
        # An export's name is its observation's, where "test" means something else.
        split = _split_in_name(path) if named_splits and not found.is_export else None
        folders = map(standard_split, path.relative_to(root).parts[:-1])
        if split := next(filter(None, folders), split):
            labels.entries = [replace(e, split=e.split or split) for e in labels.entries]
        yield labels


def _note_format(found: Format, path: Path, reading: Reading) -> None:
    reading.used_columns |= found.has_columns
    if found.name != TABLE or reading.root:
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
    files = [p for p in others if suffix_of(p) in suffixes and p.name[:2] != "~$"]
    return sorted(files, key=lambda path: (len(path.parts), path.parts))


def _is_export(path: Path, reading: Reading) -> bool:
    try:
        return recognise(LabelFile(path, reading))[0].is_export
    except (InputError, OSError):
        return False


def _split_in_name(path: Path) -> str | None:
    names = {standard_split(name) for name in _SPLIT_IN_NAME.findall(path.stem.lower())}
    return names.pop() if len(names) == 1 else None
