"""`track`: each video's tracks as a table, and their paths as a picture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from vidspan import progress
from vidspan.errors import InputError, unknown
from vidspan.files import PathLike
from vidspan.inference.listing import Videos, gather
from vidspan.labels.readers import ReadOptions
from vidspan.notebook import Row, Tabular, data_frame
from vidspan.outputs import ResultFolder
from vidspan.plots import Plot, short_names
from vidspan.plots.paths import draw_paths
from vidspan.tracking import Scene, TrackingError, Tracks, read_tracks, scenes_of, write_tracks
from vidspan.tracking.videos import check_subjects, tracks_in
from vidspan.video.clock import ASSUMED_FPS
from vidspan.video.decode import keyframes, read_stills
from vidspan.video.info import VideoError
from vidspan.video.view import Crop, CropLike, View, as_crops
from vidspan.wording import counted

if TYPE_CHECKING:
    from pandas import DataFrame

_PICTURE_SIDE, _MOST_PLOTTED = 800, 12


@dataclass(frozen=True)
class Tracked:
    video: Path
    file: Path
    picture: Path
    seen: dict[str, float]
    """For each track, the share of the frames in which its position was not filled in."""
    swaps: list[Row]
    """The `frame`, `seconds`, `first` and `second` track of each possible swap."""


@dataclass(frozen=True)
class TrackResult(Tabular):
    files: list[Tracked]
    failed: dict[Path, str]
    """Why a video, or some of its arenas, could not be tracked."""

    def _rows(self) -> Sequence[Row]:
        return [
            {
                "video": str(each.video),
                "track": name,
                "seen": seen,
                "possible_swaps": sum(name in (s["first"], s["second"]) for s in each.swaps),
                "file": str(each.file),
            }
            for each in self.files
            for name, seen in each.seen.items()
        ]

    def _sentences(self) -> Sequence[str]:
        return [f"Failed: {path}: {problem}" for path, problem in self.failed.items()]

    def to_pandas(self, table: str = "positions") -> DataFrame:
        """The `positions` in every frame, a row for each of the `tracks`, or the `swaps`."""
        import pandas

        if table == "tracks":
            return super().to_pandas()
        if table == "swaps":
            rows = [{"video": str(each.video), **s} for each in self.files for s in each.swaps]
            return data_frame(rows, ["video", "frame", "seconds", "first", "second"])
        if table != "positions":
            raise unknown("table", table, ["positions", "tracks", "swaps"])
        parts = []
        for each in self.files:
            tracks = read_tracks(each.file)
            times = {"frame": np.arange(len(tracks.seconds)), "seconds": tracks.seconds}
            for one in tracks.tracks:
                boxes = dict(zip(("x", "y", "width", "height"), one.boxes.T, strict=True))
                columns = {**times, "track": one.name, **boxes, "seen": one.seen}
                parts.append(pandas.DataFrame({"video": str(each.video), **columns}))
        return pandas.concat(parts or [pandas.DataFrame()], ignore_index=True)

    def plot(self) -> Plot:
        """The paths in the first twelve videos."""
        shown = self.files[:_MOST_PLOTTED]
        across = min(3, max(1, len(shown)))
        down = max(1, -(-len(shown) // across))
        figure = Plot(figsize=(3 + 3 * across, (2.4 / across + 2.4) * down), layout="constrained")
        for number, name in enumerate(short_names(each.video.name for each in shown)):
            axes = figure.add_subplot(down, across, number + 1)
            with Image.open(shown[number].picture) as picture:
                axes.imshow(picture)
            axes.set_title(name, fontsize=9, parse_math=False)
            axes.set_axis_off()
        return figure


def track(
    videos: Videos,
    out: PathLike,
    *,
    subjects: int | None = None,
    crop: CropLike | Sequence[CropLike] | None = None,
    overwrite: bool = False,
    read: ReadOptions | None = None,
) -> TrackResult:
    """Follow the subjects under a fixed camera. Writes `out/NAME.csv` and `.png` for each video.

    `videos` are files, folders or a recordings table. `subjects` is their number in each video or
    arena, which is otherwise estimated. Several crops are arenas.
    """
    check_subjects(subjects)
    read = read or ReadOptions()
    inputs = gather(videos, as_crops(crop), read, ASSUMED_FPS)
    if inputs.arrays:
        raise InputError("`track` reads files. Save arrays of frames with `write_video` first.")
    arenas: dict[Path, dict[Crop | None, str]] = {}
    for row in inputs.rows:
        arenas.setdefault(row.path, {}).setdefault(row.crop, row.arena or "")
    stems = inputs.stems
    if not stems.keys() >= arenas.keys():
        # All the arenas of a video share its file.
        stems = gather([*arenas], [], ReadOptions(), ASSUMED_FPS).stems | stems
    names = [f"{stems[path]}.{suffix}" for path in arenas for suffix in ("csv", "png")]
    folder, result = ResultFolder(Path(out), overwrite, names, kind="track"), TrackResult([], {})
    problems: list[VideoError] = []

    def fail(error: VideoError, origin: str = "") -> None:
        progress.say(f"{origin}: {error}" if origin else str(error))
        result.failed[error.path] = f"{result.failed.get(error.path, '')} {error.problem}".strip()
        problems.append(error)

    for error, origin in inputs.failed:
        fail(error, origin)
    scenes: list[Scene] = []
    for each in dict.fromkeys(each for crops in arenas.values() for each in crops):
        scenes += scenes_of([path for path, crops in arenas.items() if each in crops], each)
    for path, crops in progress.track(arenas.items(), "Tracking", len(arenas)):
        try:
            found = tracks_in(path, [*crops], subjects, scenes=scenes, video_fps=read.video_fps)
            parts = []
            for arena, part in zip(crops.values(), found, strict=True):
                if isinstance(part, Tracks):
                    parts.append(_named(part, arena))
                else:
                    fail(TrackingError(path, f"arena {arena}: " * bool(arena) + part.problem))
            if parts:
                outlines = [each for each in crops if each]
                result.files.append(_write(path, parts, outlines, folder, stems[path], read))
        except VideoError as error:
            fail(error)
    if not result.files and not any(isinstance(each, TrackingError) for each in problems):
        raise InputError("None of the videos can be read, for the reasons above.")
    if subjects is None and result.files:
        _say_estimate(result.files)
    return result


def _named(tracks: Tracks, arena: str) -> Tracks:
    for name in tracks.names[::-1] if arena else ():
        tracks = tracks.renamed(name, f"{arena}_{name}" if len(tracks.names) > 1 else arena)
    return tracks


def _write(
    video: Path,
    parts: Sequence[Tracks],
    crops: Sequence[Crop],
    folder: ResultFolder,
    stem: str,
    read: ReadOptions,
) -> Tracked:
    tracks = replace(
        parts[0],
        tracks=tuple(each for part in parts for each in part.tracks),
        swaps=tuple(sorted(each for part in parts for each in part.swaps)),
    )
    if len({*tracks.names}) < len(tracks.names):
        raise VideoError(video, "two of its arenas would give a track the same name. Rename one.")
    keys = keyframes(video)
    frame = int(keys[np.sum([each.seen[keys] for each in tracks.tracks], 0).argmax()])
    scale = _PICTURE_SIDE / max(tracks.width, tracks.height)
    size = (max(1, round(side * scale)) for side in (tracks.width, tracks.height))
    view = View(*size, fit="stretch", video_fps=read.video_fps)  # type: ignore[misc,arg-type]
    picture = draw_paths(read_stills(video, view, [tracks.seconds[frame]])[0], tracks, frame, crops)
    folder.write(f"{stem}.csv", lambda path: write_tracks(path, tracks))
    folder.write(f"{stem}.png", lambda path: picture.save(path, compress_level=1))
    swaps = [
        {"frame": at, "seconds": round(float(tracks.seconds[at]), 3), "first": a, "second": b}
        for at, a, b in tracks.swaps
    ]
    seen = {each.name: float(each.seen.mean()) for each in tracks.tracks}
    return Tracked(
        video, folder.folder / f"{stem}.csv", folder.folder / f"{stem}.png", seen, [*swaps]
    )


def _say_estimate(files: Sequence[Tracked]) -> None:
    least, most = (extreme(len(each.seen) for each in files) for extreme in (min, max))
    found = f"{least} to " * (least < most) + counted(most, "subject")
    progress.say(
        f"Estimated {found} in {'each' if files[1:] else 'the'} video. If that is wrong, give "
        "their number in each video or arena with --subjects N."
    )
