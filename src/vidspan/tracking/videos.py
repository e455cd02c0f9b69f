"""Tracking a whole video: a survey of a few stills, and then one pass over every frame."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import av
import numpy as np

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.tracking.follower import BATCH_FRAMES, Follower
from vidspan.tracking.grid import Grid, planes_of
from vidspan.tracking.identities import settle
from vidspan.tracking.model import Swap, Track, TrackingError, Tracks
from vidspan.tracking.scene import Scene, alike, survey
from vidspan.video.cache import FrameCache, entry_key
from vidspan.video.decode import frame_starts, keyframes, probe, raw_frames
from vidspan.video.fit import Orientation, fitter_for
from vidspan.video.frames import Frames
from vidspan.video.info import VideoError
from vidspan.video.view import Crop, View

MAX_SUBJECTS = 100
SHORT_SECONDS = 10.0
"""In a clip of up to this long, a subject may well never leave its place."""

# Raise this whenever the same video gives other tracks.
_VERSION = 1
_STILLS, _FEWEST_STILLS, _SCENE_CLIPS = 32, 8, 48


class _Footage:
    """A file or an array of frames."""

    def __init__(self, video: PathLike | Frames, video_fps: float | None = None) -> None:
        self.video = video
        if isinstance(video, Frames):
            self.path, self.info, self.seconds = video.path, video.info, video.starts
        else:
            self.path, self.info = Path(video), probe(video, video_fps=video_fps)
            self.seconds = frame_starts(video, video_fps)

    def grid(self, crop: Crop | None) -> Grid:
        fitter_for(self.path, View(1, 1, crop=crop), self.info, Orientation())  # Checks the crop.
        return Grid.finest(self.info.width, self.info.height, crop)

    def planes(self, numbers: Sequence[int]) -> Iterator[list[np.ndarray]]:
        if isinstance(self.video, Frames):
            for rgb in self.video.read(View(self.info.width, self.info.height), None, numbers):
                yield planes_of(av.VideoFrame.from_ndarray(rgb, "rgb24"), Orientation())
            return
        orientation, frames = raw_frames(self.path, numbers)
        with closing(frames):
            yield from (planes_of(frame, orientation) for frame in frames)

    def stills(self, grids: Sequence[Grid]) -> list[np.ndarray]:
        """For each grid, frames from all over the video. Keyframes are the quickest to reach."""
        numbers = np.arange(self.info.frames)
        if (
            not isinstance(self.video, Frames)
            and len(keys := keyframes(self.path)) >= _FEWEST_STILLS
        ):
            numbers = keys
        numbers = _spread(numbers, _STILLS)
        stills = [np.empty((len(numbers), *grid.shape), np.uint8) for grid in grids]
        for row, planes in enumerate(self.planes(numbers.tolist())):
            for grid, each in zip(grids, stills, strict=True):
                grid.sample(planes, each[row])
        return stills


def tracks_of(
    video: PathLike | Frames,
    crop: Crop | None = None,
    subjects: int | None = None,
    *,
    scenes: Sequence[Scene] = (),
    video_fps: float | None = None,
    cache: FrameCache | None = None,
) -> Tracks:
    """Its subjects' tracks, named 1, 2 and so on. Raises `TrackingError` with the reason for none.

    Without `subjects`, their number is estimated. A short clip is compared with the one of the
    `scenes` that it was filmed in, if any.
    """
    [tracks] = tracks_in(video, [crop], subjects, scenes=scenes, video_fps=video_fps, cache=cache)
    if isinstance(tracks, TrackingError):
        raise tracks
    return tracks


def tracks_in(
    video: PathLike | Frames,
    crops: Sequence[Crop | None],
    subjects: int | None = None,
    *,
    scenes: Sequence[Scene] = (),
    video_fps: float | None = None,
    cache: FrameCache | None = None,
) -> list[Tracks | TrackingError]:
    """`tracks_of` each arena, from one decoding."""
    check_subjects(subjects)
    cache, footage = cache or FrameCache(), _Footage(video, video_fps)
    scenes = scenes if footage.info.seconds <= SHORT_SECONDS else ()
    content = (
        video.fingerprint()
        if isinstance(video, Frames)
        else cache.identity(footage.path, video_fps)
    )
    known = [(s.grid, s.threshold, s.area, s.subjects, s.background.tobytes()) for s in scenes]
    settings = entry_key("tracks", _VERSION, content, subjects, known)
    keys = {crop: entry_key(settings, crop) for crop in crops}
    stored = {crop: cache.store.recall(key) for crop, key in keys.items()}
    missing = [crop for crop in keys if stored[crop] is None]
    for crop, result in zip(missing, _track(footage, missing, subjects, scenes), strict=True):
        stored[crop] = packed = _packed(result)
        cache.store.keep(keys[crop], packed)
    return [_unpacked(stored[crop] or b"", footage) for crop in crops]


def scenes_of(
    videos: Sequence[PathLike], crop: Crop | None = None, *, cache: FrameCache | None = None
) -> list[Scene]:
    """What the short clips among these share, for each fixed camera that filmed several."""
    cache, stills = cache or FrameCache(), dict[Grid, list[np.ndarray]]()
    clips = sorted({Path(video) for video in videos})
    for number in _spread(np.arange(len(clips)), _SCENE_CLIPS):
        with suppress(VideoError):  # Whoever tracks that clip hears of it.
            if cache.info(clips[number]).seconds <= SHORT_SECONDS:
                footage = _Footage(clips[number])
                grid, [planes] = footage.grid(crop), footage.planes([0])
                stills.setdefault(grid, []).append(grid.sample(planes))
    scenes = []
    for grid, listed in stills.items():
        pictures = np.stack(listed)
        same = alike(pictures, grid)
        while (members := same[same.sum(1).argmax()].copy()).sum() >= 3:
            with suppress(TrackingError):
                scenes.append(survey(Path(), pictures[members], grid, None))
            same[:, members] = False
    return scenes


def check_subjects(subjects: int | None) -> None:
    if subjects is not None and not 1 <= subjects <= MAX_SUBJECTS:
        raise InputError(f"--subjects must be from 1 to {MAX_SUBJECTS}; got {subjects}.")


def _spread(items: np.ndarray, most: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def _track(
    footage: _Footage, crops: Sequence[Crop | None], subjects: int | None, scenes: Sequence[Scene]
) -> list[Tracks | TrackingError]:
    if not crops:
        return []
    grids = [footage.grid(crop) for crop in crops]
    chosen: list[Scene | TrackingError | None] = [None] * len(grids)
    if scenes:
        [planes] = footage.planes([0])
        chosen = [matching(scenes, grid.sample(planes), grid) for grid in grids]
    if unknown := [number for number, scene in enumerate(chosen) if scene is None]:
        for number, stills in zip(
            unknown, footage.stills([grids[n] for n in unknown]), strict=True
        ):
            try:
                chosen[number] = survey(footage.path, stills, grids[number], subjects)
            except TrackingError as error:
                chosen[number] = error
    followers = [
        Follower(scene, subjects or min(scene.subjects, MAX_SUBJECTS))
        for scene in chosen
        if isinstance(scene, Scene)
    ]
    found = iter(_follow(footage, followers))
    return [
        each if isinstance(each, TrackingError) else _tracks(footage, next(found), subjects)
        for each in chosen
    ]


def matching(scenes: Sequence[Scene], still: np.ndarray, finest: Grid) -> Scene | None:
    """The scene that this still was filmed in."""
    shares = [scene.mismatch(still, finest) for scene in scenes]
    return scenes[int(np.argmin(shares))] if np.isfinite(shares).any() else None


def _follow(footage: _Footage, followers: Sequence[Follower]) -> list[np.ndarray]:
    total, grids = footage.info.frames, [follower.scene.grid for follower in followers]
    batches = [np.empty((BATCH_FRAMES, *grid.shape), np.uint8) for grid in grids]
    found: list[list[np.ndarray]] = [[] for _ in followers]
    for number, planes in enumerate(footage.planes(range(total)) if followers else ()):
        row = number % BATCH_FRAMES
        for follower, grid, batch, rows in zip(followers, grids, batches, found, strict=True):
            grid.sample(planes, batch[row])
            if row + 1 == BATCH_FRAMES or number + 1 == total:
                rows.append(follower.follow(batch[: row + 1], float(footage.seconds[number])))
    return [np.concatenate(rows) for rows in found]


def _tracks(footage: _Footage, found: np.ndarray, subjects: int | None) -> Tracks | TrackingError:
    doubts = settle(found)
    seen = np.isfinite(found[..., 0]).any(0)
    if not seen.any():
        return TrackingError(footage.path, "nothing in it stands out from the background.")
    if subjects and not seen.all():
        problem = f"only {seen.sum()} of its {subjects} subjects can be found."
        return TrackingError(footage.path, problem)
    names = {row: str(number) for number, row in enumerate(np.flatnonzero(seen).tolist(), 1)}
    tracks = (Track.filled(name, found[:, row, :4]) for row, name in names.items())
    swaps = (Swap(frame, names[a], names[b]) for frame, a, b in doubts if {a, b} <= names.keys())
    return Tracks(footage.info.width, footage.info.height, footage.seconds, (*tracks,), (*swaps,))


def _packed(result: Tracks | TrackingError) -> bytes:
    file = io.BytesIO()
    if isinstance(result, TrackingError):
        np.savez(file, problem=result.problem)
    else:
        boxes, seen = zip(*((track.boxes, track.seen) for track in result.tracks), strict=True)
        np.savez(file, boxes=boxes, seen=seen, swaps=json.dumps(result.swaps))
    return file.getvalue()


def _unpacked(data: bytes, footage: _Footage) -> Tracks | TrackingError:
    with np.load(io.BytesIO(data)) as stored:
        if "problem" in stored:
            return TrackingError(footage.path, str(stored["problem"]))
        pairs = enumerate(zip(stored["boxes"], stored["seen"], strict=True), 1)
        tracks = (Track(str(number), *pair) for number, pair in pairs)
        swaps = (Swap(*swap) for swap in json.loads(str(stored["swaps"])))
        return Tracks(
            footage.info.width, footage.info.height, footage.seconds, (*tracks,), (*swaps,)
        )
