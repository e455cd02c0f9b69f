"""`vidspan render`: videos with their labels and tracks drawn in, and reels of bouts."""

from __future__ import annotations

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vidspan import progress
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.labels.readers import ReadOptions
from vidspan.labels.readers.label_file import info_of
from vidspan.labels.stretches import around
from vidspan.notebook import Row, Tabular
from vidspan.outputs import ResultFolder
from vidspan.plots import Plot, short_names
from vidspan.reports.overlay import Overlay
from vidspan.study.sources import Reading, Source, model_classes, named_sources, paths_in
from vidspan.study.trials import Trial
from vidspan.tracking import Tracks, find_tracks
from vidspan.video.clock import frames_before, middle_seconds, stored_middles
from vidspan.video.decode import frame_edges, probe, read_frames, read_stills
from vidspan.video.encode import write_video
from vidspan.video.info import VideoInfo
from vidspan.video.view import Crop, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEFAULTS = ReadOptions()
# A smaller picture leaves no room for text, and some players refuse a larger one.
_NARROWEST, _WIDEST, _TALLEST = 640, 1920, 1080
_MAX_STILLS = 9


@dataclass(frozen=True)
class Rendered(Tabular):
    rows: list[dict[str, Any]]
    """For each `file` that was written: its `video` or `label`, its `frames` and `seconds`."""
    warnings: list[str]
    failed: list[str]

    @property
    def files(self) -> list[Path]:
        return [row["file"] for row in self.rows]

    def plot(self) -> Figure:
        """A frame from the middle of each of the first files."""
        files = self.files[:_MAX_STILLS]
        across = math.ceil(math.sqrt(len(files)))
        down = math.ceil(len(files) / across)
        figure = Plot(figsize=(5 * across, 5 * down), dpi=110, layout="constrained")
        for number, name in enumerate(short_names(file.name for file in files)):
            info, axes = probe(files[number]), figure.add_subplot(down, across, number + 1)
            view = View(info.width, info.height)
            axes.imshow(read_stills(files[number], view, [info.seconds / 2])[0])
            axes.set_title(name, parse_math=False)
            axes.set_axis_off()
        return figure

    def as_dict(self) -> dict[str, Any]:
        return {"files": self.rows, "warnings": self.warnings, "failed": self.failed}

    def _rows(self) -> Sequence[Row]:
        return self.rows

    def _sentences(self) -> Sequence[str]:
        return [*self.failed, *self.warnings]


def render(
    labels: Source,
    out: PathLike,
    *,
    tracks: PathLike | None = None,
    bouts: bool = False,
    read: ReadOptions = _DEFAULTS,
    overwrite: bool = False,
) -> Rendered:
    """Write `out/STEM.mp4`: every frame of each video, with its labels, tracks and a timeline.

    With `bouts`, write `out/CLASS.mp4` instead, which plays that class's bouts in turn. With
    `tracks`, `labels` may be only videos, or a recordings table.
    """
    study = Reading(read, 0.0, model_classes(labels))
    study.read(named_sources(labels), bare=tracks is not None)
    videos: defaultdict[Path, list[Trial]] = defaultdict(list)
    for trial in study.trials:
        for path, start, end in trial.videos:
            videos[path].append(replace(trial, videos=[(path, start, end)]).since(start))
    painter = _Painter(
        videos, study.classes, tracks, read.video_fps, read.point_seconds, study.faults
    )
    if bouts:
        found = {label for trial in study.trials for label in trial.segments}
        jobs: dict[Any, str] = {label: label for label in study.classes if label in found}
        for label in (label for label in study.classes if label not in found):
            study.notes.add("No reel, since there is no bout", label)
    else:
        stems = Counter(path.stem.casefold() for path in videos)
        jobs = {p: f"{p.parent.name}_" * (stems[p.stem.casefold()] > 1) + p.stem for p in videos}
    names = dict(zip(jobs, _file_names(jobs.values()), strict=True))
    inputs = {os.path.realpath(path).casefold() for path in (*videos, *paths_in(labels))}
    for path in (Path(out, name) for name in names.values()):
        if os.path.realpath(path).casefold() in inputs:
            raise InputError(f"{path} is an input, and is never replaced. Give another --out.")
    kind = "render --bouts" if bouts else "render"
    folder, rows = ResultFolder(Path(out), overwrite, names.values(), kind=kind), []
    for job, name in names.items():
        try:
            folder.write(name, partial(painter.write_reel if bouts else painter.write_whole, job))
        except InputError as error:
            study.faults.append(error)
            continue
        info = probe(Path(out, name))
        row = {"file": Path(out, name), "label" if bouts else "video": job}
        rows.append(row | {"frames": info.frames, "seconds": round(info.seconds, 3)})
    failed, warnings = [*dict.fromkeys(map(str, study.faults))], study.sentences()
    if not rows:
        raise InputError(f"There is nothing to render. {(failed or ['There are no bouts.'])[0]}")
    for sentence in *(f"Failed: {fault}" for fault in failed), *warnings:
        progress.say(sentence)
    return Rendered(rows, warnings, failed)


