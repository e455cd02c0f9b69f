"""Subjects' paths on a still. Pillow draws them, as Matplotlib is slower than tracking a clip."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vidspan.tracking.model import Tracks
from vidspan.video.view import Crop

_COLOURS = ["#56b4e9", "#e69f00", "#2fd08a", "#f078c0", "#f0e442", "#ff5a36", "#a98bff", "#7fdbc4"]
_MOST_POINTS = 20_000


def draw_paths(still: np.ndarray, tracks: Tracks, frame: int, crops: Sequence[Crop]) -> Image.Image:
    """`still` is that frame at any scale, in which each subject gets its box and name.

    A path is white where it was filled in, and a white ring marks a possible swap.
    """
    # Dimmed, so that every colour shows on a pale floor too.
    picture = Image.fromarray((still * 0.65).astype(np.uint8))
    pen, scale = ImageDraw.Draw(picture), picture.width / tracks.width
    for crop in crops:
        corners = crop.x, crop.y, crop.x + crop.width, crop.y + crop.height
        pen.rectangle([each * scale for each in corners], outline="grey")
    every = len(tracks.seconds) // _MOST_POINTS + 1
    colours = [_COLOURS[number % len(_COLOURS)] for number in range(len(tracks.tracks))]
    for track, colour in zip(tracks.tracks, colours, strict=True):
        points, seen = (track.centres[::every] + 0.5) * scale, track.seen[::every]
        edges = [0, *np.flatnonzero(np.diff(seen[1:] & seen[:-1])) + 1, len(points) - 1]
        for start, end in pairwise(edges):
            fill = colour if seen[start : end + 1].all() else "white"
            pen.line(points[start : end + 1].ravel().tolist(), fill, 1 + (len(points) < 2000))
    for swap in tracks.swaps:
        x, y = tracks.named(swap.first).centres[swap.frame] * scale
        pen.ellipse([x - 7, y - 7, x + 7, y + 7], outline="white", width=2)
    font = ImageFont.load_default(18)
    for track, colour in zip(tracks.tracks, colours, strict=True):
        x, y, width, height = (track.boxes[frame] * scale).tolist()
        left, top = x - width / 2, y - height / 2
        pen.rectangle([left, top, left + width, top + height], outline=colour, width=2)
        place = max(2, left), max(0, top - 22)
        pen.text(place, track.name, colour, font, stroke_width=2, stroke_fill="black")
    return picture
