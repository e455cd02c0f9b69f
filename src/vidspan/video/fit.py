"""Turning a decoded frame into what a `View` asks for: upright, cropped, scaled, RGB."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, get_args

import av
import av.filter
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from vidspan.errors import InputError, unknown
from vidspan.video.bit_depth import MAX_BITS
from vidspan.video.hdr import HLG, PQ, tone_map
from vidspan.video.info import MAX_PIXELS, MAX_SIDE, VideoError, VideoInfo, check_fps
from vidspan.video.view import Colours, Crop, Fit, Following, View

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


class _Cut(NamedTuple):
    """Along one axis: a stretch of the picture as it is shown, and its pixels in the result."""

    start: float
    length: float
    at: int
    size: int

    @classmethod
    def around(cls, centre: int, side: int, first: int, length: int, size: int) -> _Cut:
        """What lies within a crop of the `side` around `centre`, which fills `size` pixels."""
        start = min(max(centre, first), first + length - 1) - side // 2
        low, high = max(start, first), min(start + side, first + length)
        return cls(low, high - low, *_pixels((low - start) / side, (high - low) / side, size))

    def shares(self, total: int, flipped: bool) -> tuple[float, float]:
        start = total - self.start - self.length if flipped else self.start
        return start / total, self.length / total


class Fitter:
    """Fits the frames of one video, shown at `width` × `height`, to a view. For one thread.

    Frames are cropped and scaled as they are stored, and only the small result is turned upright.
    """

    def __init__(self, view: View, width: int, height: int, orientation: Orientation) -> None:
        check_view(view)
        crop = view.crop or Crop(0, 0, width, height)
        if crop.x + crop.width > width or crop.y + crop.height > height:
            raise InputError(f"The crop {crop} reaches outside the {width}×{height} picture.")
        self._view, self._crop, self._shown = view, crop, (width, height)
        self._orientation = orientation
        self._reformatter = VideoReformatter()
        self._layout: object = None
        self._cropper: av.filter.Graph | None = None
        x, y, w, h = float(crop.x), float(crop.y), float(crop.width), float(crop.height)
        out_w, out_h = view.width, view.height
        if view.fit == "pad":
            scale = min(out_w / w, out_h / h)
            out_w, out_h = max(1, round(w * scale)), max(1, round(h * scale))
        elif view.fit == "fill":
            scale = max(out_w / w, out_h / h)
            x, y = x + (w - out_w / scale) / 2, y + (h - out_h / scale) / 2
            w, h = out_w / scale, out_h / scale
        left, top = (view.width - out_w) // 2, (view.height - out_h) // 2
        self._aim(_Cut(x, w, left, out_w), _Cut(y, h, top, out_h))

    def _aim(self, x: _Cut, y: _Cut) -> None:
        (width, height), turn = self._shown, self._orientation
        self._place = np.s_[y.at : y.at + y.size, x.at : x.at + x.size]
        # Shares of the picture, which still hold if the stored size changes mid-stream.
        across, down = x.shares(width, turn.flip_x), y.shares(height, turn.flip_y)
        self._shares = (down, across) if turn.transpose else (across, down)
        self._size = (y.size, x.size) if turn.transpose else (x.size, y.size)

    def stored(self, frame: av.VideoFrame, number: int) -> np.ndarray:
        """Of the stored frame with this number."""
        view = self._view
        return self(frame, view.squares.rows[number] if isinstance(view, Following) else None)

    def __call__(
        self, frame: av.VideoFrame, square: Sequence[float] | np.ndarray | None = None
    ) -> np.ndarray:
        """A new (H, W, 3) uint8 array. A view that follows needs the frame's row of `Squares`."""
        view, crop = self._view, self._crop
        if view.follows:
            assert square is not None, "the view was not given a track"
            x, y, side = (round(float(each)) for each in square)
            self._aim(
                _Cut.around(x, side, crop.x, crop.width, view.width),
                _Cut.around(y, side, crop.y, crop.height, view.height),
            )
        if view.colours == "auto" and _is_untagged_hd(frame):
            frame.colorspace = _BT709_MATRIX
        layout = (frame.width, frame.height, frame.format.name, self._shares)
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
        fitted = np.zeros((view.height, view.width, 3), np.uint8)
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
