"""Generated video that costs as much to decode as a camera's."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image

FPS = 30
SCENE_SECONDS = 4

# 4 Mbit/s at 720p, and x264's usual B-frames.
_BITS_A_PIXEL = 0.145
_OPTIONS = {"preset": "veryfast", "sc_threshold": "0"}
_NOISE_LEVELS, _SWAY_PIXELS, _FIGURES = 3, 8, 3


def write_scene(
    path: Path,
    width: int,
    height: int,
    seed: int = 0,
    *,
    frames: int = SCENE_SECONDS * FPS,
    key_frames: int = 2 * FPS,
    one_subject: bool = False,
) -> None:
    """Textured figures that cross a textured place, with a swaying camera and a noisy sensor.

    With `one_subject`, one dark figure moves under a fixed camera.
    """
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream("libx264", FPS, _OPTIONS | {"g": str(key_frames)})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        stream.bit_rate = round(_BITS_A_PIXEL * width * height * FPS)
        stream.codec_context.thread_type = "FRAME"
        for picture in _pictures(width, height, frames, np.random.default_rng(seed), one_subject):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode(None))


def write_loop(path: Path, scene: Path, seconds: int) -> None:
    """The scene over and over, without encoding it again."""
    with av.open(f"file:{scene}") as source, av.open(f"file:{path}", "w") as container:
        given = source.streams.video[0]
        stream = container.add_stream_from_template(given)
        for start in range(0, seconds, SCENE_SECONDS):
            source.seek(0)
            for packet in source.demux(given):
                if packet.pts is not None and packet.dts is not None:
                    shift = round(start / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    container.mux(packet)


def _pictures(
    width: int, height: int, frames: int, rng: np.random.Generator, one_subject: bool
) -> Iterator[np.ndarray]:
    margin, side = 2 * _SWAY_PIXELS, height // 4
    place = _texture(width + margin, height + margin, rng)
    figures = [_texture(side // 2, side, rng) for _ in range(_FIGURES)]
    figures = [figures[0] // 4] if one_subject else figures
    noise = rng.integers(2 * _NOISE_LEVELS, size=place.shape, dtype=np.uint8)
    phases = rng.uniform(0, 2 * np.pi, (len(figures) + 1, 2))
    for number in range(frames):
        # One whole period, so that the last frame leads into the first.
        camera, *shares = (1 + np.sin(phases + 2 * np.pi * number / SCENE_SECONDS / FPS)) / 2
        y, x = (camera * margin * (not one_subject)).astype(int)
        picture = place[y : y + height, x : x + width].copy()
        for figure, share in zip(figures, shares, strict=True):
            y, x = (share * (height - side, width - side)).astype(int)
            picture[y : y + side, x : x + side // 2] = figure
        y, x = rng.integers(margin, size=2)
        yield picture + noise[y : y + height, x : x + width]


def _texture(width: int, height: int, rng: np.random.Generator) -> np.ndarray:
    """Detail at every scale, and weaker where it is finer, as in a photograph."""
    total = np.full((height, width, 3), 120.0, np.float32)
    for cell, strength in (128, 90), (32, 50), (8, 30), (2, 15):
        coarse = rng.integers(256, size=(height // cell + 2, width // cell + 2, 3), dtype=np.uint8)
        layer = Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)
        total += (np.asarray(layer, np.float32) / 255 - 0.5) * strength
    return total.astype(np.uint8)
