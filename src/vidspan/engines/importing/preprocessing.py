"""How each source prepares a video for its network."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from vidspan.engines.importing.checkpoint import Checkpoint
from vidspan.errors import InputError
from vidspan.labels.readers.documents import parse_json
from vidspan.labels.readers.text import read_text
from vidspan.models.zoo import BAGNETS
from vidspan.video.sampling import Sampler

Colour = tuple[float, float, float]
_Count = Annotated[int, Field(ge=1)]
_Scale = Annotated[float, Field(gt=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class Preprocessing:
    """The short side is scaled to `size`; a square of it becomes (RGB/255 - mean) / std."""

    origin: str
    size: int
    sampler: Sampler
    mean: Colour
    std: Colour
    multi_label: bool = False


_HARA = Preprocessing(
    "the defaults of 3D-ResNets-PyTorch",
    112,
    Sampler("clip", frames=16, test_clips=10),
    (0.4345, 0.4051, 0.3775),
    (0.2768, 0.2713, 0.2737),
)
_HARA_2018 = replace(
    _HARA,
    origin="the defaults of 3D-ResNets-PyTorch's CVPR2018 branch",
    mean=(114.7748 / 255, 107.7354 / 255, 99.4750 / 255),
    std=(1 / 255, 1 / 255, 1 / 255),
)
_BAGNET = replace(
    _HARA,
    origin="the defaults of the Video BagNet release",
    size=64,
    sampler=Sampler("consecutive", frames=48),
)
# PyTorchVideo's published weights, whose protocol is known, have this many outputs.
_KINETICS_CLASSES = 400
_SLOW = Preprocessing(
    "PyTorchVideo's test protocol for Kinetics",
    256,
    Sampler("clip", fps=30, frames=8, stride=8, test_clips=10, test_crops=3),
    (0.45, 0.45, 0.45),
    (0.225, 0.225, 0.225),
)


class _Options(BaseModel):
    """What matters of the `opts.json` that Hara's code and the BagNet release write."""

    sample_size: _Count
    sample_duration: _Count
    sample_t_stride: _Count = 1
    mean: Colour
    std: tuple[_Scale, _Scale, _Scale]
    no_mean_norm: bool = False
    no_std_norm: bool = False
    value_scale: _Scale = 1
    multilabel: bool = False
    # The CVPR2018 branch.
    norm_value: _Scale | None = None
    std_norm: bool = True
    # These leave no trace in the weights, and our networks have only the default.
    conv1_t_stride: Literal[1] = 1
    no_max_pool: Literal[False] = False


def find_preprocessing(
    checkpoint: Checkpoint, model: str, classes: int, source_defaults: bool
) -> Preprocessing:
    """The weights do not show it, so it is what the run recorded, or what the user vouches for."""
    beside = checkpoint.path.with_name("opts.json")
    if model == "slow_r50":
        default, ask = _SLOW, "PyTorchVideo saves no record of it."
        source_defaults |= classes == _KINETICS_CLASSES
    else:
        default = _BAGNET if model in BAGNETS else _HARA_2018 if _from_2018(checkpoint) else _HARA
        if beside.is_file():
            return _from_options(beside, checkpoint, default)
        ask = (
            f"Put the opts.json of its training run in {beside.absolute().parent}. That also "
            "shows --conv1_t_stride and --no_max_pool, which must be at their defaults."
        )
    if not source_defaults:
        mean, std = (", ".join(f"{v:.4g}" for v in each) for each in (default.mean, default.std))
        raise InputError(
            f"{checkpoint.path} does not say how its clips were prepared, which changes its "
            f"scores. {ask} If it was trained with {default.origin} (mean {mean}; std {std}), add "
            f"--source-defaults, with --size, --frames and --stride where those were not "
            f"{default.size}, {default.sampler.frames} and {default.sampler.stride}."
        )
    return default


def _from_2018(checkpoint: Checkpoint) -> bool:
    """That code saved no scheduler, and the PyTorch of its time no batch counter."""
    if "arch" not in checkpoint.extras or "scheduler" in checkpoint.extras:
        return False
    return "optimizer" in checkpoint.extras or "bn1.num_batches_tracked" not in checkpoint.tensors


def _from_options(path: Path, checkpoint: Checkpoint, default: Preprocessing) -> Preprocessing:
    advice = f"To import with {default.origin}, move that file away and add --source-defaults."
    document = parse_json(path, read_text(path), advice)
    try:
        options = _Options.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        name = first["loc"][0] if first["loc"] else "the file"
        if first["type"] == "literal_error":
            raise InputError(
                f"{path}: a network trained with {name} = {first['input']} cannot be imported."
            ) from None
        raise InputError(f"{path}: {name}: {first['msg']}. {advice}") from None
    theirs, saved = document.get("arch"), checkpoint.extras.get("arch")
    if theirs and isinstance(saved, str) and theirs != saved:
        raise InputError(f"{path} describes a {theirs}, and the checkpoint a {saved}. {advice}")

    white = 255 / options.norm_value if options.norm_value else options.value_scale
    mean = (0.0, 0.0, 0.0) if options.no_mean_norm else options.mean
    std = options.std if options.std_norm and not options.no_std_norm else (1.0, 1.0, 1.0)
    return Preprocessing(
        str(path),
        options.sample_size,
        with_clip(default.sampler, options.sample_duration, options.sample_t_stride),
        (mean[0] / white, mean[1] / white, mean[2] / white),
        (std[0] / white, std[1] / white, std[2] / white),
        options.multilabel,
    )


def with_clip(sampler: Sampler, frames: int | None, stride: int | None) -> Sampler:
    """The sampler for a network that was trained on `frames` frames, `stride` apart."""
    frames = sampler.frames if frames is None else frames
    stride = sampler.stride if stride is None else stride
    if sampler.kind == "consecutive" and stride != 1:
        sampler = replace(sampler, kind="clip", test_clips=_HARA.sampler.test_clips)
    return replace(sampler, frames=frames, stride=stride)
