"""Keeping the labels and their file in step. Nobody else's change to the file is overwritten."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from vidspan.errors import InputError, VidspanError
from vidspan.files import locked, move_over, replacing
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers import ReadOptions, read_labels
from vidspan.review.edits import Edit, Kind, Recovery, Rename
from vidspan.review.journal import Journal, Word
from vidspan.review.labels import Extras, Given, Labels, id_of
from vidspan.review.plain_table import read_plain
from vidspan.review.rows import Row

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
        # The page shows every rater's labels, and a class's modifiers beside it.
        self.path, self.given, self.read = path, given, replace(read, rater=None, modifiers=False)
        self.rater = read.rater or ""
        self._kind, self._classes = kind, classes
        # Replacing a link would leave the file that it leads to behind.
        self._file = Path(os.path.realpath(path))
        self._extras = self._file.with_name(f".{self._file.name}.review")
        # Videos are named from where the readers will look for them.
        self._home = Path(read.videos, path.name) if read.videos else path
        self.journal = Journal(self._file)
        self.saved: list[str] = []
        """The ids of the recent edits."""
        self.undone: list[Word] = []
        """What the page did, and a change from outside has undone."""
        self._lock = threading.RLock()
        self._labels: Labels | None = None
        self._stored: tuple[bytes, bytes] | None = None
        self._version = ""

    def path_of(self, video: str) -> Path:
        if video not in self.given:
            raise InputError("That video is not under review.")
        return self.given[video][0].path

    @contextmanager
    def opened(self) -> Iterator[tuple[Labels, str]]:
        """The labels as they are on the disk now, and their version. Nothing else changes them."""
        with self._lock:
            try:
                while (stored := self._on_disk()) != self._stored or not self._labels:
                    self._labels = None
                    labels = self._load(self.path, stored[1])
                    named = {name: video for video, name in labels.names.items()}
                    self.saved, self.undone = self.journal.read(labels.rows, self._finder(named))
                    self._keep(labels, stored)
            except (InputError, OSError) as error:
                raise TableError(str(error)) from error
            yield self._labels, self._version

    def for_training(self) -> tuple[list[LabelledVideo], list[Rename]]:
        """As `train` would read it, and the renames that led to its classes. No edit intervenes."""
        with locked(f"{self._extras}.lock", _LOCK_SECONDS):
            extras = _extras_in(_content(self._extras))
            return read_labels(self.path, self.read, classes=extras.classes), extras.renames

    def save(self, edit: Edit, beside: AbstractContextManager[object] | None = None) -> str:
        """All of the edit or none of it. It returns the new version, once that is on the disk.

        `beside` replaces another file as it ends, which must change only if the table does.
        """
        remove, add = ([each.row() for each in side] for side in (edit.remove, edit.add))
        with self._changing(edit.version) as labels, beside or nullcontext():
            columns = labels.column_count
            labels.edit(remove, add, edit.after)
            # Where one of two like rows is removed, the table still states what they do.
            remove = [row for row in remove if not labels.rows.like(row)]
            # Readers may take a column that the user has named for something else.
            is_checked = bool(edit.after.places) and labels.column_count > columns
            self._write(labels, edit.id, is_checked=is_checked, remove=remove, add=add)
            self.saved.append(edit.id)
            touched = {row.identity for row in (*remove, *add)}
            self.undone = [word for word in self.undone if word.row.identity not in touched]
            return self._version

    def recover(self, answer: Recovery) -> None:
        """Makes the chosen ones of `undone` again, if the table can then still be read."""
        with self._changing(answer.version) as labels:
            words = [word for n, word in enumerate(self.undone) if n in answer.restore]
            forget = [word.row for n, word in enumerate(self.undone) if n not in answer.restore]
            add = [row for row, is_added in words if is_added]
            remove = [twin for row, _ in words for twin in labels.rows.like(row)]
            labels.rows.replace(remove, add)
            self._write(labels, is_checked=True, forget=forget, remove=remove, add=add)
            self._labels = self._stored = None

    @contextmanager
    def _changing(self, version: str) -> Iterator[Labels]:
        with self.opened() as (labels, now):
            if version != now:
                raise ChangedError(f"{self.path.name} was changed elsewhere.")
            # Unless they are written, the half-edited labels are read again.
            self._labels = None
            try:
                yield labels
            except OSError as error:
                reason = error.strerror or "it is in use"
                raise TableError(f"{self.path} cannot be written ({reason}).") from error

    def _write(
        self, labels: Labels, edit: str = "", *, is_checked: bool = False, **rows: Sequence[Row]
    ) -> None:
        table = labels.encode()
        extras = json.dumps(labels.extras.model_dump(exclude_defaults=True)).encode()
        self._file.parent.mkdir(parents=True, exist_ok=True)
        if self._file.exists():
            # Replacing a file does not ask whether it is read-only.
            self._file.open("rb+").close()
        # The lock keeps out a second review. Other programs are noticed as late as can be.
        with locked(f"{self._extras}.lock", _LOCK_SECONDS):
            # With one name for the half-written table, kills leave no more than one behind.
            partial = Path(f"{self._extras}.partial.csv")
            with partial.open("wb") as file:
                file.write(table)
                file.flush()
                os.fsync(file.fileno())
            with suppress(OSError):
                shutil.copymode(self._file, partial)
            if is_checked:
                self._load(partial, extras)
            if (stored := self._on_disk()) != self._stored:
                raise ChangedError(f"{self.path.name} was changed elsewhere.")
            move_over(partial, self._file)
            _flush_folder(self._file.parent)
            if extras != stored[1]:
                with replacing(self._extras) as partial:
                    partial.write_bytes(extras)
            self.journal.record(labels.names, edit, **rows)
        self._keep(labels, (table, extras))

    def _keep(self, labels: Labels, stored: tuple[bytes, bytes]) -> None:
        if stored != self._stored:
            self._version = secrets.token_hex(8)
        self._labels, self._stored = labels, stored

    def _on_disk(self) -> tuple[bytes, bytes]:
        return _content(self._file), _content(self._extras)

    def _finder(self, named: dict[str, str]) -> Callable[[str], str]:
        """From a video's name in the table, now or earlier, to its id."""
        return cache(lambda name: named.get(name) or id_of(self._home.parent / name))

    def _load(self, path: Path, stored: bytes) -> Labels:
        extras = _extras_in(stored)
        labels = Labels(self._home, read_plain(path, self.read), extras, self.given, self._kind)
        labels.add_classes([*map(labels.present_name, self._classes)])
        return labels


def _extras_in(stored: bytes) -> Extras:
    """They hold no labels, so damage is no reason to stop."""
    with suppress(ValueError, RecursionError):
        return Extras.model_validate(json.loads(stored))
    return Extras()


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
