"""Labelled videos as tensors, for a training loop of the user's own."""

from __future__ import annotations

import math
import os
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from vidspan import progress
from vidspan.datasets.checks import check_videos
from vidspan.datasets.items import Item, list_items
from vidspan.datasets.overlap import labels_exclusive
from vidspan.datasets.scored import as_known
from vidspan.errors import InputError, unknown
from vidspan.files import PathLike
from vidspan.labels.labelled import (
    LabelledVideo,
    class_names,
    has_segments,
    is_multi_label,
    user_columns,
)
from vidspan.labels.readers import Labels, ReadOptions, read_labels
from vidspan.notebook import Row, Tabular
from vidspan.store.folder import read_folder
from vidspan.store.spec import ModelSpec
from vidspan.video.cache import FrameCache
from vidspan.video.decode import for_data_set
from vidspan.video.fit import check_view
from vidspan.video.info import VideoError, VideoInfo
from vidspan.video.sampling import Sampler, SamplerKind
from vidspan.video.view import Crop, Fit, View, as_crop

if TYPE_CHECKING:
    from vidspan.inference.classifier import Classifier

_Settings = TypeVar("_Settings", View, Sampler)

_DEFAULT_READ = ReadOptions()
_SHOWN = 10


class VideoDataset(Dataset[tuple[Tensor, Tensor]], Tabular):
    """One `(clip, target)` for each video of a split, or of `"all"`, or for each of their segments.

    A clip is normalised float32, (3, frames, height, width); a video that is too short repeats its
    last frame. A target is an index into `classes` or, if `multi_label`, (classes,) zeros and ones,
    with NaN for a class that nobody looked for there.

    `size` is the side of a square, or (width, height). With `training`, the default for the train
    split, clips are drawn with torch's random numbers; otherwise they are centred. `transform`
    takes and gives a clip with values from 0 to 1, before it is normalised. `classes` fixes the
    targets' order, for splits that come from separate label files.

    A segment's clip lies within it. `background` adds the scored gaps between segments, with no
    class. That makes the data `multi_label`, as do segments that overlap. `bits` is the depth of
    16-bit frames: by default the least that holds the videos of every split.

    `model`, a model folder or a `Classifier`, gives what is not given here: how its videos are read
    and normalised, and its classes if it has all of these labels'.
    """

    def __init__(
        self,
        data: Labels,
        split: str = "train",
        *,
        model: PathLike | Classifier | None = None,
        size: int | tuple[int, int] | None = None,
        fit: Fit | None = None,
        crop: Crop | str | Sequence[int] | None = None,
        sampler: SamplerKind | None = None,
        fps: float | None = None,
        frames: int | None = None,
        stride: int | None = None,
        units: int | None = None,
        training: bool | None = None,
        transform: Callable[[Tensor], Tensor] | None = None,
        classes: Sequence[str] | None = None,
        read: ReadOptions = _DEFAULT_READ,
        background: bool = False,
        bits: int | None = None,
    ) -> None:
        spec = _spec_of(model)
        width, height = size if isinstance(size, Sequence) else (size, size)
        picture = {"width": width, "height": height, "fit": fit, "bits": bits}
        crop = None if crop is None else as_crop(crop)
        self._view = _with(spec.view, **picture, crop=crop, video_fps=read.video_fps)
        check_view(self._view)
        read, bits = replace(read, video_fps=self._view.video_fps), self._view.bits
        timing = {"fps": fps, "frames": frames, "stride": stride, "units": units}
        self._sampler = _with(spec.sampler, kind=sampler, **timing)
        self.mean, self.std = spec.mean, spec.std
        self._training = split == "train" if training is None else training
        self._transform = transform
        self._cache = FrameCache()

        every = read_labels(data, read, classes=classes or ())
        if background and not has_segments(every):
            raise InputError("background is the time between segments, and these labels have none.")
        if classes is None and {*spec.classes} >= {*class_names(every)}:
            classes = spec.classes
        self.classes = tuple(class_names(every) if classes is None else classes)
        usable = [video for video in every if not video.fault and video.scored != ()]
        self.multi_label = is_multi_label(usable)
        every = [as_known(video, self.multi_label) for video in every]
        if has_segments(usable):
            self.multi_label = background or not labels_exclusive(every)
        self._index = {name: number for number, name in enumerate(self.classes)}
        if len(self._index) < len(self.classes):
            raise InputError("Two of the given classes have the same name.")
        videos = [replace(v, crop=v.crop or self._view.crop) for v in _in_split(every, split)]
        videos = [video for video in videos if video.fault or video.scored != ()]
        for video in videos:
            if strange := set(video.labels) - self._index.keys():
                raise InputError(f"{video.key}: {unknown('class', min(strange), self.classes)}")
        self._infos = _checked(videos, self._cache, read.video_fps)
        deep = bits is None and any(info.bits for info in self._infos.values())
        infos = _readable(usable if deep else (), self._cache, read.video_fps)
        self._view = for_data_set(self._view, infos)
        self._items = list(list_items(videos, self._infos, self._sampler.fps, background))
        self.videos = videos
        self.paths = [item.video.path for item in self._items]
        if self.multi_label and (count := sum(bool(item.unknown) for item in self._items)):
            progress.say(
                f"In {count} of {len(self)} targets, a class that nobody looked for is NaN. "
                "Leave those out of your loss."
            )

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        item, fps = self._items[index], self._sampler.fps
        video, length = item.video, len(item.frames)
        indices = item.frames.start + self._indices(length).clip(0, length - 1)
        view = replace(self._view, crop=video.crop)
        pixels = self._cache.read(video.path, view, fps, indices)
        clip = torch.from_numpy(pixels).permute(3, 0, 1, 2) / 255
        if self._transform is not None:
            clip = self._transform(clip)
        mean, std = torch.tensor([self.mean, self.std]).view(2, 3, 1, 1, 1)
        return (clip - mean) / std, self._target(item)

    def _indices(self, length: int) -> np.ndarray:
        sampler = self._sampler
        if sampler.kind == "consecutive":
            # The same run of frames, but always of one length, so that clips make a batch.
            sampler = replace(sampler, kind="clip", stride=1)
        if not self._training:
            return sampler.test_indices(length)[0]
        # A DataLoader seeds torch anew in each worker and epoch.
        return sampler.train_indices(length, np.random.default_rng(int(torch.randint(2**62, ()))))

    def _target(self, item: Item) -> Tensor:
        if not self.multi_label:
            return torch.tensor(self._index[item.label or item.labels[0]])
        target = torch.zeros(len(self.classes))
        target[[self._index[name] for name in item.unknown if name in self._index]] = torch.nan
        target[[self._index[label] for label in item.labels]] = 1
        return target

    def _rows(self) -> Sequence[Row]:
        columns = user_columns([item.video for item in self._items], ("start", "end", "label"))
        return [
            {"video": str(item.video.path), **cells}
            | dict(zip(("start", "end"), item.stretch, strict=True))
            | {"label": item.label or "; ".join(item.labels)}
            for item, cells in zip(self._items, columns, strict=True)
        ]


