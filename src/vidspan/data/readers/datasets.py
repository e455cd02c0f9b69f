"""What a path given as the data stands for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vidspan.data.readers.column_option import FIXED_FRAMES, ColumnOption, parse_columns
from vidspan.data.readers.entries import Entry, standard_split
from vidspan.data.readers.folders import ClassFolders, scan_class_folders
from vidspan.data.readers.formats import deepethogram
from vidspan.data.readers.frames import FrameClock
from vidspan.data.readers.label_file import LABEL_SUFFIXES, Reader
from vidspan.data.readers.locate import Locator, absolute, videos_below
from vidspan.data.readers.notes import Notes
from vidspan.data.readers.options import ReadOptions
from vidspan.data.readers.recognise import TABLE, THUMOS, Format, recognise
from vidspan.data.readers.source import Source, Tiers
from vidspan.data.readers.text import UnknownFormatError
from vidspan.errors import InputError

_FILES_SAMPLED = 20
_UNKNOWN = "Left out, with no labels in a known format"
_SPLIT_IN_NAME = re.compile(r"(?<![a-z])(train|val|valid|validation|test)(?:ing|list)?(?![a-z])")


def read_entries(data: Path, options: ReadOptions) -> Iterator[Entry]:
    if options.videos and not Path(options.videos).is_dir():
        raise InputError(f"--videos: {options.videos} is not a folder.")
    reading = _Reading(options, search=data.is_dir())
    yield from reading.folder(data) if data.is_dir() else reading.file(data)
    reading.finish(data)


class _Reading:
    """What the files of one data set share."""

    def __init__(self, options: ReadOptions, *, search: bool) -> None:
        self._options = options
        self._search = search
        self._notes = Notes()
        self._tiers = Tiers(options.tier)
        self._columns = parse_columns(options.columns)
        fixed = self._columns.unit == FIXED_FRAMES
        self._frames = FrameClock(options.label_fps, self._notes, fixed=fixed)
        self._locators: dict[Path, Locator] = {}
        self._has_columns = False

    def file(self, path: Path) -> Iterator[Entry]:
        found, read = recognise(path, self._columns)
        self._note_format(found, path)
        return read(self._source(path))

    def folder(self, root: Path) -> Iterator[Entry]:
        classes = scan_class_folders(root)
        files = _label_files(classes)
        if recordings := deepethogram.find_recordings(root, files):
            self._notes.add("Read as a DeepEthogram project", root)
            self._has_columns = True
            yield from deepethogram.read_project(root, recordings, self._source)
            return
        # Exports beside the folders `day1` and `day2` are the labels; a table there may be a list
        # of sources. One folder of videos beside any label file is no class.
        if files and (
            self._options.videos
            or self._options.columns
            or len({entry.label for entry in classes.entries}) < 2
            or any(map(_is_export, files[:_FILES_SAMPLED]))
        ):
            has_labels = False
            for entry in self._files(root, files):
                has_labels = True
                yield entry
            if has_labels or self._options.tier:
                return
        if self._options.videos:
            self._notes.add("--videos has no effect on class folders", root)
        for reason, paths in classes.left_out.items():
            self._notes.add(f"Left out, {reason}", paths[0], len(paths))
        yield from classes.entries

    def finish(self, data: Path) -> None:
        self._frames.check_any_readable()
        if self._options.columns and not self._has_columns:
            self._notes.add("--columns has no effect, since no table or list was read", data)
        if self._options.label_fps and not self._frames.used:
            self._notes.add(
                "--label-fps has no effect, since no labels were read as frames (for a table's"
                " times that are frames, add --columns unit=frames)",
                data,
            )
        self._notes.say()
        self._tiers.check_all_found(data)

    def _files(self, root: Path, files: Sequence[Path]) -> Iterator[Entry]:
        named_splits = any(_split_in_name(path) == "train" for path in files)
        first_files: dict[Path, Path] = {}
        labelled_by_others: set[Path] = set()
        for path, found, read in self._recognised(files):
            # An export's name is its observation's, where "test" means something else.
            split = _split_in_name(path) if named_splits and not found.is_export else None
            folders = map(standard_split, path.relative_to(root).parts[:-1])
            split = next(filter(None, folders), split)
            videos = set()
            try:
                entries = read(self._source(path))
                if found.is_original and labelled_by_others:
                    entries = iter(held := list(entries))
                    if any(entry.path in labelled_by_others for entry in held):
                        self._notes.add("Left out, since other files label its videos", path)
                        continue
                for entry in entries:
                    videos.add(entry.path)
                    yield replace(entry, split=split) if split and not entry.split else entry
            except InputError as error:
                # A project may hold unfinished observations beside the exports of finished ones.
                if isinstance(error, UnknownFormatError):
                    self._notes.add(_UNKNOWN, error)
                elif found.is_original and labelled_by_others:
                    self._notes.add("Left out, beside other label files", error)
                else:
                    raise
                continue
            self._note_format(found, path)
            if not found.is_original:
                labelled_by_others |= videos
            for video in sorted(videos) if found.name != THUMOS else ():
                if first_files.setdefault(video, path) != path:
                    example = f"{first_files[video].name} and {path.name} on {video.name}"
                    self._notes.add("Several files on one video are added together", example)

    def _recognised(self, files: Sequence[Path]) -> Iterator[tuple[Path, Format, Reader]]:
        """In order, but with the originals last."""
        originals = []
        for path in files:
            try:
                found, read = recognise(path, self._columns)
            except UnknownFormatError as error:
                self._notes.add(_UNKNOWN, error)
                continue
            if found.is_original:
                originals.append((path, found, read))
            else:
                yield path, found, read
        yield from originals

    def _note_format(self, found: Format, path: Path) -> None:
        self._has_columns |= found.has_columns
        if found.name != TABLE or self._search:
            self._notes.add(f"Read as {found.name}", path.name)

    def _source(self, path: Path) -> Source:
        given = self._options.videos
        base = absolute(Path(given or path.parent))
        if base not in self._locators:
            self._locators[base] = Locator(base, search=self._search, given=bool(given))
        locator = self._locators[base]
        return Source(
            path, self._options, locator, self._tiers, self._notes, self._columns, self._frames
        )


def _label_files(classes: ClassFolders) -> list[Path]:
    """Those at any depth that are named like label files, the least deep first."""
    others: list[Path] = []
    for path in (path for paths in classes.left_out.values() for path in paths):
        if path.is_dir():
            videos_below(path, others)
        else:
            others.append(path)
    # A spreadsheet keeps a `~$` file beside each workbook that it has open.
    files = [p for p in others if p.suffix.lower() in LABEL_SUFFIXES and p.name[:2] != "~$"]
    return sorted(files, key=lambda path: (len(path.parts), path.parts))


def _is_export(path: Path) -> bool:
    try:
        return recognise(path, ColumnOption())[0].is_export
    except (InputError, OSError):
        return False


def _split_in_name(path: Path) -> str | None:
    names = {standard_split(name) for name in _SPLIT_IN_NAME.findall(path.stem.lower())}
    return names.pop() if len(names) == 1 else None
