"""The pages of a TIFF stack, and the rate that ImageJ or OME wrote into it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BufferedReader, FileIO
from itertools import islice
from pathlib import Path
from typing import Any

from PIL import Image, ImageFile
from PIL.TiffImagePlugin import PREFIXES, ImageFileDirectory_v2

from vidspan.video.info import VideoError

STACK_SUFFIXES = frozenset({".tif", ".tiff"})

# Tags, as numbered by TIFF 6.0.
_WIDTH, _HEIGHT, _COMPRESSION, _DESCRIPTION, _STRIPS, _STRIP_BYTES = 256, 257, 259, 270, 273, 279
# ImageJ writes `name=value` lines, and OME the same as XML attributes.
_FACT = re.compile(r'(?<!\w)(\w+)="?([^"\n]*)')
_UNIT_SECONDS = {"ms": 1e-3, "msec": 1e-3, "us": 1e-6, "µs": 1e-6, "usec": 1e-6, "min": 60.0}
_UNIT_SECONDS |= {"s": 1.0, "sec": 1.0, "second": 1.0, "seconds": 1.0}
_UNIT_SECONDS |= {"h": 3600.0, "hr": 3600.0, "hour": 3600.0}


@dataclass(frozen=True)
class Page:
    header: bytes
    """What the file would start with if this were its first page."""
    shift: int = 0
    """Bytes from that page's pixels to these. Past 4 GB, ImageJ lists only the first page."""


@dataclass(frozen=True)
class Stack:
    pages: list[Page]
    fps: float | None
    left_out: int
    """Pages of another size than the first, such as thumbnails."""


def is_stack(path: Path) -> bool:
    """Whether this is a TIFF file of several pictures, whole or cut short."""
    if path.suffix.lower() not in STACK_SUFFIXES or not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        directories = _directories(file)
        with suppress(EOFError, StopIteration):
            _, first = next(directories)
            try:
                others = (_is_frame(tags, first) for _, tags in islice(directories, 8))
                return _number(_facts(first), "images") > 1 or any(others)
            except EOFError:
                return True
    return False


def read_stack(path: Path) -> Stack:
    cut = VideoError(path, "is damaged or truncated (pages are missing). Copy it again.")
    try:
        with path.open("rb") as file:
            directories = _directories(file)
            page, first = next(directories)
            others = [other if _is_frame(tags, first) else None for other, tags in directories]
    except (EOFError, StopIteration):
        raise cut from None
    pages, facts = [page, *filter(None, others)], _facts(first)
    count = int(_number(facts, "images"))
    if count > len(pages):
        size, start = sum(first.get(_STRIP_BYTES, ())), min(first.get(_STRIPS, (0,)))
        whole = 0 < count * size <= path.stat().st_size - start
        if others or first.get(_COMPRESSION, 1) != 1 or not whole:
            raise cut
        pages = [Page(page.header, number * size) for number in range(count)]
    if len(pages) == 1:
        raise VideoError(path, "is one picture, not a stack. For numbered frames, give the folder.")
    axes = [_number(facts, *names) for names in (("frames", "SizeT"), ("slices", "SizeZ"))]
    if 1 < next((length for length in axes if length > 1), 0) < len(pages):
        raise VideoError(
            path,
            "is a hyperstack, whose pages are channels or slices as well as moments. "
            "Save one channel and slice of it, or an RGB stack.",
        )
    return Stack(pages, _rate(facts), others.count(None))


@contextmanager
def open_page(path: Path, page: Page) -> Iterator[ImageFile.ImageFile]:
    """Pillow's own `seek` takes time that grows with the square of the page's number."""
    with _Reheaded(path, page) as file, Image.open(file, formats=["TIFF"]) as image:
        if page.shift:
            image.tile = [retiled(tile, offset=tile[2] + page.shift) for tile in image.tile]
        yield image


def retiled(tile: Any, *, offset: int | None = None, args: Any = None) -> Any:
    """One of Pillow's tiles with a part replaced. They are plain tuples before Pillow 11."""
    parts = (*tile[:2], tile[2] if offset is None else offset, args or tile[3])
    return getattr(tile, "_make", tuple)(parts)


class _Reheaded(BufferedReader):
    """The file with a page's header in place of its own."""

    def __init__(self, path: Path, page: Page) -> None:
        super().__init__(FileIO(path))
        self._header = page.header

    def read(self, size: int | None = -1) -> bytes:
        position, data = self.tell(), super().read(size)
        patch = self._header[position : position + len(data)]
        return patch + data[len(patch) :] if patch else data


def _directories(file: BufferedReader) -> Iterator[tuple[Page, ImageFileDirectory_v2]]:
    """Each page's tags. Raises `EOFError` where the list of pages is broken."""
    header, size = file.read(16), file.seek(0, 2)
    if header[:4] not in PREFIXES or size < 16:
        raise EOFError
    half = 8 if header[2] == 43 else 4  # BigTIFF.
    header = header[: 2 * half]
    offset, seen = ImageFileDirectory_v2(header).next, set()
    while offset:
        if offset in seen or offset + 16 > size:
            raise EOFError
        seen.add(offset)
        tags = ImageFileDirectory_v2(header)
        tags.next = -1  # Pillow only warns of a directory that ends early, and leaves this.
        file.seek(offset)
        tags.load(file)
        if tags.next == -1:
            raise EOFError
        pointer = offset.to_bytes(half, "little" if header.startswith(b"II") else "big")
        yield Page(header[:half] + pointer), tags
        offset = tags.next


def _is_frame(tags: ImageFileDirectory_v2, first: ImageFileDirectory_v2) -> bool:
    return all(tags.get(side) == first.get(side) for side in (_WIDTH, _HEIGHT))


def _facts(tags: ImageFileDirectory_v2) -> dict[str, str]:
    text = str(tags.get(_DESCRIPTION, ""))
    # Pillow reads the text as Latin-1, and OME writes UTF-8.
    return dict(_FACT.findall(text.replace("Âµ", "µ"))) if re.search("ImageJ=|<OME", text) else {}


def _number(facts: dict[str, str], *names: str) -> float:
    """The first of these facts that is a number above 0, or else 0."""
    for name in names:
        with suppress(KeyError, ValueError):
            if 0 < float(facts[name]) < math.inf:
                return float(facts[name])
    return 0


def _rate(facts: dict[str, str]) -> float | None:
    unit = facts.get("tunit") or facts.get("TimeIncrementUnit", "s")
    seconds = _number(facts, "finterval", "TimeIncrement") * _UNIT_SECONDS.get(unit.strip(), 0)
    return 1 / seconds if seconds else _number(facts, "fps") or None
