"""The pages of a TIFF stack, and the rate that ImageJ or OME wrote into it."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np

from vidspan.video.info import VideoError, check_size

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

STACK_SUFFIXES = frozenset({".tif", ".tiff"})

_UNIT_SECONDS = {"ms": 1e-3, "msec": 1e-3, "us": 1e-6, "µs": 1e-6, "usec": 1e-6, "min": 60.0}
_UNIT_SECONDS |= {"s": 1.0, "sec": 1.0, "second": 1.0, "seconds": 1.0}
_UNIT_SECONDS |= {"h": 3600.0, "hr": 3600.0, "hour": 3600.0}
# As numbered by TIFF 6.0.
_WHITE_IS_ZERO, _PALETTE, _CMYK = 0, 3, 5
_TRANSPOSED, _FLIPPED_X, _FLIPPED_Y = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)

# tifffile logs the damage that it steps over, and here that is an error of its own.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Page:
    offset: int
    """Of its tags."""
    shift: int = 0
    """Bytes from that page's pixels to these. Past 4 GB, ImageJ lists only the first page."""


@dataclass(frozen=True)
class Stack:
    pages: list[Page]
    fps: float | None
    left_out: int
    """Pages of another size than the first, such as thumbnails."""


@contextmanager
def open_stack(path: Path) -> Iterator[TiffFile]:
    """Errors inside the block become `VideoError`."""
    from tifffile import TiffFile

    # For these kinds, tifffile would open the other files that this one names.
    alone: dict[str, Any] = dict.fromkeys(("is_ome", "is_mmstack", "is_ndtiff"), False)
    with path.open("rb") as file:
        try:
            with TiffFile(file, **alone) as tiff:
                yield tiff
        except VideoError:
            raise
        except Exception as error:  # Damaged tags, and each codec, raise errors of their own.
            raise VideoError(path, f"is damaged or truncated ({error}). Copy it again.") from error


def is_stack(path: Path) -> bool:
    """Whether this is a TIFF file of several pictures, whole or cut short."""
    if path.suffix.lower() not in STACK_SUFFIXES or not path.is_file():
        return False
    with suppress(OSError, VideoError), open_stack(path) as tiff:
        first = tiff.pages.first
        with suppress(Exception):  # The list of pages is broken, so there were more.
            others = (shape == first.shape for _, shape in islice(_pages(tiff), 1, 9))
            return any(others) or _listed(tiff) > 1
        return True
    return False


def read_stack(path: Path) -> Stack:
    with open_stack(path) as tiff:
        first = tiff.pages.first
        pages = [page for page, shape in _pages(tiff) if shape == first.shape]
        left_out, count = len(tiff.pages) - len(pages), _listed(tiff)
        room = path.stat().st_size - first.dataoffsets[0]
        if len(pages) == 1 and first.is_final and 0 < count * first.nbytes <= room:
            pages = [Page(first.offset, number * first.nbytes) for number in range(count)]
        if len(pages) < count:
            raise EOFError("pages are missing")
        is_video, fps = _ome_facts(first, len(pages)) if first.is_ome else _facts(tiff)
    if len(pages) == 1:
        raise VideoError(path, "is one picture, not a stack. For numbered frames, give the folder.")
    if not is_video:
        raise VideoError(
            path,
            "is a hyperstack, whose pages are channels, slices or positions and not only moments. "
            "Save one channel, slice and position of it, or an RGB stack.",
        )
    return Stack(pages, fps, left_out)


