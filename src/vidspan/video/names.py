"""Telling videos from other files by name, and TIFF stacks from single pictures."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from pathlib import Path

from vidspan.files import PathLike
from vidspan.video.tiff import STACK_SUFFIXES, is_stack

MJPEG_SUFFIXES = frozenset({".mjpeg", ".mjpg"})
VIDEO_SUFFIXES = MJPEG_SUFFIXES | (
    {".3g2", ".3gp", ".asf", ".avi", ".dav", ".dv", ".flv", ".gif", ".m2t", ".m2ts", ".m4v"}
    | {".mkv", ".mod", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob"}
    | {".webm", ".wmv", ".y4m", ".264", ".265", ".avc", ".h264", ".h265", ".hevc", ".m2v"}
)
IMAGE_SUFFIXES = frozenset(
    {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)

_CLUTTER = frozenset({"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"})
_NUMBER = re.compile(r"[0-9]+")


def is_ignored(path: PathLike) -> bool:
    """Whether this is a hidden file or folder, or one that an operating system leaves behind."""
    return _is_clutter(Path(path).name)


def is_video(path: PathLike) -> bool:
    """Whether this is named like a video file, or is a TIFF stack or a folder of frames."""
    path = Path(path)
    if is_ignored(path):
        return False
    try:
        if path.is_dir():
            return bool(numbered_frames(path))
        return path.suffix.lower() in VIDEO_SUFFIXES or is_stack(path)
    except OSError:
        return False


def numbered_frames(folder: Path) -> list[str]:
    """The names of a folder's frames in playing order; none if it is another kind of folder.

    The frames are the images whose names differ only in their numbers. They must be most of the
    numbered images, and a folder that also holds videos or folders is a collection, not a video.
    So is one whose numbered images are stacks.
    """
    series: dict[str, list[str]] = defaultdict(list)
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_clutter(entry.name):
                continue
            stem, dot, suffix = entry.name.lower().rpartition(".")
            if entry.is_dir() or dot + suffix in VIDEO_SUFFIXES:
                return []
            # Frame extractors for action recognition put optical flow beside the pictures.
            is_picture = dot + suffix in IMAGE_SUFFIXES and not stem.startswith(
                ("flow_x", "flow_y")
            )
            if is_picture and _NUMBER.search(stem):
                series[_NUMBER.sub("0", stem)].append(entry.name)
    names = max(series.values(), key=len, default=[])
    if 2 * len(names) <= sum(map(len, series.values())):
        return []
    names.sort(key=lambda name: ([int(n) for n in _NUMBER.findall(name)], name))
    tiffs = [name for name in names if name.lower().endswith(tuple(STACK_SUFFIXES))]
    # Opening every frame would take too long. A stack among the others is refused when it is read.
    tried = {*tiffs[:2], *tiffs[-1:]}
    return [] if any(is_stack(folder / name) for name in tried) else names


def _is_clutter(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name.lower() in _CLUTTER
