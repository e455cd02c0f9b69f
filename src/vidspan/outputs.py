"""The one rule for users' files: vidspan replaces only what it wrote itself.

A hidden folder beside each result holds the checksum of what was written. Any other file in the
way is refused, unless `overwrite` is given or the file looks like a result that lost its record.
Even then it is renamed and kept. Creating a `ResultFile` or `ResultFolder` changes nothing on
disk, so a command does that first, and writes only once its input has been checked.
"""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from vidspan.errors import InputError
from vidspan.files import partial_file, partials_in, write_json
from vidspan.progress import say

RECORDS = ".vidspan"
ADVICE = "Give another name, or --overwrite to replace it."

Resembles = Callable[[Path], bool]
"""Whether a file without a record looks like this result. An error counts as no."""

_ABANDONED_SECONDS = 24 * 3600
_HEAD_BYTES = 4096


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def was_written(path: Path) -> bool:
    """Whether a result was ever written to this path."""
    return _record(path).exists()


def check_writable(folder: Path) -> None:
    """Before the work rather than after it, and without creating the folder."""
    records = folder.absolute() / RECORDS
    try:
        nearest = next(path for path in (records, *records.parents) if os.path.lexists(path))
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"Results cannot be written in {folder}: {error.strerror}. Give another --out or name."
        ) from None


def keep_backup(path: Path) -> None:
    """Move a file out of the way, under a name that no reader takes for labels or a video."""
    names = (path.with_name(f"{path.name}.bak{n if n > 1 else ''}") for n in count(1))
    backup = next(name for name in names if not os.path.lexists(name))
    path.rename(backup)
    say(f"The earlier {path.name} is kept as {backup}.")


class ResultFile:
    """Raises InputError at once if the path is taken, so that no work is done in vain."""

    def __init__(
        self, path: Path, overwrite: bool, resembles: Resembles | None = None, advice: str = ADVICE
    ) -> None:
        self.path = path
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Move it, or give another name.")
        self._target = Path(os.path.realpath(path))
        self.folder = self._target.parent
        check_writable(self.folder)
        self._checksum, self._recipe, self._ours = _checksum(self._target), None, False
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(_record(self._target).read_bytes())
            self._ours = self._checksum in (record["sha256"], record["replaced"])
            if self._checksum == record["sha256"]:
                self._recipe = record["recipe"]
        if not self._checksum or self._ours or overwrite:
            return
        if was_written(self._target):
            raise InputError(f"{path} has changed since vidspan wrote it. {advice}")
        if not _looks_right(self._target, resembles):
            raise InputError(f"{path} already exists, and vidspan did not write it. {advice}")

    def write(self, fill: Callable[[Path], object], recipe: str | None = None) -> None:
        """Have `fill` write the file, unless it was last written from the same `recipe`."""
        if recipe is not None and recipe == self._recipe:
            return
        with partial_file(self.path, self.folder / RECORDS) as partial:
            partial.touch()
            fill(partial)
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            new, old = _checksum(partial), _checksum(self._target)
            if old not in (None, self._checksum, new):
                raise InputError(
                    f"{self.path} was changed while vidspan ran, and is left as it is. Move it, "
                    "or give another name in that folder, and run the command again."
                )
            if old not in (None, new) and not self._ours:
                keep_backup(self._target)
            old = old if self._ours and old != new else None
            # A kill may come before the file is replaced, so both versions count as ours.
            write_json(_record(self._target), {"sha256": new, "replaced": old, "recipe": recipe})
            partial.replace(self._target)
        self._checksum, self._recipe, self._ours = new, recipe, True


class ResultFolder:
    """Results with fixed names. All that are in the way are refused together."""

    def __init__(
        self,
        folder: Path,
        overwrite: bool,
        names: Mapping[str, Resembles | None],
        advice: str = "Give another --out, or add --overwrite.",
    ) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. --out names a folder.")
        check_writable(folder)
        self.folder = folder
        self._files: dict[str, ResultFile] = {}
        refusals = []
        for name, resembles in names.items():
            try:
                self._files[name] = ResultFile(folder / name, overwrite, resembles, "")
            except InputError as error:
                refusals.append(str(error).rstrip())
        if refusals:
            raise InputError(" ".join([*refusals, advice]))

    def write(self, name: str, fill: Callable[[Path], object]) -> None:
        self._files[name].write(fill)


def clear_abandoned(folder: Path) -> None:
    """Remove what killed runs left half written. A recent file may belong to a run still going."""
    for partial in partials_in(folder / RECORDS):
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                partial.unlink()


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def begins_with(*starts: str) -> Resembles:
    """A table by its header, or a JSON document by its first key. Line endings may differ."""
    wanted = tuple(start.encode() for start in starts)
    return lambda path: head(path).replace(b"\r\n", b"\n").startswith(wanted)


def has_keys(*keys: str) -> Resembles:
    return lambda path: json.loads(path.read_bytes()).keys() >= set(keys)


def drawn_beside(name: str, resembles: Resembles) -> Resembles:
    """A plot looks like any other, so it is known by the file that is written with it."""
    return lambda path: b"Matplotlib" in head(path) and resembles(path.with_name(name))


def _looks_right(path: Path, resembles: Resembles | None) -> bool:
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        return resembles is not None and resembles(path)
    return False


def _record(path: Path) -> Path:
    return path.parent / RECORDS / f"{digest(path.name)}.json"


def _checksum(path: Path) -> str | None:
    """None where there is nothing to lose."""
    if not path.exists() or not path.stat().st_size:
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
