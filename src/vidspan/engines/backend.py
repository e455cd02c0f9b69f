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
from vidspan.engines.compiled import MIX, GraphRunner, Recipe, mixing
from vidspan.engines.devices import PRECISIONS, pick_device, uses_bf16
from vidspan.engines.engine import Engine, Mix, Runner, looking
from vidspan.engines.folding import with_norms_folded, without_dead_frames
from vidspan.engines.graphs.compiling import (
    GraphError,
    checksums,
    compile_mix,
    compile_path,
    mix_recipe,
    recipe_for,
)
from vidspan.engines.loading import build_net
from vidspan.engines.pytorch import TorchRunner, mix_in_torch, outline_of, torch_engine
from vidspan.errors import InputError, unknown
from vidspan.geometry import Look
from vidspan.models.base import VideoNet
from vidspan.models.papers.resnet import VideoResNet
from vidspan.models.part import Part
from vidspan.models.small import SmallNet
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.video.cache import entry_key
from vidspan.video.view import View

__all__ = ["Backend", "build_net", "can_compile", "choose_backend", "float_backend", "is_costly"]

Ranges = Mapping[str, Tensor]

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
        engine = torch_engine(net, spec, False)
        if isinstance(net, SmallNet):
            keys = {name: self.key(part, spec, net.int8_ranges) for name, part in net.parts.items()}
            engine = replace(engine, lookers=[replace(e, key=keys[e.name]) for e in engine.lookers])
        runner = functools.cache(lambda name: self.runner(*_part(net, spec, name)))
        streams = min(self.threads, runtime.MOST_STREAMS) if self.compiled else 0
        return replace(engine, runner=runner, streams=streams)

    def recipes(self, net: VideoNet, spec: ModelSpec) -> dict[str, Recipe]:
        """Those of all the graphs with which it would run without PyTorch, or else none."""
        if not (self.compiled and all(path.compiles for path in net.paths)):
            return {}
        found = {MIX: mix_recipe(net, self.threads)} if isinstance(net, SmallNet) else {}
        for name in (name for name, path in net.parts.items() if not path.reads_track):
            path, seen, ranges = _part(net, spec, name)
            found[name] = recipe_for(path, seen, self._precision(path), ranges, self.threads)
        return found

    def key(self, part: Part, spec: ModelSpec, ranges: Ranges | None = None) -> str:
        """Of a part's vectors in the feature store. It is the same at every span."""
        precision = self._precision(part)
        rounding = checksums(ranges or {}) if precision == "int8" else None
        return entry_key(identity(part), spec.mean, spec.std, precision, rounding)

    def look(self, part: Part, spec: ModelSpec, ranges: Ranges | None = None) -> Look:
        """At pictures of the size of `spec.view`. `ranges` are for a back end in int8."""
        return looking(self.runner(part, spec, ranges or {}), part.runs.step, part.keyed)

    def encoder(
        self, encoder: Part, spec: ModelSpec, ranges: Ranges | None = None
    ) -> Callable[[np.ndarray], np.ndarray]:
        """From uint8 (runs, frames, height, width, 3), of the size of `spec`, to their vectors."""
        runner = self.runner(encoder, spec, ranges or {})
        return lambda runs: runner.look(runs)[:, :, 0]

    def runner(self, path: Any, spec: ModelSpec, ranges: Ranges) -> Runner:
        precision = self._precision(path)
        in_torch = functools.cache(functools.partial(self.in_torch, path, spec))
        if self.compiled and path.compiles:
            try:
                recipe, program = compile_path(path, spec, precision, ranges, self.threads)
                return GraphRunner(recipe, program, in_torch)
            except GraphError as error:
                if precision == "int8":
                    raise InputError(f"{error} Give --precision float32.") from error
                say(f"{error} It runs in PyTorch instead.")
        return in_torch()

    def in_torch(self, path: Any, spec: ModelSpec) -> TorchRunner:
        path = with_norms_folded(without_dead_frames(path)).to(self.device)
        return TorchRunner(path, spec, self.device, self._precision(path) == "bf16")

    def mixer(self, net: Any) -> Mix:
        """Compiled. That gains no speed, but lets the next run start without PyTorch."""
        try:
            return mixing(compile_mix(net, self.threads))
        except GraphError as error:
            say(f"{error} It runs in PyTorch instead.")
            return functools.partial(mix_in_torch, net)

    def _precision(self, path: Any) -> str:
        """Differences between frames would be rounded away, and a cheap part gains little."""
        return self.precision if path.costly else "float32"


def identity(part: Part) -> str:
    """Of its `look`. An extractor's is the same at every span."""
    made = type(part).__qualname__, part.version, dict(part.options), part.size
    layers = getattr(part, "run_frames", 0) or part.runs.span if part.frozen else repr(part)
    return entry_key(made, layers, checksums(part.state_dict()))


def _part(net: VideoNet, spec: ModelSpec, name: str) -> tuple[Any, ModelSpec, Ranges]:
    path = without_dead_frames(net).parts[name]
    return path, replace(spec, view=spec.view_of(name)), net.int8_ranges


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
    if net.costly_path is None:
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
