"""A table of `predict`, to which a later run adds the rows of other videos."""

from __future__ import annotations

import csv
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from vidspan.files import escape_cell, move_over, partial_file
from vidspan.inference.results import tables
from vidspan.inference.results.store import Finished
from vidspan.labels.readers.entries import FAILED
from vidspan.outputs import ResultFile, digest

_RETRY_SECONDS = 10.0


class TableFile:
    """Rows of other videos stay if the same model and rules made them, and unless `afresh`.

    Where any rows would go that this run does not make again, the old table is kept as a backup.
    """

    def __init__(
        self, option: str, file: ResultFile, layout: tables.TableLayout, model: str, afresh: bool
    ) -> None:
        self.file = file
        self.others: list[str] = []
        """The videos of other runs whose rows it has."""
        self._option, self._layout, self._afresh = option, layout, afresh
        self._started = self._retry = time.monotonic()
        rules = layout.rules if option in ("segments", "summary") else None
        self._settings = digest(model, rules, layout.bin_seconds if option == "summary" else None)

    def write(
        self, named: Mapping[str, tuple[str, Finished]], *, live: bool, is_last: bool
    ) -> None:
        """`named` has each recording's name in the table, by a digest of what was scored.

        A backup waits for the last write, which may make it needless. A `live` video cannot wait
        or be scored again, so a table that was edited meanwhile is moved aside too.
        """
        mine = {FAILED * d.has_failed + what: _cell(name) for what, (name, d) in named.items()}
        with self.file.updating(despite_edits=live):
            before: Any = self.file.contents or {"settings": None, "videos": {}}
            kept, names = {}, set(mine.values())
            if before["settings"] == self._settings and not self._afresh:
                held = before["videos"].items()
                kept = {what: name for what, name in held if what not in mine and name not in names}
            gone = before["videos"].keys() - {*kept, *mine}
            loses = not self.file.contents or any(not what.startswith(FAILED) for what in gone)
            if loses and not is_last and self.file.path.exists():
                if not live or time.monotonic() < self._retry:
                    return
                if before["settings"] not in (None, self._settings):
                    # Two live runs that cannot share a table would each back up every write.
                    self._retry = 2 * time.monotonic() - self._started + _RETRY_SECONDS
            others = list(dict.fromkeys(kept.values()))
            rows = [(n, d.key, d.prediction.columns) for n, d in named.values()]
            self.file.write(
                lambda path: self._fill(path, [*named.values()], set(others)),
                None if live else digest(self._layout, [*named], rows, others),
                {
                    "settings": self._settings,
                    "videos": kept | mine,
                    "classes": self._layout.classes,
                },
                keep=loses,
            )
            self.others, self._afresh = others, False

    def _fill(self, path: Path, named: Sequence[tuple[str, Finished]], others: set[str]) -> None:
        with partial_file(path, path.parent) as ours:
            tables.write(self._option, ours, named, self._layout)
            if others:
                _join(self.file.path, others, ours, path)
            else:
                move_over(ours, path)


def _join(earlier: Path, videos: Collection[str], later: Path, joined: Path) -> None:
    """The earlier table's rows of these videos, then all of the later, under every column."""
    with (
        earlier.open(encoding="utf-8-sig", errors="replace", newline="") as first,
        later.open(encoding="utf-8", newline="") as second,
        joined.open("w", encoding="utf-8", newline="") as file,
    ):
        old, new = csv.DictReader(first), csv.DictReader(second)
        header, columns = [*(new.fieldnames or ())], old.fieldnames or ()
        for place, name in enumerate(columns):
            if name not in header and "video" in columns:
                header.insert(place, name)
        writer = csv.DictWriter(file, header, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(row for row in old if row.get("video") in videos)
        writer.writerows(new)


def _cell(name: str) -> str:
    return escape_cell(name).encode(errors="backslashreplace").decode()
