"""Pictures and lines of text, laid side by side or one below the other."""

from __future__ import annotations

from collections.abc import Iterable

from PIL import Image

from vidspan.progress import printable
from vidspan.reports.lettering import lettered

_GAP, _POINTS = 6, 14
_LONGEST = 160


def text(words: str, colour: str = "black") -> Image.Image:
    return lettered(printable(words).replace("\n", "\\n")[:_LONGEST], _POINTS, colour, "white")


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
