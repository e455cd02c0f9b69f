"""A folder of numbered frames, read as a video."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from vidspan.video.fit import Orientation
from vidspan.video.info import VideoError, VideoInfo, check_size, too_large
from vidspan.video.names import numbered_frames

FRAME_FOLDER_FPS = 25

_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")


@dataclass(frozen=True)
class FolderScan:
    info: VideoInfo
    times: np.ndarray
    """(frames,) seconds after the first frame."""
    names: list[str]
    orientation: Orientation


def scan_folder(folder: Path) -> FolderScan:
    names = numbered_frames(folder)
    if not names:
        raise VideoError(folder, "is a folder, but not one of numbered frames.")
    for name in names:
        if (folder / name).stat().st_size == 0:
            raise VideoError(folder, f"its frame {name} is empty.")
    first = _load(folder, names[0])
    _load(folder, names[-1])  # An interrupted extraction leaves the last one incomplete.
    info = VideoInfo(len(names), first.width, first.height, len(names) / FRAME_FOLDER_FPS)
    return FolderScan(info, np.arange(len(names)) / FRAME_FOLDER_FPS, names, Orientation())


def pick_images(
    folder: Path, scan: FolderScan, numbers: Iterable[int]
) -> Generator[av.VideoFrame, None, None]:
    """The frames with these numbers. A repeat is the same object."""
    at = -1
    for number in numbers:
        if number != at:
            at, frame = number, _load(folder, scan.names[number])
        yield frame


def _load(folder: Path, name: str) -> av.VideoFrame:
    try:
        with Image.open(folder / name, formats=_FORMATS) as image:
            check_size(folder, *image.size)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey rather than scale it.
                grey = (np.asarray(image) >> 8).astype(np.uint8)
                return av.VideoFrame.from_ndarray(grey, format="gray")
            return av.VideoFrame.from_ndarray(np.asarray(image.convert("RGB")), format="rgb24")
    except VideoError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large(folder) from error
    except (OSError, SyntaxError, ValueError) as error:
        raise VideoError(folder, f"its frame {name} is damaged or truncated.") from error
