"""The figure that `plot()` returns, and how a class is named and coloured wherever it is shown.

Each module here draws plain numbers and names. Import them on use, since they load Matplotlib.
"""

from __future__ import annotations

import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterable
from io import BytesIO
from os.path import commonprefix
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
    head, alike = most - _TAIL - 1, defaultdict(set)
    for text in texts:
        alike[text if len(text) <= most else f"{text[:head]}…{text[-_TAIL:]}"].add(text)
    found = {}
    for short, group in alike.items():
        # From the first word in which they differ, as much is shown as it takes.
        start = max(commonprefix([*group]).rfind(" ") + 1, head)  # noqa: RUF071
        for length in range(_TAIL, max(map(len, group)) + _TAIL, _TAIL):
            parts = {text: text[start : start + length] for text in group}
            if len({*parts.values()}) == len(group):
                break
        for text in group:
            found[text] = (
                short if len(group) == 1 else f"{text[:head]}…{parts[text]}…{text[-_TAIL:]}"
            )
    return [found[text].replace("\n", " ") for text in texts]
