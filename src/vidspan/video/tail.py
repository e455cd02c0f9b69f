"""The bytes of a recording as they come, and the signs that it is over."""

from __future__ import annotations

import math
import os
import sys
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path
from threading import Event
from typing import BinaryIO

import psutil

from vidspan import progress
from vidspan.video.decode import file_errors
from vidspan.video.info import VideoError
from vidspan.video.rotation import Rotation
from vidspan.video.tiff import STACK_SUFFIXES

IDLE_SECONDS = 10.0
FORMATS = "To follow a recording live, record as Matroska, MPEG-TS or fragmented MP4."

_POLL_SECONDS = 0.02
_LOOK_SECONDS = 1.0
# FFmpeg writes whole buffers, of 32 or 256 kB, and a quiet scene takes minutes to fill one. Before
# the first, a file has at most a header.
_BUFFER_BYTES, _HEADER_BYTES, _BUFFER_SECONDS = 32768, 1024, 600
# Of the latest bytes that were read, a recorder changes at most a few, to fill in a length.
_CHECKED_BYTES, _PATCHED_BYTES = 4096, 32


class Tail:
    """A file whose `read` waits for more, until the recording is over or `stop` is set.

    It is over once it has not grown for `idle_seconds`, or the recorder has started it again or
    gone on to another file. Without `idle_seconds`, a recorder that is only quiet is waited for.
    `in_series` says that the recorder is known to go from file to file.
    """

    def __init__(
        self, path: Path, idle_seconds: float | None, stop: Event, *, in_series: bool = False
    ) -> None:
        self.path, self.name, self.stop = path, str(path), stop
        self.successor: Path | None = None
        """Once it is over, the file in which the recorder goes on. That may have the same name."""
        self.is_overwritten = False
        self.frames_from = math.inf
        """The place of the first frame. A recorder may rewrite the header before it."""
        self._is_patient, self._in_series = idle_seconds is None, in_series
        self._idle_seconds = IDLE_SECONDS if idle_seconds is None else idle_seconds
        until = time.monotonic() + self._idle_seconds
        if not path.exists():
            progress.say(f"Waiting up to {self._idle_seconds:g} s for {path} to appear.")
        while not (path.exists() or stop.wait(_POLL_SECONDS) or time.monotonic() > until):
            pass
        if path.is_dir() or path.suffix.lower() in STACK_SUFFIXES:
            raise VideoError(path, f"is a set of pictures, which cannot be followed. {FORMATS}")
        with file_errors(path):
            self._file = _open_shared(path)
        self._latest, self._ended, self._has_explained = b"", False, False
        self._grew, self._looked = time.monotonic(), -math.inf
        self._rotation = Rotation(path)
        self._recorder: psutil.Process | None = None
        if self._is_being_written():
            self._rotation.rule_out_those_seen()

    def close(self) -> None:
        self._file.close()

    def read(self, size: int) -> bytes:
        is_over = False
        while not (self._ended or self.stop.is_set()):
            data = self._file.read(size)
            if self._has_other_bytes(len(data)):
                self.successor, self.is_overwritten, self._ended = self.path, True, True
                break
            now = time.monotonic()
            if is_due := now >= self._looked + min(_LOOK_SECONDS, self._idle_seconds):
                self._rotation.look()
                self._looked = now
            if data:
                self._latest, self._grew = (self._latest + data)[-_CHECKED_BYTES:], now
                self.successor = None
                return data
            # The recorder may have written its last bytes meanwhile, so they get one more read.
            self._ended, is_over = is_over, is_over or (is_due and self._is_over(now - self._grew))
            self.stop.wait(0 if is_over else _POLL_SECONDS)
        return b""

    def has_index_last(self) -> bool:
        """Whether this is an MP4 file that says only at its end where its frames are."""
        kind, rest = None, 0
        while kind in (None, b"ftyp", b"free", b"wide", b"skip", b"uuid"):
            head = self._exactly(rest + 8)[rest:]
            kind, rest = head[4:], min(max(int.from_bytes(head[:4]) - 8, 0), _BUFFER_BYTES)
        self._file.seek(0)
        self._latest = b""
        return kind == b"mdat"

    def where(self) -> Path:
        """Its path, which is another once it has been renamed within its folder."""
        opened = os.fstat(self._file.fileno())
        with suppress(OSError):
            for path in chain([self.path], self.path.parent.iterdir()):
                with suppress(OSError):
                    if path.stat().st_ino == opened.st_ino:
                        return path
        return self.path

    def _exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size and (more := self.read(size - len(data))):
            data += more
        return data

    def _has_other_bytes(self, just_read: int) -> bool:
        """Whether the file is shorter than it was, or has been filled again up to here."""
        place = self._file.tell()
        start = int(max(place - just_read - len(self._latest), min(self.frames_from, place)))
        if os.fstat(self._file.fileno()).st_size < place:
            return True
        count = max(place - just_read - start, 0)
        self._file.seek(start)
        now, then = self._file.read(count), self._latest[len(self._latest) - count :]
        self._file.seek(place)
        return now != then and sum(a != b for a, b in zip(now, then, strict=False)) > _PATCHED_BYTES

    def _is_over(self, quiet_seconds: float) -> bool:
        is_idle = quiet_seconds >= self._idle_seconds
        if not (is_idle or self._find_successor()):
            return False
        is_open = self._is_being_written()
        self.successor = self._find_successor()
        if is_idle and not self._is_patient:
            return True
        if self.successor and not is_open:
            # A recorder that cannot be seen may only be quiet, and the other file another camera's.
            is_known = self._in_series or self._recorder is not None
            return is_known or quiet_seconds >= min(self._idle_seconds, IDLE_SECONDS)
        if not (is_open or self._awaits_a_buffer()):
            return is_idle
        if is_idle and not self._has_explained:
            self._has_explained = True
            progress.say(
                f"{self.path} has not grown for {self._idle_seconds:g} s, but its recorder seems "
                "to be holding frames back, so vidspan waits. FFmpeg holds few with "
                "-flush_packets 1."
            )
        return False

    def _find_successor(self) -> Path | None:
        opened, rotation = os.fstat(self._file.fileno()), self._rotation
        with suppress(OSError):
            if self.path.stat().st_ino != opened.st_ino:
                return self.path
        rotation.look()
        if not (found := rotation.after(opened.st_mtime)):
            return None
        is_going = self._in_series or rotation.has_changed or _writer_of([*rotation.later][-1])
        return found if is_going else None

    def _is_being_written(self) -> bool:
        writer = _writer_of(self.where(), self._recorder)
        if self._recorder and not writer:  # The file may have been renamed during that look.
            writer = _writer_of(self.where(), self._recorder)
        self._recorder = writer or self._recorder
        return writer is not None

    def _awaits_a_buffer(self) -> bool:
        """The one sign of a recorder on another machine, or of another user."""
        status = os.fstat(self._file.fileno())
        is_cut = status.st_size < _HEADER_BYTES or not status.st_size % _BUFFER_BYTES
        return is_cut and not self._recorder and time.time() < status.st_mtime + _BUFFER_SECONDS


def _open_shared(path: Path) -> BinaryIO:
    """On Windows, Python's own `open` would keep the recorder from renaming the file."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        create = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
        create.restype = ctypes.c_ssize_t
        read, share_all, existing = 0x80000000, 7, 3
        if (handle := create(str(path), read, share_all, None, existing, 0, None)) == -1:
            raise ctypes.WinError(ctypes.get_last_error())
        return os.fdopen(msvcrt.open_osfhandle(handle, os.O_RDONLY), "rb", 0)
    return path.open("rb", 0)


def _writer_of(path: Path, likely: psutil.Process | None = None) -> psutil.Process | None:
    """A process that has the file open for writing. Only Linux tells that from reading."""
    real = os.path.realpath(path)
    for process in chain(filter(None, [likely]), psutil.process_iter()) if psutil.LINUX else ():
        with suppress(psutil.Error, OSError):
            if any(file.path == real and file.mode != "r" for file in process.open_files()):
                return process
    return None
