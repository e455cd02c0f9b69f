"""Window scores of held-out sections, beside their labels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from vidspan.geometry import Pooling
from vidspan.labels.labelled import Key
from vidspan.training.data.sections import Section
from vidspan.training.data.task import Task


@dataclass(frozen=True, eq=False)
class Scored:
    section: Section
    seconds: np.ndarray
    """(windows,) in the file's own time."""
    windows: Tensor
    """(windows, classes): the network's own logits."""
    pooled: Tensor
    """(1, classes): those of the whole video, of which the section may be a part."""
    targets: Tensor
    """(windows, classes) with segments, and otherwise (1, classes)."""
    learnable: bool = True
    """False if the model that scored it had no example of its class."""


def targets_of(section: Section, task: Task, seconds: np.ndarray, step_frames: int) -> Tensor:
    if not task.from_segments:
        return torch.from_numpy(task.video_target(section))[None]
    return torch.from_numpy(task.window_targets(section, seconds, step_frames))


def marked(scored: Iterable[Scored], learnt: Iterable[Section], task: Task) -> list[Scored]:
    """With `learnable` set, for a model that has learnt from these sections."""
    known = {label for section in learnt for label in section.labels}
    return [
        each
        if task.multi_label or known.issuperset(each.section.labels)
        else replace(each, learnable=False)
        for each in scored
    ]


def learnable(scored: Sequence[Scored]) -> Sequence[Scored]:
    """Or all, where those are of fewer than two classes."""
    kept = [each for each in scored if each.learnable]
    return kept if len({each.section.labels for each in kept}) > 1 else scored


def by_video(scored: Iterable[Scored]) -> list[list[Scored]]:
    """Each video's, in order of time."""
    videos: dict[Key, list[Scored]] = {}
    for each in sorted(scored, key=lambda each: place_of(each.section)):
        videos.setdefault(each.section.video.key, []).append(each)
    return list(videos.values())


def place_of(section: Section) -> tuple[object, ...]:
    """Sorts sections by their video, and then by time."""
    return section.video.path, section.video.arena or "", section.video.track or "", section.start


def nearest(places: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Which of the ascending `places` is nearest to each time. A tie goes to the later one."""
    return ((places[1:] + places[:-1]) / 2).searchsorted(seconds + 1e-6)


def units(scored: Iterable[Scored], task: Task) -> list[Scored]:
    """Those that `examples` takes its rows from, in that order."""
    return [
        each for parts in by_video(scored) for each in (parts if task.from_segments else parts[:1])
    ]


def examples(scored: Iterable[Scored], task: Task) -> tuple[Tensor, Tensor]:
    """Logits and targets, (examples, classes), of every video or, with segments, every window."""
    used = units(scored, task)
    logits = [each.windows if task.from_segments else each.pooled for each in used]
    return torch.cat(logits), torch.cat([each.targets for each in used])


def pooled_again(scored: Iterable[Scored], pooling: Pooling) -> list[Scored]:
    """After their windows have changed."""
    videos = by_video(scored)
    if not videos:
        return []
    windows = [torch.cat([each.windows for each in parts]) for parts in videos]
    pooled = pool_runs(torch.cat(windows), torch.tensor([*map(len, windows)]), pooling)
    return [
        replace(e, pooled=row[None])
        for parts, row in zip(videos, pooled, strict=True)
        for e in parts
    ]


def pool_runs(windows: Tensor, lengths: Tensor, pooling: Pooling) -> Tensor:
    """`models.pooling.pool` for (windows, classes) of videos that lie end to end."""
    if pooling != "logsumexp":
        return torch.segment_reduce(
            windows, "mean" if pooling == "mean" else "max", lengths=lengths
        )
    top = torch.segment_reduce(windows.detach(), "max", lengths=lengths)
    odds = (windows - top.repeat_interleave(lengths, 0)).exp()
    return top + torch.segment_reduce(odds, "mean", lengths=lengths).log()
