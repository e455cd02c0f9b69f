"""Clips and stills as `data:` addresses, small enough to lie inside the page."""

from __future__ import annotations

import base64
import io
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

from vidspan.datasets.checks import reaches_outside
from vidspan.evaluation.excerpts import shrunk
from vidspan.labels.labelled import LabelledVideo
from vidspan.plots import Plot
from vidspan.video.decode import probe, read_stills
from vidspan.video.info import VideoInfo
from vidspan.video.view import View

LONGEST_SECONDS = 12
_PIXELS = 320
# With the length and the number of clips, this holds the page to about 6 MB.
_H264 = {"preset": "veryfast", "crf": "25", "maxrate": "300k", "bufsize": "300k", "g": "25"}
_SMPTE170M = 6


def view_of(info: VideoInfo, seen: View) -> View:
    """With the crop and depth that the model saw, and even sides, which players need."""
    view = shrunk(seen.crop or info, _PIXELS, seen)
    return replace(view, width=view.width + view.width % 2, height=view.height + view.height % 2)


def video_address(frames: np.ndarray, fps: float) -> str:
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(10_000), _H264)
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = frames.shape[1:3]
        stream.codec_context.colorspace = _SMPTE170M
        stream.codec_context.color_range = ColorRange.MPEG
        for number, rgb in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(rgb, format="rgb24").reformat(
                format="yuv420p", dst_colorspace=Colorspace.ITU601, dst_color_range=ColorRange.MPEG
            )
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return _address("video/mp4", file)


def middle_address(video: LabelledVideo) -> str:
    """A small picture from the middle of a video."""
    info = probe(video.path)
    crop = video.crop if video.crop and not reaches_outside(video.crop, info) else None
    view = shrunk(crop or info, _PIXELS // 2)
    return picture_address(read_stills(video.path, view, [info.seconds / 2])[0])


def thumbnail_address(rgb: np.ndarray) -> str:
    picture = Image.fromarray(rgb)
    picture.thumbnail((_PIXELS // 2, _PIXELS // 2))
    return picture_address(np.asarray(picture))


def picture_address(rgb: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=80)
    return _address("image/jpeg", file)


def plot_address(plot: Plot) -> str:
    plot.savefig(file := io.BytesIO(), format="png")
    return _address("image/png", file)


def _address(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.getvalue()).decode('ascii')}"
