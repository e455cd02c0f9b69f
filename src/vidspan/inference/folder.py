"""A model on disk: `model.safetensors` and `model.json`.

Two files cannot be replaced at once. So new weights first go beside the old ones, under a name made
from their checksum; replacing `model.json` switches from the old model to the new; and only then do
the weights take their usual name. A reader looks under both names.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.overrides import TorchFunctionMode

from vidspan.errors import InputError
from vidspan.files import PathLike, partials_in, replacing, write_text
from vidspan.inference.backends.ranges import rounded_layers
from vidspan.inference.description import (
    Architecture,
    Description,
    NewerFormatError,
    from_text,
    to_text,
)
from vidspan.inference.spec import ModelSpec
from vidspan.models.base import VideoNet
from vidspan.models.lean import Undrawn
from vidspan.models.zoo import create_model, option_defaults
from vidspan.outputs import check_writable, head, keep_backup

DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"

_RANGES = "int8."
_MAX_DESCRIPTION_BYTES = 64_000_000


def is_model(path: PathLike) -> bool:
    """Whether the folder holds a model, whole or damaged, that saving there would replace."""
    return any((Path(path) / name).exists() for name in (DESCRIPTION_FILE, WEIGHTS_FILE))


def is_unfinished(folder: Path) -> bool:
    return (folder / "checkpoint" / "run.json").is_file()


def check_destination(folder: Path, overwrite: bool, flag: str = "--overwrite") -> None:
    """Refuses a folder in which saving a model would fail, or would replace something unasked."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a model is a folder. Choose another.")
    if is_model(folder) and not overwrite:
        strange = " ".join(
            f"{path} already exists, and vidspan did not write it."
            for path in foreign_model_files(folder)
        )
        why = strange or f"{folder} already holds a model."
        raise InputError(f"{why} Choose another folder, or add {flag}.")
    check_writable(folder)


def foreign_model_files(folder: Path) -> list[Path]:
    """Other programs use the same two names."""
    description = folder / DESCRIPTION_FILE
    if description.is_file() and b'"weights_sha256"' in head(description):
        return []
    return [path for path in (description, folder / WEIGHTS_FILE) if path.exists()]


def write_model(out: PathLike, net: VideoNet, spec: ModelSpec) -> None:
    """Write or replace a model. Whenever this is cut off, the old model or the new one opens."""
    folder = Path(out)
    ranges = {} if spec.int8 is None else {_RANGES + n: t for n, t in net.int8_ranges.items()}
    state = {
        name: tensor.detach().to("cpu").clone(memory_format=torch.contiguous_format)
        for name, tensor in (net.state_dict() | ranges).items()
    }
    weights = safetensors.torch.save(state)
    digest = hashlib.sha256(weights).hexdigest()
    try:
        if len(spec.classes) != net.num_classes:
            raise InputError(
                f"the network has {net.num_classes} classes, and {len(spec.classes)} are named"
            )
        text = to_text(Description(Architecture(net.name, net.options), digest, spec))
        # A network whose layers were changed after `create_model` would be saved and never open.
        _build(from_text(text), state)
    except InputError as error:
        raise InputError(f"The model cannot be saved in {folder}: {error}.") from None

    for path in foreign_model_files(folder):
        keep_backup(path)
    pending = _pending(folder, digest)
    with replacing(pending) as partial:
        partial.write_bytes(weights)
    write_text(folder / DESCRIPTION_FILE, text)
    pending.replace(folder / WEIGHTS_FILE)
    for leftover in *folder.glob(f"pending-{'[0-9a-f]' * 16}.safetensors"), *partials_in(folder):
        if leftover.suffix == ".safetensors":
            with suppress(OSError):
                leftover.unlink()


def read_model(path: PathLike) -> tuple[VideoNet, ModelSpec]:
    """The network, on the CPU and in eval mode, and how to use it. Runs no code from the folder."""
    folder = Path(path)
    if folder.name in (DESCRIPTION_FILE, WEIGHTS_FILE) and folder.is_file():
        folder = folder.parent
    if not (folder / DESCRIPTION_FILE).is_file():
        raise InputError(_why_no_model(folder))
    try:
        description = _read_description(folder)
        net = _build(description, _read_weights(folder, description.weights_sha256))
    except NewerFormatError as error:
        raise InputError(
            f"The model {folder} is from a newer vidspan: {error}. Upgrade vidspan to use it."
        ) from None
    except InputError as error:
        raise InputError(
            f"The model {folder} is damaged: {error}. "
            "Undo any edit, copy the whole folder again, or train again."
        ) from None
    except OSError as error:
        raise InputError(f"{error.filename or folder} cannot be read: {error.strerror}.") from None
    return net.eval(), description.spec


