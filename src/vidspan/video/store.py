"""A folder of byte entries with a size limit, which one user's processes may share."""

from __future__ import annotations

import os
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from io import FileIO
from pathlib import Path

from vidspan.files import locked, replacing
from vidspan.progress import say

# Ends every entry. After a power cut, a file can have its full length but not its content.
_SEAL = b"vidspan\n"
_SUFFIX = ".vidspan"
_SHELF = re.compile(r"[0-9a-f]{2}")
_OWN_NAME = re.compile(rf"{_SHELF.pattern}|usage\.(lock|bytes)|compiled")
# Entries are users' frames, or were computed from them.
_PRIVATE = 0o700
_DISK_BLOCK = 4096
# Making room lists the whole folder, so it makes enough for many writes.
_EVICT_TO = 0.9
_LOCK_SECONDS = 10

_complained: set[Path] = set()


@dataclass(frozen=True)
class Store:
    """Keys start with two hex digits. Readers take no lock: entries appear and vanish whole."""

    folder: Path
    limit_bytes: int

    def has(self, key: str) -> bool:
        with suppress(OSError):
            return self._path(key).is_file()
        return False

    def fits(self, size: int) -> bool:
        return _on_disk(size + len(_SEAL)) <= self.limit_bytes

    @contextmanager
    def open(self, key: str, size: int | None = None) -> Iterator[tuple[FileIO, int]]:
        """An entry and its length. Raises `OSError` unless it is whole and of the given size."""
        path = self._path(key)
        with FileIO(path) as file:
            length = file.seek(-len(_SEAL), os.SEEK_END)
            if file.read(len(_SEAL)) != _SEAL or size not in (None, length):
                raise OSError(f"{path} is incomplete")
            file.seek(0)
            yield file, length
        with suppress(OSError):  # A read-only cache is still worth reading.
            os.utime(path)

    def put(self, key: str, *parts: bytes | memoryview) -> None:
        """Store flat bytes, joined, if there is room. Failing to is not an error."""
        size = sum(map(len, parts))
        if not self.fits(size):
            return
        try:
            shelf = self._path(key).parent
            for folder in (*reversed(shelf.parents[:2]), shelf):
                folder.mkdir(_PRIVATE, parents=True, exist_ok=True)
            _make_private(shelf)
            with locked(self.folder / "usage.lock", _LOCK_SECONDS):
                self._reserve(_on_disk(size + len(_SEAL)))
                with replacing(self._path(key), durable=False) as partial:
                    partial.touch(0o600)
                    with partial.open("wb") as file:
                        file.writelines((*parts, _SEAL))
        except TimeoutError:
            pass
        except OSError as error:
            if self.folder not in _complained:
                _complained.add(self.folder)
                say(
                    f"Cannot write to the frame cache in {self.folder} ({error.strerror}), so "
                    "videos are decoded again each time. Set VIDSPAN_CACHE to another folder."
                )

    def keep(self, key: str, data: bytes | memoryview) -> None:
        """`put`, with the checksum that `recall` needs."""
        self.put(key, data, _checksum(key, data))

    def recall(self, key: str) -> bytes | None:
        """None for an entry that is missing or damaged."""
        with suppress(OSError), self.open(key) as (file, length):
            data = file.read(length - 4)
            if _checksum(key, data) == file.read(4):
                return data
        return None

    def _path(self, key: str) -> Path:
        return self.folder.joinpath(key[:2], key + _SUFFIX)

    def _reserve(self, size: int) -> None:
        """Count bytes before they are written, so a crash can only leave the total too high."""
        ledger = self.folder / "usage.bytes"
        # Rewritten in place: truncating or replacing a file makes some file systems flush it.
        with ledger.open("r+b" if ledger.exists() else "w+b") as file:
            text = file.read(20)
            used = int(text) if len(text) == 20 and text.isdigit() else None
            if used is None or used + size > self.limit_bytes:
                used = self._evict(size)
            file.seek(0)
            file.write(b"%020d" % (used + size))

    def _evict(self, size: int) -> int:
        """Make room for `size` bytes, least recently used first. Returns the bytes still used."""
        entries = []
        for shelf in self.folder.iterdir():
            if not _is_shelf(shelf):
                continue
            for path in shelf.glob(f"*{_SUFFIX}"):
                with suppress(OSError):
                    if path.name.startswith("."):  # Writers hold the lock, so this one's has died.
                        path.unlink()
                    else:
                        status = path.stat()
                        entries.append((status.st_mtime_ns, _on_disk(status.st_size), path))
        used = sum(entry[1] for entry in entries)
        for _, entry_size, path in sorted(entries):
            if used + size <= self.limit_bytes * _EVICT_TO:
                break
            with suppress(OSError):  # Windows keeps a file that is being read.
                path.unlink()
                used -= entry_size
        return used


@cache
def close_to_others(folder: Path) -> None:
    """Takes from everyone else the right to read a cache, whoever made its folder and when.

    A folder that also holds other things, such as `/tmp`, keeps its own rights.
    """
    with suppress(OSError):
        inside = list(folder.iterdir())
        whole = [folder] * all(_OWN_NAME.fullmatch(each.name) for each in inside)
        shelves = (each for each in (*inside, *folder.glob("compiled/*")) if _is_shelf(each))
        for each in (*whole, *shelves):
            with suppress(OSError):
                _make_private(each)


def _is_shelf(path: Path) -> bool:
    return bool(_SHELF.fullmatch(path.name)) and any(path.glob(f"*{_SUFFIX}"))


def _make_private(folder: Path) -> None:
    if (mode := stat.S_IMODE(folder.stat().st_mode)) & 0o077:
        folder.chmod(mode & _PRIVATE)


def _checksum(key: str, data: bytes | memoryview) -> bytes:
    """With the key in it, an entry that was copied over another is no longer whole."""
    return zlib.crc32(data, zlib.crc32(key.encode())).to_bytes(4)


def _on_disk(size: int) -> int:
    return -(-size // _DISK_BLOCK) * _DISK_BLOCK
