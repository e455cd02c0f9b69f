"""The one rule for users' files: a command replaces only what it wrote itself.

A hidden folder beside each result holds the checksum of what was written, and the command that
wrote it. Any other file in the way, another command's result included, is refused unless
`overwrite` is given. Even then it is renamed and kept. Creating a `ResultFile` or `ResultFolder`
changes nothing on disk, so a command does that first, and writes once its input has been checked.
"""

from __future__ import annotations

import hashlib
import json
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from vidspan.errors import InputError
from vidspan.files import PathLike, locked, move_over, partial_file, partials_in, write_json
from vidspan.progress import say
from vidspan.wording import listed

RECORDS = ".vidspan"
ADVICE = "Give another name, or --overwrite to replace it."

_ABANDONED_SECONDS = 24 * 3600
_HEAD_BYTES = 4096


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def was_written(path: Path) -> bool:
    """Whether a result was ever written to this path."""
    return _record(path).exists()


def contents_of(path: Path, kind: str) -> Any:
    """What its `write` said that a result holds. None if it is no such result, or was edited."""
    return _Found.at(Path(os.path.realpath(path)), kind).contents


def check_writable(folder: Path) -> None:
    """Before the work rather than after it, and without creating the folder."""
    records = folder.absolute() / RECORDS
    try:
        nearest = next(path for path in (records, *records.parents) if os.path.lexists(path))
        # On Windows, `tempfile` takes a refusal for a name in use, and tries billions of others.
        with partial_file(records, nearest) as trial:
            trial.touch()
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
    """Raises InputError at once if the path is taken, so that no work is done in vain.

    `kind` names the command and option that write it, as in `predict --segments`.
    """

    def __init__(
        self,
        path: Path,
        overwrite: bool,
        advice: str = ADVICE,
        *,
        kind: str,
    ) -> None:
        self.path, self._kind = path, kind
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Move it, or give another name.")
        self._target = Path(os.path.realpath(path))
        self.folder = self._target.parent
        check_writable(self.folder)
        self._lock = _record(self._target).with_suffix(".lock")
        # Another run may be between writing the record and the file.
        with locked(self._lock, math.inf) if self._lock.exists() else nullcontext():
            self._found = _Found.at(self._target, kind)
        if self._found.objection and not overwrite:
            raise InputError(f"{path} {self._found.objection}. {advice}")

    @property
    def contents(self) -> Any:
        """What the last `write`, of this run or another, said that the file holds. Else None."""
        return self._found.contents

    @contextmanager
    def updating(self, *, despite_edits: bool) -> Iterator[None]:
        """Keeps other runs out while the file is read, and written again with more in it."""
        (self.folder / RECORDS).mkdir(parents=True, exist_ok=True)
        with locked(self._lock, math.inf):
            self._look_again(despite_edits)
            yield

    def write(
        self,
        fill: Callable[[Path], object],
        recipe: str | None = None,
        contents: Any = None,
        *,
        keep: bool = False,
    ) -> None:
        """Have `fill` write the file, unless it was last written from the same `recipe`.

        `keep` asks for a backup even of this command's own result.
        """
        if recipe is not None and recipe == self._found.recipe:
            return
        with partial_file(self.path, self.folder / RECORDS) as partial:
            partial.touch()
            fill(partial)
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            self._look_again(despite_edits=False)
            new, old = checksum_of(partial), self._found.checksum
            if old not in (None, new) and (keep or not self._found.is_ours):
                keep_backup(self._target)
                old = None
            # A kill may come before the file is replaced, so both versions count as ours.
            record = {"sha256": new, "replaced": None if old == new else old, "kind": self._kind}
            write_json(_record(self._target), record | {"recipe": recipe, "contents": contents})
            move_over(partial, self._target)
        self._found = _Found(new, "", True, recipe, contents)

    def _look_again(self, despite_edits: bool) -> None:
        found = _Found.at(self._target, self._kind)
        if found.checksum == self._found.checksum:
            return
        if found.objection and not despite_edits:
            raise InputError(
                f"{self.path} was changed while vidspan ran, and is left as it is. Move it, "
                "or give another name in that folder, and run the command again."
            )
        if found.objection:
            say(f"{self.path} was changed while vidspan ran.")
        self._found = found._replace(contents=self.contents) if found.objection else found


def result_files(
    command: str,
    given: Mapping[str, PathLike | None],
    suffixes: Mapping[str, Sequence[str]],
    overwrite: bool,
    inputs: Iterable[PathLike] = (),
) -> dict[str, ResultFile]:
    """By option, for those that are given. No two may be the same file, and none an input."""
    taken = {os.path.realpath(path).casefold(): "an input" for path in inputs}
    files = {}
    for option, path in ((o, Path(path)) for o, path in given.items() if path is not None):
        flag = f"--{option}"
        if path.suffix.lower() not in suffixes[option]:
            raise InputError(
                f"{flag} {path}: the name must end in {listed(suffixes[option], 'or')}."
            )
        if (other := taken.setdefault(os.path.realpath(path).casefold(), flag)) != flag:
            raise InputError(f"{flag} {path} is also {other}. Give each its own file.")
        files[option] = ResultFile(path, overwrite, kind=f"{command} {flag}")
    return files


class _Found(NamedTuple):
    """What lies at a result's path."""

    checksum: str | None
    objection: str = ""
    """Why it needs `overwrite`."""
    is_ours: bool = False
    """Whether it is known to be an unchanged result of the same kind."""
    recipe: str | None = None
    contents: Any = None

    @classmethod
    def at(cls, path: Path, kind: str) -> _Found:
        if (checksum := checksum_of(path)) is None:
            return cls(None)
        try:
            record = json.loads(_record(path).read_bytes())
            if checksum not in (record["sha256"], record["replaced"]):
                return cls(checksum, "has changed since vidspan wrote it")
            if "kind" not in record:  # Any command may have written it, so it gets a backup.
                return cls(checksum)
            if record["kind"] != kind:
                return cls(checksum, f"is a result of `vidspan {record['kind']}`")
            if checksum != record["sha256"]:
                return cls(checksum, "", True)
            return cls(checksum, "", True, record["recipe"], record["contents"])
        except (OSError, ValueError, LookupError, TypeError):
            return cls(checksum, "already exists, and vidspan has no record of it")


class ResultFolder:
    """Results with fixed names. All that are in the way are refused together."""

    def __init__(
        self,
        folder: Path,
        overwrite: bool,
        names: Iterable[str],
        advice: str = "Give another --out, or add --overwrite.",
        *,
        kind: str,
    ) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. --out names a folder.")
        check_writable(folder)
        self.folder = folder
        self._files: dict[str, ResultFile] = {}
        refusals = []
        for name in names:
            try:
                self._files[name] = ResultFile(folder / name, overwrite, "", kind=kind)
            except InputError as error:
                refusals.append(str(error).rstrip())
        if refusals:
            raise InputError(" ".join([*refusals, advice]))

    def write(self, name: str, fill: Callable[[Path], object]) -> None:
        self._files[name].write(fill)


def clear_abandoned(folder: Path, outdated: Iterable[Path] = ()) -> None:
    """Remove what killed runs left half written. A recent file may belong to a run still going."""
    for path in (*partials_in(folder / RECORDS), *outdated):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _record(path: Path) -> Path:
    return path.parent / RECORDS / f"{digest(path.name)}.json"


def checksum_of(path: Path) -> str | None:
    """None where there is nothing to lose."""
    if not path.exists() or not path.stat().st_size:
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
