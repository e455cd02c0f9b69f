"""`embed`: each video's features and their times, for those who cluster or fit their own."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal
from urllib.parse import quote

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
from vidspan.training.settings import Settings, read_settings
from vidspan.training.usual import usual_classifier
from vidspan.training.zooming import is_required
from vidspan.video.cache import FrameCache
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
    track: str | None = None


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
    zoom: Literal["auto", "on", "off"] | None = "auto",
    tracks: PathLike | None = None,
) -> EmbedResult:
    """Write `out/NAME.npz` for each video, arena or track, with `seconds`, `features` and `parts`.

    `videos` are files, folders or a recordings table. The features are those that `model`'s
    classifier reads. Without one, they are of optical flow and, if `pretrained`, of the usual
    encoder, whose `weights` may be a file. With `zoom="on"` or `tracks`, those follow each
    subject, and the track's own numbers come too.
    """
    asked = read_settings(None, {"zoom": zoom, "tracks": tracks})
    if model is not None and (weights or not pretrained or asked.zoom != "auto"):
        raise InputError("--model has its own --weights, --no-pretrained and --zoom.")
    if weights and not pretrained:
        raise InputError("Give either --weights or --no-pretrained, not both.")
    read = read or ReadOptions()
    if model is not None:
        classifier = copy.copy(as_classifier(model, device, precision))
        classifier.one_arena |= one_arena
        read = replace(read, video_fps=read.video_fps or classifier.spec.view.video_fps)
    inputs = gather(videos, as_crops(crop), read, ASSUMED_FPS)
    if inputs.arrays:
        raise InputError("`embed` reads files. Save arrays of frames with `write_video` first.")
    result = EmbedResult([], {})

    def fail(error: VideoError, origin: str = "") -> None:
        say(f"{origin}: {error}" if origin else str(error))
        result.failed[error.path] = error.problem

    for error, origin in inputs.failed:
        fail(error, origin)
    if model is None and (is_required(asked, inputs.rows) or tracks):
        given: dict[str, object] = {"device": device, "precision": precision, "weights": weights}
        given |= {"zoom": "on", "tracks": tracks, "pretrained": pretrained, "int8": False}
        classifier = _following(inputs.rows, read_settings(None, given), read.video_fps)
    elif model is None:
        classifier = _usual(weights or pretrained, device, precision)
    classifier = at_video_fps(classifier, read.video_fps).with_tracks(tracks)
    if not classifier.one_arena:
        refuse_whole_pictures(inputs.rows, classifier.spec)
    names = {}
    for whole in inputs.rows:
        try:
            for row in classifier.rows(whole):
                suffix = f".{quote(row.track or '', ' ')}" * (row.track != whole.track)
                names[row] = f"{inputs.stems[whole.key]}{suffix}.npz"
        except VideoError as error:
            fail(error)
    folder = ResultFolder(Path(out), overwrite, names.values(), kind="embed")
    for row, name in track(names.items(), "Reading videos", len(names)):
        try:
            result.files.append(_write(row, classifier, folder, name))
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


def _following(
    rows: Sequence[LabelledVideo], settings: Settings, video_fps: float | None
) -> Classifier:
    """As `_usual`, with a row for each subject. The square's size comes from these videos."""
    readable, cache = [], FrameCache()
    for row in rows:
        with suppress(VideoError):  # It is named when its turn comes.
            cache.info(row.path, video_fps)
            readable.append(row)
    if not readable:
        raise InputError("None of the videos can be read. `vidspan check` says why.")
    settings = settings.model_copy(update={"fps": _USUAL_SPEC.sampler.fps})
    found = usual_classifier(readable, settings, timed=True, video_fps=video_fps)
    zoom = found.spec.zoom
    assert zoom
    spec = replace(found.spec, zoom=replace(zoom, by_track=zoom.by_track or zoom.subjects > 1))
    return Classifier(found.net, spec, settings.device, settings.precision)


def _write(row: LabelledVideo, model: Classifier, folder: ResultFolder, name: str) -> Embedded:
    with model.scan(row) as scan:
        chunks = [(chunk.seconds, scan.features.mean(0).T) for chunk in scan]
    seconds, features = map(np.concatenate, zip(*chunks, strict=True))
    titles = [model.net.name if part == "network" else part for part in model.columns]
    parts = np.repeat(titles, [each.stop - each.start for each in model.columns.values()])

    def fill(path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, seconds=seconds, features=features, parts=parts)

    folder.write(name, fill)
    windows, columns = features.shape
    return Embedded(row.path, row.arena, folder.folder / name, windows, columns, row.track)
