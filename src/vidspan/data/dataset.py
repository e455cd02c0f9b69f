"""Labelled videos as tensors, for a training loop of the user's own."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from vidspan import progress
from vidspan.data.checks import check_videos
from vidspan.data.labelled import LabelledVideo, class_names, has_segments, is_multi_label
from vidspan.data.readers import ReadOptions, read_labels
from vidspan.errors import InputError, unknown
from vidspan.files import PathLike
from vidspan.normalisation import IMAGENET_MEAN, IMAGENET_STD
from vidspan.video.cache import FrameCache
from vidspan.video.fit import check_view
from vidspan.video.info import VideoInfo, count_frames
from vidspan.video.rate import assuming
from vidspan.video.sampling import Sampler, SamplerKind
from vidspan.video.view import Crop, Fit, View, as_crop

_DEFAULT_READ = ReadOptions()
_SHOWN = 10


class VideoDataset(Dataset[tuple[Tensor, Tensor]]):
    """One `(clip, target)` for each video of a split, or of `"all"`.

    A clip is normalised float32, (3, frames, height, width); a video that is too short repeats its
    last frame. A target is an index into `classes` or, if `multi_label`, (classes,) zeros and ones.

    `size` is the side of a square, or (width, height). With `training`, the default for the train
    split, clips are drawn with torch's random numbers; otherwise they are centred. `transform`
    takes and gives a clip with values from 0 to 1, before it is normalised. `classes` fixes the
    targets' order, for splits that come from separate label files.
    """

    def __init__(
        self,
        data: PathLike,
        split: str = "train",
        *,
        size: int | tuple[int, int] = 112,
        fit: Fit = "pad",
        crop: Crop | str | Sequence[int] | None = None,
        sampler: SamplerKind = "consecutive",
        fps: float | None = None,
        frames: int = 32,
        stride: int = 1,
        units: int = 4,
        training: bool | None = None,
        transform: Callable[[Tensor], Tensor] | None = None,
        classes: Sequence[str] | None = None,
        read: ReadOptions = _DEFAULT_READ,
    ) -> None:
        width, height = (size, size) if isinstance(size, int) else size
        self._view = View(width, height, fit, None if crop is None else as_crop(crop))
        check_view(self._view)
        self._sampler = Sampler(sampler, fps, frames, stride, units)
        self._training = split == "train" if training is None else training
        self._transform = transform
        self._cache = FrameCache()

        every = read_labels(data, read)
        if has_segments(every):
            raise InputError(
                f"{data} labels segments, and a VideoDataset needs labels of whole videos. "
                "vidspan.train learns from segments."
            )
        self.classes = tuple(class_names(every) if classes is None else classes)
        self.multi_label = is_multi_label(every)
        self._index = {name: number for number, name in enumerate(self.classes)}
        if len(self._index) < len(self.classes):
            raise InputError("Two of the given classes have the same name.")
        self._videos = [replace(v, crop=v.crop or self._view.crop) for v in _in_split(every, split)]
        for video in self._videos:
            if strange := set(video.labels) - self._index.keys():
                raise InputError(f"{video.path}: {unknown('class', min(strange), self.classes)}")
        self._video_fps = read.video_fps
        with assuming(self._video_fps):
            self._infos = _checked(self._videos, self._cache)
        self.paths = [video.path for video in self._videos]

    def __len__(self) -> int:
        return len(self._videos)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        video, fps = self._videos[index], self._sampler.fps
        indices = self._indices(count_frames(self._infos[video.path], fps))
        view = replace(self._view, crop=video.crop)
        with assuming(self._video_fps):
            pixels = self._cache.read(video.path, view, fps, indices)
        clip = torch.from_numpy(pixels).permute(3, 0, 1, 2) / 255
        if self._transform is not None:
            clip = self._transform(clip)
        mean, std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD]).view(2, 3, 1, 1, 1)
        return (clip - mean) / std, self._target(video)

    def _indices(self, length: int) -> np.ndarray:
        sampler = self._sampler
        if sampler.kind == "consecutive":
            # The same run of frames, but always of one length, so that clips make a batch.
            sampler = replace(sampler, kind="clip", stride=1)
        if not self._training:
            return sampler.test_indices(length)[0]
        # A DataLoader seeds torch anew in each worker and epoch.
        return sampler.train_indices(length, np.random.default_rng(int(torch.randint(2**62, ()))))

    def _target(self, video: LabelledVideo) -> Tensor:
        numbers = [self._index[label] for label in video.labels]
        if not self.multi_label:
            return torch.tensor(numbers[0])
        target = torch.zeros(len(self.classes))
        target[numbers] = 1
        return target


def preprocessing(dataset: VideoDataset) -> tuple[View, Sampler, float]:
    """How the data set reads its videos, and the usual length of its clips in seconds."""
    sampler, infos = dataset._sampler, dataset._infos.values()
    seconds = [info.seconds for info in infos]
    if sampler.kind == "consecutive":
        seconds = [min(info.seconds, sampler.frames / (sampler.fps or info.fps)) for info in infos]
    return dataset._view, sampler, statistics.median(seconds)


def _in_split(videos: Sequence[LabelledVideo], split: str) -> list[LabelledVideo]:
    splits = sorted({video.split or "train" for video in videos})
    if split in splits:
        return [video for video in videos if (video.split or "train") == split]
    if split != "all":
        raise unknown("split", split, [*splits, "all"])
    return list(videos)


def _checked(videos: Sequence[LabelledVideo], cache: FrameCache) -> dict[Path, VideoInfo]:
    report, infos, _ = check_videos(videos, cache, compare="none")
    lines = [f"{each.path}: {each.problem}" for each in report.problems]
    if errors := sum(each.blocking for each in report.problems):
        listing = "\n".join(lines[: min(errors, _SHOWN)])
        raise InputError(f"Some videos cannot be used; `vidspan check` lists all.\n{listing}")
    for line in lines[:_SHOWN]:
        progress.say(line)
    if len(lines) > _SHOWN:
        progress.say(f"And {len(lines) - _SHOWN} more problems, which `vidspan check` lists.")
    return infos
