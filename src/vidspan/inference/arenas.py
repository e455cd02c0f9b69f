"""Scanning all the rows of a video, its arenas and tracks, from one decoding."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from typing import Protocol, TypeVar

from vidspan.inference.looking import Decoding
from vidspan.inference.scan import Scan
from vidspan.labels.labelled import LabelledVideo
from vidspan.video.frames import Frames
from vidspan.video.info import VideoError

Arenas = tuple[Sequence[LabelledVideo], Frames | None]
"""The rows of one video, and any frames that stand in for its file."""


def open_in_turn(
    videos: Iterable[Arenas], scan: Callable[[LabelledVideo, Frames | None, Decoding], Scan]
) -> Generator[list[Scan | VideoError], None, None]:
    """Each video's scans, with the next video's open already. They are closed after their turn."""
    waiting: list[tuple[ExitStack, list[Scan | VideoError]]] = []
    try:
        for rows, frames in videos:
            opened, scans = ExitStack(), list[Scan | VideoError]()
            waiting.append((opened, scans))
            decoding = Decoding()
            for row in rows:
                try:
                    if row.fault:
                        raise VideoError(row.path, f"{row.origin}: {row.fault}")
                    scans.append(opened.enter_context(scan(row, frames, decoding)))
                except VideoError as error:
                    scans.append(error)
            decoding.start()
            if len(waiting) > 1:
                yield waiting[0][1]
                waiting.pop(0)[0].close()
        yield from (scans for _, scans in waiting)
    finally:
        for opened, _ in waiting:
            opened.close()


class _Turning(Protocol):
    @property
    def due(self) -> int: ...


S = TypeVar("S", bound=_Turning)
T = TypeVar("T")


def abreast(
    scans: list[S | VideoError], read: Callable[[int, S], Generator[T, None, None]]
) -> Generator[T, None, None]:
    """What `read(number, scan)` yields for each of one video's scans, in the order of decoding.

    A scan that fails is replaced by its error.
    """
    with ExitStack() as reading:
        going = {
            number: (scan, reading.enter_context(closing(read(number, scan))))
            for number, scan in enumerate(scans)
            if not isinstance(scan, VideoError)
        }
        while going:
            number = min(going, key=lambda each: going[each][0].due)
            try:
                yield next(going[number][1])
            except StopIteration:
                del going[number]
            except VideoError as error:
                scans[number] = error
                del going[number]
