"""What training and prediction share: the device, the precision and the input."""

from __future__ import annotations

import functools
import os

import numpy as np
import torch
from torch import Tensor

from vidspan.engines.runtime import is_x86_64
from vidspan.errors import InputError, unknown
from vidspan.progress import say
from vidspan.store.spec import ModelSpec

PRECISIONS = ("auto", "float32", "bf16")


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The device named, or else CUDA if there is any, or else the CPU."""
    found = _devices()
    wanted = "auto" if name is None else str(name).lower()
    wanted = found[0] if wanted == "auto" else wanted
    if wanted.startswith("cuda") and wanted in found:
        return _cuda(torch.device(wanted).index)
    if wanted.replace("mps:0", "mps") in found:
        if wanted.startswith("mps"):
            _warn_of_mps()
        return torch.device(wanted)
    if wanted.partition(":")[0] in ("cuda", "mps"):
        raise InputError(f"PyTorch finds no device {wanted!r}. Choose from: {', '.join(found)}.")
    raise unknown("device", wanted, found)


def _cuda(number: int | None) -> torch.device:
    """With its number, since a bare "cuda" is the first card in every new thread."""
    if number is None and "LOCAL_RANK" in os.environ:
        number = int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count()
    # TF32 has ten bits of precision. The setting is the whole process's, as workers need it too.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    return torch.device("cuda", torch.cuda.current_device() if number is None else number)


def _devices() -> list[str]:
    """The default comes first."""
    cards = torch.cuda.device_count() if torch.cuda.is_available() else 0
    cuda = ["cuda", *(f"cuda:{i}" for i in range(cards))] if cards else []
    return [*cuda, "cpu", *(["mps"] if torch.backends.mps.is_available() else [])]


@functools.cache
def _warn_of_mps() -> None:
    say(
        "vidspan has never been run on Apple's GPU, where some releases of PyTorch compute batch "
        "norms wrongly without an error. Compare the result with that of --device cpu."
    )


def uses_bf16(device: torch.device, precision: str | None = "auto") -> bool:
    """`auto` takes bf16 only where the hardware has it: emulated, it is slower than float32."""
    precision = precision or "auto"
    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type != "cpu" or not is_x86_64():
        return False
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return bool(native and native() and torch.backends.mkldnn.is_available())


def to_device(frames: Tensor, device: torch.device) -> Tensor:
    """From pinned memory, a GPU fetches its input while it still works on the last."""
    if device.type != "cuda":
        return frames.to(device)
    with torch.cuda.device(device):  # Pinning would otherwise start the first card too.
        return frames.pin_memory().to(device, non_blocking=True)


def to_clip(frames: np.ndarray | Tensor, spec: ModelSpec) -> Tensor:
    """uint8 (batch, frames, H, W, 3) to a network's input, float32 (batch, 3, frames, H, W).

    The result is channels-last in memory, and on the device that `frames` is on.
    """
    if isinstance(frames, np.ndarray):
        frames = torch.from_numpy(np.require(frames, requirements=["C", "W"]))
    # Broadcasting over whole rows is vectorised, and over three colours it is not.
    rows = frames.flatten(3).to(torch.float32, copy=True)
    scale = rows.new_tensor([1 / (255 * std) for std in spec.std])
    shift = rows.new_tensor([-mean / std for mean, std in zip(spec.mean, spec.std, strict=True)])
    width = frames.shape[3]
    rows.mul_(scale.repeat(width)).add_(shift.repeat(width))
    return rows.unflatten(3, (width, 3)).permute(0, 4, 1, 2, 3)