def read_page(path: Path, tiff: TiffFile, place: Page) -> np.ndarray:
    """(H, W) grey or (H, W, 3) RGB, upright. Deep values are as they are stored."""
    from tifffile import TiffPage

    tiff.filehandle.seek(place.offset)
    page = TiffPage(tiff, 0)
    check_size(path, page.imagewidth, page.imagelength)
    if page.imagedepth > 1 or page.samplesperpixel > 4:
        raise VideoError(path, "has pages with more than the colours of one picture.")
    page.dataoffsets = tuple(offset + place.shift for offset in page.dataoffsets)
    if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
        raise EOFError("a page is incomplete")
    picture = _colours(page, page.asarray(squeeze=False, maxworkers=1))
    turn = page.tags.valueof("Orientation")
    picture = picture.swapaxes(0, 1) if turn in _TRANSPOSED else picture
    picture = picture[:: -1 if turn in _FLIPPED_Y else 1, :: -1 if turn in _FLIPPED_X else 1]
    return np.ascontiguousarray(picture)


def _colours(page: TiffPage, stored: np.ndarray) -> np.ndarray:
    """`stored` is (planes, 1, H, W, samples), with the colours on its first or last axis."""
    samples = np.moveaxis(stored[:, 0], 0, -1).reshape(*stored.shape[2:4], -1)
    if page.photometric == _PALETTE and page.colormap is not None:
        return (page.colormap.T >> 8).astype(np.uint8)[samples[..., 0].astype(np.intp)]
    if page.bitspersample < 8:
        samples = samples.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
    if page.photometric == _CMYK:
        return (~samples[..., :3] * (1 - samples[..., 3:] / 255)).round().astype(np.uint8)
    if samples.shape[2] >= 3:
        return samples[..., :3]
    if samples.dtype != np.uint8:
        return samples[..., 0]
    return (~samples if page.photometric == _WHITE_IS_ZERO else samples)[..., :1].repeat(3, 2)


def _pages(tiff: TiffFile) -> Iterator[tuple[Page, tuple[int, ...]]]:
    """Each with its shape. tifffile follows a circle of links for ever, and stops at a bad one."""
    seen = set()
    for page in tiff.pages:
        if page.offset in seen:
            raise EOFError("its pages run in a circle")
        seen.add(page.offset)
        yield Page(page.offset), page.shape
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise EOFError("pages are missing")


def _listed(tiff: TiffFile) -> int:
    return int((tiff.imagej_metadata or {}).get("images", 1))


def _facts(tiff: TiffFile) -> tuple[bool, float | None]:
    """Whether the pages are one row of moments, and their rate. Few tell moments from slices."""
    # Pages written one by one are a series each, and listing those takes time in their square.
    if any(getattr(page, "is_shaped", False) for page in islice(tiff.pages, 1, 2)):
        return True, None
    series, imagej = tiff.series[0], tiff.imagej_metadata or {}
    sizes = zip(series.axes, series.shape, strict=True)
    axes = [axis for axis, size in sizes if axis not in "YXS" and size > 1]
    # Unless told their axes, tifffile writes frames for ImageJ as grey channels.
    is_plain = bool(imagej) and imagej.get("mode", "grayscale") == "grayscale"
    # ImageJ's `fps` is only how fast it animates the stack.
    rate = _rate(imagej.get("finterval"), imagej.get("tunit"))
    return len(axes) < 2 and (is_plain or "C" not in axes), rate


def _ome_facts(first: TiffPage, pages: int) -> tuple[bool, float | None]:
    """As `_facts`. The description may cover a set of files, each with one channel or position."""
    pixels = ElementTree.fromstring(first.description).find(".//{*}Pixels")
    facts = {} if pixels is None else pixels.attrib
    times, slices, samples = (int(facts.get(f"Size{axis}", 1)) for axis in "TZC")
    moments = times if times > 1 else slices
    has_one_axis = times * slices * (samples // first.samplesperpixel) <= moments
    rate = _rate(facts.get("TimeIncrement"), facts.get("TimeIncrementUnit"))
    return pages == moments or (has_one_axis and not 1 < moments < pages), rate


def _rate(interval: Any, unit: str | None) -> float | None:
    with suppress(TypeError, ValueError):
        seconds = float(interval) * _UNIT_SECONDS.get((unit or "s").strip(), 0)
        if 0 < seconds < math.inf:
            return 1 / seconds
    return None
