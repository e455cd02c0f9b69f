"""Saving a network that was trained in a loop of the user's own."""

from __future__ import annotations

from importlib.metadata import version
from pathlib import Path

import torch
from torch import nn

from vidspan.datasets.marks import training_marks
from vidspan.datasets.video_dataset import VideoDataset, preprocessing
from vidspan.engines.loading import write_model
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.models.base import VideoNet
from vidspan.models.zoo import create_model
from vidspan.store.folder import check_destination
from vidspan.store.records import TrainingRecord
from vidspan.store.spec import ModelSpec


def save_model(
    net: nn.Module, out: PathLike, dataset: VideoDataset, *, overwrite: bool = False
) -> None:
    """Write a model folder for a network from `create_model` that was trained on `dataset`.

    The data set gives the class names, and the size and rate at which videos are read.
    """
    if not isinstance(dataset, VideoDataset):
        raise InputError(
            f"save_model needs the VideoDataset itself; got a {type(dataset).__name__}."
        )
    if not isinstance(net, VideoNet) or not hasattr(net, "name"):
        raise InputError(
            f"save_model needs a network from create_model; got a {type(net).__name__}. "
            "If that wraps one, give the network inside it."
        )
    with torch.device("meta"):
        rebuilt = create_model(net.name, len(dataset.classes), **net.options)
    if changed := _shapes(net).items() ^ _shapes(rebuilt).items():
        raise InputError(
            f"The network differs in {min(changed)[0]} from a {net.name} for the data set's "
            f"{len(dataset.classes)} classes, so it could not be loaded again."
        )
    check_destination(Path(out), overwrite, "overwrite=True")
    view, sampler, clip_seconds = preprocessing(dataset)
    spec = ModelSpec(
        dataset.classes,
        view,
        sampler,
        dataset.multi_label,
        clip_seconds=clip_seconds,
        training=TrainingRecord(version("vidspan"), trained_on=training_marks(dataset.videos)),
    )
    write_model(out, net, spec)


def _shapes(net: nn.Module) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in net.state_dict().items()}
