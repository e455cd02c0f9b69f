"""Stand-ins for the costly networks, which compile on first use for each size of input."""

from __future__ import annotations

import math
import threading
import zlib
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from vidspan.inference.backends.runtime import Program, checksums, stream_count
from vidspan.inference.graphs.encoder import encode
from vidspan.inference.graphs.graph import Graph, Shape, Value
from vidspan.inference.graphs.resnet import ResNetGraph
from vidspan.models.base import VideoNet
from vidspan.models.dinov2 import DinoV2Small
from vidspan.models.lean import with_norms_folded
from vidspan.models.resnet import VideoResNet
from vidspan.models.streaming import Stage, StageStream, Stream

Ranges = Mapping[str, Tensor]
"""By a layer's name: (2, channels), the least and the greatest of its input."""

# A larger group's activations leave the cache. A smaller one reads the weights for too little.
_GROUP_PIXELS = 60_000


class _Programs:
    """One network's, by the shape of their input, which has its colours last."""

    def __init__(self, net: nn.Module, bf16: bool, ranges: Ranges) -> None:
        self._net, self._bf16, self._ranges = net, bf16, ranges
        self._programs: dict[tuple[int | str, ...], Program] = {}
        self._lock = threading.Lock()
        # Asked now, since the first to use a program may be a worker with a share of the cores.
        self._threads = torch.get_num_threads()

    def get(self, shape: Shape, write: Callable[[Graph, Value], Value], streams: bool) -> Program:
        def graph() -> tuple[Graph, Value]:
            layers = self._net.named_modules()
            g = Graph({layer: self._ranges[n] for n, layer in layers if n in self._ranges})
            order = [0, len(shape) - 1, *range(1, len(shape) - 1)]
            return g, write(g, g("Transpose", g.input("input", np.float32, shape), perm=order))

        # The weights are written in full precision, whatever the caller computes in.
        with self._lock, torch.autocast("cpu", enabled=False):
            if (key := tuple(shape)) not in self._programs:
                identity = key, self._identity
                self._programs[key] = Program(
                    graph, identity, bf16=self._bf16, streams=streams, threads=self._threads
                )
            return self._programs[key]

    @cached_property
    def _identity(self) -> object:
        ranges = {name: zlib.crc32(each.numpy().tobytes()) for name, each in self._ranges.items()}
        options = [getattr(self._net, name, None) for name in ("pooling", "options")]
        return repr(self._net), options, checksums(self._net), sorted(ranges.items())


class CompiledEncoder(nn.Module):
    def __init__(self, encoder: DinoV2Small, bf16: bool, ranges: Ranges) -> None:
        super().__init__()
        self._write = lambda g, x, size: encode(g, encoder, x, size)
        self._programs = _Programs(encoder, bf16, ranges)

    def forward(self, images: Tensor) -> Tensor:
        size = (images.shape[2], images.shape[3])
        program = self._programs.get((1, *size, 3), lambda g, x: self._write(g, x, size), True)
        return _joined(program([*images.permute(0, 2, 3, 1)[:, None].numpy()]), 0)


class CompiledResNet(VideoNet):
    """Its streams compute again what neighbouring chunks share, so they want long chunks."""

    def __init__(self, net: VideoResNet, bf16: bool, ranges: Ranges) -> None:
        super().__init__()
        self.fc, self.pooling = net.fc, net.pooling
        self.geometry, self.whole_video = net.geometry, net.whole_video
        self._source = (net,)
        self._programs = _Programs(net, bf16, ranges)
        self.eval()

    @cached_property
    def in_torch(self) -> VideoNet:
        return with_norms_folded(self._source[0])

    def window_features(self, clip: Tensor, lengths: Tensor | None = None) -> Tensor:
        (net,), frames = self._source, clip.shape[2]
        if net.skeleton.tfc and frames != net.skeleton.frames:
            # Each length has its own kernels, and compiling takes longer than one clip.
            return self.in_torch.window_features(clip)
        parts = net.parts(clip).movedim(1, -1).contiguous()
        count, length, height, width, _ = parts.shape

        def graph(g: Graph) -> ResNetGraph:
            return ResNetGraph(g, net, (height, width), length)

        if not net.mixes_frames:
            shape: Shape = ("frames", height, width, 3)
            program = self._programs.get(shape, lambda g, x: graph(g).images(x), True)
            found = _joined(program(_dealt(parts.flatten(0, 1), height * width)), 2)
            return found[0].unflatten(1, (count, length)).transpose(0, 1)
        fixed = net.windows_apart or net.skeleton.tfc or net.skeleton.conv4d
        batch = "parts" if net.windows_apart or net.skeleton.conv4d else 1
        shape = (batch, length if fixed else "frames", height, width, 3)
        program = self._programs.get(shape, lambda g, x: graph(g).clips(x), net.windows_apart)
        groups = np.split(parts.numpy(), len(clip))
        groups = _dealt(parts, height * width) if net.windows_apart else groups
        return net.joined(_joined(program(groups), 0), clip.shape)

    def open_stream(self) -> Stream:
        return StageStream(Stage(self.window_features, self.geometry))


def _dealt(parts: Tensor, pixels: int) -> list[np.ndarray]:
    """Groups of like size, as many for each stream."""
    turns = math.ceil(len(parts) / max(_GROUP_PIXELS // pixels, 1) / stream_count())
    return np.array_split(parts.numpy(), min(turns * stream_count(), len(parts)))


def _joined(outputs: list[np.ndarray], axis: int) -> Tensor:
    return torch.from_numpy(np.concatenate(outputs, axis))
