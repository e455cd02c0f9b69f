"""A label file's text."""

from __future__ import annotations

from pathlib import Path

from vidspan.data.readers import limits
from vidspan.errors import InputError


class UnknownFormatError(InputError):
    """A file that holds no labels in any known format, as opposed to labels with a mistake."""


def read_text(path: Path) -> str:
    """UTF-8 with or without a byte-order mark, with every line ending as a line feed."""
    limits.check_limit(path, path.stat().st_size, limits.MAX_BYTES, "bytes in a label file")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, row {row}: the text is not UTF-8. Save the file as UTF-8"
            " (in a spreadsheet, as 'CSV UTF-8' or .xlsx)."
        ) from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: it holds zero bytes. Save it as UTF-8.")
    return text


def numbered_lines(path: Path, text: str) -> list[tuple[str, str]]:
    """Each line that is neither empty nor a `# comment`, after its origin."""
    lines = enumerate((line.strip() for line in text.split("\n")), 1)
    return [(origin(path, row), line) for row, line in lines if line and not line.startswith("# ")]


def origin(path: Path, row: int) -> str:
    return f"{path.name}, row {row}"
