"""Times as people type them: `83.5`, `83,5`, `1:23.5`, `00:01:23,500`."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable

from vidspan.errors import InputError
from vidspan.labels.readers import limits
from vidspan.labels.readers.text import PartError

_NUMBER = re.compile(r"[+-]?(\d++[.,]?\d*+|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,6}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]?\d(?:[.,]\d+)?)")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.\s'\u2019])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_EITHER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_UNIT = re.compile(r"(?<=\d)\s*+(s|secs?|seconds?)$", re.IGNORECASE)


class TimeParser:
    """Reads the times of one file. Its other `cells` are consulted to tell what `1,234` means."""

    def __init__(self, cells: Iterable[str]) -> None:
        self._unseen = iter(cells)
        self._decimal_marks: set[str] = set()
        self._has_whole_numbers = self._has_short_clocks = self._has_hours = False

    def seconds(self, cell: str, origin: str, unit_seconds: float = 1.0) -> float:
        """A plain number counts in `unit_seconds`. `1:23` is minutes and seconds."""
        cell = cell if cell.isascii() else unicodedata.normalize("NFKC", cell)
        if clock := _CLOCK.fullmatch(cell):
            hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
            if hours >= 24 and cell.endswith(":00") and self._means_minutes(cell, origin):
                return hours * 60 + minutes
            return round(hours * 3600 + minutes * 60 + seconds, 9)
        text, units = _UNIT.subn("", cell.replace("\u2212", "-"))
        if either := _EITHER.fullmatch(text):
            if self._may_group_thousands(either[1]):
                raise InputError(
                    f"{origin}: {cell!r} could be {text.replace(',', '.')} or"
                    f" {text.replace(either[1], '')}. Write the times without thousands"
                    " separators and with one decimal mark, or save the table as .xlsx."
                )
        elif grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        if _NUMBER.fullmatch(text):
            seconds = float(text.replace(",", ".")) * (1.0 if units else unit_seconds)
            if abs(seconds) < limits.MAX_SECONDS:
                return round(seconds, 9)
        raise PartError(
            f"{origin}: {cell!r} is not a time. Write the time since the video's start as 83.5,"
            " 1:23.5 or 00:01:23.500, where the last digits are parts of a second and not frames."
        )

    def frame(self, cell: str, origin: str) -> float:
        if cell.isdecimal() and len(cell) < 12:
            return int(cell)
        if ":" in cell or _UNIT.search(cell) or not re.search(r"\d", cell):
            raise PartError(f"{origin}: {cell!r} is not the number of a frame.")
        if (either := _EITHER.fullmatch(cell)) and not cell.endswith("000"):
            cell = cell.replace(either[1], "")  # Frames are whole, so this groups thousands.
        return self.seconds(cell, origin)

    def _means_minutes(self, cell: str, origin: str) -> bool:
        """A spreadsheet shows a typed 2:30 as it is, but turns 25:10 into 25:10:00."""
        self._consult(lambda: False)
        if self._has_short_clocks == self._has_hours:
            raise InputError(
                f"{origin}: {cell!r} could be hours, or {cell[:-3]} in minutes and seconds, which a"
                f" spreadsheet turns into that. Write 0:{cell[:-3]} for minutes, or the time in"
                " seconds."
            )
        return self._has_short_clocks

    def _consult(self, is_settled: Callable[[], bool]) -> None:
        while not is_settled() and (cell := next(self._unseen, None)) is not None:
            last = max(cell.rfind("."), cell.rfind(","))
            if clock := _CLOCK.fullmatch(cell):
                self._has_short_clocks |= clock[1] is None
                self._has_hours |= int(clock[1] or 0) >= 24 and clock[3] != "00"
            if cell.isdecimal():
                self._has_whole_numbers |= bool(cell.strip("0"))
            elif last >= 0 and not _EITHER.fullmatch(_UNIT.sub("", cell)):
                self._decimal_marks.add(cell[last])

    def _may_group_thousands(self, mark: str) -> bool:
        self._consult(lambda: mark in self._decimal_marks)
        if mark in self._decimal_marks:
            return False
        return bool(self._decimal_marks) or (mark == "," and self._has_whole_numbers)
