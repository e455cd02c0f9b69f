"""Writing a result whole, and never over a file that someone else wrote or has corrected.

A hidden folder beside each result holds the checksum of what was written.
"""

from __future__ import annotations

import hashlib
import json
import os
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from vidspan.errors import InputError
from vidspan.files import write_json

RECORDS = ".vidspan"

_ABANDONED_SECONDS = 24 * 3600


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def was_written(path: Path) -> bool:
    """Whether a result was ever written to this path."""
    return _record(path).exists()


def prepare(folder: Path) -> None:
    """Make a folder ready for results, and clear away what killed runs left half written."""
    try:
        (folder / RECORDS).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Results cannot be written in {folder}: {error.strerror}.") from None
    for partial in (folder / RECORDS).glob(".partial-*"):
        with suppress(OSError):
            # A recent one may belong to a run that is still going.
            if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                partial.unlink()


class ResultFile:
    """Raises InputError at once if the path is taken, so that no work is done in vain."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path = path
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Give the name of a file to write.")
        self._target = Path(os.path.realpath(path))
        self.folder = self._target.parent
        self._checksum, self._recipe = _checksum(self._target), None
        try:
            record = json.loads(_record(self._target).read_bytes())
            ours = self._checksum in (record["sha256"], record["replaced"])
            if self._checksum == record["sha256"]:
                self._recipe = record["recipe"]
        except (OSError, ValueError, LookupError, TypeError):
            ours = False
        if self._checksum and not ours and not overwrite:
            changed = was_written(self._target)
            why = "has changed since predict wrote it" if changed else "already exists"
            raise InputError(f"{path} {why}. Give another name, or --overwrite to replace it.")

    def write(self, recipe: str, fill: Callable[[Path], None]) -> None:
        """Have `fill` write the file, unless it was last written from the same `recipe`."""
        if recipe == self._recipe:
            return
        partial = self.folder / RECORDS / f".partial-{uuid.uuid4().hex}{self.path.suffix}"
        try:
            fill(partial)
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            new, old = _checksum(partial), _checksum(self._target)
            if old not in (None, self._checksum, new):
                raise InputError(
                    f"{self.path} was changed while predict ran, and is left as it is. Run again "
                    "with another name in that folder; finished videos are not read again."
                )
            # A kill may come before the file is replaced, so both versions count as ours.
            write_json(_record(self._target), {"sha256": new, "replaced": old, "recipe": recipe})
            partial.replace(self._target)
        finally:
            partial.unlink(missing_ok=True)
        self._checksum, self._recipe = new, recipe


def _record(path: Path) -> Path:
    return path.parent / RECORDS / f"{digest(path.name)}.json"


def _checksum(path: Path) -> str | None:
    """None where there is nothing to lose."""
    if not path.exists() or not path.stat().st_size:
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
