"""Running a network, or one of its parts, in PyTorch."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vidspan.engines.devices import to_clip, to_device
from vidspan.engines.engine import CPU_PIXELS, MOST_CHUNK_PIXELS, Engine, Outline
from vidspan.geometry import Looker, Runs
from vidspan.models.base import VideoNet
from vidspan.models.part import Part
from vidspan.models.small import SmallNet
from vidspan.store.spec import ModelSpec
from vidspan.streaming import Stream
from vidspan.video.view import View

_BATCH_RUNS = range(8, 49)


class TorchRunner:
    least_chunk = 0

    def __init__(self, path: Any, spec: ModelSpec, device: torch.device, bf16: bool) -> None:
        self._path, self._spec, self._device, self._bf16 = path, spec, device, bf16

    def __call__(self, clips: np.ndarray) -> np.ndarray:
        return np.concatenate([self.run(self._path.window_features, one[None]) for one in clips])

    def look(self, parts: np.ndarray) -> np.ndarray:
        return self.run(self._path, np.moveaxis(parts, -1, 1))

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


@torch.no_grad()
def mix_in_torch(net: SmallNet, inputs: Sequence[np.ndarray]) -> np.ndarray:
    *vectors, windows = (torch.tensor(each, device=net.fc.weight.device) for each in inputs)
    return net.mix(vectors, windows).cpu().numpy()


def batch_runs(part: Part, view: View, device: torch.device) -> int:
    """How many runs a part best looks at together."""
    on_cpu = device.type == "cpu"
    if part.keyed:
        return _BATCH_RUNS[0 if on_cpu else -1]
    frames = (2 * CPU_PIXELS if on_cpu else MOST_CHUNK_PIXELS) // (view.width * view.height)
    return min(max(frames // part.runs.step, _BATCH_RUNS[0]), _BATCH_RUNS[-1])


def outline_of(net: VideoNet) -> Outline:
    period = math.lcm(*(path.geometry.step for path in (net, *net.paths)))
    columns = {name: (each.start, each.stop) for name, each in net.columns.items()}
    return Outline(net.geometry, net.whole_video, net.pooling, period, columns)


def torch_engine(net: VideoNet, spec: ModelSpec, bf16: bool) -> Engine:
    """Runs the network as it is, where it is, and keeps no vectors. It must be in eval mode."""
    device, parts = net.fc.weight.device, net.parts
    weight, bias = (each.detach().float().cpu().numpy().copy() for each in net.fc.parameters())
    lookers, mixer = [Looker(name, Runs()) for name in parts], None
    if isinstance(net, SmallNet):
        mixer = partial(partial, mix_in_torch, net)
        lookers = [
            Looker(
                name,
                part.all_runs,
                batch_runs=batch_runs(part, spec.view_of(name), device),
                keyed=part.keyed,
                reads_track=part.reads_track,
            )
            for name, part in parts.items()
        ]
    runner = cache(lambda name: TorchRunner(parts[name], spec, device, bf16 and parts[name].costly))
    return Engine(outline_of(net), lookers, weight, bias, runner, mixer, device.type != "cpu")
