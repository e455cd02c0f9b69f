"""Turning other projects' checkpoints into model folders."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vidspan.engines.importing.checkpoint import read_checkpoint
from vidspan.engines.importing.class_names import read_class_names
from vidspan.engines.importing.network import ARCHITECTURES, build_network
from vidspan.engines.importing.preprocessing import find_preprocessing, with_clip
from vidspan.engines.loading import write_model
from vidspan.errors import InputError, unknown
from vidspan.files import PathLike
from vidspan.geometry import Span
from vidspan.store.folder import check_destination, is_unfinished
from vidspan.store.records import TrainingRecord
from vidspan.store.spec import ModelSpec
from vidspan.video.view import View

__all__ = ["ImportResult", "import_checkpoint"]


@dataclass(frozen=True)
class ImportResult:
    model: Path
    architecture: str
    span: Span
    classes: tuple[str, ...]
    size: int
    frames: int
    stride: int
    preprocessing: str
    """Where the normalisation came from, and the size, frames and stride unless they were given."""


def import_checkpoint(
    checkpoint: PathLike,
    model: str,
    out: PathLike,
    *,
    classes: PathLike | Sequence[str] | None = None,
    size: int | None = None,
    frames: int | None = None,
    stride: int | None = None,
    multi_label: bool = False,
    source_defaults: bool = False,
    overwrite: bool = False,
) -> ImportResult:
    """Write a model folder that gives the checkpoint's logits. Nothing in the file is run.

    `model` is `bagnet1`, `bagnet9`, `bagnet17` or `bagnet33` for the Video BagNet release, `r3d50`
    for Hara's 3D ResNet-50, or `slow_r50` for PyTorchVideo's. `classes` is the names, or a file of
    them. The clips that it was trained on are described by its run's `opts.json`, beside it, or
    else by the source's defaults if `source_defaults` says that those hold. `size`, `frames` and
    `stride` go before both.
    """
    model = "slow_r50" if model == "v3d50" else model
    if model not in ARCHITECTURES:
        raise unknown("model to import", model, ARCHITECTURES)
    for flag, value in ("--size", size), ("--frames", frames), ("--stride", stride):
        if value is not None and value < 1:
            raise InputError(f"{flag} must be 1 or more; got {value}.")
    out = Path(out)
    if is_unfinished(out):
        raise InputError(f"{out} holds a training run that has not finished. Choose another --out.")
    check_destination(out, overwrite)

    source = read_checkpoint(Path(checkpoint))
    net = build_network(source, model)
    preprocessing = find_preprocessing(source, model, net.num_classes, source_defaults)
    side = size or preprocessing.size
    spec = ModelSpec(
        read_class_names(classes, net.num_classes),
        View(side, side, "fill"),
        with_clip(preprocessing.sampler, frames, stride),
        multi_label=multi_label or preprocessing.multi_label,
        mean=preprocessing.mean,
        std=preprocessing.std,
        training=TrainingRecord(other={"imported_from": source.path.name, "imported_as": model}),
    )
    write_model(out, net, spec)
    return ImportResult(
        out,
        net.name,
        net.span,
        spec.classes,
        side,
        spec.sampler.frames,
        spec.sampler.stride,
        preprocessing.origin,
    )
