"""Tracking a whole video: a survey of a few stills, and then one pass over every frame."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import av
import numpy as np

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.tracking.follower import BATCH_FRAMES, BOX, LOOKS, Follower
from vidspan.tracking.grid import Grid, planes_of
from vidspan.tracking.identities import drop_strays, settle
from vidspan.tracking.model import Swap, Track, TrackingError, Tracks
from vidspan.tracking.scene import (
    FEWEST_CLIPS,
    UNSTEADY,
    Scene,
    cameras,
    filmed_in,
    moving_part,
    survey,
)
from vidspan.video.cache import FrameCache, entry_key
from vidspan.video.decode import frame_starts, keyframes, raw_frames
from vidspan.video.fit import Orientation, fitter_for
from vidspan.video.frames import Frames
from vidspan.video.info import VideoError
from vidspan.video.view import Crop, View

MAX_SUBJECTS = 100
SHORT_SECONDS = 10.0
"""In a clip of up to this long, a subject may well never leave its place."""

# Raise this whenever the same video gives other tracks.
_VERSION = 4
_STILLS, _FEWEST_STILLS, _SCENE_CLIPS = 32, 8, 48


class _Footage:
    """A file or an array of frames. Nothing is decoded until it is asked for."""

    def __init__(
        self, video: PathLike | Frames, cache: FrameCache, video_fps: float | None = None
    ) -> None:
        self._frames = video if isinstance(video, Frames) else None
        if isinstance(video, Frames):
            self.path, self.info, self.content = video.path, video.info, video.fingerprint()
        else:
            self.path, self.info = Path(video), cache.info(video, video_fps)
            self.content = cache.identity(self.path, video_fps)
        self.is_short = self.info.seconds <= SHORT_SECONDS

    def seconds(self) -> np.ndarray:
        return self._frames.starts if self._frames else frame_starts(self.path, self.info.video_fps)

    def grid(self, crop: Crop | None) -> Grid:
        fitter_for(self.path, View(1, 1, crop=crop), self.info, Orientation())  # Checks the crop.
        return Grid.finest(self.info.width, self.info.height, crop)

    def planes(self, numbers: Sequence[int], count: int = 3) -> Iterator[list[np.ndarray]]:
        if self._frames:
            for rgb in self._frames.read(View(self.info.width, self.info.height), None, numbers):
                yield planes_of(av.VideoFrame.from_ndarray(rgb, "rgb24"), Orientation())
            return
        orientation, frames = raw_frames(self.path, numbers)
        with closing(frames):
            yield from (planes_of(frame, orientation, count) for frame in frames)

    def stills(self, grids: Sequence[Grid]) -> list[np.ndarray]:
        """For each grid, frames from all over the video. Keyframes are the quickest to reach."""
        numbers = np.arange(self.info.frames)
        if not self._frames and len(keys := keyframes(self.path)) >= _FEWEST_STILLS:
            numbers = keys
        numbers = _spread(numbers, _STILLS)
        stills = [np.empty((len(numbers), *grid.shape), np.uint8) for grid in grids]
        for row, planes in enumerate(self.planes(numbers.tolist()) if grids else ()):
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
    cache = cache or FrameCache()
    footage = _Footage(video, cache, video_fps)
    scenes = scenes if footage.is_short else ()
    known = [(s.grid, s.threshold, s.area, s.subjects, s.background.tobytes()) for s in scenes]
    settings = entry_key("tracks", _VERSION, footage.content, subjects, known)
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
    cache, clips = cache or FrameCache(), list[tuple[_Footage, Grid]]()
    paths = sorted({Path(video) for video in videos})
    for number in _spread(np.arange(len(paths)), _SCENE_CLIPS):
        with suppress(VideoError):  # Whoever tracks that clip hears of it.
            if (footage := _Footage(paths[number], cache)).is_short:
                clips.append((footage, footage.grid(crop)))
    key = entry_key("scenes", _VERSION, [(each.content, grid) for each, grid in clips])
    if (stored := cache.store.recall(key)) is None:
        stored = json.dumps([scene.to_bytes().hex() for scene in _scenes(clips)]).encode()
        cache.store.keep(key, stored)
    return [Scene.from_bytes(bytes.fromhex(each)) for each in json.loads(stored)]


def _scenes(clips: Sequence[tuple[_Footage, Grid]]) -> Iterator[Scene]:
    stills = dict[Grid, list[np.ndarray]]()
    for footage, grid in clips if len(clips) >= FEWEST_CLIPS else ():
        with suppress(VideoError):
            # Trials often start with the subject in the same place.
            [planes] = footage.planes([footage.info.frames // 4])
            stills.setdefault(grid, []).append(grid.sample(planes))
    for grid, listed in stills.items():
        for members in cameras(pictures := np.stack(listed), grid):
            with suppress(TrackingError):
                if scene := survey(Path(), pictures[members], grid, None, one_video=False):
                    yield scene


def check_subjects(subjects: int | None) -> None:
    if subjects is not None and not 1 <= subjects <= MAX_SUBJECTS:
        raise InputError(f"--subjects must be from 1 to {MAX_SUBJECTS}; got {subjects}.")


def _spread(items: np.ndarray, most: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


@dataclass
class _Arena:
    finest: Grid
    shared: Scene | None = None
    follower: Follower | None = None
    moving_part: np.ndarray | None = None
    """What is followed in a short clip whose subject stays in its place."""
    problem: str = "nothing in it moves and stands out from the background."
    found: list[np.ndarray] = field(default_factory=list)


def _track(
    footage: _Footage, crops: Sequence[Crop | None], subjects: int | None, scenes: Sequence[Scene]
) -> list[Tracks | TrackingError]:
    arenas = [_Arena(footage.grid(crop)) for crop in crops]
    for planes in footage.planes([0]) if arenas and scenes else ():
        for arena in arenas:
            arena.shared = filmed_in(scenes, arena.finest.sample(planes), arena.finest)
    stills = iter(footage.stills([arena.finest for arena in arenas if not arena.shared]))
    for arena in arenas:
        scene = arena.shared
        try:
            if scene is None:
                scene = survey(footage.path, pictures := next(stills), arena.finest, subjects)
                if footage.is_short and subjects in (None, 1):
                    arena.moving_part = moving_part(pictures, arena.finest)
        except TrackingError as error:
            arena.problem = error.problem
        if scene:
            arena.follower = Follower(scene, subjects or min(scene.subjects, MAX_SUBJECTS))
    _follow(footage, [(arena.follower, arena.found) for arena in arenas if arena.follower])
    return [_tracks(footage, arena, subjects) for arena in arenas]


def _follow(footage: _Footage, followers: Sequence[tuple[Follower, list[np.ndarray]]]) -> None:
    """Each follower's rows are added to its list."""
    if not followers:
        return
    total, seconds = footage.info.frames, footage.seconds()
    batches = [np.empty((BATCH_FRAMES, *each.scene.grid.shape), np.uint8) for each, _ in followers]
    channels = max(batch.shape[1] for batch in batches)
    for number, planes in enumerate(footage.planes(range(total), channels)):
        row = number % BATCH_FRAMES
        for (follower, found), batch in zip(followers, batches, strict=True):
            follower.scene.grid.sample(planes, batch[row])
            if row + 1 == BATCH_FRAMES or number + 1 == total:
                found.append(follower.follow(batch[: row + 1], float(seconds[number])))


