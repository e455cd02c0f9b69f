"""Whom a model looks at: each row's tracks, the views that follow them, and their numbers.

Training and prediction both get their views here, so they see the same pictures.
"""

from __future__ import annotations

import base64
import functools
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import av
import numpy as np

from vidspan import progress
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.labels.labelled import LabelledVideo
from vidspan.threads import DECODERS, ahead
from vidspan.tracking import (
    MOVEMENT,
    Scene,
    Track,
    Tracker,
    TrackingError,
    Tracks,
    find_tracks,
    movement_of,
    pose_of,
    tracks_in,
    tracks_of,
)
from vidspan.tracking.movement import STEP_SECONDS
from vidspan.video.cache import FrameCache
from vidspan.video.clock import middle_seconds
from vidspan.video.decode import frame_starts
from vidspan.video.fit import Orientation
from vidspan.video.frames import Frames
from vidspan.video.info import VideoError, VideoInfo, count_frames, slack_seconds
from vidspan.video.view import Crop, Following, Squares, View, Zoom

# Training goes back and forth among its videos. An hour of one track takes about 3 MB.
_REMEMBERED = 128


class Subjects:
    """Tracks come from the folder `tracks`, or else each video is tracked for so many `subjects`.

    `view` is the model's own, for its crop and `--video-fps`. `frames` stand in for a row's file.
    Whatever finds a video's tracks raises `VideoError` if they cannot be used.
    """

    def __init__(
        self,
        zoom: Zoom | None,
        tracks: PathLike | None = None,
        subjects: int | None = None,
        *,
        view: View | None = None,
        cache: FrameCache | None = None,
    ) -> None:
        if zoom and zoom.keypoints and tracks is None:
            raise _needs_keypoints(zoom)
        self.zoom, self._folder, self._count = zoom, tracks, subjects
        self._crop, self._video_fps = (view.crop, view.video_fps) if view else (None, None)
        self._cache, self._scenes = cache or FrameCache(), _scenes(zoom)
        self._tracks = functools.lru_cache(_REMEMBERED)(self._find)
        self._together = functools.lru_cache(_REMEMBERED)(self._track_together)
        self._squares = functools.lru_cache(_REMEMBERED)(self._find_squares)

    def rows(self, row: LabelledVideo, frames: Frames | None = None) -> list[LabelledVideo]:
        """One for each track, unless the model learnt from labels of several subjects together."""
        if self.zoom is None or row.track is not None:
            return [row]
        if not self.zoom.by_track and (self.zoom.subjects > 1 or not (self._folder or self._count)):
            return [row]
        names = self.tracks(row, frames).names
        is_named = self.zoom.by_track or len(names) > 1
        return [replace(row, track=name) for name in names] if is_named else [row]

    def prepare(self, rows: Sequence[LabelledVideo]) -> None:
        """Tracks the arenas of one video from one decoding, where each would take its own."""
        crops = tuple(dict.fromkeys(row.crop or self._crop for row in rows))
        if self.zoom and self._folder is None and crops[1:]:
            with suppress(VideoError):  # It is raised for the row that it concerns.
                self._together(rows[0].path, crops)

    def tracks(self, row: LabelledVideo, frames: Frames | None = None) -> Tracks:
        """All those in its arena."""
        return self._tracks(frames or row.path, row.crop or self._crop)

    def view(self, view: View, row: LabelledVideo, frames: Frames | None = None) -> View:
        """What to read of this row."""
        view = replace(view, crop=row.crop or view.crop)
        if not view.follows:
            return view
        squares = self._squares(frames or row.path, view.crop, row.track)
        given: dict[str, Any] = vars(view) | {"squares": squares}
        return Following(**given)

    def numbers(
        self,
        row: LabelledVideo,
        fps: float | None,
        frames: Frames | None = None,
        indices: Sequence[int] | np.ndarray | None = None,
    ) -> np.ndarray:
        """(n, `number_count`) float32 of its track, at some frames of this rate or at all."""
        assert self.zoom
        tracks, info = self.tracks(row, frames), self._info(frames or row.path)
        stored = np.arange(count_frames(info, fps)) if indices is None else np.asarray(indices)
        if fps is not None:
            seconds = middle_seconds(stored, fps) + slack_seconds(info)
            stored = (tracks.seconds.searchsorted(seconds, "right") - 1).clip(0)
        name = followed(tracks, row.track, row.path).name
        return _numbers(tracks, name, stored, row.crop or self._crop, self.zoom)

    def _info(self, video: Path | Frames) -> VideoInfo:
        return video.info if isinstance(video, Frames) else self._cache.info(video, self._video_fps)

    def _track_together(self, video: Path, crops: Sequence[Crop | None]) -> None:
        assert self.zoom
        count, rate = self._count or self.zoom.subjects, self._video_fps
        tracks_in(video, crops, count, scenes=self._scenes, video_fps=rate, cache=self._cache)

    def _find(self, video: Path | Frames, crop: Crop | None) -> Tracks:
        assert self.zoom
        if self._folder is not None:
            if isinstance(video, Frames):
                raise InputError("--tracks is for files. An array of frames is tracked as it is.")
            tracks = find_tracks(self._folder, video, self._video_fps).within(crop)
            if not tracks.tracks:
                raise VideoError(video, f"none of its tracks lies in the crop {crop}.")
            return _with_keypoints(tracks, self.zoom.keypoints, video)
        count, rate = self._count or self.zoom.subjects, self._video_fps
        try:
            return tracks_of(
                video, crop, count, scenes=self._scenes, video_fps=rate, cache=self._cache
            )
        except TrackingError as error:
            if count > 1:
                raise
            # An empty cage is an ordinary thing to classify.
            progress.say(
                f"Note: {error} The model looks at the whole picture in place of a subject."
            )
        info = self._info(video)
        seconds = video.starts if isinstance(video, Frames) else frame_starts(video, rate)
        arena = _arena(crop, info.width, info.height)
        box = arena.x + arena.width / 2, arena.y + arena.height / 2, arena.width, arena.height
        nobody = Track("1", np.full((info.frames, 4), box, np.float32), np.zeros(info.frames, bool))
        return Tracks(info.width, info.height, seconds, (nobody,))

    def _find_squares(self, video: Path | Frames, crop: Crop | None, name: str | None) -> Squares:
        assert self.zoom
        tracks = self._tracks(video, crop)
        track = followed(tracks, name, video.path if isinstance(video, Frames) else video)
        arena = _arena(crop, tracks.width, tracks.height)
        side = _side(self.zoom, arena, bool(track.seen.any()))
        return Squares(np.pad(track.centres, ((0, 0), (0, 1)), constant_values=side))