@dataclass(frozen=True)
class _Painter:
    videos: dict[Path, list[Trial]]
    """Each one's trials, on its own clock."""
    classes: Sequence[str]
    tracks: PathLike | None
    video_fps: float | None
    point: float
    """The seconds for which a point event is shown."""
    faults: list[object]

    def write_whole(self, path: Path, file: Path) -> None:
        info, tracks = self._open(path)
        view = self._view(info)
        overlay = Overlay(view, info, path, self.videos[path], self.classes, tracks, self.point)
        times = stored_middles(frame_edges(path, view.video_fps), info.gaps)
        frames = map(overlay.draw, read_frames(path, view, None), times)
        write_video(file, progress.track(frames, f"Rendering {path.name}", info.frames), info.fps)

    def write_reel(self, label: str, file: Path) -> None:
        """It has the size and rate of its first video or arena."""
        paths = [p for p, trials in self.videos.items() if any(label in t.segments for t in trials)]
        infos = ((info_of(path, self.video_fps), path) for path in paths)
        # If none can be read, opening the first says why.
        first = next((path for info, path in infos if info), paths[0])
        info, crop = probe(first, video_fps=self.video_fps), self.videos[first][0].crop
        view = self._view(crop or info)

        def frames() -> Iterator[np.ndarray]:
            for path in progress.track(paths, f"Rendering {label}", len(paths)):
                try:
                    yield from self._bouts(label, path, view, info.fps)
                except InputError as error:
                    self.faults.append(error)

        write_video(file, frames(), info.fps)

    def _bouts(self, label: str, path: Path, size: View, fps: float) -> Iterator[np.ndarray]:
        info, tracks = self._open(path)
        for trial in self.videos[path]:
            view = replace(size, crop=trial.crop)
            overlay = Overlay(view, info, path, [trial], self.classes, tracks, self.point)
            for start, end in trial.segments.get(label, ()):
                start, end = (start, end) if end > start else around(start, self.point)
                if end > 0 and start < trial.videos[0][2]:
                    first = max(frames_before(start, fps), 0)
                    stop = max(frames_before(end, fps), first + 1)
                    pictures = read_frames(path, view, fps, start=first, stop=stop)
                    yield from map(
                        overlay.draw, pictures, middle_seconds(np.arange(first, stop), fps)
                    )

    def _open(self, path: Path) -> tuple[VideoInfo, Tracks | None]:
        info = probe(path, video_fps=self.video_fps)
        if self.tracks is None:
            return info, None
        tracks = find_tracks(self.tracks, path, self.video_fps)
        for trial in (trial for trial in self.videos[path] if "track" in trial.values):
            tracks.named(trial.values["track"])
        return info, tracks

    def _view(self, size: VideoInfo | Crop) -> View:
        scale = min(max(_NARROWEST / size.width, 1), _WIDEST / size.width, _TALLEST / size.height)
        width, height = round(size.width * scale), round(size.height * scale)
        return View(max(width, _NARROWEST), max(height, 2), video_fps=self.video_fps)


def _file_names(names: Iterable[str]) -> Iterator[str]:
    """Each different, also where case is ignored, and allowed on every system."""
    taken = set()
    for name in names:
        name = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.', "_", name)
        name = name.encode(errors="replace")[:240].decode(errors="ignore").replace("?", "_")
        while name.casefold() in taken or re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)\d", name):
            name += "_"
        taken.add(name.casefold())
        yield f"{name}.mp4"
