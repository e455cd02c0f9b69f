"""Finding a video's file of tracks, whichever program wrote it, and checking that they fit it."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.tracking import keypoints
from vidspan.tracking.model import Track, Tracks
from vidspan.tracking.table import read_table, write_tracks
from vidspan.video.decode import frame_starts, probe
from vidspan.video.info import VideoError, VideoInfo

__all__ = ["find_tracks", "read_tracks", "tracks_file", "write_tracks"]

_SLEAP_SUFFIXES = (".slp", ".h5", ".hdf5")


def read_tracks(file: PathLike, video: PathLike | None = None) -> Tracks:
    """From vidspan's CSV, DeepLabCut's CSV, or SLEAP's `.slp` or analysis `.h5`.

    `video` chooses among those of a SLEAP project.
    """
    path = Path(file)
    if not path.is_file():
        raise InputError(
            f"{path} is not a file of tracks." if path.exists() else f"{path} does not exist."
        )
    try:
        if path.suffix.lower() in _SLEAP_SUFFIXES:
            return keypoints.read_sleap(path, Path(video) if video else None)
        return read_table(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror or error}).") from None


def tracks_file(folder: PathLike, video: PathLike) -> Path | None:
    """The file in `folder` that has this video's tracks. `folder` may also be that file."""
    folder, video = Path(folder), Path(video).absolute()
    if folder.is_file():
        return folder
    if not folder.is_dir():
        raise InputError(f"--tracks {folder} does not exist. Give the folder of the tracks' files.")
    stem = video.name if video.is_dir() else video.stem
    either = f"(?:{re.escape(video.name)}|{re.escape(stem)})"
    # In the order of preference, after our own file, which holds any corrections.
    patterns = [
        rf"{either}(\.\d+_\d+)?(\.predictions)?\.slp",
        rf"(.*\.\d{{3}}_)?{either}(\.\d+_\d+)?(\.predictions)?(\.analysis)?\.h(df)?5",
        rf"{either}_?(DLC|DeepCut)_.*filtered\.csv",
        rf"{either}_?(DLC|DeepCut)_.*\.csv",
        rf"{either}_?(DLC|DeepCut)_.*\.h5",
    ]
    # Videos from several folders have their tracks in folders of the same names.
    above = video.parent.parts[1:]
    for place in (folder.joinpath(*above[depth:]) for depth in range(len(above) + 1)):
        for ours in filter(Path.is_file, (place / f"{video.name}.csv", place / f"{stem}.csv")):
            return ours
        listed = place.iterdir() if place.is_dir() else ()
        names = sorted(each.name for each in listed if stem.casefold() in each.name.casefold())
        for pattern in patterns:
            found = [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]
            if len(found) > 1:
                raise VideoError(
                    video, f"{place} has both {found[0]} and {found[1]}. Keep only one there."
                )
            if found:
                return place / found[0]
    # SLEAP's files also say inside which video they are of.
    others = (each for suffix in _SLEAP_SUFFIXES for each in sorted(folder.glob(f"*{suffix}")))
    return next((each for each in others if video.name in keypoints.videos_named_in(each)), None)


def find_tracks(folder: PathLike, video: PathLike, video_fps: float | None = None) -> Tracks:
    """With the video's size and times. Raises `VideoError` if there are none that fit it."""
    info, file = probe(video, video_fps=video_fps), tracks_file(folder, video)
    if file is None:
        raise VideoError(
            video,
            f"{folder} has no tracks for it. Make them with `vidspan track --out {folder}`, or "
            "name another program's file after the video.",
        )
    try:
        tracks = read_tracks(file, video)
    except InputError as error:
        raise VideoError(video, f"its tracks cannot be used: {error}") from None
    # SLEAP leaves out the last frames if nobody is in them.
    may_end_early = file.suffix.lower() in _SLEAP_SUFFIXES
    if misfit := _misfit(tracks, info, may_end_early):
        raise VideoError(
            video, f"{file} {misfit}, so it is of another video or an edited copy. Track this one."
        )
    padded = (_padded(track, info.frames) for track in tracks.tracks)
    seconds = frame_starts(video, video_fps)
    return replace(tracks, width=info.width, height=info.height, seconds=seconds, tracks=(*padded,))


def _misfit(tracks: Tracks, info: VideoInfo, may_end_early: bool) -> str:
    size, frames = f"{info.width}×{info.height}", len(tracks.seconds)
    if tracks.width and (tracks.width, tracks.height) != (info.width, info.height):
        return f"is for a picture of {tracks.width}×{tracks.height} and not {size}"
    # Programs differ by a frame or two in how many they can decode.
    fewest = 0.9 * info.frames if may_end_early else info.frames - 2 * bool(tracks.keypoint_names)
    if not fewest <= frames <= info.frames:
        return f"has {frames:,} frames and not {info.frames:,}"
    for track in tracks.tracks:
        places = track.centres[track.seen] / (info.width, info.height)
        if (abs(places - 0.5) > 0.55).any(1).sum() > 0.01 * len(places):
            return f"has positions outside the picture of {size}"
    return ""


def _padded(track: Track, frames: int) -> Track:
    more, points = frames - len(track.seen), track.keypoints
    if points is not None:
        points = np.pad(points, ((0, more), (0, 0), (0, 0)), constant_values=np.nan)
    boxes = np.pad(track.boxes, ((0, more), (0, 0)), "edge")
    return Track(track.name, boxes, np.pad(track.seen, (0, more)), points)
