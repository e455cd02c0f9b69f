"""The one mechanism: every model gives class logits per window, and pools them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from vidspan.errors import InputError
from vidspan.geometry import Geometry, Pooling, Span, Window
from vidspan.models.pooling import pool
from vidspan.streaming import Stream


class VideoNet(nn.Module):
    """A classifier of normalised RGB clips, (batch, 3, frames, height, width)."""

    fc: nn.Linear
    pooling: Pooling
    geometry: Geometry
    """Where the windows lie. A whole-video model has these windows, and each sees every frame."""
    whole_video: bool = False
    costly = keyed = pretrained = reads_track = False
    compiles, rounds = True, nn.Conv3d
    """As for a `Part`, since a paper's model is its own only part."""
    name: str
    options: dict[str, Any]
    """With `name`, the arguments from which `create_model` builds this architecture again."""

    def __init__(self) -> None:
        super().__init__()
        self.int8_ranges: dict[str, Tensor] = {}
        """How far its layers' inputs reach, if it was calibrated. Those of its costly path."""

    @property
    def parts(self) -> dict[str, Any]:
        """Those that each turn frames into some of the features. A paper's model is one."""
        return {"network": self}

    @property
    def paths(self) -> Sequence[Any]:
        return [*self.parts.values()]

    @property
    def columns(self) -> dict[str, slice]:
        """Where each part's features lie among the classifier's inputs."""
        return {"network": slice(0, self.fc.in_features)}

    @property
    def costly_path(self) -> Any:
        """The one that is worth a lower precision, or None."""
        return next((path for path in self.paths if path.costly), None)

    @property
    def span(self) -> Span:
        """How many frames one window sees, or "video"."""
        return "video" if self.whole_video else self.geometry.span

    @property
    def num_classes(self) -> int:
        return self.fc.out_features

    def windows(self, frames: int) -> list[Window]:
        """The frames that each window sees in a clip of this length."""
        windows = self.geometry.windows(frames)
        if self.whole_video:
            return [Window(0, frames - 1, window.centre) for window in windows]
        return windows

    def window_features(self, clip: Tensor, lengths: Tensor | None = None) -> Tensor:
        """(batch, features, windows).

        `lengths` gives each clip's own number of frames, in a batch that was evened out by
        repeating last frames.
        """
        raise NotImplementedError

    def window_scores(self, clip: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Logits, (batch, classes, windows)."""
        return self.classify(self.window_features(_checked(clip), lengths))

    def features(self, clip: Tensor) -> Tensor:
        """One vector for each clip, (batch, features)."""
        pooling: Pooling = "max" if self.pooling == "feature_max" else "mean"
        return pool(self.window_features(_checked(clip)), pooling)

    def classify(self, features: Tensor) -> Tensor:
        """(batch, features, windows) to (batch, classes, windows)."""
        return self.fc(features.transpose(1, 2)).transpose(1, 2)

    def forward(self, clip: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Logits, (batch, classes)."""
        return self.decide(self.window_features(_checked(clip), lengths), lengths)

    def decide(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        """From `window_features` to logits, (batch, classes)."""
        valid = None
        if (counts := self.geometry.counts(lengths)) is not None:
            valid = counts[:, None] > counts.new_tensor(range(features.shape[2]))
        if self.pooling == "feature_max":
            return self.fc(pool(features, "max", valid))
        return pool(self.classify(features).float(), self.pooling, valid)

    def open_stream(self) -> Stream:
        """`window_features` of a paper's short-span model, chunk by chunk."""
        raise NotImplementedError


def _checked(clip: Tensor) -> Tensor:
    if isinstance(clip, Mapping):  # A small model also takes one for each part.
        return clip
    if clip.ndim != 5 or clip.shape[1] != 3 or not clip.shape[2] or not clip.is_floating_point():
        raise InputError(
            "A clip is a float tensor of shape (batch, 3, frames, height, width); "
            f"got {clip.dtype} of shape {tuple(clip.shape)}."
        )
    return clip
