"""How a user's table is written, so that their spreadsheet and scripts go on reading it."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from vidspan.files import escape_cell

_DECIMAL = re.compile(r"(-?\d+)[.,](\d+)")
_NAMES = ("video", "label", "arena")


@dataclass(frozen=True)
class Spelling:
    delimiter: str = ","
    line_end: str = "\r\n"
    has_mark: bool = False
    """Whether it starts with a byte-order mark, which Excel needs to read accents."""
    decimal_comma: bool = False
    bare: frozenset[str] = frozenset()
    """Cells that look like a formula and had no apostrophe, such as the genotype `+/-`."""

    @classmethod
    def of(cls, content: bytes, delimiter: str, times: Iterable[str]) -> Spelling:
        text, cells = content.decode("utf-8-sig", errors="replace"), set[str]()
        with suppress(csv.Error):
            lines = io.StringIO(text, newline=None)
            for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
                cells.update(map(str.strip, row))
        return cls(
            delimiter,
            "\n" if "\n" in text and "\r\n" not in text else "\r\n",
            content.startswith(codecs.BOM_UTF8),
            any(cell.rfind(",") > cell.rfind(".") for cell in times),
            frozenset(cell for cell in cells if escape_cell(cell) != cell),
        )

    def line(self, cells: Iterable[tuple[str, str]]) -> bytes:
        """Each cell comes after the key of its column. The line has no end yet."""
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter).writerow(self._cell(*each) for each in cells)
        return text.getvalue().removesuffix("\r\n").encode(errors="backslashreplace")

    def join(self, lines: list[bytes]) -> bytes:
        return codecs.BOM_UTF8 * self.has_mark + self.line_end.encode().join([*lines, b""])

    def _cell(self, key: str, cell: str) -> str:
        if self.decimal_comma and key in ("start", "end") and (found := _DECIMAL.fullmatch(cell)):
            # With just three decimals, the comma could be taken for one between thousands.
            return f"{found[1]},{found[2]}{'0' * (len(found[2]) == 3)}"
        return cell if cell in self.bare and key not in _NAMES else escape_cell(cell)
