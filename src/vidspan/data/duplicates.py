"""Finding video files with identical bytes."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

_HEAD_BYTES = 1 << 16


def identical_files(paths: Iterable[Path]) -> list[list[Path]]:
    """The sets of two or more identical files. Only files of equal size are opened."""
    sets = [[path for path in paths if path.is_file()]]
    # Cameras cut long recordings into large files of one size, which their first bytes tell apart.
    for key in (_size, _head, _digest):
        sets = [alike for candidates in sets for alike in _alike(candidates, key)]
    return sorted(sets)


def _alike(paths: Iterable[Path], key: Callable[[Path], Hashable]) -> list[list[Path]]:
    by_key = defaultdict(list)
    for path in paths:
        by_key[key(path)].append(path)
    return [alike for alike in by_key.values() if len(alike) > 1]


def _size(path: Path) -> int:
    return path.stat().st_size


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.sha256(file.read(_HEAD_BYTES)).digest()


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
