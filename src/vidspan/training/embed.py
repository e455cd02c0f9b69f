"""`embed`: each video's features and their times, for those who cluster or fit their own."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from vidspan.datasets.marks import refuse_whole_pictures
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.inference.classifier import Classifier, as_classifier, at_video_fps
from vidspan.inference.listing import Videos, gather
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers import ReadOptions
from vidspan.models.zoo import create_model
from vidspan.notebook import Row, Tabular
from vidspan.outputs import ResultFolder
from vidspan.progress import say, track
from vidspan.store.spec import ModelSpec
from vidspan.training.stored_scans import StoredScans, windows_of
from vidspan.video.clock import ASSUMED_FPS
from vidspan.video.info import VideoError
from vidspan.video.sampling import Sampler
from vidspan.video.view import CropLike, View, as_crops

# Without a model, all videos are read alike, so that the features of any two can be compared.
_USUAL_SPEC = ModelSpec(("",), View(224, 168), Sampler(fps=10.0))


@dataclass(frozen=True)
class Embedded:
    video: Path
    arena: str | None
    file: Path
    windows: int
    features: int
    """The rows and columns of its array."""


@dataclass(frozen=True)
class EmbedResult(Tabular):
    files: list[Embedded]
    failed: dict[Path, str]
    """What is wrong with each video that could not be read."""

    def _rows(self) -> Sequence[Row]:
        return [
            asdict(each) | {"video": str(each.video), "file": str(each.file)} for each in self.files
        ]

    def _sentences(self) -> Sequence[str]:
        return [f"Failed: {path}: {problem}" for path, problem in self.failed.items()]


def embed(
    videos: Videos,
    out: PathLike,
    *,
    model: PathLike | Classifier | None = None,
    crop: CropLike | None = None,
    pretrained: bool = True,
    weights: PathLike | None = None,
    overwrite: bool = False,
    device: str | None = None,
    precision: str | None = "auto",
    read: ReadOptions | None = None,
    one_arena: bool = False,
) -> EmbedResult:
    """Write `out/NAME.npz` for each video or arena, with `seconds`, `features` and `parts`.

    `videos` are files, folders or a recordings table. The features are those that `model`'s
    classifier reads. Without one, they are of optical flow and, if `pretrained`, of the usual
    encoder, whose `weights` may be a file.
    """
    if model is not None and (weights or not pretrained):
        raise InputError("--weights and --no-pretrained do not go with --model, which has its own.")
    if weights and not pretrained:
        raise InputError("Give either --weights or --no-pretrained, not both.")
    if model is None:
        classifier = _usual(weights or pretrained, device, precision)
    else:
        classifier = copy.copy(as_classifier(model, device, precision))
        classifier.one_arena |= one_arena
    read = read or ReadOptions()
    classifier = at_video_fps(classifier, read.video_fps)
    read = replace(read, video_fps=classifier.spec.view.video_fps)
    inputs = gather(videos, as_crops(crop), read, ASSUMED_FPS)
    if inputs.arrays:
        raise InputError("`embed` reads files. Save arrays of frames with `write_video` first.")
    if not classifier.one_arena:
        refuse_whole_pictures(inputs.rows, classifier.spec)
    names = {row.key: f"{inputs.stems[row.key]}.npz" for row in inputs.rows}
    folder = ResultFolder(Path(out), overwrite, names.values(), kind="embed")
    result, scans = EmbedResult([], {}), StoredScans(classifier)

    def fail(error: VideoError, origin: str = "") -> None:
        say(f"{origin}: {error}" if origin else str(error))
        result.failed[error.path] = error.problem

    for error, origin in inputs.failed:
        fail(error, origin)
    for row in track(inputs.rows, "Reading videos", len(inputs.rows)):
        try:
            result.files.append(_write(row, scans, folder, names[row.key]))
        except VideoError as error:
            fail(error)
    if not result.files:
        raise InputError("None of the videos can be read, for the reasons above.")
    return result


def _usual(pretrained: bool | PathLike, device: str | None, precision: str | None) -> Classifier:
    """The extractors, under a classifier whose scores nothing reads."""
    with torch.random.fork_rng(devices=[]):
        net = create_model("small9", 1, pretrained=pretrained, paths=["flow"])
    return Classifier(net, _USUAL_SPEC, device, precision)


def _write(video: LabelledVideo, scans: StoredScans, folder: ResultFolder, name: str) -> Embedded:
    pieces = [windows_of(scan)[:2] for _, scan in scans.pieces(video)]
    seconds, features = map(np.concatenate, zip(*pieces, strict=True))
    net = scans.classifier.net
    columns = [part.columns for part in net.paths[1:]]
    columns.insert(0, features.shape[1] - sum(columns))
    parts = np.repeat(net.options.get("paths", [net.name]), columns)

    def fill(path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, seconds=seconds, features=features, parts=parts)

    folder.write(name, fill)
    return Embedded(video.path, video.arena, folder.folder / name, *features.shape)
