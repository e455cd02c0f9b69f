"""From a source's tensors to the network of ours that computes the same logits."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch import Tensor

from vidspan.engines.importing.checkpoint import Checkpoint
from vidspan.errors import InputError
from vidspan.models.base import VideoNet
from vidspan.models.zoo import BAGNETS, PAPER_MODELS, create_model

_AS_RELEASED = {"layout": "table1", "complete_tail": False, "pooling": "feature_max"}
# For each name that `--model` takes: our model and its options.
ARCHITECTURES: dict[str, tuple[str, dict[str, Any]]] = {
    **{name: (name, _AS_RELEASED) for name in BAGNETS},
    "r3d50": ("r3d50", {}),
    "slow_r50": ("v3d50", {"head_pool": 7}),
}

# The two other sources name their weights as we do, after torchvision.
_FROM_PYTORCHVIDEO = (
    (r"^blocks\.0\.conv\.", "conv1."),
    (r"^blocks\.0\.norm\.", "bn1."),
    (r"^blocks\.5\.proj\.", "fc."),
    (r"^blocks\.(\d)\.res_blocks\.", r"layer\1."),
    (r"\.branch1_conv\.", ".downsample.0."),
    (r"\.branch1_norm\.", ".downsample.1."),
    *((rf"\.branch2\.conv_{letter}\.", f".conv{n}.") for n, letter in enumerate("abc", 1)),
    *((rf"\.branch2\.norm_{letter}\.", f".bn{n}.") for n, letter in enumerate("abc", 1)),
)
_COUNTER = "num_batches_tracked"
_WIDEST = 512
"""The channels of res5 at width 1."""


def build_network(checkpoint: Checkpoint, model: str) -> VideoNet:
    """In eval mode. The width and the number of classes are read from the weights."""
    state = {
        _our_name(name): tensor
        for name, tensor in checkpoint.tensors.items()
        if not name.endswith(_COUNTER)
    }
    if problem := _misfit(model, state):
        fitting = [other for other in ARCHITECTURES if not _misfit(other, state)]
        advice = (
            f"It fits --model {fitting[0]}."
            if fitting
            else f"Nor does it fit the others that can be imported: {', '.join(ARCHITECTURES)}."
        )
        raise InputError(f"{checkpoint.path} does not hold a {model}: {problem}. {advice}")
    for name, tensor in state.items():
        if not _is_plain(tensor) or not tensor.float().isfinite().all():
            raise InputError(
                f"{checkpoint.path}: {name} holds values that are not finite numbers. "
                "If training diverged, take an earlier checkpoint."
            )
    net = _weightless(model, state)
    counters = {name: torch.tensor(0) for name in net.state_dict() if name.endswith(_COUNTER)}
    weights = {name: tensor.detach().float() for name, tensor in state.items()}
    net.load_state_dict(weights | counters, assign=True)
    return net.eval()


def _our_name(name: str) -> str:
    for pattern, replacement in _FROM_PYTORCHVIDEO:
        name = re.sub(pattern, replacement, name)
    return name


def _is_plain(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and tensor.layout == torch.strided and not tensor.is_meta


def _weightless(model: str, state: dict[str, Tensor]) -> VideoNet:
    name, options = ARCHITECTURES[model]
    classes, features = state["fc.weight"].shape
    skeleton, channels = PAPER_MODELS[name], features // 4
    # Each stage has int(width * its channels), which any width in this interval reproduces.
    width = round((channels + 0.5) / _WIDEST / skeleton.width, 5)
    with torch.device("meta"):
        return create_model(
            name, classes, width=1.0 if channels == skeleton.channels(5) else width, **options
        )


def _misfit(model: str, state: dict[str, Tensor]) -> str | None:
    if "fc.weight" not in state or state["fc.weight"].ndim != 2:
        return "it has no classifier (fc.weight)"
    try:
        wanted = _weightless(model, state).state_dict()
    except InputError:
        return f"its classifier has the shape {tuple(state['fc.weight'].shape)}"
    for name in wanted:
        if name not in state and not name.endswith(_COUNTER):
            return f"it has no {name}"
    if strange := state.keys() - wanted.keys():
        return f"it has {min(strange)}, which {model} lacks"
    for name, tensor in wanted.items():
        if name in state and state[name].shape != tensor.shape:
            return f"{name} has the shape {tuple(state[name].shape)}, not {tuple(tensor.shape)}"
    return None
