"""Progress on standard error, so that standard output stays a clean result."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import IO, Any, TypeVar, cast

from rich.console import Console
from rich.progress import track as _track

T = TypeVar("T")
Listener = Callable[[str, float | None], None]

# Also the marks that reverse the rest of a line, and the bytes of a name that is not UTF-8.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LOG_SECONDS = 20.0


class _Forgiving:
    """A stream whose reader may go away, as `head` does. Progress is not worth a run's work."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def forgiving(stream: IO[str]) -> IO[str]:
    return cast(IO[str], _Forgiving(stream))


class _Console(Console):
    @property
    def file(self) -> IO[str]:
        return forgiving(super().file)

    @file.setter
    def file(self, stream: IO[str]) -> None:
        self._file = stream


console = _Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_speaker, _quiet = "", False
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
"""Is told, in place of the terminal, each sentence or each bar's share. It may raise to cancel."""


def printable(text: object) -> str:
    """Text with its control characters spelt out, so that a name cannot steer the terminal."""
    return _CONTROL.sub(lambda found: repr(found.group())[1:-1], str(text))


def speak_as(name: str) -> None:
    """For a process that shares its terminal: its lines are named, and it draws no bars."""
    global _speaker
    _speaker = name


@contextmanager
def quiet() -> Iterator[None]:
    """For jobs that vidspan sets itself, whose progress and advice mean nothing to the user."""
    global _quiet
    before, _quiet = _quiet, True
    try:
        yield
    finally:
        _quiet = before


def shows_bars() -> bool:
    return console.is_terminal and not (_speaker or _quiet or listener.get())


def say(text: str) -> None:
    if tell := listener.get():
        tell(text, None)
    elif not _quiet:
        console.print(printable(text if _speaker in text else f"{_speaker}: {text}"))


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """A bar on a terminal; elsewhere a line now and then."""
    if shows_bars():
        yield from _track(items, description, total=total, console=console, transient=True)
        return
    last, tell = time.monotonic(), listener.get()
    if tell:
        tell(description, 0.0)
    for done, item in enumerate(items, 1):
        yield item
        if tell:
            tell(description, done / max(total, done))
        elif time.monotonic() - last > _LOG_SECONDS:
            say(f"{description}: {done} of {total}")
            last = time.monotonic()
