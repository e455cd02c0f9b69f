"""A folder of numbered frames or a TIFF stack, read as a video."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import av
import numpy as np
from PIL import Image, ImageOps

from vidspan.video import bit_depth, notes
from vidspan.video.clock import ASSUMED_FPS
from vidspan.video.fit import Orientation
from vidspan.video.info import VideoError, VideoInfo, check_size, too_large
from vidspan.video.names import numbered_frames
from vidspan.video.tiff import Page, is_stack, open_stack, read_page, read_stack

_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")
# Pillow keeps only the high byte of 16-bit colour. Told the other byte order, it keeps the low one.
_OTHER_ORDER = {"16B": "16L", "16L": "16B", "16N": "16B" if np.little_endian else "16L"}


@dataclass(frozen=True)
class ImageScan:
    info: VideoInfo
    times: np.ndarray
    """(frames,) seconds after the first frame."""
    images: Sequence[str] | Sequence[Page]
    """The names of a folder's files, or a stack's pages."""
    orientation: ClassVar[Orientation] = Orientation()


def scan_folder(folder: Path, given_fps: float | None) -> ImageScan:
    names = numbered_frames(folder)
    if not names:
        raise VideoError(folder, "is a folder, but not one of numbered frames.")
    for name in names:
        if (folder / name).stat().st_size == 0:
            raise VideoError(folder, f"its frame {name} is empty.")
    return _scan(folder, names, None, given_fps, [])


def scan_stack(path: Path, given_fps: float | None) -> ImageScan:
    stack = read_stack(path)
    said = [notes.pages_left_out(stack.left_out)] if stack.left_out else []
    return _scan(path, stack.pages, stack.fps, given_fps, said)


def pick_images(
    path: Path, scan: ImageScan, numbers: Iterable[int], bits: int | None, *, legacy: bool
) -> Generator[av.VideoFrame, None, None]:
    """The frames with these numbers. A repeat is the same object."""
    at = -1
    with _loader(path, legacy) as load:
        for number in numbers:
            if number != at:
                at, frame = number, bit_depth.to_frame(load(scan.images[number]), bits)
            yield frame


def _scan(
    path: Path,
    images: Sequence[str] | Sequence[Page],
    stated_fps: float | None,
    given_fps: float | None,
    said: list[str],
) -> ImageScan:
    count, bits = len(images), None
    with _loader(path) as load:
        first = load(images[0])
        last = load(images[-1])  # An interrupted extraction leaves it incomplete.
        height, width = first.shape[:2]
        if first.dtype != np.uint8:
            between = (load(images[n]) for n in bit_depth.surveyed(count, width * height)[1:-1])
            bits = bit_depth.used_bits(chain([first, last], between))
    fps = given_fps or stated_fps or ASSUMED_FPS
    said += [*notes.of_rate(stated_fps, given_fps), *notes.of_depth(bits)]
    info = VideoInfo(count, width, height, count / fps, tuple(said), bits=bits)
    return ImageScan(info, np.arange(count) / fps, images)


@contextmanager
def _loader(path: Path, legacy: bool = False) -> Iterator[Callable[[Any], np.ndarray]]:
    """From an image to (H, W) grey or (H, W, 3) RGB, with the values as they are stored."""
    if path.is_dir():
        yield partial(_load, path, legacy=legacy)
    else:
        with open_stack(path) as tiff:
            yield partial(read_page, path, tiff)


def _load(folder: Path, name: str, *, legacy: bool) -> np.ndarray:
    try:
        with Image.open(folder / name, formats=_FORMATS) as image:
            check_size(folder, *image.size)
            if getattr(image, "is_animated", False) and is_stack(folder / name):
                problem = f"its frame {name} is a stack. Keep stacks apart from frames."
                raise VideoError(folder, problem)
            low_tiles = _low_byte_tiles(image)
            picture = _pixels(image, legacy)
        if not low_tiles:
            return picture
        with Image.open(folder / name, formats=_FORMATS) as image:
            image.tile = low_tiles
            return picture.astype(np.uint16) << 8 | _pixels(image, legacy)
    except VideoError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large(folder) from error
    except (OSError, SyntaxError, ValueError) as error:
        raise VideoError(folder, f"its frame {name} is damaged or truncated.") from error


def _pixels(image: Image.Image, legacy: bool) -> np.ndarray:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # Pillow would clip deep grey rather than scale it.
        return (np.asarray(image) >> 8).astype(np.uint8) if legacy else np.asarray(image)
    return np.asarray(image if image.mode == "F" and not legacy else image.convert("RGB"))


def _low_byte_tiles(image: Image.Image) -> list:
    """Tiles that decode the low bytes of a 16-bit colour image. Empty for any other image."""
    tiles = []
    for tile in getattr(image, "tile", None) or ():
        layout, *rest = tile[3] if isinstance(tile[3], tuple) else (tile[3],)
        channels, _, order = str(layout).partition(";")
        if channels not in ("RGB", "RGBA", "RGBX") or order not in _OTHER_ORDER:
            return []
        layout = f"{channels};{_OTHER_ORDER[order]}"
        # Tiles are plain tuples before Pillow 11.
        make = getattr(tile, "_make", tuple)
        tiles.append(make((*tile[:3], (layout, *rest) if rest else layout)))
    return tiles
