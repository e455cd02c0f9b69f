"""The models that `--span` selects: a motion path, and a pretrained encoder on key frames."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vidspan.models.base import VideoNet
from vidspan.models.dinov2 import DinoV2Small
from vidspan.models.geometry import Geometry, Span
from vidspan.models.motion import MotionPath
from vidspan.models.pooling import Pooling
from vidspan.models.streaming import SideBySide, Stage, StageStream, Stream

_ENCODER_BATCH = 8


class SmallNet(VideoNet):
    """A window's features are the motion path's, then the encoder's of the nearest key frame.

    Key frames lie one span apart, so the nearest is always within the window.
    """

    def __init__(
        self,
        span: Span,
        num_classes: int,
        *,
        width: float = 1.0,
        pooling: Pooling = "logsumexp",
        appearance: bool = False,
        motion_size: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        self.pooling, self.whole_video = pooling, span == "video"
        size = None if motion_size is None else (motion_size[0], motion_size[1])
        self.motion = MotionPath(span, width, size)
        self.encoder = DinoV2Small() if appearance else None
        self.geometry = self.motion.geometry
        self.key_step = max(self.geometry.span - 1, 1)
        extra = DinoV2Small.num_features if appearance else 0
        self.fc = nn.Linear(self.motion.num_features + extra, num_classes)

    def add_encoder(self, encoder: DinoV2Small, motion_size: Sequence[int]) -> None:
        """Turn a motion-only network into a whole one, with a new classifier."""
        self.encoder = encoder
        self.motion.size = (motion_size[0], motion_size[1])
        self.fc = nn.Linear(self.motion.num_features + encoder.num_features, self.num_classes)
        self.options = self.options | {"appearance": True, "motion_size": list(motion_size)}

    def key_frames(self, frames: int) -> list[int]:
        """The middle of each run of `key_step` frames."""
        return [min(i + self.key_step // 2, frames - 1) for i in range(0, frames, self.key_step)]

    def _encode_key_frames(self, clip: Tensor) -> Tensor:
        assert self.encoder is not None
        images = clip[:, :, self.key_frames(clip.shape[2])].transpose(1, 2).flatten(0, 1)
        vectors = torch.cat([self.encoder(part) for part in images.split(_ENCODER_BATCH)])
        return vectors.unflatten(0, (len(clip), -1)).transpose(1, 2)

    def window_features(self, clip: Tensor, lengths: Tensor | None = None) -> Tensor:
        motion = self.motion(clip, lengths)
        return (
            motion if self.encoder is None else self.beside(motion, self._encode_key_frames(clip))
        )

    def beside(self, motion: Tensor, keys: Tensor) -> Tensor:
        """Each window's features, from the motion path's and those of the key frames."""
        appearance = keys.repeat_interleave(self.key_step // self.geometry.step, dim=2)
        return torch.cat([motion, appearance[:, :, : motion.shape[2]]], dim=1)

    def open_stream(self) -> Stream:
        if self.encoder is None:
            return self.motion.open_stream()
        keys = Geometry(span=1, step=self.key_step, padding=-(self.key_step // 2))
        return SideBySide(
            self.motion.open_stream(),
            StageStream(Stage(self._encode_key_frames, keys)),
            repeats=self.key_step // self.geometry.step,
        )
