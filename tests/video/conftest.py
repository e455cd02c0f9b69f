"""Test videos, made with PyAV alone so that they owe nothing to the code under test."""

from fractions import Fraction

import av
import numpy as np
import pytest

OPTIONS = {
    "libx264": {"preset": "veryfast", "g": "20", "sc_threshold": "0"},
    "libx264rgb": {"preset": "ultrafast", "qp": "0", "g": "20"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:keyint=20:pools=none"},
    "libvpx": {"deadline": "realtime", "g": "20"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "g": "20"},
}


def moving_frames(count, width=64, height=48):
    """A sliding texture, which encoders predict well, with each frame's number in binary on top."""
    texture = np.random.default_rng(0).integers(60, 200, (height // 4, width // 4, 3), np.uint8)
    texture = texture.repeat(4, 0).repeat(4, 1)
    frames = np.stack([np.roll(texture, number, 1) for number in range(count)])
    bits = np.arange(count)[:, None] >> np.arange(width) * 8 // width & 1
    frames[:, : height // 3] = 255 * bits[:, None, :, None]
    return frames


@pytest.fixture
def numbers():
    """The numbers, modulo 256, of frames made by `make_video`."""

    def read(frames):
        return [
            sum(
                int(frame[1, (2 * bit + 1) * frame.shape[1] // 16, 1] > 127) << bit
                for bit in range(8)
            )
            for frame in frames
        ]

    return read


@pytest.fixture
def remux():
    def copy(source, target, *, skip=(), shift=0, muxer=None):
        """Copy packets without decoding, as `ffmpeg -c copy` does. `shift` is in frames."""
        with av.open(source) as old, av.open(target, "w", container_options=muxer) as new:
            stream = new.add_stream_from_template(old.streams.video[0])
            for number, packet in enumerate(packet for packet in old.demux() if packet.size):
                if number not in skip:
                    packet.pts += shift * packet.duration
                    packet.dts += shift * packet.duration
                    packet.stream = stream
                    new.mux(packet)
        return target

    return copy


@pytest.fixture
def make_video(tmp_path):
    def make(
        name="video.mp4",
        frames=30,
        *,
        fps=25,
        codec="libx264",
        pix_fmt="yuv420p",
        size=(64, 48),
        times_ms=None,
        options=None,
        muxer=None,
        prepare=None,
    ):
        path = tmp_path / name
        if isinstance(frames, int):
            frames = moving_frames(frames, *size)
        with av.open(f"file:{path}", "w", container_options=muxer) as container:
            stream = container.add_stream(codec, fps, OPTIONS.get(codec, {}) | (options or {}))
            encoder = stream.codec_context
            encoder.height, encoder.width = frames[0].shape[:2]
            encoder.pix_fmt = "rgb24" if codec == "libx264rgb" else pix_fmt
            encoder.thread_count = 1
            if times_ms is not None:
                encoder.time_base = Fraction(1, 1000)
            if prepare:
                prepare(stream)
            for number, rgb in enumerate(frames):
                layout = "rgb48le" if rgb.dtype == np.uint16 else "rgb24"
                layout = "gray16le" if rgb.ndim == 2 else layout
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), format=layout)
                frame.pts = number if times_ms is None else times_ms[number]
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        return path

    return make
