"""A row that says twice when it is, as in seconds and in frames, must say the same both times."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from vidspan.errors import InputError
from vidspan.labels.readers.columns import unit_seconds
from vidspan.labels.readers.entries import Entry
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.sheets import Table
from vidspan.labels.readers.times import TimeParser

# Frames may count from 1, and an end may or may not include its frame.
_SLACK_FRAMES = 2


def precision(cell: str, unit: float = 1.0) -> float:
    """The seconds that a time's last digit counts."""
    decimals = re.search(r"[.,](\d+)", cell)
    return (1.0 if ":" in cell else unit) / 10 ** min(len(decimals[1]) if decimals else 0, 9)


class OtherTimes:
    """The columns of a table, each with its role, that repeat the times which are read."""

    def __init__(self, file: LabelFile, table: Table, others: dict[int, str]) -> None:
        self._file, self._table, self._others = file, table, others
        self._units = {i: unit_seconds(table.header[i], file.columns) for i in others}
        self._parser = TimeParser(row[index] for row in table.cells() for index in others)

    def clash(
        self, video: Path, cells: Sequence[str], times: dict[str, float], slack: float
    ) -> str:
        """How a row contradicts its `times` by role, which are right to within `slack` seconds."""
        for index, role in self._others.items():
            name, cell = self._table.header[index], cells[index]
            if not cell or not (stated := self._seconds(video, cell, self._units[index])):
                continue
            seconds, allowed = stated[0], stated[1] + slack * (1 + (role == "duration"))
            # A `duration` that reaches past the segment's end may be that of its video.
            is_length = role == "duration" and seconds >= times["end"] - allowed
            if abs(seconds - times[role]) > allowed and not is_length:
                return (
                    f"the times do not agree: the {role} is {times[role]:g} s, but {name!r} is"
                    f" {cell}, which is {seconds:g} s. Correct one, or pass over a column with"
                    f" --columns 'ignore={name}'"
                    + ". If frames were counted at another rate, give --label-fps"
                    * (self._units[index] is None)
                )
        return ""

    def agreeing(
        self, entries: Iterable[Entry], rows: dict[str, tuple[list[str], float]]
    ) -> Iterator[Entry]:
        """`rows` has each origin's cells and slack. If most disagree, a whole column is wrong."""
        clashes, count = [], 0
        for entry in entries:
            if entry.stretch and entry.origin in rows:
                (start, end), (cells, slack) = entry.stretch, rows[entry.origin]
                times = {"start": start, "end": end, "duration": end - start}
                count += 1
                if clash := self.clash(entry.path, cells, times, slack):
                    clashes.append(f"{entry.origin}: {clash}.")
                    continue
            yield entry
        if 2 * len(clashes) > count:
            raise InputError(clashes[0])
        self._file.faults += clashes

    def _seconds(self, video: Path, cell: str, unit: float | None) -> tuple[float, float] | None:
        """With their precision. None for what is no time, such as a date."""
        with suppress(InputError):
            if unit:
                return self._parser.seconds(cell, "", unit), precision(cell, unit)
            if found := self._file.frames.time_of(video, self._parser.frame(cell, "")):
                return found[0], _SLACK_FRAMES * found[1]
        return None
