"""A picture of what a model will see: one row for each of a few videos."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from vidspan import progress
from vidspan.evaluation.excerpts import shrunk
from vidspan.files import PathLike
from vidspan.labels.labelled import LabelledVideo, class_names
from vidspan.plots.still import OUTLINE, still_figure
from vidspan.reports.sheet import across, down, text
from vidspan.video.decode import VideoError, VideoInfo, read_stills
from vidspan.video.view import View

_ROWS = (12, 24)
"""The fewest and the most. Between them, there is one for each class."""
_COLUMNS = 5
_TILE_PIXELS = 224
_LARGE_PIXELS = 1120
_ADVICE = "A crop is X,Y,W,H: its top left corner on these axes, then its width and height."


@dataclass(frozen=True)
class _Row:
    video: LabelledVideo
    label: str
    start_seconds: float
    end_seconds: float


def draw_contact_sheet(
    path: PathLike,
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    motion: View,
    appearance: View,
    view_of: Callable[[View, LabelledVideo], View],
) -> None:
    """One large picture, and then rows: the picture with its crop, and what each path reads."""
    # Segments that all lie outside their videos leave nothing to choose from.
    rows = _choose_rows(videos, infos) or [_Row(videos[0], "", 0, infos[videos[0].path].seconds)]
    first = rows[0].video
    parts = [text(f"{first.path.name}. {_ADVICE}", "dimgrey")]
    # A video that cannot be read is named in its row.
    with suppress(VideoError):
        info, arenas = infos[first.path], [video for video in videos if video.path == first.path]
        crops = {v.crop: v.arena or "" for v in arenas if v.crop}
        crops = {crop: name * (name != str(crop)) for crop, name in crops.items()}
        still = _whole(rows[0], info, _LARGE_PIXELS)
        still_figure(still, info.width, info.height, crops).savefig(file := BytesIO(), format="png")
        parts.append(Image.open(file))
    sizes = [f"{view.width}×{view.height}" for view in (appearance, motion)]
    key = "Each row has the whole picture, what is read for appearance ({}), and for motion ({})."
    parts.append(text(key.format(*sizes), "dimgrey"))
    for row in progress.track(rows, "Drawing", len(rows)):
        edges = np.linspace(row.start_seconds, row.end_seconds, _COLUMNS + 1)
        times, video = ((edges[:-1] + edges[1:]) / 2).tolist(), row.video
        where = f"{video.name}, {row.start_seconds:.1f} to {row.end_seconds:.1f} s"
        parts.append(text(f"{row.label}  –  {where}" if row.label else where))
        try:
            looks = _tiles(video, view_of(appearance, video), [times[_COLUMNS // 2]])
            overview = _overview(row, infos[video.path], max(looks.height, _TILE_PIXELS // 2))
            moves = _tiles(video, view_of(motion, video), times)
            parts.append(across([overview, looks, moves], 24))
        except VideoError as error:
            progress.say(str(error))
            parts.append(text(error.problem, OUTLINE))
    down(parts, margin=6).save(path)


def _whole(row: _Row, info: VideoInfo, pixels: int) -> np.ndarray:
    view = replace(shrunk(info, pixels), video_fps=info.video_fps)
    return read_stills(row.video.path, view, [(row.start_seconds + row.end_seconds) / 2])[0]


def _overview(row: _Row, info: VideoInfo, height: int) -> Image.Image:
    """The whole picture, with the crop outlined."""
    box = _TILE_PIXELS * 3 // 2, height
    picture = ImageOps.contain(Image.fromarray(_whole(row, info, box[0])), box)
    if crop := row.video.crop:
        corners = np.array([crop.x, crop.y, crop.x + crop.width, crop.y + crop.height])
        ImageDraw.Draw(picture).rectangle([*corners * picture.width / info.width], None, OUTLINE, 2)
    return ImageOps.pad(picture, box, color="white", centering=(0, 0))


def _tiles(video: LabelledVideo, view: View, seconds: Sequence[float]) -> Image.Image:
    longer = max(view.width, view.height)
    # Whole multiples keep the model's pixels square and visible.
    scale = _TILE_PIXELS // longer or _TILE_PIXELS / longer
    size = max(round(view.width * scale), 1), max(round(view.height * scale), 1)
    method = Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BOX
    stills = read_stills(video.path, view, seconds)
    return across(Image.fromarray(still).resize(size, method) for still in stills)


def _choose_rows(videos: Sequence[LabelledVideo], infos: Mapping[Path, VideoInfo]) -> list[_Row]:
    """Videos, or segments where there are any, taken from each class in turn."""
    by_class: dict[str, list[_Row]] = defaultdict(list)
    for video in videos:
        seconds = infos[video.path].seconds
        for segment in video.segments or ():
            start, end = max(segment.start_seconds, 0), min(segment.end_seconds, seconds)
            if start <= end:
                by_class[segment.label].append(_Row(video, segment.label, start, end))
        if not video.segments:
            for label in video.labels or ("",):
                by_class[label].append(_Row(video, ", ".join(video.labels), 0, seconds))
    count = min(max(len(by_class), _ROWS[0]), _ROWS[1])
    rng = random.Random(0)
    drawn = [
        rng.sample(by_class[name], min(len(by_class[name]), count))
        for name in (*class_names(videos), "")
    ]
    in_turn = dict.fromkeys(row for row in chain.from_iterable(zip_longest(*drawn)) if row)
    chosen = set(islice(in_turn, count))
    return [row for row in dict.fromkeys(chain.from_iterable(drawn)) if row in chosen]
