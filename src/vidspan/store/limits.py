"""The most that a model folder may ask for. Training refuses settings by the same limits."""

from __future__ import annotations

from collections.abc import Iterator

from vidspan.video.bit_depth import MAX_BITS
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

MAX_VIEW_SIDE = 4096
MIN_FPS = 0.0001
MAX_FPS = 10_000
MAX_CLIP_FRAMES = 16_384
MAX_CLIP_PIXELS = 2**30
MAX_TEST_CLIPS = 1_000
MAX_TEST_CROPS = 100
MAX_OPTION = 16_384
MAX_SECONDS = 86_400
MAX_ORDERED_CLASSES = 256


def reading_rules(
    view: View, sampler: Sampler, clip_seconds: float | None
) -> Iterator[tuple[bool, str]]:
    """Whether each rule on how a model reads videos holds, and the rule in words."""
    yield (
        all(1 <= side <= MAX_VIEW_SIDE for side in (view.width, view.height)),
        f"the view's sides must be 1 to {MAX_VIEW_SIDE} pixels",
    )
    yield MIN_FPS <= (sampler.fps or 1) <= MAX_FPS, f"fps must be from {MIN_FPS} to {MAX_FPS:,}"
    yield (
        view.video_fps is None or MIN_FPS <= view.video_fps <= MAX_FPS,
        f"video_fps must be from {MIN_FPS} to {MAX_FPS:,}",
    )
    yield view.bits is None or 8 <= view.bits <= MAX_BITS, f"bits must be from 8 to {MAX_BITS}"
    for name, limit in (
        ("frames", MAX_CLIP_FRAMES),
        ("stride", MAX_CLIP_FRAMES),
        ("units", MAX_CLIP_FRAMES),
        ("test_clips", MAX_TEST_CLIPS),
        ("test_crops", MAX_TEST_CROPS),
    ):
        yield getattr(sampler, name) <= limit, f"the sampler's {name} must be at most {limit:,}"
    frames = sampler.frames
    if sampler.kind == "hybrid":
        frames *= max(sampler.units, sampler.test_clips)
    yield (
        frames <= MAX_CLIP_FRAMES and frames * view.width * view.height <= MAX_CLIP_PIXELS,
        f"a clip must have at most {MAX_CLIP_FRAMES:,} frames and {MAX_CLIP_PIXELS:,} pixels",
    )
    yield (
        clip_seconds is None or 0 < clip_seconds <= MAX_SECONDS,
        "clip_seconds must be above 0, and at most a day",
    )
