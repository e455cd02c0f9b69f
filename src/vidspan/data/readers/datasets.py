"""What a path given as the data stands for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vidspan.data.readers.entries import Entry, standard_split
from vidspan.data.readers.folders import ClassFolders, scan_class_folders
from vidspan.data.readers.locate import Locator, absolute, videos_below
from vidspan.data.readers.options import ReadOptions
from vidspan.data.readers.recognise import LABEL_SUFFIXES, TABLE, THUMOS, recognise
from vidspan.data.readers.source import Notes, Source, Tiers
from vidspan.data.readers.text import UnknownFormatError
from vidspan.errors import InputError

_FILES_SAMPLED = 20
_SPLIT_IN_NAME = re.compile(r"(?<![a-z])(train|val|valid|validation|test)(?:ing|list)?(?![a-z])")


def read_entries(data: Path, options: ReadOptions) -> Iterator[Entry]:
    if options.videos and not Path(options.videos).is_dir():
        raise InputError(f"--videos: {options.videos} is not a folder.")
    reading = _Reading(options, search=data.is_dir())
    yield from reading.folder(data) if data.is_dir() else reading.file(data)
    reading.notes.say()
    reading.tiers.check_all_found(data)


class _Reading:
    """What the files of one data set share."""

    def __init__(self, options: ReadOptions, *, search: bool) -> None:
        self.notes = Notes()
        self.tiers = Tiers(options.tier)
        self._options = options
        self._search = search
        self._locators: dict[Path, Locator] = {}

    def file(self, path: Path) -> Iterator[Entry]:
        found = recognise(path)
        if found.name != TABLE:
            self.notes.add(f"Read as {found.name}", path.name)
        return found.read(self._source(path))

    def folder(self, root: Path) -> Iterator[Entry]:
        classes = scan_class_folders(root)
        files = _label_files(classes)
        # Exports beside the folders `day1` and `day2` are the labels; a table there may be a list
        # of sources. One folder of videos beside any label file is no class.
        if files and (
            self._options.videos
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
            self.notes.add("--videos has no effect on class folders", root)
        for reason, paths in classes.left_out.items():
            self.notes.add(f"Left out, {reason}", paths[0], len(paths))
        yield from classes.entries

    def _files(self, root: Path, files: Sequence[Path]) -> Iterator[Entry]:
        named_splits = any(_split_in_name(path) == "train" for path in files)
        first_files: dict[Path, Path] = {}
        for path in files:
            try:
                found = recognise(path)
                # An export's name is its observation's, where "test" means something else.
                split = _split_in_name(path) if named_splits and not found.is_export else None
                folders = map(standard_split, path.relative_to(root).parts[:-1])
                split = next(filter(None, folders), split)
                videos = set()
                for entry in found.read(self._source(path)):
                    videos.add(entry.path)
                    yield replace(entry, split=split) if split and not entry.split else entry
            except UnknownFormatError as error:
                self.notes.add("Left out, with no labels in a known format", error)
                continue
            self.notes.add(f"Read as {found.name}", path.name)
            for video in sorted(videos) if found.name != THUMOS else ():
                if first_files.setdefault(video, path) != path:
                    example = f"{first_files[video].name} and {path.name} on {video.name}"
                    self.notes.add("Several files on one video are added together", example)

    def _source(self, path: Path) -> Source:
        given = self._options.videos
        base = absolute(Path(given or path.parent))
        if base not in self._locators:
            self._locators[base] = Locator(base, search=self._search, given=bool(given))
        return Source(path, self._options, self._locators[base], self.tiers, self.notes)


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
        return recognise(path).is_export
    except (InputError, OSError):
        return False


def _split_in_name(path: Path) -> str | None:
    names = {standard_split(name) for name in _SPLIT_IN_NAME.findall(path.stem.lower())}
    return names.pop() if len(names) == 1 else None
