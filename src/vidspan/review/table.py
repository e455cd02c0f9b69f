"""Keeping the labels and their file in step. Nobody else's change to the file is overwritten."""

from __future__ import annotations

import hashlib
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from vidspan.errors import InputError, VidspanError
from vidspan.files import replacing
from vidspan.labels.readers.options import ReadOptions
from vidspan.review.edits import Edit
from vidspan.review.labels import Extras, Given, Kind, Labels
from vidspan.review.plain_table import read_plain

_LOCK_SECONDS = 10


class ChangedError(VidspanError):
    """The table is no longer the one that an edit was made on."""


class TableError(InputError):
    """The table cannot be read or written at present. An edit may be tried again."""


class Table:
    """For any thread. `kind` and `classes` hold until the table or an edit says otherwise."""

    def __init__(
        self, path: Path, given: Given, read: ReadOptions, kind: Kind, classes: Sequence[str] = ()
    ) -> None:
        self.path, self.given, self.read = path, given, read
        self._kind, self._classes = kind, classes
        # Replacing a link would leave the file that it leads to behind.
        self._file = Path(os.path.realpath(path))
        self._extras = self._file.with_name(f".{self._file.name}.review")
        self._lock = threading.RLock()
        self._labels: Labels | None = None
        self._version = ""

    @contextmanager
    def opened(self) -> Iterator[tuple[Labels, str]]:
        """The labels as they are on the disk now, and their version. Nothing else changes them."""
        with self._lock:
            try:
                while (version := self._disk_version()) != self._version or not self._labels:
                    self._labels = None
                    self._labels, self._version = self._load(), version
            except (InputError, OSError) as error:
                raise TableError(str(error)) from error
            yield self._labels, version

    def save(self, edit: Edit) -> str:
        """All of the edit or none of it. It returns the new version, once that is on the disk."""
        with self.opened() as (labels, version):
            if edit.version != version:
                raise ChangedError(f"{self.path.name} was changed elsewhere.")
            # If anything below fails, the half-edited labels are read again.
            self._labels = None
            for step in edit.steps:
                step.apply(labels)
            table, extras = labels.encode(), labels.extras.model_dump_json().encode()
            try:
                self._write(table, extras, version)
            except OSError as error:
                reason = error.strerror or "it is in use"
                raise TableError(f"{self.path} cannot be written ({reason}).") from error
            self._labels, self._version = labels, _version(table, extras)
            return self._version

    def _write(self, table: bytes, extras: bytes, version: str) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        if self._file.exists():
            # Replacing a file does not ask whether it is read-only.
            self._file.open("rb+").close()
        # The lock keeps out a second review. Other programs are noticed as late as can be.
        with FileLock(f"{self._extras}.lock", timeout=_LOCK_SECONDS):
            # With one name for the half-written table, kills leave no more than one behind.
            partial = Path(f"{self._extras}.partial")
            with partial.open("wb") as file:
                file.write(table)
                file.flush()
                os.fsync(file.fileno())
            with suppress(OSError):
                shutil.copymode(self._file, partial)
            if self._disk_version() != version:
                raise ChangedError(f"{self.path.name} was changed elsewhere.")
            partial.replace(self._file)
            _flush_folder(self._file.parent)
            if extras != _content(self._extras):
                with replacing(self._extras) as partial:
                    partial.write_bytes(extras)

    def _disk_version(self) -> str:
        return _version(_content(self._file), _content(self._extras))

    def _load(self) -> Labels:
        extras = Extras()
        # It holds no labels, so a damaged one is no reason to stop.
        with suppress(ValueError):
            extras = Extras.model_validate_json(_content(self._extras))
        table = read_plain(self.path, self.read)
        # Videos are named from where the readers will look for them.
        home = Path(self.read.videos, self.path.name) if self.read.videos else self.path
        labels = Labels(home, table, extras, self.given, self._kind)
        labels.add_classes([*map(labels.present_name, self._classes)])
        return labels


def _flush_folder(folder: Path) -> None:
    """Until then, a power cut may bring the old file back. Windows has no such call."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _version(table: bytes, extras: bytes) -> str:
    return hashlib.sha256(table + b"\0" + extras).hexdigest()[:24]
