"""Choosing the size at which a model sees the videos."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter

from vidspan.errors import InputError
from vidspan.features.decisions import Decisions
from vidspan.labels.labelled import LabelledVideo, has_segments
from vidspan.models.table import part_class
from vidspan.models.zoo import SMALL_MODELS
from vidspan.threads import DECODERS, ahead
from vidspan.training.settings import DEFAULT_SECONDS, Settings
from vidspan.training.start import Start
from vidspan.video.decode import VideoError, VideoInfo, read_stills
from vidspan.video.view import Crop, View, Zoom

MOTION_PIXELS = 48 * 32
_PAPER_SIZE = 112
# A clip needs few key frames, so the usual encoder has time for a larger picture of each.
_CLIP_PIXELS = 322 * 238
# A square on the subject has this share of the pixels that an extractor takes for a whole picture.
_SQUARE_SHARE = 0.75
# The papers scale the short side to between 256 and 320, and cut 224.
CUT, ROOM = 224 / 256, 320 / 256
_SUBJECT_PIXELS = 10
_SURVEY_PIXELS = 160 * 120
_SURVEY_MOMENTS = 24
# Grey levels. Below this, a change is taken for noise.
_LEAST_CHANGE = 4.0


def choose_views(
    settings: Settings,
    start: Start,
    frozen: Sequence[str],
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    decisions: Decisions,
    zoom: Zoom | None = None,
    only_subject: bool = False,
) -> tuple[View, View, dict[str, View]]:
    """What the trained network sees, what is decoded for it, and what each extractor sees.

    With a `zoom`, each extractor has a second view, on the subject, and the track is one too.
    """
    closely = zoom is None and not has_segments(videos)
    view, read_view, views = _whole(settings, start, frozen, videos, infos, decisions, closely)
    if zoom is None:
        return view, read_view, views

    def square(pixels: float, multiple: int = 1) -> View:
        side = settings.size or sides(pixels, 1, multiple)[0]
        return View(side, side, crop=view.crop, follows=True)

    close = {"track": square(MOTION_PIXELS)}
    for name, kind in zip(frozen, map(part_class, frozen), strict=True):
        pixels = _SQUARE_SHARE * (kind.picture_pixels or MOTION_PIXELS)
        close[f"{name}@subject"] = square(pixels, kind.side_multiple)
    if only_subject:
        view, read_view, views = close["track"], close["track"], {}
    ordered = sorted((views | close).items(), key=lambda each: part_class(each[0]).pretrained)
    return view, read_view, dict(ordered if frozen else ())


def _whole(
    settings: Settings,
    start: Start,
    frozen: Sequence[str],
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    decisions: Decisions,
    closely: bool,
) -> tuple[View, View, dict[str, View]]:
    small, crop = start.name in SMALL_MODELS, settings.crop
    size, ratio = (
        settings.size or (None if small else _PAPER_SIZE),
        usual_ratio(videos, infos, crop),
    )
    if settings.resize or "crop" in (settings.augment or ()):
        size = size or _PAPER_SIZE
        if not settings.resize:
            pixels = (size * ROOM) ** 2 * max(ratio, 1 / ratio)
            read_view = View(*sides(pixels, ratio, 1), "fill", crop)
        elif size > min(settings.resize):
            raise InputError(f"--size {size} does not fit inside --resize {settings.resize}.")
        else:
            read_view = View(*settings.resize, "stretch", crop)
        view = View(size, size, "fill", crop)
        return view, read_view, dict.fromkeys(frozen, view)

    fit = settings.fit or (start.spec.view.fit if start.spec else "pad")
    ratio = ratio if fit == "pad" else 1.0
    if start.spec and settings.size is None and settings.fit is None:
        # The weights adapt as they train, so they need not keep an old model's wrong colours.
        spec = start.spec
        whole = replace(spec.view, crop=crop or spec.view.crop, colours="auto")
        earlier = replace(spec, view=whole).view_of
        view = replace(earlier(next(iter(start.paths), "")), follows=False)
        if shape := start.options.get("motion_size"):
            view = replace(view, height=shape[0], width=shape[1])
        return view, view, {name: earlier(name) for name in frozen}
    if size:
        shorter = max(round(size / max(ratio, 1 / ratio)), 1)
        view = View(*((size, shorter) if ratio >= 1 else (shorter, size)), fit, crop)
        return view, view, dict.fromkeys(frozen, view)

    shapes = (video.crop or crop or infos[video.path] for video in videos)
    native = statistics.median(shape.width * shape.height for shape in shapes)
    affordable = min(max(6 * (settings.time or DEFAULT_SECONDS) / DEFAULT_SECONDS, 3), 16)
    shape = View(*sides(_SURVEY_PIXELS, ratio, 1), fit, crop)
    crops = sorted({str(video.crop) for video in videos})
    what = "subject size", shape, crops, has_segments(videos)
    subject = decisions.settle(what, lambda: str(subject_size(videos, infos, shape) or 0).encode())
    view = motion_view(shape, float(subject), affordable * MOTION_PIXELS)
    views = {}
    for name in frozen:
        # Only a pretrained network gains from more pixels than the video has.
        kind = part_class(name)
        pixels = min(kind.picture_pixels, math.inf if kind.pretrained else native)
        if closely and kind.costly and kind.compiles:
            pixels = max(pixels, min(native, _CLIP_PIXELS))
        best = View(*sides(pixels, ratio, kind.side_multiple), fit, crop)
        views[name] = best if pixels > view.width * view.height else view
    return view, view, views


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
    rng = np.random.default_rng(0)
    times: dict[tuple[Path, View], list[float]] = defaultdict(list)
    for number in range(_SURVEY_MOMENTS):
        video = videos[number * len(videos) // _SURVEY_MOMENTS]
        info = infos[video.path]
        start, end = 0.0, info.seconds
        if video.segments:
            segment = video.segments[rng.integers(len(video.segments))]
            start, end = segment.start_seconds, min(segment.end_seconds, end)
        moment = start + (end - start) * rng.uniform(0.2, 0.8)
        survey = replace(view, crop=video.crop or view.crop, video_fps=info.video_fps)
        times[video.path, survey] += [moment, moment + max(0.1, 1 / info.fps)]

    def sides_in(source: tuple[Path, View]) -> list[float | None]:
        # A video that cannot be decoded is named when training reads it.
        with suppress(VideoError):
            stills = read_stills(*source, times[source])
            return [*map(_moving_side, np.split(stills, len(stills) // 2))]
        return []

    found = [side for each in ahead(sides_in, times, DECODERS) for side in each if side]
    return statistics.median(found) / math.sqrt(view.width * view.height) if found else None


def _moving_side(pair: np.ndarray) -> float | None:
    """The side of a square with the area of the box around most of what changed."""
    change = uniform_filter(np.abs(pair[1].astype(np.float32) - pair[0]).mean(2), 3)
    rows, columns = np.nonzero(change > max(_LEAST_CHANGE, change.max() / 4))
    if not len(rows):
        return None
    height, width = (np.ptp(np.percentile(places, [5, 95])) + 1 for places in (rows, columns))
    return math.sqrt(height * width)
