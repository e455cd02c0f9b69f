"""A label file's text."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from vidspan.errors import InputError
from vidspan.labels.readers import limits

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


class UnknownFormatError(InputError):
    """A file that holds no labels in any known format, as opposed to labels with a mistake."""


class PartError(InputError):
    """A fault of one row, observation or file, which is left out while the rest is read."""


def read_text(path: Path) -> str:
    """UTF-8 or UTF-16, with every line ending as a line feed."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(limits.MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise PartError(f"{path}: it cannot be unpacked ({error}).") from None
    limits.check_limit(path, len(content), limits.MAX_BYTES, "bytes in a label file")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeError as error:
        row = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise PartError(
            f"{path}, row {row}: the text is not UTF-8. Save the file as UTF-8"
            " (in a spreadsheet, as 'CSV UTF-8' or .xlsx)."
        ) from None
    if "\0" in text:
        raise PartError(f"{path} is not UTF-8 text: it holds zero bytes. Save it as UTF-8.")
    # A sheet whose whole columns are formatted is saved with a million empty rows at its end.
    end = text.find("\n", len(text.rstrip(",;\t\n ")))
    return text if end < 0 else text[: end + 1]


def lines(path: Path, text: str) -> Iterator[str]:
    """One at a time, with their line feeds."""
    for row, found in enumerate(_LINE.finditer(text), 1):
        if found.end() - found.start() > limits.MAX_ROW_CHARACTERS:
            check_row_length(origin(path, row), found.end() - found.start())
        yield found[0]


def check_row_length(where: str, characters: int) -> None:
    limits.check_limit(where, characters, limits.MAX_ROW_CHARACTERS, "letters in a row")


def numbered_lines(path: Path, text: str) -> Iterator[tuple[str, str]]:
    """Each line that is neither empty nor a `# comment`, after its origin."""
    for row, line in enumerate(map(str.strip, lines(path, text)), 1):
        if line and not is_comment(line):
            yield origin(path, row), line


def is_comment(line: str) -> bool:
    return line == "#" or line.startswith("# ")


def unescape_bytes(name: str) -> str:
    r"""The name that is not UTF-8 which our tables spell as `caf\udce9`."""
    return _BYTE.sub(lambda found: chr(int(found[1], 16)), name) if "\\" in name else name


def origin(path: Path, row: int, sheet: str | None = None) -> str:
    return f"{path.name}, sheet {sheet}, row {row}" if sheet else f"{path.name}, row {row}"
