"""A picture of what a model will see: one row for each of a few videos."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from vidspan import progress
from vidspan.files import PathLike
from vidspan.labels.labelled import LabelledVideo, class_names
from vidspan.reports.ruled_picture import MARGINS, OUTLINE, ruled_picture, sheet_font
from vidspan.video.decode import VideoError, VideoInfo, read_stills
from vidspan.video.view import View

_ROWS = (12, 24)
"""The fewest and the most. Between them, there is one for each class."""
_COLUMNS = 5
_TILE_PIXELS = 224
_GAP, _LINE = 6, 22
_LARGE = (1120, 630)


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
) -> None:
    """One large picture, and then rows: the picture with its crop, and what each path reads."""
    # Segments that all lie outside their videos leave nothing to choose from.
    rows = _choose_rows(videos, infos) or [_Row(videos[0], "", 0, infos[videos[0].path].seconds)]
    tile = _tile(motion)
    height = max(tile[1], _tile(appearance)[1], _TILE_PIXELS // 2)
    box = _TILE_PIXELS * 5 // 4, height - MARGINS[1]
    second = box[0] + MARGINS[0] + 3 * _GAP
    left, pitch = second + _TILE_PIXELS + 4 * _GAP, _LINE + height + _GAP
    first, large = rows[0].video, Image.new("RGB", (1, 1), "white")
    # A video that cannot be read is named in its row.
    with suppress(VideoError):
        arenas = [video for video in videos if video.path == first.path]
        middle = (rows[0].start_seconds + rows[0].end_seconds) / 2
        large = ruled_picture(arenas, infos[first.path], middle, _LARGE, detailed=True)
    width = max(left + max(_COLUMNS * (tile[0] + _GAP), _TILE_PIXELS), large.width + _GAP)
    heading = _LINE + large.height + _GAP
    sheet = Image.new("RGB", (width, heading + _LINE + _GAP + len(rows) * pitch), "white")
    sheet.paste(large, (_GAP, _LINE))
    draw = ImageDraw.Draw(sheet)
    font = sheet_font()

    def write(x: int, y: int, text: str, colour: str = "black") -> None:
        draw.text((x, y + 3), progress.printable(text).replace("\n", "\\n")[:300], colour, font)

    write(_GAP, 0, "whole picture", "dimgrey")
    advice = "A crop is X,Y,W,H: its top left corner on these axes, then its width and height."
    write(_TILE_PIXELS + _GAP, 0, f"{first.path.name}. {advice}", "dimgrey")
    write(second, heading, f"for appearance, {appearance.width}×{appearance.height}", "dimgrey")
    write(left, heading, f"for motion, {motion.width}×{motion.height}", "dimgrey")
    for number, row in enumerate(progress.track(rows, "Drawing", len(rows))):
        top, video = heading + _LINE + _GAP + number * pitch, row.video
        edges = np.linspace(row.start_seconds, row.end_seconds, _COLUMNS + 1)
        times = ((edges[:-1] + edges[1:]) / 2).tolist()
        middle = times[_COLUMNS // 2]
        where = f"{video.name}, {row.start_seconds:.1f} to {row.end_seconds:.1f} s"
        write(_GAP, top, f"{row.label}  –  {where}" if row.label else where)
        try:
            pictures = [
                ruled_picture([video], infos[video.path], middle, box),
                *_tiles(video, appearance, [middle]),
                *_tiles(video, motion, times),
            ]
        except VideoError as error:
            progress.say(str(error))
            write(_GAP, top + _LINE, error.problem, OUTLINE)
            continue
        places = _GAP, second, *(left + column * (tile[0] + _GAP) for column in range(_COLUMNS))
        for x, picture in zip(places, pictures, strict=True):
            sheet.paste(picture, (x, top + _LINE))
    sheet.save(path)


def _tile(view: View) -> tuple[int, int]:
    longer = max(view.width, view.height)
    # Whole multiples keep the model's pixels square and visible.
    scale = _TILE_PIXELS // longer or _TILE_PIXELS / longer
    return max(round(view.width * scale), 1), max(round(view.height * scale), 1)


def _tiles(video: LabelledVideo, view: View, seconds: Sequence[float]) -> list[Image.Image]:
    size = _tile(view)
    method = Image.Resampling.NEAREST if size[0] >= view.width else Image.Resampling.BOX
    stills = read_stills(video.path, replace(view, crop=video.crop), seconds)
    return [Image.fromarray(still).resize(size, method) for still in stills]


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
