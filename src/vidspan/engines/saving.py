"""Saving a network that was trained in a loop of the user's own."""

from __future__ import annotations

from importlib.metadata import version
from pathlib import Path

from torch import nn

from vidspan.datasets.marks import training_marks
from vidspan.datasets.video_dataset import VideoDataset, preprocessing
from vidspan.engines.loading import write_model
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.models.base import VideoNet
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
