"""Tracking a stream, whose later frames are not known yet."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import scipy

from vidspan.errors import InputError
from vidspan.tracking.follower import BOX, Follower
from vidspan.tracking.grid import Grid, planes_of
from vidspan.tracking.model import TrackingError
from vidspan.tracking.scene import Scene, filmed_in, survey
from vidspan.tracking.videos import check_subjects
from vidspan.video.fit import Orientation
from vidspan.video.view import Crop

_STILLS = 24
# The picture is surveyed again each time that the stream has doubled in length, up to this.
_LEARNING_SECONDS = 130.0


class Tracker:
    """Starts from the one of `scenes` that the stream shows, or learns the scene as it goes."""

    def __init__(
        self, subjects: int = 1, crop: Crop | None = None, scenes: Sequence[Scene] = ()
    ) -> None:
        check_subjects(subjects)
        self._subjects, self._crop, self._scenes = subjects, crop, scenes
        self._finest: Grid | None = None
        self._follower: Follower | None = None
        self._stills: list[np.ndarray] = []
        self._boxes = np.zeros((subjects, 4), np.float32)
        self._order = np.arange(subjects)
        self._start = self._next_still = 0.0
        self._interval, self._next_survey = 0.04, 0.25

    def push(
        self, frame: np.ndarray | av.VideoFrame, seconds: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Boxes (subjects, 4) as in `Track`, and (subjects,) whether each was seen in this frame.

        One that is not seen keeps its last box, which at first is the whole picture or crop.
        """
        if isinstance(frame, np.ndarray):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")
        planes = planes_of(frame, Orientation.of(frame))
        finest = self._finest or self._begin(planes, seconds)
        earlier, seconds = self._follower, seconds - self._start
        if self._next_survey < np.inf:
            self._learn(planes, finest, seconds)
        if self._follower is None:
            return self._boxes.copy(), np.zeros(self._subjects, bool)
        samples = self._follower.scene.grid.sample(planes)
        boxes = self._follower.follow(samples[None], seconds)[0, :, BOX]
        if self._follower is not earlier:
            # A new follower numbers the subjects anew.
            apart = np.linalg.norm(self._boxes[:, None, :2] - boxes[:, :2], axis=2)
            self._order = scipy.optimize.linear_sum_assignment(np.nan_to_num(apart, nan=1e6))[1]
        seen = np.isfinite(boxes[self._order, 0])
        self._boxes[seen] = boxes[self._order[seen]]
        return self._boxes.copy(), seen

    def _begin(self, planes: list[np.ndarray], seconds: float) -> Grid:
        height, width = planes[0].shape
        finest = Grid.finest(width, height, self._crop)
        crop = finest.crop
        if crop.x + crop.width > width or crop.y + crop.height > height:
            raise InputError(f"The crop {crop} reaches outside the {width}×{height} picture.")
        self._finest, self._start = finest, seconds
        self._boxes[:] = crop.x + crop.width / 2, crop.y + crop.height / 2, crop.width, crop.height
        if scene := filmed_in(self._scenes, finest.sample(planes), finest):
            self._follower, self._next_survey = Follower(scene, self._subjects), np.inf
        return finest

    def _learn(self, planes: list[np.ndarray], finest: Grid, seconds: float) -> None:
        if seconds >= self._next_still:
            if len(self._stills) == _STILLS:
                self._stills, self._interval = self._stills[::2], 2 * self._interval
            self._stills.append(finest.sample(planes))
            self._next_still = seconds + 0.99 * self._interval
        if seconds < self._next_survey:
            return
        self._next_survey = 2 * seconds
        with suppress(TrackingError):
            scene = survey(Path(), np.stack(self._stills), finest, self._subjects)
            # Until a subject has left its place, only slivers of it show.
            if scene and not (self._follower and _is_like(scene, self._follower.scene)):
                self._follower = Follower(scene, self._subjects)
        if self._next_survey > _LEARNING_SECONDS and self._follower:
            self._next_survey, self._stills = np.inf, []
        elif self._next_survey > _LEARNING_SECONDS:
            # Nothing has moved yet, so the search starts again, lest it grow ever rarer.
            self._start, self._stills = self._start + seconds, self._stills[-2:]
            self._interval, self._next_still, self._next_survey = 0.04, 0.0, 0.25


def _is_like(scene: Scene, other: Scene) -> bool:
    area, other_area = (each.area * each.grid.step**2 for each in (scene, other))
    return 0.8 < area / other_area < 1.25 and 0.7 < scene.threshold / other.threshold < 1.4
