"""What a `VideoDataset` serves: whole videos, or the segments of recordings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from vidspan.datasets.splits import times_of
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import clip, subtract, total_seconds
from vidspan.video.clock import frame_seconds, stored_middles
from vidspan.video.decode import frame_edges
from vidspan.video.info import VideoInfo, count_frames


@dataclass(frozen=True)
class Item:
    video: LabelledVideo
    stretch: Stretch
    frames: range
    """Those of the stretch, at the data set's rate."""
    label: str | None
    """A segment's own class."""
    labels: tuple[str, ...]
    """Every class that holds for at least half of it."""
    unknown: tuple[str, ...]
    """The others that may do so, given the time in which nobody looked for them."""


def list_items(
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    fps: float | None,
    background: bool,
) -> Iterator[Item]:
    """Only scored time counts. With `background`, each gap between segments is an item too."""

    @cache
    def middles(path: Path) -> np.ndarray:
        if fps:
            return frame_seconds(count_frames(infos[path], fps), fps)
        return stored_middles(frame_edges(path, infos[path].video_fps), infos[path].gaps)

    for video in videos:
        info = infos[video.path]
        if video.segments is None:
            frames, unknown = range(count_frames(info, fps)), tuple(dict(video.unknown))
            yield Item(video, (0.0, info.seconds), frames, None, video.labels, unknown)
            continue
        times, seconds = times_of(video, info.seconds), middles(video.path).round(9)
        parts: list[tuple[Stretch, str | None]] = [
            (part, each.label)
            for each in video.segments
            for part in clip(times.scored, [(each.start_seconds, each.end_seconds)])
        ]
        if background:
            parts += [(gap, None) for gap in subtract(times.scored, [part for part, _ in parts])]
        for stretch, label in sorted(parts, key=lambda part: part[0]):
            first, stop = seconds.searchsorted(stretch).tolist()
            if first == stop:
                if label is None:
                    continue
                # A segment that is shorter than a frame gets the nearest one.
                first = int(np.abs(seconds - stretch[0]).argmin())
            half = (stretch[1] - stretch[0]) / 2
            held = {c: total_seconds(clip(spans, [stretch])) for c, spans in times.classes.items()}
            on = tuple(sorted(c for c in held if held[c] >= half))
            most = {c: held.get(c, 0) + total_seconds(clip(x, [stretch])) for c, x in video.unknown}
            unknown = tuple(c for c in most if most[c] >= half and c not in on)
            yield Item(video, stretch, range(first, max(stop, first + 1)), label, on, unknown)
