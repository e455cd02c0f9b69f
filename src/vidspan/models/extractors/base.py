"""What every extractor is. A new one is a subclass, and a line in `table.py`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vidspan.geometry import Span
from vidspan.models.heads.base import Head, Mean
from vidspan.models.part import Part, centred

VIDEO_WINDOW_FRAMES = 33
"""What each window of a whole-video model holds."""


class Features(NamedTuple):
    """An extractor's vectors of a stretch of video."""

    frames: np.ndarray
    """(places,): the frame of the video that each is centred on. They are windows or key frames."""
    vectors: Tensor
    """(channels, runs) of `look`. The runs reach as far past the places as any span does."""


class Extractor(Part):
    """A subclass sets `title`, `runs` and `channels`, and implements `look`.

    `look` is the same at every span, so its vectors are computed once. Only the head differs.
    """

    frozen = True
    channels: int
    """The length of a vector."""
    head_class: ClassVar[type[Head]] = Mean
    attends: ClassVar[bool] = False
    """Whether it has `patch_vectors`, and so can be given a `subject`."""
    usual_options: ClassVar[Mapping[str, Any]] = {}
    """Those of a new model. Its defaults are what stored models rely on."""

    head: Head
    subject: Tensor | None
    """As `attention.subject_direction` gives it. `look` then puts the subject's vector first."""

    def __init__(self, span: Span | None = None, width: float = 1.0) -> None:
        """Without a span, it has no head until it is placed."""
        super().__init__()
        self.register_buffer("subject", None)
        if span is not None:
            frames = VIDEO_WINDOW_FRAMES if span == "video" else span
            self.geometry = centred(frames, self.runs.step)
            self.head = self.head_class(self.runs.count(frames), span == "video")
            with torch.device("cpu"):
                self.num_features = self.mix(torch.zeros(1, self.channels, self.head.runs)).shape[1]

    @property
    def half_step_late(self) -> bool:
        """Whether each window's middle lies between its own run and the next."""
        return False

    def mix(self, vectors: Tensor, counts: Tensor | None = None) -> Tensor:
        return self.head(vectors, counts)

    def turned(self, vectors: Tensor, mirrored: bool, quarter_turns: int) -> Tensor | None:
        """What `look` gives for the mirrored and then turned clip, if `vectors` alone tell that."""
        return None

    def patch_vectors(self, clip: Tensor) -> Tensor:
        """(batch, patches, features) of one run each."""
        raise NotImplementedError

    def drop_subject(self, weight: Tensor) -> Tensor:
        """Stop attending. Gives a classifier's weights without those of the subject's vector."""
        self.subject = None
        return weight.unflatten(1, (-1, 2, self.num_features))[:, :, 1].flatten(1)
