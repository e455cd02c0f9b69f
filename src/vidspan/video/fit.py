"""Turning a decoded frame into what a `View` asks for: upright, cropped, scaled, RGB."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import av
import av.filter
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from vidspan.errors import InputError, unknown
from vidspan.video.bit_depth import MAX_BITS
from vidspan.video.hdr import HLG, PQ, tone_map
from vidspan.video.info import MAX_PIXELS, MAX_SIDE, VideoError, VideoInfo, check_fps
from vidspan.video.view import Colours, Crop, Fit, View

# Without the last three, swscale halves the colour resolution of its output and darkens it a bit.
_AREA = int(
    Interpolation.AREA
    | Interpolation.ACCURATE_RND
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.FULL_CHR_H_INP
)
# As numbered by ITU-T H.273.
_BT709_PRIMARIES = _BT709_MATRIX = 1
_UNSPECIFIED = 2
_PLANAR_BYTES = re.compile(r"yuv[aj]?4\d\dp")


@dataclass(frozen=True)
class Orientation:
    """What a player does to a stored picture: transpose it, then flip it."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Orientation:
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # The stored point (x, y) is shown at (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def apply(self, picture: np.ndarray) -> np.ndarray:
        if self.transpose:
            picture = picture.swapaxes(0, 1)
        return picture[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]


class Fitter:
    """Fits the frames of one video, shown at `width` × `height`, to a view. For one thread.

    Frames are cropped and scaled as they are stored, and only the small result is turned upright.
    """

    def __init__(self, view: View, width: int, height: int, orientation: Orientation) -> None:
        check_view(view)
        crop = view.crop or Crop(0, 0, width, height)
        if crop.x + crop.width > width or crop.y + crop.height > height:
            raise InputError(f"The crop {crop} reaches outside the {width}×{height} picture.")
        x, y, w, h = float(crop.x), float(crop.y), float(crop.width), float(crop.height)
        out_w, out_h = view.width, view.height
        if view.fit == "pad":
            scale = min(out_w / w, out_h / h)
            out_w, out_h = max(1, round(w * scale)), max(1, round(h * scale))
        elif view.fit == "fill":
            scale = max(out_w / w, out_h / h)
            x, y = x + (w - out_w / scale) / 2, y + (h - out_h / scale) / 2
            w, h = out_w / scale, out_h / scale
        top, left = (view.height - out_h) // 2, (view.width - out_w) // 2
        self._shape = (view.height, view.width, 3)
        self._place = np.s_[top : top + out_h, left : left + out_w]

        # Shares of the picture, which still hold if the stored size changes mid-stream.
        across = ((width - x - w if orientation.flip_x else x) / width, w / width)
        down = ((height - y - h if orientation.flip_y else y) / height, h / height)
        self._shares = (down, across) if orientation.transpose else (across, down)
        self._size = (out_h, out_w) if orientation.transpose else (out_w, out_h)
        self._orientation = orientation
        self._guesses_matrix = view.colours == "auto"
        self._reformatter = VideoReformatter()
        self._layout: tuple[int, int, str] | None = None
        self._cropper: av.filter.Graph | None = None

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        """A new (H, W, 3) uint8 array."""
        if self._guesses_matrix and _is_untagged_hd(frame):
            frame.colorspace = _BT709_MATRIX
        layout = (frame.width, frame.height, frame.format.name)
        if layout != self._layout:
            self._layout, self._cropper = layout, self._make_cropper(frame)
        if self._cropper is not None:
            self._cropper.vpush(frame)
            frame = self._cropper.vpull()
        is_hdr = frame.color_trc in (PQ, HLG)
        # For packed 16-bit RGB, swscale garbles 4:2:0 colours where the height stays the same.
        picture = self._reformatter.reformat(
            frame, *self._size, "gbrp16le" if is_hdr else "rgb24", interpolation=_AREA, threads=1
        ).to_ndarray()
        if is_hdr:
            wide_gamut = frame.color_primaries != _BT709_PRIMARIES
            picture = tone_map(picture, frame.color_trc, wide_gamut=wide_gamut)
        fitted = np.zeros(self._shape, np.uint8)
        fitted[self._place] = self._orientation.apply(picture)
        return fitted

    def _make_cropper(self, frame: av.VideoFrame) -> av.filter.Graph | None:
        """FFmpeg's crop filter moves pointers and copies nothing, in any pixel format."""
        x, w = _pixels(*self._shares[0], frame.width)
        y, h = _pixels(*self._shares[1], frame.height)
        if (w, h) == (frame.width, frame.height):
            return None
        if not _PLANAR_BYTES.fullmatch(frame.format.name):
            # In other formats, a crop that starts between two colour samples garbles the colours.
            x -= x % (4 // frame.format.chroma_width(4))
        graph = av.filter.Graph()
        graph.threads = 1
        source = graph.add(
            "buffer",
            video_size=f"{frame.width}x{frame.height}",
            pix_fmt=frame.format.name,
            time_base="1/1",
            colorspace=str(int(frame.colorspace)),
            range=str(int(frame.color_range)),
        )
        crop = graph.add("crop", f"{w}:{h}:{x}:{y}:exact=1")
        graph.link_nodes(source, crop, graph.add("buffersink")).configure()
        return graph


def fitter_for(path: Path, view: View, info: VideoInfo, orientation: Orientation) -> Fitter:
    """A crop outside the picture is this video's fault, and other videos go on."""
    check_view(view)
    try:
        return Fitter(view, info.width, info.height, orientation)
    except InputError as error:
        raise VideoError(path, str(error)) from None


def check_rgb(rgb: np.ndarray) -> None:
    if not isinstance(rgb, np.ndarray):
        got = type(rgb).__name__
    elif rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
        got = f"{rgb.dtype} of shape {rgb.shape}"
    else:
        return
    raise InputError(f"A frame must be a uint8 RGB array of shape (height, width, 3); got {got}.")


def check_view(view: View) -> None:
    if view.fit not in get_args(Fit):
        raise unknown("fit", view.fit, get_args(Fit))
    if view.colours not in get_args(Colours):
        raise unknown("colours", view.colours, get_args(Colours))
    if view.bits is not None and not 8 <= view.bits <= MAX_BITS:
        raise InputError(f"bits must be from 8 to {MAX_BITS}; got {view.bits}.")
    if view.video_fps is not None:
        check_fps(view.video_fps)
    sides = view.width, view.height
    if min(sides) < 1 or max(sides) > MAX_SIDE or view.width * view.height > MAX_PIXELS:
        raise InputError(f"Frames cannot be scaled to {view.width}×{view.height} pixels.")


def _is_untagged_hd(frame: av.VideoFrame) -> bool:
    """By mpv's rule: anything larger than standard definition."""
    return (
        frame.colorspace == _UNSPECIFIED
        and (frame.width >= 1280 or frame.height > 576)
        and not frame.format.is_rgb
        and len(frame.format.components) >= 3
    )


def _pixels(start: float, length: float, total: int) -> tuple[int, int]:
    """A stretch given in shares of `total`, as a first pixel and a count of at least one."""
    count = max(1, round(length * total))
    return min(round(start * total), total - count), count
