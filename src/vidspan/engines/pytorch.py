"""Running a network, or one of its paths, in PyTorch."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vidspan.engines.devices import to_clip, to_device
from vidspan.engines.engine import Engine, Outline
from vidspan.models.base import VideoNet
from vidspan.store.spec import ModelSpec
from vidspan.streaming import Stream


class TorchRunner:
    least_chunk = 0

    def __init__(self, path: Any, spec: ModelSpec, device: torch.device, bf16: bool) -> None:
        self._path, self._spec, self._device, self._bf16 = path, spec, device, bf16

    @property
    def geometry(self) -> Any:
        return self._path.geometry

    def __call__(self, clips: np.ndarray) -> np.ndarray:
        return np.concatenate([self.run(self._path.window_features, one[None]) for one in clips])

    def look(self, parts: np.ndarray) -> np.ndarray:
        """`Path.look`, of uint8 (parts, frames, height, width, 3)."""
        return self.run(self._path.look, np.moveaxis(parts, -1, 1))

    def open_stream(self, chunk_frames: int) -> Stream:
        return _Stream(self, self._path.open_stream())

    def run(self, work: Callable[[Any], Tensor | None], clips: np.ndarray | None) -> Any:
        """`work` on the normalised clips, in this precision."""
        clip = None
        if clips is not None:
            frames = np.require(np.moveaxis(clips, 1, -1), requirements=["C", "W"])
            clip = to_clip(to_device(torch.from_numpy(frames), self._device), self._spec)
        with torch.no_grad(), torch.autocast(self._device.type, torch.bfloat16, self._bf16):
            found = work(clip)
        return None if found is None else found.float().cpu().numpy()


class _Stream:
    def __init__(self, runner: TorchRunner, stream: Stream) -> None:
        self._runner, self._stream = runner, stream

    def push(self, chunk: np.ndarray | None, *, last: bool = False) -> np.ndarray | None:
        return self._runner.run(lambda clip: self._stream.push(clip, last=last), chunk)


def outline_of(net: VideoNet) -> Outline:
    return Outline(net.geometry, net.whole_video, net.pooling, math.lcm(*net.steps))


def torch_engine(net: VideoNet, spec: ModelSpec, bf16: bool) -> Engine:
    """Runs the network as it is, where it is. It must be in eval mode."""
    device = net.fc.weight.device
    weight, bias = (each.detach().float().cpu().numpy().copy() for each in net.fc.parameters())
    runner = TorchRunner(net, spec, device, bf16)
    return Engine(outline_of(net), [runner], weight, bias, on_gpu=device.type != "cpu")
