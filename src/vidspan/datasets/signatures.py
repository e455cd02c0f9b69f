"""A few small stills of a video as vectors, whose dot products say how alike two videos are."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoInfo
from vidspan.video.view import Crop, View

# The whole picture, stretched, looks the same in a copy of any size or shape. So do its colours
# under one matrix for all sizes, on which the marks that models store also depend.
_VIEW = View(32, 24, "stretch", colours="legacy")
_CELLS = (12, 16)
# Fixed times, so that a copy with another length gives the same stills. Most are early, since a
# clip often has one keyframe and a late still costs every frame before it.
_SECONDS = (0, 0.2, 0.4, 0.8, 1.2, 12, 48, 192, 768)
# For the few videos in which nothing moves at those times.
_SLOW_SECONDS = (0, 1.6, 2.4, 3.2, 4.4, 6, 8, 10)
# At the usual rates, round times fall on a change of frame, where rounding would pick the picture.
_OFFSET_SECONDS = 0.01
_SPREAD_STILLS = 16
# Most frame rates start a frame at each multiple, so a copy at another rate shows the same moment.
_STEP_SECONDS = 0.2

_TO_YUV = np.array(
    [[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32
).T
_BINS = (8, 12, 12)
_BIN_WIDTHS = np.array([32, 8, 8], np.float32)
_BIN_OF_ZERO = np.array([0, 6, 6], np.float32)
# Grey lies on a corner of four bins, where the faintest tint would choose among them.
_GREY_TO_MIDDLE = np.array([0, 4, 4], np.float32)
_MOTION_SIZE = 384
# In grey levels. Compression alone changes a whole picture, or one cell, by less.
_NOISE, _MOVEMENT = 2.0, 6.0
# A pixel that is this far from its usual value shows something that moves.
_FOREGROUND = 12.0
_USUAL_LEVEL = 110
# As shares of the mean level: what counts as a black bar, and the contrast of a plain wall.
_BLACK, _PLAIN = 0.15, 0.03
_SUBJECT_AREA = 0.2
# A copy's colours may differ by so many levels. What moves in it may by more, or by a share of its
# contrast. docs/results.md says how these were chosen, and what they find.
_COLOUR_ERROR, _SUBJECT_ERROR, _SUBJECT_SHARE = 12, 20, 1 / 3


@dataclass(frozen=True)
class Signature:
    """Each vector has length 1, or is zero where the video shows nothing of the kind."""

    colours: np.ndarray
    """Which colours there are, wherever they are: it survives a move of the camera."""
    edges: np.ndarray
    """Where the mean picture turns lighter or darker."""
    motion: np.ndarray
    """What changes from each still to the next: it owes nothing to a fixed background."""
    layout: np.ndarray
    """Where the background is light and dark, at any exposure."""
    palette: np.ndarray
    """`colours` at a usual exposure, which tells very dark places apart."""


def read_signature(
    path: Path, info: VideoInfo, frames: FrameCache, crop: Crop | None = None
) -> Signature:
    found = signature(_stills(path, info, np.array(_SECONDS), frames, crop))
    if found.motion.any() or info.seconds <= _SLOW_SECONDS[2]:
        return found
    later = signature(_stills(path, info, np.array(_SLOW_SECONDS), frames, crop))
    return replace(found, motion=later.motion)


def signature(stills: np.ndarray) -> Signature:
    """From (n, 24, 32, 3) uint8 RGB."""
    yuv = stills.reshape(-1, 3).astype(np.float32) @ _TO_YUV
    grey = _cells(yuv[:, 0].reshape(stills.shape[:3]))
    mean = grey.mean(0)
    slopes = np.concatenate([np.diff(mean, axis=0).ravel(), np.diff(mean, axis=1).ravel()])
    # Rounding must not give a plain picture edges, and one strong edge must not outvote the rest.
    edges = np.sign(slopes) * np.sqrt(np.abs(slopes)) * (np.abs(slopes) > 0.01)

    changes = _changes(grey)
    motion = _unit(changes @ _projection()[: len(changes)])
    return Signature(_colours(yuv), _unit(edges), motion, *_place(stills))


def _foreground(stills: np.ndarray) -> np.ndarray:
    """(n, 24, 32, 3): the stills less their background, and less any change of light."""
    pictures = stills.astype(np.float32)
    changes = pictures - np.median(pictures, 0)
    light = np.median(changes, (1, 2))
    return np.asarray(changes - light[:, None, None])


def _colours(yuv: np.ndarray) -> np.ndarray:
    """The roots of a histogram of (pixels, 3)."""
    bins = (yuv / _BIN_WIDTHS + _BIN_OF_ZERO).astype(np.int32)
    numbers = np.ravel_multi_index(tuple(bins.T), _BINS, mode="clip")
    return _unit(np.sqrt(np.bincount(numbers, minlength=math.prod(_BINS))))


def _place(stills: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The layout and the palette, without the black bars that unrelated videos share."""
    lit = stills.max((0, 3)) > _BLACK * stills.mean()
    bars = (int(min(line.argmax(), line[::-1].argmax())) for line in (lit.any(1), lit.any(0)))
    # The line next to a bar is blended with it.
    top, left = (min(bar + (bar > 0), _CELLS[0] - 1) for bar in bars)
    inner = stills[:, top : _VIEW.height - top, left : _VIEW.width - left].astype(np.float32)
    exposed = (inner * (_USUAL_LEVEL / max(inner.mean(), 1))).clip(max=255)

    background = Image.fromarray(np.median(inner @ _TO_YUV[:, 0], 0))
    cells = np.asarray(background.resize(_CELLS[::-1], Image.Resampling.BOX))
    levels = np.log(cells + 0.1 * cells.mean() + 0.5)
    # A small subject that hardly moves must not be taken for the layout of a plain place.
    levels -= np.median(levels)
    limit = np.sort(np.abs(levels), None)[-round(_SUBJECT_AREA * levels.size)]
    levels = levels.clip(-limit, limit)
    # The last number makes plain pictures alike, whose noise would otherwise be their layout.
    layout = np.append(levels - levels.mean(), _PLAIN * math.sqrt(levels.size))
    return _unit(layout), _colours(exposed.reshape(-1, 3) @ _TO_YUV + _GREY_TO_MIDDLE)


