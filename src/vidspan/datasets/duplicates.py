"""Finding video files with identical bytes, and the arenas that they show twice."""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path

from vidspan.datasets.scored import scored_for
from vidspan.labels.labelled import Key, LabelledVideo
from vidspan.labels.stretches import intersect, total_seconds
from vidspan.video.view import Crop

_HEAD_BYTES = 1 << 16
# Stretches that only meet may overlap by this much, once their ends are rounded to frames.
_TOUCHING_SECONDS = 0.2


def identical_files(paths: Iterable[Path]) -> list[list[Path]]:
    """The sets of two or more identical files. Only files of equal size are opened."""
    sets = [[path for path in paths if path.is_file()]]
    # Cameras cut long recordings into large files of one size, which their first bytes tell apart.
    for key in (os.path.getsize, _head, _digest):
        sets = [alike for candidates in sets for alike in _alike(candidates, key)]
    return sorted(sets)


def identical_videos(
    videos: Sequence[LabelledVideo], files: Iterable[Sequence[Path]], crops: Mapping[Key, Crop]
) -> list[list[Key]]:
    """The sets that show the same part and track of one file, or of the identical `files`."""
    original = {path: paths[0] for paths in files for path in paths}
    by_file: dict[tuple[Path, str], list[list[Key]]] = defaultdict(list)
    for key, video in {video.key: video for video in videos}.items():
        sets = by_file[original.get(video.path, video.path), video.track or ""]
        if same := [each for each in sets if not are_apart(crops.get(each[0]), crops.get(key))]:
            same[0].append(key)
        else:
            sets.append([key])
    return [each for file in sorted(by_file) for each in by_file[file] if len(each) > 1]


def show_the_same(one: LabelledVideo, other: LabelledVideo) -> bool:
    """Whether two parts of a recording, or of its copies, share both time and place."""
    shared = total_seconds(intersect(scored_for(one), scored_for(other)))
    return shared > _TOUCHING_SECONDS and not are_apart(one.crop, other.crop)


def are_apart(one: Crop | None, other: Crop | None) -> bool:
    """Neighbouring arenas may overlap at their edges, and are still different animals."""
    if not (one and other):
        return False
    width = min(one.x + one.width, other.x + other.width) - max(one.x, other.x)
    height = min(one.y + one.height, other.y + other.height) - max(one.y, other.y)
    smaller = min(each.width * each.height for each in (one, other))
    return 2 * max(width, 0) * max(height, 0) < smaller


def _alike(paths: Iterable[Path], key: Callable[[Path], Hashable]) -> list[list[Path]]:
    by_key = defaultdict(list)
    for path in paths:
        by_key[key(path)].append(path)
    return [alike for alike in by_key.values() if len(alike) > 1]


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.sha256(file.read(_HEAD_BYTES)).digest()


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
