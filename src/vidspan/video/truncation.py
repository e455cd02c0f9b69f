"""Noticing that a file ends before its own structure does.

FFmpeg plays such a file as far as it goes and reports an ordinary end. Durations in headers are
too often wrong to serve as the check, but the byte lengths of a container's parts are exact.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_MATROSKA_CLUSTER = b"\x1f\x43\xb6\x75"


def is_truncated(path: Path, format_name: str) -> bool:
    """`format_name` is FFmpeg's name for the container. False where the format cannot tell."""
    check = _CHECKS.get(format_name.split(",")[0])
    if check is None:
        return False
    with path.open("rb") as file:
        return check(file, path.stat().st_size)


def has_broken_cluster(path: Path, positions: Sequence[int]) -> bool:
    """Whether a Matroska file is malformed in the clusters at or after these ascending bytes.

    FFmpeg skips the rest of such a cluster, which looks just like a pause in a variable rate.
    """
    with path.open("rb") as file:
        return _matroska(file, path.stat().st_size, positions)


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def _mp4(file: BinaryIO, size: int) -> bool:
    position, kind = 0, b""
    while position + 8 <= size:
        header = _read(file, position, 16)
        length, kind = int.from_bytes(header[:4]), header[4:8]
        if length == 1:
            length = int.from_bytes(header[8:])
        if length < 8:  # "To the end of the file."
            return False
        position += length
    # Phones append data of their own, which does not parse as boxes.
    return kind == b"moof" or (position > size and kind in (b"mdat", b"moov"))


def _avi(file: BinaryIO, size: int) -> bool:
    position = 0
    while (header := _read(file, position, 8)).startswith(b"RIFF"):
        length = int.from_bytes(header[4:], "little")
        if length in (0, 0xFFFFFFFF):  # Written to a pipe.
            return False
        if position + 8 + length > size + 8:  # Some writers count the header in the length.
            return True
        position += 8 + length + length % 2
    return False


def _matroska(file: BinaryIO, size: int, suspects: Sequence[int] = ()) -> bool:
    position, end, previous_cluster = 0, size, 0
    while position < end:
        header = _read(file, position, 12)
        id_bytes = 9 - header[0].bit_length()
        if id_bytes > 4 or len(header) <= id_bytes or header[id_bytes] == 0:
            return True
        length_bytes = 9 - header[id_bytes].bit_length()
        unknown = (1 << 7 * length_bytes) - 1
        length = int.from_bytes(header[id_bytes : id_bytes + length_bytes]) & unknown
        position += id_bytes + length_bytes
        if length == unknown:  # A live recording: its parts have lengths, so go on to them.
            continue
        if position + length > size:
            return True
        if header.startswith(_MATROSKA_SEGMENT):
            end = position + length
        elif header.startswith(_MATROSKA_CLUSTER):
            cleared = bisect_left(suspects, previous_cluster)
            previous_cluster = position
            if cleared == bisect_left(suspects, position + length):
                position += length
        else:
            position += length
    return position > size


def _transport_stream(file: BinaryIO, size: int) -> bool:
    """Whole files end on whole packets of 188 bytes, some with 4 bytes before or 16 after.

    Recorders may pad the file after that. A packet can itself end in what looks like padding.
    """
    end = _before_padding(file, size)
    start = max(0, end - 3 * 204)
    tail = _read(file, start, end - start + 204)
    return not any(
        tail[last::-step][:3] == b"GGG"
        for length, step in ((188, 188), (188, 192), (204, 204))
        for last in range(max(0, end - start - length), min(end - start, len(tail) - length + 1))
    )


def _before_padding(file: BinaryIO, end: int) -> int:
    while end:
        start = max(0, end - 2**16)
        if kept := len(_read(file, start, end - start).rstrip(b"\0\xff")):
            return start + kept
        end = start
    return 0


def _gif(file: BinaryIO, size: int) -> bool:
    return not _read(file, max(0, size - 1024), 1024).rstrip(b"\0\r\n ").endswith(b";")


_CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "mov": _mp4,
    "avi": _avi,
    "matroska": _matroska,
    "mpegts": _transport_stream,
    "gif": _gif,
}