def read_spread(
    path: Path, info: VideoInfo, seconds: float, frames: FrameCache, crop: Crop | None = None
) -> np.ndarray:
    """(n, 24, 32, 3) uint8: stills that are spread over a video's first `seconds`."""
    # With a power of two, and whatever the partner's length, the same cached stills serve for most.
    steps = 2 ** math.ceil(math.log2(max(seconds / _SPREAD_STILLS / _STEP_SECONDS, 1)))
    times = np.arange(_SPREAD_STILLS) * steps * _STEP_SECONDS
    shared = max(1, np.count_nonzero(times + _OFFSET_SECONDS < seconds))
    return _stills(path, info, times, frames, crop)[:shared]


def copy_likeness(one: np.ndarray, other: np.ndarray) -> float:
    """From two videos' (n, 24, 32, 3) uint8 stills at the same times: how well their changes
    correlate if one is a copy of the other, and else 0. The quickest tests come first."""
    rgb = [_cells(np.moveaxis(stills, 3, 1).astype(np.float32)) for stills in (one, other)]
    grey = [np.moveaxis(cells, 1, 3) @ _TO_YUV[:, 0] for cells in rgb]
    motion = float(_unit(_changes(grey[0])) @ _unit(_changes(grey[1])))
    # Compression blurs small movements, but then the pictures themselves hardly differ.
    if motion < (0.7 if (grey[0] - grey[1]).std() <= 3.5 else 0.9):
        return 0.0
    colour_motion = _unit(_changes(rgb[0])) @ _unit(_changes(rgb[1]))
    if colour_motion < 0.6 or _root_mean_square(rgb[0] - rgb[1]) > _COLOUR_ERROR:
        return 0.0
    # Two people who take the same path before the same wall differ in few pixels, but much.
    both = np.stack([_foreground(one), _foreground(other)])
    moving = both[:, np.abs(both).max((0, 4)) > _FOREGROUND]
    most = max(_SUBJECT_ERROR, _SUBJECT_SHARE * _root_mean_square(moving))
    return motion if _root_mean_square(moving[0] - moving[1]) <= most else 0.0


def _root_mean_square(values: np.ndarray) -> float:
    return math.sqrt(np.square(values).sum() / max(values.size, 1))


def _stills(
    path: Path, info: VideoInfo, times: np.ndarray, frames: FrameCache, crop: Crop | None
) -> np.ndarray:
    times, view = times + _OFFSET_SECONDS, replace(_VIEW, crop=crop, video_fps=info.video_fps)
    return frames.stills(path, view, times[times < info.seconds].tolist() or [0.0])


def _cells(pictures: np.ndarray) -> np.ndarray:
    """(..., 24, 32) to (..., 12, 16), which averages most compression noise away."""
    rows = pictures[..., ::2, :] + pictures[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def _changes(cells: np.ndarray) -> np.ndarray:
    """The steps between (n, ..., 12, 16) stills, flat. Zero unless something keeps moving."""
    steps = np.diff(cells, axis=0)
    steps -= steps.mean((-2, -1), keepdims=True)
    steps = steps.reshape(len(steps), cells[0].size)
    if np.count_nonzero(np.abs(steps).max(1) > _MOVEMENT) < 2:
        return np.zeros(steps.size, np.float32)
    # Steps count about alike, or a fade or a title that all videos share would decide alone.
    return (steps / (steps.std(1, keepdims=True) + _NOISE)).ravel()


@cache
def _projection() -> np.ndarray:
    """Random directions keep dot products nearly as they are, in a quarter of the numbers."""
    shape = (len(_SECONDS) - 1) * math.prod(_CELLS), _MOTION_SIZE
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def _unit(vector: np.ndarray) -> np.ndarray:
    return (vector / max(float(np.linalg.norm(vector)), 1e-6)).astype(np.float32)