def _tracks(footage: _Footage, arena: _Arena, subjects: int | None) -> Tracks | TrackingError:
    info, boxes, doubts = footage.info, {}, []
    if arena.follower:
        if arena.follower.upset_frames > info.frames / 3:
            return TrackingError(footage.path, f"its background keeps changing. {UNSTEADY}")
        found = np.concatenate(arena.found)
        doubts, ranges = settle(found), drop_strays(found)
        kept = np.isfinite(found[..., 0]).any(0)
        # An object that was moved goes nowhere, and a shadow or a limb is seldom apart.
        areas = found[..., LOOKS][..., 0]
        likely = (ranges > 1) & (np.isfinite(areas).mean(0) > 0.1)
        if arena.moving_part is not None:
            # A subject that stays in its place shows only as slivers, which come and go.
            for row in np.flatnonzero(likely):
                likely[row] = np.ptp(np.nanquantile(areas[:, row], [0.25, 0.75])) < 0.5
            kept = likely
        elif not (subjects or arena.shared) and likely.any():
            kept = likely
        boxes = {row: found[:, row, BOX] for row in np.flatnonzero(kept).tolist()}
    if not boxes and arena.moving_part is not None:
        boxes = {0: np.tile(arena.moving_part, (info.frames, 1))}
    if len(boxes) < (subjects or 1):
        some = f"only {len(boxes)} of its {subjects} subjects ever move into sight."
        return TrackingError(footage.path, some if boxes else arena.problem)
    names = {row: str(number) for number, row in enumerate(boxes, 1)}
    tracks = (Track.filled(names[row], each) for row, each in boxes.items())
    swaps = (Swap(frame, names[a], names[b]) for frame, a, b in doubts if {a, b} <= names.keys())
    return Tracks(info.width, info.height, footage.seconds(), (*tracks,), (*swaps,))


def _packed(result: Tracks | TrackingError) -> bytes:
    file = io.BytesIO()
    if isinstance(result, TrackingError):
        np.savez(file, problem=result.problem)
    else:
        boxes, seen = zip(*((track.boxes, track.seen) for track in result.tracks), strict=True)
        np.savez(
            file, boxes=boxes, seen=seen, seconds=result.seconds, swaps=json.dumps(result.swaps)
        )
    return file.getvalue()


def _unpacked(data: bytes, footage: _Footage) -> Tracks | TrackingError:
    with np.load(io.BytesIO(data)) as stored:
        if "problem" in stored:
            return TrackingError(footage.path, str(stored["problem"]))
        pairs = enumerate(zip(stored["boxes"], stored["seen"], strict=True), 1)
        tracks = (Track(str(number), *pair) for number, pair in pairs)
        swaps = (Swap(*swap) for swap in json.loads(str(stored["swaps"])))
        return Tracks(
            footage.info.width, footage.info.height, stored["seconds"], (*tracks,), (*swaps,)
        )
