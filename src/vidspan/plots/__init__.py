"""The figure that `plot()` returns, and how a class is named and coloured wherever it is shown.

Each module here draws plain numbers and names. Import them on use, since they load Matplotlib.
"""

from __future__ import annotations

import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterable
from io import BytesIO
from itertools import takewhile
from typing import Any

from matplotlib.figure import Figure

from vidspan.progress import printable

# All can be seen on white and on a dark page. The first set starts with six of Okabe and Ito's
# colours for colour-blind readers, and the second is used only once the first has run out.
_PALETTES = (
    "#56b4e9 #e69f00 #009e73 #cc79a7 #0072b2 #d55e00 #bbcc33 #8f6bd9 #9c755f #8a949e",
    "#f4a6a0 #7fdbc4 #b03060 #6b8e23 #c9b3f0 #e3c78a #1f8a99 #e8479b #5ad15a #5a6bff",
)
_TAIL = 8
UNSCORED: dict[str, Any] = {
    "facecolor": "0.93",
    "edgecolor": "0.7",
    "hatch": "////",
    "linewidth": 0,
}


class Plot(Figure):
    """Displays in a notebook without pyplot, which would keep every figure alive."""

    def savefig(self, fname: Any, **options: Any) -> None:
        with warnings.catch_warnings():
            # A script that the font lacks is drawn as boxes; the table has the names in full.
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            super().savefig(fname, **{"bbox_inches": "tight", **options})

    def _repr_png_(self) -> bytes:
        self.savefig(picture := BytesIO(), format="png")
        return picture.getvalue()


def class_colours(classes: Iterable[str]) -> dict[str, str]:
    """Each class's colour, as `#rrggbb`. Give all the classes, and not only those that are drawn.

    A name chooses its own colour, so a new class seldom changes another's. Where two choose the
    same, the later takes the next that is free, and up to twenty classes all differ.
    """
    colours, size = dict[str, str](), len(_PALETTES[0].split())
    for number, name in enumerate(sorted(set(classes))):
        if number % size == 0:
            palette, taken = _PALETTES[number // size % len(_PALETTES)].split(), set[str]()
        wanted = zlib.crc32(ascii(name).encode()) % size
        colours[name] = next(each for each in palette[wanted:] + palette if each not in taken)
        taken.add(colours[name])
    return colours


def short_names(names: Iterable[str], most: int = 28) -> list[str]:
    """Each on one line of about `most` characters. What tells it from the others is kept."""
    texts = [printable(name).encode(errors="backslashreplace").decode() for name in names]
    short = _shortened({*texts}, most)
    return [short[text].replace("\n", " ") for text in texts]


def _shortened(texts: set[str], most: int) -> dict[str, str]:
    head, alike = most - _TAIL - 1, defaultdict(list)
    for text in texts:
        alike[text if len(text) <= most else f"{text[:head]}…{text[-_TAIL:]}"].append(text)
    found = {group[0]: short for short, group in alike.items()}
    for group in (group for group in alike.values() if group[1:]):
        # What lies between the words that they share is shown in place of the gap.
        start = _shared(group)
        end = _shared([text[start:][::-1] for text in group])
        end *= end >= _TAIL
        parts = {text: text[start : len(text) - end] for text in group}
        middles, tail = _shortened({*parts.values()}, 2 * _TAIL + 2), f"…{group[0][-_TAIL:]}"
        found |= {text: f"{text[:head]}…{middles[parts[text]]}{tail * bool(end)}" for text in group}
    return found


def _shared(texts: list[str]) -> int:
    """The length of the beginning that all have, less a part of a word."""
    places = takewhile(lambda letters: len({*letters}) == 1, zip(*texts, strict=False))
    same = [letters[0] for letters in places]
    return len(same) - next(
        (n for n, each in enumerate(same[: -_TAIL - 1 : -1]) if not each.isalnum()), 0
    )
