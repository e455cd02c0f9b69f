"""Videos cut into the sections that training reads, in an order that time may cut short."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from vidspan.datasets.scored import scored_for
from vidspan.labels.labelled import Key, LabelledVideo, Segment, Stretch
from vidspan.labels.stretches import WHOLE, intersect
from vidspan.video.cache import BLOCK_FRAMES
from vidspan.video.clock import frames_before, middle_seconds
from vidspan.video.decode import VideoInfo, count_frames


@dataclass(frozen=True, eq=False)
class Section:
    """Frames `start` to `stop` of a video at `fps`. Nothing outside it reaches the network."""

    video: LabelledVideo
    start: int
    stop: int
    fps: float
    segments: tuple[Segment, ...] = ()
    """Those that reach into it."""

    @property
    def frames(self) -> int:
        return self.stop - self.start

    @property
    def labels(self) -> tuple[str, ...]:
        if self.video.segments is None:
            return self.video.labels
        return tuple(sorted({segment.label for segment in self.segments}))

    @property
    def stretch(self) -> Stretch:
        return self.start / self.fps, self.stop / self.fps

    def seconds(self, frames: np.ndarray) -> np.ndarray:
        """The file's time at places counted from the start of the section."""
        return middle_seconds(self.start + frames, self.fps)


def cut_sections(
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    fps: float | None,
    clip_frames: int | None,
) -> list[Section]:
    """The scored stretches, cut on the cache's blocks to hold a few clips each, or left whole."""
    sections = []
    for video in videos:
        info = infos[video.path]
        rate, count = fps or info.fps, count_frames(info, fps)
        runs: list[tuple[int, int]] = []
        for begin, end in intersect(scored_for(video), WHOLE):
            start = frames_before(begin, rate)
            stop = count if end >= info.seconds else min(frames_before(end, rate), count)
            if stop > start:
                runs += pairwise([start, *_cuts(start, stop, clip_frames), stop])
        inside: list[list[Segment]] = [[] for _ in runs]
        stops = [stop for _, stop in runs]
        for segment in video.segments or ():
            number = bisect_right(stops, segment.start_seconds * rate)
            while number < len(runs) and runs[number][0] < segment.end_seconds * rate:
                inside[number].append(segment)
                number += 1
        sections += [
            Section(video, start, stop, rate, tuple(segments))
            for (start, stop), segments in zip(runs, inside, strict=True)
        ]
    return sections


def _cuts(start: int, stop: int, clip_frames: int | None) -> list[int]:
    if clip_frames is None:
        return []
    length = math.ceil(3 * clip_frames / BLOCK_FRAMES) * BLOCK_FRAMES
    every = range(start // length * length, stop, length)
    return [cut for cut in every if min(cut - start, stop - cut) >= length / 2]


def in_fair_order(sections: Sequence[Section], seed: int) -> list[Section]:
    """Every beginning of this order is a fair sample: classes take turns, as do their videos."""
    rng = np.random.default_rng(seed)
    shuffled = [sections[index] for index in rng.permutation(len(sections))]
    seen: dict[tuple[str | None, Key], int] = defaultdict(int)
    queues: dict[str | None, list[tuple[int, Section]]] = defaultdict(list)
    for section in shuffled:
        # The queue of all sections brings in the background, at its true share.
        for label in (*section.labels, None):
            queues[label].append((seen[label, section.video.key], section))
            seen[label, section.video.key] += 1
    waiting = [
        iter([section for _, section in sorted(queue, key=lambda entry: entry[0])])
        for queue in sorted(queues.values(), key=len)
    ]
    taken: dict[Section, None] = {}
    while waiting:
        turns = [(queue, next((p for p in queue if p not in taken), None)) for queue in waiting]
        taken.update((section, None) for _, section in turns if section is not None)
        waiting = [queue for queue, section in turns if section is not None]
    return list(taken)


def interleave(first: int, second: int, share: float) -> list[tuple[int, int]]:
    """(list, index) over two lists, the second taking `share` of the turns while both last."""
    turns = [(index / (1 - share), 0, index) for index in range(first)]
    turns += [(index / share, 1, index) for index in range(second)]
    return [(side, index) for _, side, index in sorted(turns)]
