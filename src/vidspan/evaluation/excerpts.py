"""The parts of videos that are held in memory and changed. Most videos are one such part."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from vidspan.evaluation.matching import covered
from vidspan.inference.source import Source
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Segment, Stretch
from vidspan.labels.stretches import WHOLE, intersect
from vidspan.video.clock import frame_seconds
from vidspan.video.decode import read_stills
from vidspan.video.info import VideoError, VideoInfo
from vidspan.video.view import Crop, View

_MOST_BYTES = 300_000_000
_MOST_FRAMES = 4096
_MOST_SEGMENT_FRAMES, _SPANS = 1024, 8


@dataclass(frozen=True, eq=False)
class Excerpt:
    video: LabelledVideo
    source: Source
    seconds: np.ndarray
    """(frames,) the time in the file of each frame that the model is given."""
    stretch: Stretch
    shortened: bool = False
    """Whether some of the video's scored time is in no excerpt."""
    views: tuple[View, ...] = ()
    """Those that a model's parts read. Empty means the source's own."""
    subject_share: float = 1.0
    """The length of a subject that is followed, as a share of the side of its square."""

    @property
    def count(self) -> int:
        return len(self.seconds)

    @property
    def rate(self) -> float:
        return self.source.rate

    @cached_property
    def segments(self) -> list[tuple[Segment, int, int]]:
        """Those that hold any of the frames, by start, each with its first frame and its end."""
        times = np.round(self.seconds, 9)
        found = []
        for each in sorted(self.video.segments or (), key=lambda each: each.start_seconds):
            first, end = times.searchsorted([each.start_seconds, each.end_seconds]).tolist()
            if end > first:
                found.append((each, first, end))
        return found

    def stored_seconds(self) -> np.ndarray:
        """The middles of the file's own frames, at which `evaluate` compares a timeline."""
        info = self.source.info
        times = frame_seconds(info.frames, info.fps)
        return times[covered(times, [self.stretch])]


@dataclass(frozen=True, eq=False)
class Footage:
    excerpt: Excerpt
    pictures: np.ndarray
    """uint8 (n, H, W, 3): the frames, then perhaps the picture half a frame after each."""
    is_recorded: bool = False
    """Whether they are as the video has them, and not repainted."""
    views: Mapping[View, np.ndarray] = field(default_factory=dict)
    """The same in each of the excerpt's views, of which `pictures` is the first."""
    move: Callable[[np.ndarray], np.ndarray] | None = None
    """Where a repainting has taken (..., 2) pixels of the arena."""

    def rows(self, order: np.ndarray) -> np.ndarray:
        """Where the frames of an edit are in `pictures`."""
        count, whole = self.excerpt.count, order.astype(int)
        return whole + count * (order > whole) if len(self.pictures) > count else whole


@dataclass(frozen=True, eq=False)
class Answer:
    """What a model says of an excerpt."""

    scores: np.ndarray
    """(classes,) for the whole clip."""
    timeline: Timeline | None = None
    """In the clip's own time."""
    notes: tuple[str, ...] = ()


def cut(
    video: LabelledVideo,
    source: Source,
    per_frame: bool,
    views: Sequence[View] = (),
    span: float = 1,
) -> list[Excerpt]:
    """For timelines, all the scored time in parts, of several spans each where memory allows.

    Otherwise as much of it as fits, as one.
    """
    length = source.info.seconds
    stretches = intersect(WHOLE if video.scored is None else video.scored, [(0, length)])
    if not stretches:
        raise VideoError(
            video.path, f"is {length:.2f} s long, and no stretch to be scored lies within it."
        )
    every = source.seconds(np.arange(source.count))
    runs = []
    for start, end in stretches:
        first = min(int(every.searchsorted(start)), source.count - 1)
        stop = source.count if end >= length else int(every.searchsorted(end))
        runs.append(every[first : max(stop, first + 1)])

    frame_bytes = sum(3 * view.width * view.height for view in views or [source.view])
    most = min(max(_MOST_BYTES // frame_bytes, 1), _MOST_FRAMES)
    if not per_frame:
        times = np.unique(np.concatenate(runs))
        kept = times[max(len(times) - most, 0) // 2 :][:most]
        stretch = stretches[0][0], stretches[-1][1]
        return [Excerpt(video, source, kept, stretch, most < len(times), tuple(views))]
    most = int(min(most, max(_MOST_SEGMENT_FRAMES, _SPANS * span)))
    excerpts = []
    for (start, end), run in zip(stretches, runs, strict=True):
        parts = np.array_split(run, -(-len(run) // most))
        edges = [start, *(float(part[0]) - 0.5 / source.rate for part in parts[1:]), end]
        excerpts += [
            Excerpt(video, source, part, (edges[n], edges[n + 1]), views=tuple(views))
            for n, part in enumerate(parts)
        ]
    return excerpts


def decode(excerpt: Excerpt, *, halves: bool) -> Footage:
    """`halves` asks for the pictures between the frames too, where the file has any."""
    times, source = excerpt.seconds, excerpt.source
    if halves and source.info.fps > 1.1 * source.rate:
        times = np.concatenate([times, times + 0.5 / source.rate])
    views = {v: read_stills(source.path, v, times.tolist()) for v in excerpt.views or [source.view]}
    return Footage(excerpt, next(iter(views.values())), True, views)


def shrunk(shape: VideoInfo | Crop, longest: int, like: View | None = None) -> View:
    """The picture or crop, with no side over `longest` pixels, at the depth and rate of `like`."""
    scale = min(longest / max(shape.width, shape.height), 1)
    width, height = (max(round(side * scale), 1) for side in (shape.width, shape.height))
    view = View(width, height, "stretch", shape if isinstance(shape, Crop) else None)
    return replace(view, bits=like.bits, video_fps=like.video_fps) if like else view
