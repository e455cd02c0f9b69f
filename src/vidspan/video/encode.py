"""Writing videos."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from vidspan.errors import InputError
from vidspan.files import PathLike, replacing
from vidspan.video.fit import check_rgb
from vidspan.video.info import check_fps

_KEYFRAME_FRAMES = 64  # Short enough that a seek costs little.
_THREADED_PIXELS = 400 * 300
# x264's output depends on its number of threads, so that does not follow the machine.
_THREADS = 4
_AREA = int(Interpolation.AREA | Interpolation.ACCURATE_RND)
_SMPTE170M = 6  # The BT.601 matrix, as numbered by ITU-T H.273.


def write_video(
    path: PathLike, frames: Iterable[np.ndarray], fps: float, *, lossless: bool = False
) -> None:
    """Write (H, W, 3) uint8 RGB frames as H.264 in MP4. The same frames give the same bytes.

    Players need even sides, so an odd one gains a copy of its last row or column. `lossless`
    keeps every value and any size, in a profile that only FFmpeg-based players open.
    """
    check_fps(fps)
    remaining = iter(frames)
    first = next(remaining, None)
    if first is None:
        raise InputError(f"There are no frames to write to {path}.")
    check_rgb(first)
    height, width = first.shape[:2]
    extra_rows, extra_columns = (0, 0) if lossless else (height % 2, width % 2)

    # A flush to the disk would take longer than encoding a small clip.
    with (
        replacing(path, durable=False) as partial,
        av.open(
            f"file:{partial}",
            "w",
            format="mp4",
            container_options={"movflags": "+faststart", "fflags": "+bitexact"},
        ) as container,
    ):
        stream = _add_stream(container, width + extra_columns, height + extra_rows, fps, lossless)
        reformatter = VideoReformatter()
        for number, rgb in enumerate(chain([first], remaining)):
            check_rgb(rgb)
            if rgb.shape != first.shape:
                raise InputError(
                    f"Frame {number} of {path} has shape {rgb.shape}, and the first {first.shape}."
                )
            if extra_rows or extra_columns:
                rgb = np.pad(rgb, ((0, extra_rows), (0, extra_columns), (0, 0)), mode="edge")
            # A copy, since the caller may draw the next frame into the same array.
            frame = av.VideoFrame.from_ndarray(np.array(rgb, order="C"), format="rgb24")
            if not lossless:
                frame = reformatter.reformat(
                    frame,
                    format="yuv420p",
                    dst_colorspace=Colorspace.ITU601,
                    dst_color_range=ColorRange.MPEG,
                    interpolation=_AREA,
                    threads=1,
                )
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def _add_stream(
    container: av.container.OutputContainer, width: int, height: int, fps: float, lossless: bool
) -> av.VideoStream:
    quality = {"qp": "0"} if lossless else {"crf": "18"}
    options = {"preset": "superfast", "g": str(_KEYFRAME_FRAMES), **quality}
    rate = Fraction(float(fps)).limit_denominator(10_000)
    stream = container.add_stream("libx264rgb" if lossless else "libx264", rate, options)
    assert isinstance(stream, av.VideoStream)
    encoder = stream.codec_context
    encoder.width, encoder.height = width, height
    encoder.pix_fmt = "rgb24" if lossless else "yuv420p"
    encoder.thread_type = "FRAME"
    encoder.thread_count = _THREADS if width * height >= _THREADED_PIXELS else 1
    if not lossless:
        encoder.colorspace, encoder.color_range = _SMPTE170M, ColorRange.MPEG
    return stream