def preprocessing(dataset: VideoDataset) -> tuple[View, Sampler, float]:
    """How the data set reads its videos, and the usual length of its clips in seconds."""
    sampler, seconds = dataset._sampler, []
    for item in dataset._items:
        rate = sampler.fps or dataset._infos[item.video.path].fps
        longest = sampler.frames / rate if sampler.kind == "consecutive" else math.inf
        seconds.append(min(item.stretch[1] - item.stretch[0], longest))
    return dataset._view, sampler, statistics.median(seconds)


def _spec_of(model: PathLike | Classifier | None) -> ModelSpec:
    if model is None:
        return ModelSpec((), View(112, 112), Sampler())
    spec = (read_folder(model).description if isinstance(model, str | os.PathLike) else model).spec
    if spec.view.follows:
        raise InputError("This model looks only at its subjects, and a VideoDataset follows none.")
    return spec


def _with(settings: _Settings, **given: Any) -> _Settings:
    return replace(settings, **{name: value for name, value in given.items() if value is not None})


def _in_split(videos: Sequence[LabelledVideo], split: str) -> list[LabelledVideo]:
    splits = sorted({video.split or "train" for video in videos})
    if split in splits:
        return [video for video in videos if (video.split or "train") == split]
    if split != "all":
        raise unknown("split", split, [*splits, "all"])
    return list(videos)


def _readable(
    videos: Sequence[LabelledVideo], cache: FrameCache, video_fps: float | None
) -> Iterator[VideoInfo]:
    for video in videos:
        with suppress(VideoError):
            yield cache.info(video.path, video_fps)


def _checked(
    videos: Sequence[LabelledVideo], cache: FrameCache, video_fps: float | None
) -> dict[Path, VideoInfo]:
    report, infos, _ = check_videos(videos, cache, video_fps, compare="none")
    lines = [str(each) for each in report.problems]
    if errors := sum(each.blocking for each in report.problems):
        listing = "\n".join(lines[: min(errors, _SHOWN)])
        raise InputError(f"Some videos cannot be used; `vidspan check` lists all.\n{listing}")
    for line in lines[:_SHOWN]:
        progress.say(line)
    if len(lines) > _SHOWN:
        progress.say(f"And {len(lines) - _SHOWN} more problems, which `vidspan check` lists.")
    return infos
