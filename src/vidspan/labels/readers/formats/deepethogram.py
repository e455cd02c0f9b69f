"""A DeepEthogram project: in DATA, a folder for each recording, with its video and labels."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from vidspan.errors import InputError
from vidspan.labels.readers.class_folders import visible
from vidspan.labels.readers.documents import Items, shaped
from vidspan.labels.readers.entries import FileLabels, standard_split
from vidspan.labels.readers.formats.per_frame import FrameColumns, find_layouts, read_layout
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.options import ReadOptions
from vidspan.labels.readers.reading import Reading
from vidspan.labels.readers.text import read_text
from vidspan.video.names import is_video

# DeepEthogram tells its files by these words. Its `_predictions.csv` are no labels.
_LABELS = re.compile("label|score", re.IGNORECASE)
_NOT_THE_VIDEO = re.compile("flow|label|output|score", re.IGNORECASE)


class _Splits(BaseModel):
    train: Items[str] = []
    val: Items[str] = []
    test: Items[str] = []


def find_recordings(root: Path, files: Sequence[Path]) -> dict[Path, Path]:
    """Each recording's label file, if `root` is a project, its DATA or one recording."""
    data = root / "DATA" if (root / "DATA").is_dir() else root
    found = defaultdict(list)
    for path in files:
        is_placed = data in (path.parent, path.parent.parent)
        is_labels = _LABELS.search(path.stem) and not path.stem.endswith("_predictions")
        if is_placed and is_labels and path.suffix.lower() == ".csv":
            found[path.parent].append(path)
    if len(found) > 1:
        found.pop(data, None)
    if not found or any(len(paths) > 1 or standard_split(f.name) for f, paths in found.items()):
        return {}
    recordings = {folder: paths[0] for folder, paths in found.items()}
    folder, first = next(iter(recordings.items()))
    try:
        layout = _layout(LabelFile(first, Reading(ReadOptions())))
    except InputError:
        return {}
    return recordings if layout and (folder != data or len(_videos(folder)) == 1) else {}


def read_project(
    root: Path, recordings: dict[Path, Path], reading: Reading
) -> Iterator[FileLabels]:
    data = next(iter(recordings)).parent
    splits = {} if root in recordings else _splits(data / "split.yaml")
    for folder, path in recordings.items():
        file = LabelFile(path, reading)
        if not (layout := _layout(file)):
            raise InputError(f"{path} lacks a row for each frame and a 0/1 column for each class.")
        videos = _videos(folder)
        named = [video for video in videos if path.stem == f"{video.stem}_labels"] or videos
        if len(named) > 1:
            file.note("Of several videos of one recording, the first is read", named[0])
        video = named[0] if named and not file.options.videos else None
        yield file.collect(read_layout(layout, file, split=splits.get(folder.name), video=video))
    for folder in () if root in recordings else visible(data):
        if folder.is_dir() and folder not in recordings:
            reading.note("Left out, a recording without a .csv of labels", folder)


def _layout(file: LabelFile) -> FrameColumns | None:
    layouts = find_layouts(file)
    return layouts[0] if layouts and not layouts[0].columns else None


def _videos(folder: Path) -> list[Path]:
    videos = [path for path in visible(folder) if is_video(path)]
    return [path for path in videos if not _NOT_THE_VIDEO.search(path.name)] or videos


def _splits(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    import yaml  # It takes a while to load, and few data sets have such a file.

    try:
        # This loader builds only text, lists and dictionaries, so `007` stays a name.
        document = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    splits: dict[str, str] = {}
    for split, names in shaped(_Splits, document or {}, path):
        for name in names:
            if splits.setdefault(name, split) != split:
                raise InputError(f"{path} has {name} in both {splits[name]} and {split}.")
    return splits
