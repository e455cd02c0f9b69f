"""Pictures and lines of text, laid side by side or one below the other."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from vidspan.progress import printable

_GAP, _LINE = 6, 18
_LONGEST = 160


def text(words: str, colour: str = "black") -> Image.Image:
    words = printable(words).replace("\n", "\\n")[:_LONGEST]
    line = Image.new("RGB", (int(_font().getlength(words)) + 1, _LINE), "white")
    ImageDraw.Draw(line).text((0, 0), words, colour, _font())
    return line


def across(parts: Iterable[Image.Image], gap: int = _GAP) -> Image.Image:
    turn = Image.Transpose.TRANSPOSE
    return down((each.transpose(turn) for each in parts), gap).transpose(turn)


def down(parts: Iterable[Image.Image], gap: int = _GAP, margin: int = 0) -> Image.Image:
    parts, top = list(parts), margin
    width, height = max(p.width for p in parts), sum(p.height + gap for p in parts) - gap
    sheet = Image.new("RGB", (width + 2 * margin, height + 2 * margin), "white")
    for each in parts:
        sheet.paste(each, (margin, top))
        top += each.height + gap
    return sheet


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 14)
