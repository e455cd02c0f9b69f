"""Testing as the papers do: fixed clips and crops of each video, their probabilities averaged.

`evaluate` differs in two ways. It slides a model over a video that is much longer than the training
clips, and it scales a frame to the crop's size where TFCNet cuts the crop from a larger frame.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from vidspan.engines.devices import pick_device, to_clip
from vidspan.engines.loading import read_model
from vidspan.inference.pooling import finite
from vidspan.labels.labelled import LabelledVideo, class_names
from vidspan.progress import track
from vidspan.store.spec import ModelSpec
from vidspan.threads import DECODERS, ahead
from vidspan.video.decode import VideoError, count_frames, probe, read_indices


@dataclass(frozen=True)
class Protocol:
    clips: int = 1
    """Spread evenly over the video. For V4D's sampler, a number above 1 is that of its units."""
    crops: int = 1
    """Squares spread evenly from left to right, or one in the centre."""
    full_height: bool = False
    """Whether the squares are as large as the frame allows, rather than as large as in training."""


CENTRE = Protocol()


@dataclass(frozen=True, eq=False)
class Answers:
    classes: Sequence[str]
    """The model's, then those that only the test videos have."""
    truth: np.ndarray
    """(videos, classes)."""
    scores: np.ndarray
    """(videos, classes). NaN for a video that cannot be read, or a class that the model lacks."""
    failed: dict[str, str]


def answer(
    model: Path,
    videos: Sequence[LabelledVideo],
    protocol: Protocol,
    resize: Sequence[int] | None,
    device: str | None,
) -> Answers:
    """In float32. `resize` is the width and height that training stretched frames to, if any."""
    net, spec = read_model(model)
    net.to(chosen := pick_device(device)).eval()
    classes = list(dict.fromkeys([*spec.classes, *class_names(videos)]))
    truth = np.array([[name in video.labels for name in classes] for video in videos])
    scores, failed = np.full(truth.shape, np.nan), {}

    def read(video: LabelledVideo) -> list[np.ndarray] | str:
        try:
            return views(video.path, spec, protocol, resize)
        except VideoError as error:
            return error.problem

    with closing(ahead(read, videos, min(DECODERS, 4))) as decoded, torch.no_grad():
        for row, clips in enumerate(track(decoded, "Testing", len(videos))):
            if isinstance(clips, str):
                failed[str(videos[row].path)] = clips
                continue
            inputs = (to_clip(clip[None], spec).to(chosen) for clip in clips)
            logits = torch.cat([net(clip).cpu() for clip in inputs]).double()
            finite(logits.numpy())
            probabilities = logits.sigmoid() if spec.multi_label else logits.softmax(1)
            scores[row, : len(spec.classes)] = probabilities.mean(0).numpy()
    return Answers(classes, truth, scores, failed)


def views(
    path: Path, spec: ModelSpec, protocol: Protocol, resize: Sequence[int] | None
) -> list[np.ndarray]:
    """Every crop of every clip, each uint8 (frames, side, side, 3)."""
    sampler, view = replace(spec.sampler, test_clips=protocol.clips), spec.view
    if resize:
        view = replace(view, width=resize[0], height=resize[1], fit="stretch")
    indices = sampler.test_indices(count_frames(probe(path), sampler.fps))
    numbers = np.unique(indices)
    frames = np.stack(list(read_indices(path, view, sampler.fps, numbers.tolist())))
    clips = [frames[numbers.searchsorted(clip)] for clip in indices]
    if not resize:
        return clips
    side = min(resize) if protocol.full_height else spec.view.width
    top, spare, gaps = (view.height - side) // 2, view.width - side, protocol.crops - 1
    lefts = [spare * number // gaps for number in range(protocol.crops)] if gaps else [spare // 2]
    return [clip[:, top : top + side, left : left + side] for clip in clips for left in lefts]
