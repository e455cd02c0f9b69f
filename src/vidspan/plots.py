"""The figure that `plot()` returns. Import this on use, since it loads Matplotlib."""

from __future__ import annotations

import warnings
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure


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
