"""A whole frame between axes in the video's own pixels, so that a crop can be read off it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageDraw, ImageFont

from vidspan.labels.labelled import LabelledVideo
from vidspan.plots import short_names
from vidspan.video.decode import VideoInfo, read_stills
from vidspan.video.view import View

OUTLINE = "#ff2d55"
MARGINS = (58, 28)
"""What the axes add to the width and the height."""

_LEFT, _TOP = 42, 20
_TICK_PIXELS = 60
_MINOR_TICKS = 5


@cache
def sheet_font(size: int = 14) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)


def ruled_picture(
    arenas: Sequence[LabelledVideo],
    info: VideoInfo,
    seconds: float,
    box: tuple[int, int],
    *,
    detailed: bool = False,
) -> Image.Image:
    """Of one video, as large as fits `box`. `detailed` adds a grid and the crops' names."""
    scale = min(box[0] / info.width, box[1] / info.height)
    width, height = (max(round(side * scale), 1) for side in (info.width, info.height))
    view = View(width, height, "stretch", video_fps=info.video_fps)
    still = read_stills(arenas[0].path, view, [seconds])[0]
    picture = Image.new("RGB", (width + MARGINS[0], height + MARGINS[1]), "white")
    picture.paste(Image.fromarray(still), (_LEFT, _TOP))
    draw, font = ImageDraw.Draw(picture, "RGBA"), sheet_font(11)

    # One step for both axes, which has a whole number of pixels between its minor ticks.
    longer = max(info.width, info.height)
    locator = MaxNLocator(max(max(width, height) // _TICK_PIXELS, 2), steps=[1, 2, 2.5, 5, 10])
    step = max(round(locator.tick_values(0, longer)[1] / _MINOR_TICKS), 1) * _MINOR_TICKS
    for across, length in (True, info.width), (False, info.height):
        for pixel in range(0, length + 1, step // _MINOR_TICKS):
            is_major, place = pixel % step == 0, round(pixel * scale)

            def at(depth: int, across: bool = across, place: int = place) -> tuple[int, int]:
                return (_LEFT + place, _TOP + depth) if across else (_LEFT + depth, _TOP + place)

            draw.line([at(-6 if is_major else -3), at(-1)], "black")
            if is_major:
                draw.text(at(-8), str(pixel), "black", font, anchor="ms" if across else "rm")
            if is_major and detailed:
                # This colour shows on a white floor and on a black one.
                draw.line([at(0), at((height if across else width) - 1)], (0, 190, 255, 130))

    for arena in arenas:
        if crop := arena.crop:
            left, top = _LEFT + crop.x * scale, _TOP + crop.y * scale
            right, bottom = (max(side * scale - 1, 0) for side in (crop.width, crop.height))
            draw.rectangle([left, top, left + right, top + bottom], outline=OUTLINE, width=2)
            if detailed:
                name = (
                    ""
                    if arena.arena in (None, str(crop))
                    else f"{short_names([arena.arena or ''])[0]}: "
                )
                corner, text = (left + 6, top + 4), f"{name}{crop}"
                draw.text(corner, text, OUTLINE, sheet_font(), stroke_width=2, stroke_fill="white")
    return picture
