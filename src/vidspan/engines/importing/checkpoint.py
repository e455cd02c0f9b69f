"""Reading the tensors of another project's checkpoint, without running anything in it."""

from __future__ import annotations

import pickle
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from vidspan.errors import InputError

_HOLDERS = ("state_dict", "model_state", "model_state_dict", "model")
# What DataParallel, torch.compile and a Lightning module put before every name.
_WRAPPERS = re.compile(r"^(?:(?:module|_orig_mod|model)\.)+")


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    tensors: dict[str, Tensor]
    """The network's state, under the source's own names."""
    extras: Mapping[str, Any]
    """What was saved beside it, such as `arch` and `optimizer`."""


def read_checkpoint(path: Path) -> Checkpoint:
    document = _load(path)
    if isinstance(document, Mapping):
        for holder in _HOLDERS:
            if _is_state(document.get(holder)):
                return Checkpoint(path, _unwrapped(document[holder]), document)
        if _is_state(document):
            return Checkpoint(path, _unwrapped(document), {})
    raise InputError(
        f"{path} holds no network weights: a checkpoint is a state dict, alone or under one of "
        f"the keys {', '.join(_HOLDERS)}."
    )


def _load(path: Path) -> object:
    if not path.exists():
        raise InputError(f"The checkpoint {path} does not exist.")
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a .pth, .pyth or .safetensors checkpoint.")
    with path.open("rb") as file:
        start = file.read(64)
    if start.lstrip().lower().startswith((b"<", b"version https://git-lfs")):
        raise InputError(
            f"{path} is a web page or a Git LFS pointer. Download the checkpoint itself."
        )
    try:
        if start[8:9] == b"{":
            return load_file(path)
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            return torch.load(file, map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        named = re.search(r"GLOBAL (\S+)", str(error))
        if isinstance(error, pickle.UnpicklingError) and named:
            raise InputError(
                f"{path} holds a Python object ({named[1]}), and loading it could run code. "
                "If you trust the file, save its weights alone in the project that made it: "
                "torch.save(model.state_dict(), 'weights.pth')."
            ) from None
        raise InputError(
            f"{path} is not a PyTorch checkpoint, or is cut short or damaged. Download it again."
        ) from None


def _is_state(value: object) -> bool:
    return (
        isinstance(value, Mapping)
        and len(value) > 0
        and all(isinstance(key, str) and isinstance(item, Tensor) for key, item in value.items())
    )


def _unwrapped(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {_WRAPPERS.sub("", name): tensor for name, tensor in state.items()}
