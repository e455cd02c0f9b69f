"""Labels from tools in which each of several controls marks either segments or whole videos."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from vidspan.labels.labelled import Columns
from vidspan.labels.readers import limits
from vidspan.labels.readers.entries import Entry
from vidspan.labels.readers.label_file import LabelFile


class Controls:
    """Collects a file's entries by control, since `--tier` can choose only once all are known."""

    def __init__(self, file: LabelFile, kind: str) -> None:
        self._file = file
        self._kind = kind
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        self._videos: dict[tuple[Path, Columns], str] = {}
        self._count = 0

    def add_video(self, path: Path, origin: str, columns: Columns = ()) -> None:
        """One that was annotated, though perhaps with nothing."""
        self._videos.setdefault((path, columns), origin)

    def add(self, control: str, entry: Entry) -> None:
        self._count += 1
        limits.check_limit(entry.origin, self._count, limits.MAX_ROWS, "rows of labels")
        self._entries[control].append(entry)

    def chosen(self) -> Iterator[Entry]:
        file = self._file
        names = file.choose_tiers(self._entries, self._kind)
        entries = [e for name, found in self._entries.items() if name in names for e in found]
        if not entries:
            file.note(f"Left out, with nothing under the {self._kind}s to read", file.path)
            return
        yield from entries
        for (path, columns), origin in self._videos.items():
            yield Entry(path, origin, timed=entries[0].timed, columns=columns)
