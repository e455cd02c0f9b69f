"""Choosing the back end and the precision. The choice never depends on a clock."""

from __future__ import annotations

import os
from dataclasses import dataclass

import torch
from torch import nn

from vidspan.errors import InputError, unknown
from vidspan.inference.backends import runtime
from vidspan.inference.backends.compiled import CompiledEncoder, CompiledResNet, Ranges
from vidspan.inference.compute import PRECISIONS, uses_bf16
from vidspan.inference.spec import ModelSpec
from vidspan.models.base import VideoNet
from vidspan.models.dinov2 import DinoV2Small
from vidspan.models.lean import with_norms_folded, without_dead_frames
from vidspan.models.resnet import VideoResNet
from vidspan.models.small import SmallNet
from vidspan.video.view import View

_BACKENDS = ("auto", "openvino", "torch")
# Pixels times the stem's channels squared. A ResNet-50 takes twenty multiply-adds a frame for
# each, and below this PyTorch has finished a clip before a compiled model is loaded.
_LEAST_WORK = 1_500_000


@dataclass(frozen=True)
class Backend:
    device: torch.device
    precision: str
    compiled: bool

    @property
    def bf16(self) -> bool:
        return self.precision == "bf16"

    def encoder(self, encoder: DinoV2Small, ranges: Ranges | None = None) -> nn.Module:
        return CompiledEncoder(encoder, self.bf16, ranges or {}) if self.compiled else encoder

    def tune(self, net: VideoNet) -> VideoNet:
        """A stand-in for `net`, for inference alone. Run it inside `autocast`."""
        ranges = net.int8_ranges if self.precision == "int8" else {}
        if isinstance(net, SmallNet):
            return with_norms_folded(net, net.encoder and self.encoder(net.encoder, ranges))
        net = without_dead_frames(net)
        if self.compiled and isinstance(net, VideoResNet):
            return CompiledResNet(net, self.bf16, ranges)
        return with_norms_folded(net)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)


def choose_backend(
    net: VideoNet, spec: ModelSpec, device: torch.device, precision: str | None
) -> Backend:
    precision = precision or "auto"
    if precision not in (*PRECISIONS, "int8"):
        raise unknown("precision", precision, (*PRECISIONS, "int8"))
    if precision == "int8":
        if not net.int8_ranges:
            raise InputError(
                "This model has no int8 form. `train` calibrates one, where it has validation "
                "videos, for a small model with an encoder and for all but the smallest ResNets."
            )
        if not can_compile(device):
            raise InputError("int8 needs OpenVINO, an x86-64 processor and --device cpu.")
        return Backend(device, "int8", True)
    if precision == "auto" and spec.int8 and net.int8_ranges and can_compile(device):
        return Backend(device, "int8", True)
    return float_backend(device, precision, worth_compiling(net, spec.view))


def float_backend(device: torch.device, precision: str | None, worth: bool = True) -> Backend:
    bf16 = uses_bf16(device, precision)
    emulated = bf16 and not uses_bf16(device)
    compiled = worth and can_compile(device) and not emulated
    return Backend(device, "bf16" if bf16 else "float32", compiled)


def can_compile(device: torch.device) -> bool:
    return _wanted() != "torch" and device.type == "cpu" and runtime.available()


def worth_compiling(net: nn.Module, view: View) -> bool:
    """The small models' motion path is faster in PyTorch, so only their encoder is compiled."""
    if isinstance(net, VideoResNet):
        work = view.width * view.height * net.skeleton.channels(2) ** 2
        return work >= _LEAST_WORK or _wanted() == "openvino"
    return isinstance(net, SmallNet) and isinstance(net.encoder, DinoV2Small)


def _wanted() -> str:
    wanted = os.environ.get("VIDSPAN_BACKEND", "").lower() or "auto"
    if wanted not in _BACKENDS:
        raise unknown("VIDSPAN_BACKEND", wanted, _BACKENDS)
    if wanted == "openvino" and not runtime.available():
        raise InputError("VIDSPAN_BACKEND=openvino needs OpenVINO and an x86-64 processor.")
    return wanted
