"""Finding how many bits of a deep frame a camera used. Files rarely say."""

from __future__ import annotations

import math
from collections.abc import Iterable

import av
import numpy as np

from vidspan.video.hdr import HLG, PQ

FULL_BITS = 16
MAX_BITS = 128  # The range of float32.

_CAMERA_BITS = (8, 10, 12, 14, FULL_BITS)
_SURVEY_PIXELS = 16_000_000
_SURVEY_FRAMES = (16, 512)


def surveyed(frames: int, pixels: int) -> list[int]:
    """The numbers of the frames to look at, from first to last. A small video gives them all."""
    count = int(np.clip(_SURVEY_PIXELS // pixels, *_SURVEY_FRAMES))
    return np.linspace(0, frames - 1, min(count, frames)).round().astype(int).tolist()


def used_bits(pictures: Iterable[np.ndarray]) -> int | None:
    """The least usual depth that holds every value. None for floats that end at 1."""
    peak, floats = 0.0, False
    for picture in pictures:
        peak = max(peak, float(picture.max(initial=0, where=np.isfinite(picture))))
        floats = picture.dtype.kind == "f"
        if picture.itemsize == 2 and peak >= 2 ** _CAMERA_BITS[-2]:
            break
    if floats and peak < 2:  # Filters overshoot.
        return None
    return next((bits for bits in _CAMERA_BITS if peak < 2**bits), math.frexp(peak)[1])


def to_frame(picture: np.ndarray, bits: int | None) -> av.VideoFrame:
    """An 8-bit frame from (H, W) grey or (H, W, 3) RGB values of this many bits, or up to 1."""
    if picture.dtype != np.uint8:
        scaled = np.nan_to_num(picture * np.float32(2.0 ** (8 - (bits or 0))), copy=False)
        picture = scaled.clip(0, 255).astype(np.uint8)
    return av.VideoFrame.from_ndarray(picture, format="gray" if picture.ndim == 2 else "rgb24")


def is_deep(frame: av.VideoFrame) -> bool:
    """Whether it is 16-bit grey or RGB other than HDR, whose values are absolute."""
    name = frame.format.name
    return (
        (frame.format.is_rgb or name.startswith(("gray16", "ya16")))
        and frame.format.components[0].bits == FULL_BITS
        and "f16" not in name
        and frame.color_trc not in (PQ, HLG)
    )


def values(frame: av.VideoFrame) -> np.ndarray:
    """(H, W) or (H, W, 3) uint16, of a frame that `is_deep`."""
    return frame.to_ndarray(format="rgb48le" if frame.format.is_rgb else "gray16le")
