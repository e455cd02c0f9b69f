"""Folders of class folders, with or without split folders above them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from vidspan.labels.readers.entries import Entry, standard_split, ucf_group
from vidspan.labels.readers.locate import videos_below
from vidspan.video.names import is_ignored, is_video


@dataclass
class ClassFolders:
    entries: list[Entry] = field(default_factory=list)
    left_out: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    """The files and folders that are not part of the data, by the reason why."""


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_ignored(path))


def scan_class_folders(root: Path) -> ClassFolders:
    found = ClassFolders()
    children = visible(root)
    folders = [path for path in children if path.is_dir()]
    splits = {path: name for path in folders if (name := standard_split(path.name))}
    # Beside `car` and `bus`, a `train` folder with videos right inside it is a class.
    if len(splits) < len(folders) and not any(map(_holds_class_folders, splits)):
        splits = {}
    if not splits:
        _scan_classes(root, children, None, found)
        return found
    found.left_out["outside the split folders"] += (path for path in children if path not in splits)
    for folder, split in splits.items():
        _scan_classes(root, visible(folder), split, found)
    return found


def _holds_class_folders(folder: Path) -> bool:
    return any(path.is_dir() and not is_video(path) for path in visible(folder))


def _scan_classes(root: Path, children: list[Path], split: str | None, found: ClassFolders) -> None:
    for folder in children:
        if not folder.is_dir():
            found.left_out["in no class folder"].append(folder)
            continue
        strays: list[Path] = []
        videos = videos_below(folder, strays)
        if not videos:
            found.left_out["a class folder without videos"].append(folder)
            continue
        found.left_out["not a video"] += strays
        where = f"folder {folder.relative_to(root).as_posix()}"
        found.entries += [
            Entry(path, where, folder.name, split=split, group=ucf_group(path)) for path in videos
        ]
