"""Writing files whole or not at all, locking them, and keeping text from becoming formulas."""

from __future__ import annotations

import csv
import errno
import hashlib
import json
import os
import re
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]

# The bytes of a file name that is not UTF-8 are spelt out, so that the rest stays readable.
_NOT_UTF8 = "backslashreplace"
# A spreadsheet may drop leading spaces, and read full-width signs as plain ones.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")
# It may also start a new cell at a tab, or at a semicolon where the comma is the decimal sign.
_INNER_FORMULA = re.compile(r"(?<=[;\t])'*[=+\-@]")
# A dose of -5 or a day -1 is no formula, and an apostrophe would spoil its column for statistics.
_NEGATIVE_NUMBER = re.compile(r"-(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)
_BUSY_WAITS_SECONDS = (0.002, 0.01, 0.04, 0.15, 0.3, 0.5)


@contextmanager
def replacing(path: PathLike, *, durable: bool = True) -> Iterator[Path]:
    """Yield a hidden path beside `path`, with the same suffix, that takes its place on success.

    `durable` waits until the bytes are on the disk, which a cache has no need of.
    """
    target = Path(path)
    with partial_file(target, target.parent) as partial:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        move_over(partial, target)


def move_over(partial: Path, target: Path) -> None:
    """Windows replaces no file that is open, as a reader or virus scanner has it for a moment."""
    for seconds in _BUSY_WAITS_SECONDS:
        with suppress(PermissionError):
            partial.replace(target)
            return
        time.sleep(seconds)
    try:
        partial.replace(target)
    except PermissionError as error:
        advice = "If another program has it open, close it there and run the command again"
        raise PermissionError(error.errno, f"{error.strerror}. {advice}", str(target)) from error


@contextmanager
def partial_file(target: Path, folder: Path) -> Iterator[Path]:
    """A hidden path in `folder` at which to build `target`. Whatever is left there is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".partial-{uuid.uuid4().hex}{target.suffix}"
    try:
        yield partial
    except OSError as error:
        # A failed write names no file, and a hidden name would mean nothing to a user.
        if error.errno and (not error.filename or partial.name in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def partials_in(folder: Path) -> list[Path]:
    """The half-written files that a killed process left."""
    return list(folder.glob(f".partial-{'[0-9a-f]' * 32}*"))


@contextmanager
def locked(path: PathLike, wait_seconds: float = 0.0) -> Iterator[None]:
    """Hold the lock file `path`. Raises TimeoutError if another holds it for `wait_seconds` more.

    Where the file system has no locks, as on some network drives, a lock in the temporary folder
    stands in, which keeps out this user's other runs on this machine. Failing that too, the work
    goes on without one. A file's mere presence is never the lock, since it would outlive a kill.
    """
    from filelock import FileLock

    whose = ascii((os.path.expanduser("~"), os.path.realpath(path)))  # noqa: PTH111 - never raises
    name = hashlib.sha256(whose.encode()).hexdigest()
    with ExitStack() as held:
        for file in (path, Path(tempfile.gettempdir(), f"vidspan-{name[:32]}.lock")):
            lock = FileLock(file, fallback_to_soft=False)
            try:
                held.enter_context(lock.acquire(wait_seconds, poll_interval=0.002))
                break
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
        yield


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors=_NOT_UTF8)


def write_json(path: PathLike, document: Any) -> None:
    write_text(path, json.dumps(document, indent=2, allow_nan=False) + "\n")


def escape_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if _NEGATIVE_NUMBER.fullmatch(text):
        return text
    text = _INNER_FORMULA.sub(r"'\g<0>", text)
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_cell(text: str) -> str:
    """The inverse of `escape_cell`."""
    if "'" not in text:
        return text
    text = text.removeprefix("'") if _FORMULA.match(text) else text
    return _INNER_FORMULA.sub(lambda found: found[0].removeprefix("'"), text)


def csv_row(row: Sequence[object]) -> list[object]:
    """Cells ready for `csv.writer`: text and paths are escaped, numbers stay numbers."""
    spelt = (str(cell).lower() if isinstance(cell, bool) else cell for cell in row)
    return [escape_cell(str(cell)) if isinstance(cell, str | Path) else cell for cell in spelt]


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors=_NOT_UTF8, newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(csv_row(header))
        writer.writerows(csv_row(row) for row in rows)
