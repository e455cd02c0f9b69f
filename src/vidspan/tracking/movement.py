"""A track's own numbers, which a model can learn from as it does from pixels.

Each row depends only on its frame and on the one `STEP_SECONDS` before, so a stream gives the same.
"""

from __future__ import annotations

import numpy as np

from vidspan.tracking.model import Tracks

STEP_SECONDS = 0.2
"""Speeds are measured over this long, since from one frame to the next they are mostly jitter."""

MOVEMENT = (
    *("seen", "x", "y", "width", "height", "tallness", "widening", "rising"),
    *("speed", "speed_x", "speed_y"),
    *("nearness", "other_x", "other_y", "other_ahead", "other_aside"),
    *("approach", "other_approach", "other_speed"),
)
"""The columns of `movement_of`."""


def movement_of(tracks: Tracks, name: str, frames: np.ndarray | None = None) -> np.ndarray:
    """(n, len(MOVEMENT)) float32 at these stored frames, by default all.

    Place and size are shares of the picture. Speeds are in body lengths a second, on a scale that
    compresses large ones. The rest describes the nearest other subject, and is 0 without one:
    its direction in the picture and from the way ahead, and how fast each nears the other.
    """
    track = tracks.named(name)
    now, before, elapsed = _steps(tracks, frames)
    centre, size = track.centres[now], track.sizes[now].clip(1)
    body = np.hypot(*size.T)[:, None]
    velocity = (centre - track.centres[before]) / elapsed / body
    picture = np.maximum((tracks.width, tracks.height), 1)

    distance = np.full_like(body, np.inf)
    offset, other_velocity = np.zeros((2, len(now), 2))
    for other in (other for other in tracks.tracks if other is not track):
        apart = (other.centres[now] - centre) / body
        nearer = (_norm(apart) < distance)[:, 0] & other.seen[now]
        distance[nearer], offset[nearer] = _norm(apart)[nearer], apart[nearer]
        moved = other.centres[now] - other.centres[before]
        other_velocity[nearer] = (moved / elapsed / body)[nearer]
    towards = offset / distance.clip(1e-3)
    # A subject that stands still has no way ahead.
    ahead = velocity / (_norm(velocity) + 0.2)
    columns = [
        track.seen[now, None],
        centre / picture,
        size / picture,
        np.log(size[:, 1:] / size[:, :1]),
        np.arcsinh(np.log(size / track.sizes[before].clip(1)) / elapsed),
        np.arcsinh(_norm(velocity)),
        np.arcsinh(velocity),
        1 / (1 + distance),
        towards,
        _dot(towards, ahead),
        abs(_dot(towards[:, ::-1] * (1, -1), ahead)),
        np.arcsinh(_dot(velocity, towards)),
        np.arcsinh(-_dot(other_velocity, towards)),
        np.arcsinh(_norm(other_velocity)),
    ]
    return np.concatenate(columns, 1, dtype=np.float32)


def pose_of(tracks: Tracks, name: str, frames: np.ndarray | None = None) -> np.ndarray:
    """(n, columns) float32: the distance of each two keypoints, each one's speed about the body's
    centre, and whether each was found. Lengths are in body lengths, and 0 where a point is missing.
    """
    track = tracks.named(name)
    now, before, elapsed = _steps(tracks, frames)
    if track.keypoints is None:
        return np.zeros((len(now), 0), np.float32)
    points, earlier = (track.keypoints[at] - track.centres[at, None] for at in (now, before))
    body = np.hypot(*track.sizes[now].clip(1).T)[:, None]
    first, second = np.triu_indices(points.shape[1], 1)
    columns = [
        np.linalg.norm(points[:, first] - points[:, second], axis=2) / body,
        np.arcsinh(np.linalg.norm(points - earlier, axis=2) / body / elapsed),
        np.isfinite(points[..., 0]),
    ]
    return np.nan_to_num(np.concatenate(columns, 1, dtype=np.float32))


def _steps(tracks: Tracks, frames: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frames, the one a step before each, and (n, 1) the seconds between."""
    seconds = tracks.seconds
    now = np.arange(len(seconds)) if frames is None else np.asarray(frames, int)
    # Frames often lie exactly a step apart, where rounding would decide.
    before = (seconds.searchsorted(seconds[now] - 0.99 * STEP_SECONDS) - 1).clip(0)
    return now, before, (seconds[now] - seconds[before]).clip(STEP_SECONDS / 2)[:, None]


def _norm(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=1, keepdims=True)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first * second).sum(1, keepdims=True)
