"""Choosing the size at which a model sees the videos."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter

from vidspan.data.labelled import LabelledVideo
from vidspan.models.small.dinov2 import PATCH_PIXELS
from vidspan.video.decode import VideoError, VideoInfo, read_stills
from vidspan.video.view import Crop, Fit, View

ENCODER_PIXELS = 224 * 168
MOTION_PIXELS = 48 * 32
_SUBJECT_PIXELS = 10
_SURVEY_PIXELS = 160 * 120
_SURVEY_MOMENTS = 24
# Grey levels. Below this, a change is taken for noise.
_LEAST_CHANGE = 4.0


def choose_view(
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    size: int | None = None,
    fit: Fit = "pad",
    crop: Crop | None = None,
) -> View:
    """The view of `size`, or without one the view that the small models' encoder reads."""
    ratio = usual_ratio(videos, infos, crop) if fit == "pad" else 1.0
    if size is None:
        return View(*sides(ENCODER_PIXELS, ratio, PATCH_PIXELS), fit, crop)
    shorter = max(round(size / max(ratio, 1 / ratio)), 1)
    return View(*((size, shorter) if ratio >= 1 else (shorter, size)), fit, crop)


def usual_ratio(
    videos: Sequence[LabelledVideo], infos: Mapping[Path, VideoInfo], crop: Crop | None
) -> float:
    """Width over height. A real mix of portrait and landscape gets a square."""
    shapes = [video.crop or crop or infos[video.path] for video in videos if video.path in infos]
    ratios = sorted(shape.width / shape.height for shape in shapes) or [1.0]
    fifth = len(ratios) // 5
    if ratios[fifth] < 1 < ratios[-1 - fifth]:
        return 1.0
    return min(max(statistics.median_low(ratios), 1 / 4), 4)


def sides(pixels: float, ratio: float, multiple: int) -> tuple[int, int]:
    """A width and height with about this area and shape."""
    height = max(round(math.sqrt(pixels / ratio) / multiple), 1) * multiple
    return max(round(height * ratio / multiple), 1) * multiple, height


def motion_view(view: View, subject: float | None, most_pixels: float) -> View:
    """`view`, as small as it can be with the moving subject still some ten pixels across."""
    pixels = (_SUBJECT_PIXELS / subject) ** 2 if subject else 0
    pixels = max(min(pixels, most_pixels), MOTION_PIXELS)
    ratio = view.width / view.height
    height = sides(pixels, ratio, 4)[1]
    return replace(view, width=round(height * ratio), height=height)


def subject_size(
    videos: Sequence[LabelledVideo], infos: Mapping[Path, VideoInfo], view: View
) -> float | None:
    """The usual side of what moves, as a share of the picture's. None if nothing moves."""
    width, height = sides(_SURVEY_PIXELS, view.width / view.height, 1)
    rng = np.random.default_rng(0)
    found = []
    for number in range(_SURVEY_MOMENTS):
        video = videos[number * len(videos) // _SURVEY_MOMENTS]
        info = infos[video.path]
        start, end = 0.0, info.seconds
        if video.segments:
            segment = video.segments[rng.integers(len(video.segments))]
            start, end = segment.start_seconds, min(segment.end_seconds, end)
        moment = start + (end - start) * rng.uniform(0.2, 0.8)
        survey = replace(view, width=width, height=height, crop=video.crop or view.crop)
        # A video that cannot be decoded is named when training reads it.
        with suppress(VideoError):
            pair = read_stills(video.path, survey, [moment, moment + max(0.1, 1 / info.fps)])
            if side := _moving_side(pair):
                found.append(side / math.sqrt(width * height))
    return statistics.median(found) if found else None


def _moving_side(pair: np.ndarray) -> float | None:
    """The side of a square with the area of the box around most of what changed."""
    change = uniform_filter(np.abs(pair[1].astype(np.float32) - pair[0]).mean(2), 3)
    rows, columns = np.nonzero(change > max(_LEAST_CHANGE, change.max() / 4))
    if not len(rows):
        return None
    height, width = (np.ptp(np.percentile(places, [5, 95])) + 1 for places in (rows, columns))
    return math.sqrt(height * width)
