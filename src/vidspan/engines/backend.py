"""Choosing the back end and the precision. The choice never depends on a clock."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vidspan.engines import runtime
from vidspan.engines.compiled import GraphRunner
from vidspan.engines.devices import PRECISIONS, pick_device, uses_bf16
from vidspan.engines.engine import Engine, Runner
from vidspan.engines.folding import with_norms_folded, without_dead_frames
from vidspan.engines.graphs.compiling import GraphError, compile_path
from vidspan.engines.loading import build_net
from vidspan.engines.pytorch import TorchRunner, outline_of, torch_engine
from vidspan.errors import InputError, unknown
from vidspan.models.base import VideoNet
from vidspan.models.papers.resnet import VideoResNet
from vidspan.models.part import Part
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.video.view import View

__all__ = ["Backend", "build_net", "can_compile", "choose_backend", "float_backend", "is_costly"]

# Pixels times the stem's channels squared. A ResNet-50 takes twenty multiply-adds a frame for
# each, and below this PyTorch has finished a clip before a compiled model is loaded.
_LEAST_WORK = 1_500_000


@dataclass(frozen=True)
class Backend:
    device: torch.device
    precision: str
    compiled: bool
    # Asked now, since the first to use a graph may be a worker with a share of the cores.
    threads: int = field(default_factory=runtime.thread_count)

    outline = staticmethod(outline_of)

    def engine(self, net: VideoNet, spec: ModelSpec) -> Engine:
        """For inference alone. `net` is in eval mode on the device, and is left as it is."""
        if self.compiled and all(path.compiles for path in net.paths):
            runners = []
            for number, path in enumerate(without_dead_frames(net).paths):
                in_torch = functools.cache(functools.partial(self.in_torch, net, number, spec))
                if not (runner := self._compile(path, spec, net.int8_ranges, in_torch)):
                    break
                runners.append(runner)
            else:
                streams = min(self.threads, runtime.MOST_STREAMS)
                return replace(torch_engine(net, spec, False), runners=runners, streams=streams)
        folded = with_norms_folded(without_dead_frames(net))
        return torch_engine(folded, spec, self.precision == "bf16")

    def in_torch(self, net: VideoNet, number: int, spec: ModelSpec) -> TorchRunner:
        """One of the network's paths."""
        path = with_norms_folded(without_dead_frames(net).paths[number])
        return TorchRunner(path, spec, self.device, self.precision == "bf16" and path.costly)

    def encoder(
        self, encoder: Part, spec: ModelSpec, ranges: Mapping[str, Tensor] | None = None
    ) -> Callable[[np.ndarray], np.ndarray]:
        """From uint8 (runs, frames, height, width, 3), of the size of `spec`, to their vectors."""
        plain = TorchRunner(encoder, spec, self.device, self.precision == "bf16")
        runner = None
        if self.compiled and encoder.compiles:
            runner = self._compile(encoder, spec, ranges or {}, lambda: plain)
        return lambda runs: (runner or plain).look(runs)[:, :, 0]

    def _compile(
        self,
        path: Any,
        spec: ModelSpec,
        ranges: Mapping[str, Tensor],
        in_torch: Callable[[], Runner],
    ) -> GraphRunner | None:
        # Differences between frames would be rounded away, and a cheap path gains little.
        precision = self.precision if path.costly else "float32"
        try:
            return GraphRunner(*compile_path(path, spec, precision, ranges, self.threads), in_torch)
        except GraphError as error:
            if precision == "int8":
                raise InputError(f"{error} Give --precision float32.") from error
            say(f"{error} It runs in PyTorch instead.")
            return None


def choose_backend(
    net: VideoNet, spec: ModelSpec, device: Any, precision: str, *, kept: bool, threads: int
) -> Backend:
    """Where its graphs are `kept`, a small model is compiled to start sooner, however cheap."""
    device = pick_device(device)
    if precision not in (*PRECISIONS, "int8"):
        raise unknown("precision", precision, (*PRECISIONS, "int8"))
    if precision == "int8" and not net.int8_ranges:
        raise InputError(
            "This model has no int8 form. `train` calibrates one, where it has validation "
            "videos, for a small model with the usual encoder and for all but the smallest ResNets."
        )
    if precision == "int8" and not can_compile(device):
        raise InputError("int8 needs OpenVINO, an x86-64 processor and --device cpu.")
    held = precision == "auto" and spec.int8 and net.int8_ranges and can_compile(device)
    if precision == "int8" or held:
        return Backend(device, "int8", True, threads)
    worth = is_costly(net, spec.view)
    if net.costly_path is None and precision != "bf16":
        precision, worth = "float32", kept or runtime.wanted_backend() == "openvino"
    return replace(float_backend(device, precision, worth), threads=threads)


def float_backend(device: torch.device, precision: str | None, worth: bool = True) -> Backend:
    bf16 = uses_bf16(device, precision)
    emulated = bf16 and not uses_bf16(device)
    compiled = worth and can_compile(device) and not emulated
    return Backend(device, "bf16" if bf16 else "float32", compiled)


def can_compile(device: torch.device) -> bool:
    return runtime.wanted_backend() != "torch" and device.type == "cpu"


def is_costly(net: VideoNet, view: View) -> bool:
    """Whether it runs faster compiled."""
    if isinstance(net, VideoResNet):
        work = view.width * view.height * net.skeleton.channels(2) ** 2
        return work >= _LEAST_WORK or runtime.wanted_backend() == "openvino"
    return net.costly_path is not None