def _pending(folder: Path, digest: str) -> Path:
    return folder / f"pending-{digest[:16]}.safetensors"


def _why_no_model(folder: Path) -> str:
    if not folder.exists():
        return f"The model {folder} does not exist. Give the folder that `vidspan train` wrote."
    if not folder.is_dir():
        return (
            f"{folder} is a file, and a model is a folder. Give the model first, "
            "or convert a checkpoint with `vidspan import`."
        )
    if is_unfinished(folder):
        return f"Training into {folder} has not finished. Run the same command with --resume."
    return (
        f"{folder} is not a model: it has no {DESCRIPTION_FILE}. "
        "Give the folder that `vidspan train` wrote."
    )


def _read_description(folder: Path) -> Description:
    with (folder / DESCRIPTION_FILE).open("rb") as file:
        raw = file.read(_MAX_DESCRIPTION_BYTES + 1)
    try:
        if len(raw) > _MAX_DESCRIPTION_BYTES:
            raise InputError(f"the text is larger than {_MAX_DESCRIPTION_BYTES // 10**6} MB")
        return from_text(raw)
    except NewerFormatError:
        raise
    except InputError as error:
        raise InputError(f"in {DESCRIPTION_FILE}, {error}") from None


def _read_weights(folder: Path, digest: str) -> dict[str, Tensor]:
    problem = "is missing"
    for path in _pending(folder, digest), folder / WEIGHTS_FILE:
        # A writer may rename the pending file at any moment.
        with suppress(FileNotFoundError):
            if not path.is_file():
                continue
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                    problem = f"does not have the checksum that {DESCRIPTION_FILE} gives"
                    continue
                file.seek(0)
                try:
                    return safetensors.torch.load(file.read())
                except (SafetensorError, KeyError, ValueError) as error:
                    problem = f"cannot be read ({error})"
    raise InputError(f"{WEIGHTS_FILE} {problem}")


def _build(description: Description, state: dict[str, Tensor]) -> VideoNet:
    name, options = description.architecture.name, description.architecture.options
    stored = sum(tensor.numel() for tensor in state.values())
    try:
        # Among the arguments that are not options is `pretrained`, which reads other files.
        if strange := options.keys() - option_defaults(name).keys():
            raise InputError(f"{name} has no option {min(strange)!r}")
        # Starting weights are drawn at random, which must not disturb the caller's seed.
        with torch.random.fork_rng(devices=[]), Undrawn(), _Allowance(4 * stored + 10**6):
            net = create_model(name, len(description.spec.classes), **options)
    except (ValueError, TypeError, LookupError, ArithmeticError, RuntimeError) as error:
        raise InputError(
            f"the architecture in {DESCRIPTION_FILE} cannot be built ({str(error).rstrip('.')})"
        ) from None
    wanted = {key: tuple(tensor.shape) for key, tensor in net.state_dict().items()}
    layers = (
        rounded_layers(getattr(net, "encoder", net)) if description.spec.int8 is not None else {}
    )
    for key, layer in layers.items():
        wanted[_RANGES + key] = (2, layer.weight.shape[1] * getattr(layer, "groups", 1))
    found = {key: tuple(tensor.shape) for key, tensor in state.items()}
    if wrong := wanted.items() ^ found.items():
        key = min(wrong)[0]
        raise InputError(
            f"its weights do not fit the {name} that {DESCRIPTION_FILE} describes "
            f"({key} is {found.get(key, 'absent')} and should be {wanted.get(key, 'absent')})"
        )
    net.int8_ranges = {key: state[_RANGES + key].float() for key in layers}
    net.load_state_dict({key: state[key] for key in net.state_dict()})
    return net


class _Allowance(TorchFunctionMode):
    """Stops a network from being built once it asks for more numbers than allowed.

    Building it on the meta device first would do too, but takes over a second of imports.
    """

    _FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)

    def __init__(self, numbers: int) -> None:
        super().__init__()
        self._left = numbers

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if args and func in self._FACTORIES:
            self._left -= math.prod(args[0] if isinstance(args[0], Sequence) else args)
            if self._left < 0:
                raise InputError(f"it is far larger than the weights in {WEIGHTS_FILE}")
        return func(*args, **(kwargs or {}))
