"""The file in which a recorder goes on: `cage_001.ts` after `cage_000.ts`."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from pathlib import Path

# A recorder may finish one file just after it has begun the next, and FAT rounds times this much.
_OVERLAP_SECONDS = 2.0
# A short first number that ends a word and has others after it, as in `cam1_000`, is no counter.
_NAME = re.compile(r"(\D*[^\W\d_]\d{1,3}(?=\D+\d))?(.*)", re.DOTALL)
_NUMBER = re.compile(r"\d+")


class Rotation:
    """Watches the files whose names differ from this one's only by higher numbers.

    Those that were written alongside it are other cameras'. All times are the file system's own.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._first_seen: dict[Path, float] = {}
        self.has_changed = False
        """Whether any has been written since the first look. If not, they may be a finished set."""
        self.later = self._list()
        """The times of change, in the order of the numbers."""
        self._first_seen = dict(self.later)

    def look(self) -> None:
        before, self.later = self.later, self._list()
        self.has_changed |= self.later != before
        self._first_seen = self.later | self._first_seen

    def rule_out_those_seen(self) -> None:
        self._first_seen = dict.fromkeys(self._first_seen, -math.inf)

    def after(self, last_written: float) -> Path | None:
        since = last_written - _OVERLAP_SECONDS
        return next((path for path in self.later if self._first_seen[path] >= since), None)

    def _list(self) -> dict[Path, float]:
        shape, numbers = _parts(self._path)
        found = []
        with suppress(OSError):
            for path in self._path.parent.iterdir():
                with suppress(OSError):
                    if (parts := _parts(path))[0] == shape and parts[1] > numbers:
                        found.append((parts[1], path, path.stat().st_mtime))
        return {path: changed for _, path, changed in sorted(found)}


def _parts(path: Path) -> tuple[list[str], list[int]]:
    fixed, rest = _NAME.findall(path.stem)[0]
    return [fixed, *_NUMBER.split(rest), path.suffix], [*map(int, _NUMBER.findall(rest))]
