"""Pretrained image weights, from Hugging Face or a local file."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.models.base import VideoNet
from vidspan.models.extractors.encoder import Encoder, Published
from vidspan.models.papers.layers import TemporalLayer
from vidspan.models.papers.resnet import VideoResNet
from vidspan.models.table import encoder_class

_FILE = "model.safetensors"
_RESNETS = {
    18: Published(
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        "Apache-2.0",
    ),
    50: Published(
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        "Apache-2.0",
    ),
}


def has_pretrained(net: VideoNet) -> bool:
    """ImageNet's weights fit only a ResNet of the ordinary width."""
    return not isinstance(net, VideoResNet) or (net.skeleton.width == 1 and net.skeleton.pad_time)


def load_pretrained(net: VideoNet, file: PathLike | None = None) -> None:
    if isinstance(encoder := net.costly_path, Encoder):
        _load(encoder.published, file, encoder.load_published)
    elif isinstance(net, VideoResNet) and has_pretrained(net):
        _load(_RESNETS[net.skeleton.depth], file, partial(inflate, net))
    else:
        raise InputError(
            f"ImageNet weights do not fit {net.name} at this width: its layers have other shapes. "
            "Train it from scratch."
        )


def load_encoder(name: str, file: PathLike | None = None) -> Encoder:
    with torch.device("meta"):
        encoder = encoder_class(name)()
    _load(encoder.published, file, encoder.load_published)
    return encoder.eval()


@torch.no_grad()
def inflate(net: VideoResNet, image_weights: dict[str, Tensor]) -> None:
    """Load a 2D ResNet so that `net` computes on each frame what that network does.

    A 2D kernel goes in the middle frame of a 3D one, and the added layers start neutral.
    """
    added = []
    for name, module in net.named_modules():
        if isinstance(module, TemporalLayer):
            module.start_neutral()
            added.append(f"{name}.")
    keep_classifier = image_weights["fc.weight"].shape == net.fc.weight.shape
    for name, tensor in net.state_dict().items():
        if name.startswith(tuple(added)) or (name.startswith("fc.") and not keep_classifier):
            continue
        if tensor.ndim == 5:
            tensor = tensor.zero_()[:, :, tensor.shape[2] // 2]
        if tensor.shape != image_weights[name].shape:
            raise KeyError(name)
        tensor.copy_(image_weights[name])


def _load(
    published: Published, file: PathLike | None, take: Callable[[dict[str, Tensor]], None]
) -> None:
    name = file or published.repository
    try:
        take(load_file(file or _download(published)))
    except (OSError, SafetensorError) as error:
        raise InputError(f"{name}: cannot read the weights ({error}).") from error
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{name} does not hold the weights of {published.repository}.") from error


def _download(published: Published) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, commit, digest, _ = published
    if isinstance(stored := try_to_load_from_cache(repository, _FILE, revision=commit), str):
        return stored
    # Another program may have fetched the same file from another commit.
    if isinstance(stored := try_to_load_from_cache(repository, _FILE), str):
        with Path(stored).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == digest:
                return stored
    try:
        # A user agent of our own replaces the hub's, which reports the versions on this machine.
        # The weights are public, so the user's token stays here too.
        headers = {"user-agent": "vidspan"}
        return hf_hub_download(repository, _FILE, revision=commit, headers=headers, token=False)
    except Exception as error:  # The hub raises the errors of whichever HTTP client it has.
        raise InputError(
            f"Cannot download the pretrained weights {repository} ({type(error).__name__}). "
            f"Fetch https://huggingface.co/{repository}/resolve/{commit}/{_FILE} and pass "
            "--weights FILE, or go on without them with --no-pretrained."
        ) from error
