"""Between a model folder and a PyTorch network. Loading runs no code from the folder."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from vidspan.engines.int8 import rounded_layers
from vidspan.errors import InputError, MissingLibraryError
from vidspan.files import PathLike
from vidspan.models.base import VideoNet
from vidspan.models.zoo import create_model, option_defaults
from vidspan.store.description import Architecture, Description
from vidspan.store.folder import (
    DESCRIPTION_FILE,
    WEIGHTS_FILE,
    StoredModel,
    read_folder,
    reading,
    write_folder,
)
from vidspan.store.limits import MAX_CLIP_FRAMES
from vidspan.store.spec import ModelSpec

_RANGES = "int8."


def write_model(out: PathLike, net: VideoNet, spec: ModelSpec) -> None:
    ranges = {} if spec.int8 is None else {_RANGES + n: t for n, t in net.int8_ranges.items()}
    state = plain_tensors(_distinct(net) | ranges)

    def check(description: Description) -> None:
        # A network whose layers were changed after `create_model` would be saved and never open.
        _build(description, state)

    architecture = Architecture(net.name, net.options)
    write_folder(Path(out), architecture, spec, safetensors.torch.save(state), check)


def _distinct(net: VideoNet) -> dict[str, Tensor]:
    """An encoder that reads two views has its weights under two names."""
    named = {id(item[1]): item for item in reversed(net.state_dict(keep_vars=True).items())}
    return {name: tensor.detach() for name, tensor in named.values()}


def plain_tensors(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copies in the only form that safetensors stores."""
    return {
        name: tensor.detach().to("cpu").clone(memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }


def read_model(path: PathLike) -> tuple[VideoNet, ModelSpec]:
    """The network, on the CPU and in eval mode, and how to use it."""
    stored = read_folder(path)
    return build_net(stored), stored.description.spec


def build_net(stored: StoredModel) -> VideoNet:
    with reading(stored.folder):
        try:
            state = safetensors.torch.load(stored.weights)
        except (SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"{WEIGHTS_FILE} cannot be read ({error})") from None
        return _build(stored.description, state).eval()


def _build(description: Description, state: dict[str, Tensor]) -> VideoNet:
    """It takes the weights out of `state`."""
    name, options = description.architecture.name, description.architecture.options
    stored = sum(tensor.numel() for tensor in state.values())
    try:
        # Among the arguments that are not options is `pretrained`, which reads other files.
        if strange := options.keys() - option_defaults(name).keys():
            raise InputError(f"{name} has no option {min(strange)!r}")
        # Starting weights are drawn at random, which must not disturb the caller's seed.
        with torch.random.fork_rng(devices=[]), Undrawn(4 * stored + 10**6):
            net = create_model(name, len(description.spec.classes), **options)
    except MissingLibraryError:
        raise
    except (ValueError, TypeError, LookupError, ArithmeticError, RuntimeError) as error:
        raise InputError(
            f"the architecture in {DESCRIPTION_FILE} cannot be built ({str(error).rstrip('.')})"
        ) from None
    if not net.parts or net.geometry.span > MAX_CLIP_FRAMES:
        raise InputError(f"a model has paths, and a span of at most {MAX_CLIP_FRAMES:,} frames")
    if any(part.reads_track for part in net.paths) and description.spec.zoom is None:
        raise InputError("a model that reads a track needs zoom")
    wanted = {key: tuple(tensor.shape) for key, tensor in _distinct(net).items()}
    layers = rounded_layers(net.costly_path) if description.spec.int8 is not None else {}
    for key, layer in layers.items():
        wanted[_RANGES + key] = (2, layer.weight.shape[1] * getattr(layer, "groups", 1))
    found = {key: tuple(tensor.shape) for key, tensor in state.items()}
    if wrong := wanted.items() ^ found.items():
        key = min(wrong)[0]
        raise InputError(
            f"its weights do not fit the {name} of {net.num_classes} classes that "
            f"{DESCRIPTION_FILE} describes "
            f"({key} is {found.get(key, 'absent')} and should be {wanted.get(key, 'absent')})"
        )
    if reference := description.spec.familiarity.get("encoder"):
        last = net.paths[-1]
        if not last.pretrained or last.num_features != reference.columns:
            raise InputError(f"familiarity.encoder in {DESCRIPTION_FILE} is of another encoder")
    net.int8_ranges = {key: state[_RANGES + key].float() for key in layers}
    for key, tensor in _distinct(net).items():
        tensor.copy_(state.pop(key))  # A large encoder is then in memory once less.
    return net


class Undrawn(TorchFunctionMode):
    """Builds a network without drawing its starting weights, for when others will be loaded.

    It stops once the network asks for more `numbers` than allowed. Building it on the meta device
    first would do too, but takes over a second of imports.
    """

    _DRAWS = (
        Tensor.uniform_,
        Tensor.normal_,
        nn.init.uniform_,
        nn.init.normal_,
        nn.init.kaiming_uniform_,
    )
    _FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)

    def __init__(self, numbers: float = math.inf) -> None:
        super().__init__()
        self._left = numbers

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func in self._DRAWS:
            return args[0] if args else kwargs["tensor"]
        if args and func in self._FACTORIES:
            self._left -= math.prod(args[0] if isinstance(args[0], Sequence) else args)
            if self._left < 0:
                raise InputError(f"it is far larger than the weights in {WEIGHTS_FILE}")
        return func(*args, **kwargs)
