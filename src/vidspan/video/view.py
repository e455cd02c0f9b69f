"""How a model reads a video: which part of the picture, at what size, brightness and rate."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal

import numpy as np

from vidspan.errors import InputError

Fit = Literal["pad", "stretch", "fill"]
Colours = Literal["auto", "legacy"]


@dataclass(frozen=True)
class Crop:
    """A rectangle in pixels of the video as a player shows it, from the top left."""

    x: int
    y: int
    width: int
    height: int

    def __post_init__(self) -> None:
        if min(self.x, self.y) < 0 or min(self.width, self.height) < 1:
            raise InputError(f"The crop {self} needs X and Y of 0 or more, W and H of 1 or more.")

    def __str__(self) -> str:
        return f"{self.x},{self.y},{self.width},{self.height}"

    @classmethod
    def parse(cls, text: str) -> Crop:
        parts = text.strip("()[] ").replace(",", " ").replace(";", " ").split()
        if len(parts) != 4 or not all(part.isdecimal() for part in parts):
            raise InputError(f"A crop is four whole numbers of pixels, X,Y,W,H; got {text!r}.")
        return cls(*map(int, parts))


CropLike = Crop | str | Sequence[int]


@dataclass(frozen=True)
class View:
    """Frames are cropped first, then brought to `width` × `height`.

    Where the shapes differ, `pad` keeps the whole picture between black bars, `stretch` changes
    its shape, and `fill` keeps its centre.

    With `colours="auto"`, HD video that names no colour matrix is BT.709, and 16-bit frames are
    scaled by the bits that they use. `legacy` takes BT.601 and all 16 bits, which is what models
    of format 1 were trained on. `bits` gives all 16-bit videos one depth, in place of their own.

    `video_fps` is the rate at which videos were recorded, whatever they state.

    A view that `follows` shows a square on a subject, and black where that reaches past the crop.
    To be read, it must be made a `Following`.
    """

    width: int
    height: int
    fit: Fit = "pad"
    crop: Crop | None = None
    colours: Colours = "auto"
    bits: int | None = None
    video_fps: float | None = None
    follows: bool = False


class Squares:
    """(stored frames, 3): the centre's x and y, and the side, in pixels of the whole picture."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = np.rint(rows).astype(np.int32)
        self._digest = hashlib.sha256(self.rows.tobytes()).hexdigest()[:32]

    def __repr__(self) -> str:
        return f"Squares({self._digest})"

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(self._digest)


@dataclass(frozen=True, kw_only=True)
class Following(View):
    """A view that follows one track of one video."""

    squares: Squares


@dataclass(frozen=True)
class Zoom:
    """How a model finds its subjects, and how closely it looks at them."""

    side: float
    """Of the square, as a share of the diagonal of the picture or its crop."""
    subjects: int = 1
    by_track: bool = False
    """Whether it was trained on labels that name their track."""
    keypoints: tuple[str, ...] = ()
    """Those of the tracks that it was trained on, which new tracks must have too."""
    scenes: tuple[str, ...] = field(default=(), repr=False)
    """The empty scenes by which a short clip's subject is found: `Scene.to_bytes`, in Base64."""

    def side_in(self, width: int, height: int) -> int:
        return max(round(self.side * math.hypot(width, height)), 2)


def as_crop(crop: CropLike) -> Crop:
    """From `"X,Y,W,H"` or those four numbers."""
    if isinstance(crop, Crop):
        return crop
    return Crop.parse(crop if isinstance(crop, str) else ",".join(map(str, crop)))


def as_crops(given: CropLike | Sequence[CropLike] | None) -> list[Crop]:
    """From none, one or several."""
    if given is None or isinstance(given, Crop | str):
        return [] if given is None else [as_crop(given)]
    items: list[Any] = list(given)
    is_one = bool(items) and all(isinstance(each, Real) for each in items)
    crops = [as_crop(items)] if is_one else list(map(as_crop, items))
    if twice := [crop for crop in crops if crops.count(crop) > 1]:
        raise InputError(f"--crop {twice[0]} is given twice. Give each arena its own crop.")
    return crops


def legacy_unless_stated(stored: Any) -> Any:
    """A view as read from JSON. One that was stored without `colours` is from before the choice."""
    return {"colours": "legacy", **stored} if isinstance(stored, dict) else stored
