"""The pixels that tracking looks at: every few of a frame, taken from the decoder's own planes.

Scaling a frame would cost about as much as decoding it.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

import av
import numpy as np

from vidspan.video.fit import Orientation
from vidspan.video.view import Crop

_PLANAR_BYTES = re.compile(r"yuvj?4\d\dp")
_FINEST_SAMPLES = 320_000


@dataclass(frozen=True)
class Grid:
    """Every `step`-th pixel of a `crop` of a picture that is shown at `width` × `height`."""

    width: int
    height: int
    crop: Crop
    step: int
    channels: int = 3
    """Brightness alone, or with the two of colour."""

    @classmethod
    def finest(cls, width: int, height: int, crop: Crop | None) -> Grid:
        """Every grid that is used in its place takes some of its samples."""
        crop = crop or Crop(0, 0, width, height)
        step = int(np.ceil(np.sqrt(crop.width * crop.height / _FINEST_SAMPLES)))
        return cls(width, height, crop, step)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, -(-self.crop.height // self.step), -(-self.crop.width // self.step)

    def sample(self, planes: list[np.ndarray], out: np.ndarray | None = None) -> np.ndarray:
        """`shape` uint8, from `planes_of` a frame."""
        out = np.empty(self.shape, np.uint8) if out is None else out
        x, y, step = self.crop.x, self.crop.y, self.step
        right, bottom = x + self.crop.width, y + self.crop.height
        for channel, plane in zip(out, planes, strict=False):
            if plane.shape == (self.height, self.width):
                channel[:] = plane[y:bottom:step, x:right:step]
            else:
                rows = np.arange(y, bottom, step) * plane.shape[0] // self.height
                channel[:] = plane[rows][
                    :, np.arange(x, right, step) * plane.shape[1] // self.width
                ]
        return out

    def thinned(self, samples: np.ndarray, finer: Grid) -> np.ndarray:
        """This grid's part of samples (..., channels, rows, columns) on a finer one."""
        every = self.step // finer.step
        return np.ascontiguousarray(samples[..., : self.channels, ::every, ::every])


def planes_of(frame: av.VideoFrame, orientation: Orientation, count: int = 3) -> list[np.ndarray]:
    """The first of Y, U and V, upright and each at its own size. Most frames need no copy."""
    if not _PLANAR_BYTES.fullmatch(frame.format.name):
        frame = frame.reformat(format="yuv444p", threads=1)
    planes = []
    for plane in frame.planes[:count]:
        shape, strides = (plane.height, plane.width), (plane.line_size, 1)
        planes.append(orientation.apply(np.ndarray(shape, np.uint8, plane, 0, strides)))  # type: ignore[arg-type]
    return planes