class LiveSubjects:
    """`Subjects` for a stream, whose frames come at `fps`."""

    def __init__(self, zoom: Zoom, crop: Crop | None, subjects: int | None, fps: float) -> None:
        if zoom.keypoints:
            raise _needs_keypoints(zoom)
        count = subjects or zoom.subjects
        self._zoom, self._crop, self._fps, self._frames = zoom, crop, fps, 0
        self._tracker, self._found = Tracker(count, crop, _scenes(zoom)), np.zeros(count, bool)
        self._latest: deque[tuple[np.ndarray, np.ndarray]] = deque(
            maxlen=math.ceil(STEP_SECONDS * fps) + 2
        )
        is_named = zoom.by_track or (zoom.subjects == 1 and count > 1)
        self.names: list[str | None] = [str(n + 1) for n in range(count)] if is_named else [None]

    def push(self, frame: av.VideoFrame) -> dict[str | None, tuple[np.ndarray, np.ndarray]]:
        """Under each of `names`, the track's row of `Squares` and its numbers."""
        self._latest.append(self._tracker.push(frame, self._frames / self._fps))
        self._frames += 1
        boxes, seen = map(np.stack, zip(*self._latest, strict=True))
        self._found |= seen[-1]
        width, height = frame.width, frame.height
        width, height = (height, width) if Orientation.of(frame).transpose else (width, height)
        recent = tuple(Track(str(n), boxes[:, n], seen[:, n]) for n in range(len(self._found)))
        tracks = Tracks(width, height, np.arange(len(seen)) / self._fps, recent)
        arena, now = _arena(self._crop, width, height), np.array([len(seen) - 1])
        return {
            name: (
                np.append(track.centres[-1], _side(self._zoom, arena, found)),
                _numbers(tracks, track.name, now, self._crop, self._zoom)[0],
            )
            for name, track, found in zip(self.names, recent, self._found, strict=False)
        }


