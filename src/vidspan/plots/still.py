"""A frame between axes in the video's own pixels, so that a crop can be read off it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.patches import Rectangle

from vidspan.plots import Plot, short_names
from vidspan.video.view import Crop

OUTLINE = "#ff2d55"


def still_figure(rgb: np.ndarray, width: int, height: int, crops: Mapping[Crop, str]) -> Plot:
    """`crops` are outlined, each with its name."""
    figure = Plot(figsize=(12, 7.5), dpi=100)
    axes = figure.subplots()
    axes.imshow(rgb, extent=(0, width, height, 0))
    paper = {"facecolor": "white", "linewidth": 0, "pad": 1}
    for crop, name in zip(crops, short_names(crops.values()), strict=True):
        axes.add_patch(Rectangle((crop.x, crop.y), crop.width, crop.height, fill=False, ec=OUTLINE))
        text = f"{name}: " * bool(name) + str(crop)
        axes.text(crop.x, crop.y, text, color=OUTLINE, va="top", bbox=paper, parse_math=False)
    axes.set(xlabel="X (pixels)", ylabel="Y (pixels)")
    axes.minorticks_on()
    # This colour shows on a white floor and on a black one.
    axes.grid(color="deepskyblue", alpha=0.5)
    return figure
