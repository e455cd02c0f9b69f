"""What every pretrained encoder is. A new one is a subclass, and a line in `table.py`."""

from __future__ import annotations

import copy
from typing import ClassVar, NamedTuple

import torch.nn.functional as F
from torch import Tensor

from vidspan.errors import InputError
from vidspan.geometry import Geometry
from vidspan.models.extractors.base import Extractor
from vidspan.models.heads.keys import TrendAndMean


class Published(NamedTuple):
    """Weights on Hugging Face. The commit keeps a later upload from changing anyone's results."""

    repository: str
    commit: str
    sha256: str
    licence: str


class Keys(NamedTuple):
    """How many frames apart key frames lie, and how many of them each window reads."""

    step: int
    each: int = 1


class Encoder(Extractor):
    """A pretrained extractor. It looks at `run_frames` frames around each key frame.

    Unless it is given `keys`, they lie one span apart, so the nearest is always within a window.
    A subclass is built with no arguments, and its model then calls `place`.
    """

    title = "appearance"
    costly = pretrained = keyed = True
    published: ClassVar[Published]
    run_frames: ClassVar[int] = 1
    keys: Keys | None = None

    def __init__(self) -> None:
        super().__init__()
        self.head = TrendAndMean(1)

    @classmethod
    def installed(cls) -> bool:
        """Whether the libraries that it needs are there."""
        return True

    @classmethod
    def description(cls) -> str:
        return f"frozen {cls.published.repository} features"

    @property
    def mixed_keys(self) -> int:
        return self.head.runs

    @property
    def half_step_late(self) -> bool:
        return self.mixed_keys % 2 == 0

    @property
    def channels(self) -> int:  # type: ignore[override]
        return self.num_features * (1 + (self.subject is not None))

    @property
    def columns(self) -> int:
        """The last `num_features` of them describe the whole picture."""
        return self.channels * min(self.mixed_keys, 2)

    def load_published(self, weights: dict[str, Tensor]) -> None:
        learnt = {} if self.subject is None else {"subject": self.subject}
        self.load_state_dict(weights | learnt, assign=True)

    def whole_patches(self, images: Tensor) -> Tensor:
        """(batch, 3, height, width), resized to the nearest multiples of `side_multiple`."""
        patch, given = self.side_multiple, [int(side) for side in images.shape[2:]]
        size = [max(round(side / patch), 1) * patch for side in given]
        return images if size == given else F.interpolate(images, size, mode="bilinear")

    @classmethod
    def fitting_keys(cls, windows: Geometry, most_step: int | None = None) -> Keys:
        """As many as lie inside all the windows that they serve."""
        if cls.run_frames > windows.span - windows.step + 1 and cls.run_frames > 1:
            raise InputError(f"An encoder of {cls.run_frames} frames needs a longer span.")
        room = max((windows.span - cls.run_frames) // windows.step, 1) * windows.step
        step = min(room, most_step or room)
        return Keys(step, room // step)

    def place(self, windows: Geometry) -> None:
        """Lay the key frames out for a model with these windows, around the middle of each step."""
        step, each = self.keys or self.fitting_keys(windows)
        padding = self.run_frames // 2 - step // 2 * (each % 2)
        self.runs = self.geometry = Geometry(self.run_frames, step, padding)
        self.head = TrendAndMean(each)

    def twin(self, follows: bool, timed: bool) -> Encoder:
        """With the same weights and no subject, as it suits such a view and such labels."""
        twin = self.placed(Geometry(self.run_frames))
        twin._buffers = self._buffers | {"subject": None}
        return twin

    def placed(self, windows: Geometry, keys: Keys | None = None) -> Encoder:
        """A twin that shares the weights and the subject, and has its own key frames."""
        twin = copy.copy(self)
        twin._modules, twin.keys = dict(self._modules), keys
        twin.place(windows)
        return twin