def followed(tracks: Tracks, name: str | None, video: Path) -> Track:
    """A row that names no track follows the first."""
    if name is not None and name not in tracks.names:
        known = ", ".join(map(repr, tracks.names))
        raise VideoError(video, f"it has no track {name!r}. Its tracks are {known}.")
    return tracks.tracks[0] if name is None else tracks.named(name)


def track_problems(
    videos: Sequence[LabelledVideo], subjects: Subjects
) -> Iterator[tuple[LabelledVideo, str]]:
    """The rows whose tracks are missing or do not fit, or lack the one that they name."""
    together = defaultdict(list)
    for video in videos:
        together[video.path].append(video)
    by_track = any(video.track for video in videos)

    def problems(rows: Sequence[LabelledVideo]) -> list[tuple[LabelledVideo, str]]:
        found = []
        subjects.prepare(rows)
        for row in rows:
            try:
                followed(tracks := subjects.tracks(row), row.track, row.path)
                if by_track and row.track is None and len(tracks.tracks) > 1:
                    raise VideoError(row.path, "it has several tracks, and its labels name none.")
            except VideoError as error:
                found.append((row, row.with_origin(error.problem)))
        return found

    for found in progress.track(
        ahead(problems, together.values(), DECODERS), "Tracks", len(together)
    ):
        yield from found


def number_count(zoom: Zoom) -> int:
    points = len(zoom.keypoints)
    return len(MOVEMENT) + math.comb(points, 2) + 2 * points


def _numbers(
    tracks: Tracks, name: str, frames: np.ndarray, crop: Crop | None, zoom: Zoom
) -> np.ndarray:
    """Place and size are shares of the arena, so that they mean the same in each."""
    numbers = movement_of(tracks, name, frames)
    if crop:
        box, first = tracks.named(name).boxes[frames], MOVEMENT.index("x")
        shares = (box - (crop.x, crop.y, 0, 0)) / ((crop.width, crop.height) * 2)
        numbers[:, first : first + 4] = shares
    return np.hstack([numbers, pose_of(tracks, name, frames)]) if zoom.keypoints else numbers


def _with_keypoints(tracks: Tracks, names: Sequence[str], video: Path) -> Tracks:
    """Only these, in this order."""
    if not names:
        return tracks
    if missing := [name for name in names if name not in tracks.keypoint_names]:
        raise VideoError(video, f"its tracks lack the keypoint {missing[0]!r}, which is needed.")
    order = [*map(tracks.keypoint_names.index, names)]
    kept = (replace(t, keypoints=np.asarray(t.keypoints)[:, order]) for t in tracks.tracks)
    return replace(tracks, tracks=tuple(kept), keypoint_names=tuple(names))


def _needs_keypoints(zoom: Zoom) -> InputError:
    return InputError(
        f"This model reads the keypoints {', '.join(zoom.keypoints)}, so it needs files, and "
        "--tracks with the tracks of SLEAP or DeepLabCut for them."
    )


def _scenes(zoom: Zoom | None) -> list[Scene]:
    return [Scene.from_bytes(base64.b64decode(each)) for each in (zoom.scenes if zoom else ())]


def _arena(crop: Crop | None, width: int, height: int) -> Crop:
    return crop or Crop(0, 0, width, height)


def _side(zoom: Zoom, arena: Crop, found: bool) -> int:
    """Until a subject is `found`, the square holds the whole arena."""
    return zoom.side_in(arena.width, arena.height) if found else max(arena.width, arena.height)
