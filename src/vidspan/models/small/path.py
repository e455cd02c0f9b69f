"""What every path of a small model is. A new one is a subclass, and a line in `table.py`."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vidspan.errors import InputError
from vidspan.geometry import Geometry, Span, convolution
from vidspan.streaming import Chain, EdgeStream, Stage, StageStream, Stream

_ENCODER_BATCH = 8


class Path(nn.Module):
    """Turns frames into one feature vector for each window, in two steps that pad nothing.

    `look` makes a vector of each short run of frames, and is nearly all of the cost. `mix` joins
    those along time. Padding, streaming, the audit's reuse of vectors and the graphs all follow
    from these two. A subclass is built as `Subclass(span, width)`.
    """

    title: ClassVar[str]
    """What it sees, in a word for users."""
    costly: ClassVar[bool] = False
    """Whether it is worth a lower precision, and worth sparing in an audit."""
    frozen: ClassVar[bool] = False
    """Whether it learns nothing. Its features are then computed once, for a linear classifier."""
    sees_scene: ClassVar[bool] = True
    """Whether what it learns may depend on the look of the place."""
    least_span: ClassVar[int] = 1
    picture_pixels: ClassVar[int] = 0
    side_multiple: ClassVar[int] = 1
    """A frozen path reads best a picture of about that area, whose sides are multiples of this."""

    num_features: int
    runs: Geometry
    """The frames that each vector of `look` depends on."""
    geometry: Geometry
    """Where its windows lie. Those of a model's trained paths must have the same centres."""
    size: tuple[int, int] | None = None
    """The (height, width) that it shrinks frames to."""

    @classmethod
    def fits(cls, span: Span) -> bool:
        return span == "video" or span >= cls.least_span

    def look(self, clip: Tensor) -> Tensor:
        """Normalised (batch, 3, frames, height, width) to (batch, channels, runs)."""
        raise NotImplementedError

    def mix(self, vectors: Tensor, counts: Tensor | None = None) -> Tensor:
        """(batch, channels, runs) to (batch, features, windows), of which `counts` are real."""
        return vectors

    def turned(self, vectors: Tensor, mirrored: bool, quarter_turns: int) -> Tensor | None:
        """What `look` gives for the mirrored and then turned clip, if `vectors` alone tell that."""
        return None

    def share_with(self, other: Path) -> None:
        """Use `look` of the same path at another span, where the two train side by side."""

    def simplified(self) -> Path:
        """A path for inference alone, with the same output. This one is left as it is."""
        return self

    def shrink(self, clip: Tensor) -> Tensor:
        if self.size is None or clip.shape[3:] == self.size:
            return clip
        frames = average_down(clip.transpose(1, 2).flatten(0, 1), self.size)
        return frames.unflatten(0, (clip.shape[0], -1)).transpose(1, 2)

    def forward(self, clip: Tensor, counts: Tensor | None = None) -> Tensor:
        """The features of every whole window in the clip."""
        return self.mix(self.look(self.shrink(clip)), counts)

    def window_features(
        self, clip: Tensor, lengths: Tensor | None = None, shared: dict[Any, Tensor] | None = None
    ) -> Tensor:
        """As `VideoNet.window_features`. `shared` may hold work for `share_with`'s other path."""
        padded = self.shrink(clip)[:, :, self.geometry.frames(clip.shape[2])]
        return self(padded, self.geometry.counts(lengths))

    def open_stream(self) -> Stream:
        geometry, runs = self.geometry, self.runs
        mixed = convolution((geometry.span - runs.span) // runs.step + 1, padded=False)
        stages = Stage(self.shrink, Geometry()), Stage(self.look, runs), Stage(self.mix, mixed)
        shrink, look, mix = (StageStream(stage, torch.cat) for stage in stages)
        return Chain([shrink, EdgeStream(geometry, torch.cat), look, mix])


class Published(NamedTuple):
    """Weights on Hugging Face. The commit keeps a later upload from changing anyone's results."""

    repository: str
    commit: str
    sha256: str
    licence: str


class Encoder(Path):
    """A pretrained path that stays frozen. It looks at `run_frames` frames around each key frame.

    Key frames lie one span apart, so the nearest is always within a window. A subclass is built
    with no arguments, and its model then calls `place`.
    """

    title = "appearance"
    costly = frozen = True
    published: ClassVar[Published]
    run_frames: ClassVar[int] = 1
    multiply_adds: ClassVar[float] = 0
    """For one run."""
    compiles: ClassVar[bool] = True
    """Otherwise it always runs in PyTorch, and has no int8 form. It can still be exported."""
    traces_quickly: ClassVar[bool] = False
    """Whether PyTorch's older and faster ONNX exporter can make its graph."""

    @classmethod
    def installed(cls) -> bool:
        """Whether the libraries that it needs are there."""
        return True

    def load_published(self, weights: dict[str, Tensor]) -> None:
        self.load_state_dict(weights, assign=True)

    def whole_patches(self, images: Tensor) -> Tensor:
        """(batch, 3, height, width), resized to the nearest multiples of `side_multiple`."""
        patch, given = self.side_multiple, [int(side) for side in images.shape[2:]]
        size = [max(round(side / patch), 1) * patch for side in given]
        return images if size == given else F.interpolate(images, size, mode="bilinear")

    def place(self, windows: Geometry) -> None:
        """Lay the key frames out for a model with these windows."""
        self.runs = self.geometry = self.key_frames(windows)

    @classmethod
    def key_frames(cls, windows: Geometry) -> Geometry:
        """Each run lies in the middle of the windows that it serves, and inside all of them."""
        if cls.run_frames > windows.span - windows.step + 1 and cls.run_frames > 1:
            raise InputError(f"An encoder of {cls.run_frames} frames needs a longer span.")
        step = max((windows.span - cls.run_frames) // windows.step, 1) * windows.step
        return Geometry(cls.run_frames, step, cls.run_frames // 2 - step // 2)

    def window_features(
        self, clip: Tensor, lengths: Tensor | None = None, shared: dict[Any, Tensor] | None = None
    ) -> Tensor:
        runs = clip[:, :, torch.tensor(self.geometry.parts(clip.shape[2]))]
        parts = runs.transpose(1, 2).flatten(0, 1).split(_ENCODER_BATCH)
        vectors = torch.cat([self.look(part)[:, :, 0] for part in parts])
        return vectors.unflatten(0, (len(clip), -1)).transpose(1, 2)

    def open_stream(self) -> Stream:
        return StageStream(Stage(self.window_features, self.geometry), torch.cat)


def centred(span: int, step: int) -> Geometry:
    """Windows of an odd number of frames, the first centred on the first frame."""
    return Geometry(span, step, padding=span // 2)


def average_down(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Adaptive average pooling. ONNX and Apple's GPU lack it, so they get two matrix products."""
    if not (torch.compiler.is_compiling() or images.is_mps):
        return F.adaptive_avg_pool2d(images, size)
    rows, columns = (
        stretches(parts, torch.tensor([length]), length)[0].to(images)
        for parts, length in zip(size, images.shape[2:], strict=True)
    )
    return rows / rows.sum(1, True) @ (images @ (columns / columns.sum(1, True)).T)


def stretches(parts: int, counts: Tensor, length: int) -> Tensor:
    """(len(counts), parts, length): which places adaptive pooling of `counts` puts in each part."""
    numbers = torch.arange(parts, device=counts.device)[:, None]
    places, counts = torch.arange(length, device=counts.device), counts[:, None, None]
    return ((places + 1) * parts > numbers * counts) & (places * parts < (numbers + 1) * counts)
