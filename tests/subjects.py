"""Generated scenes of subjects under a fixed camera, with their true tracks and behaviours.

from tests.subjects import pair
scene = pair(tmp_path / "a.mp4", seconds=12, seed=1)   # .video, .tracks, .bouts
"""

from types import SimpleNamespace

import numpy as np
from scipy import ndimage

from vidspan.tracking import Track, Tracks
from vidspan.video.encode import write_video


def floor(size, seed=0, level=150, texture=12):
    """(height, width, 3) floats."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=size[::-1]), 2)
    return np.repeat((level + texture * noise / noise.std())[..., None], 3, 2)


def draw(picture, x, y, angle, axes, colour):
    """An ellipse with a soft edge, in place."""
    reach = int(max(axes)) + 2
    top, left = max(0, int(y) - reach), max(0, int(x) - reach)
    part = picture[top : max(0, int(y) + reach + 1), left : max(0, int(x) + reach + 1)]
    down, across = np.indices(part.shape[:2]) + np.array([top - y, left - x])[:, None, None]
    cos, sin = np.cos(angle), np.sin(angle)
    radius = np.hypot((across * cos + down * sin) / axes[0], (down * cos - across * sin) / axes[1])
    part += ((1 - radius) * min(axes) + 0.5).clip(0, 1)[..., None] * (np.array(colour) - part)


def frames_of(poses, size=(160, 120), *, axes=(9, 5), colour=40, ground=None, edit=None, noise=2):
    """`poses` is (frames, subjects, 3): x, y and angle. `axes` and `colour` may be lists, with one
    for each subject. `edit(picture, frame)` returns the picture as the camera gives it."""
    ground = floor(size) if ground is None else ground
    grain = np.random.default_rng(0).normal(0, noise, (7, size[1], size[0], 1))
    for frame, row in enumerate(poses):
        picture = ground.copy()
        for number, pose in enumerate(row):
            looks = (each[number] if isinstance(each, list) else each for each in (axes, colour))
            draw(picture, *pose, *looks)
        picture = edit(picture, frame) if edit else picture
        yield (picture + grain[frame % 7]).clip(0, 255).astype(np.uint8)


def wander(frames, size=(160, 120), seed=0, speed=2.0, margin=14):
    """(frames, 3) poses of a subject that walks, and turns away from the walls. `speed` is in
    pixels a frame, and may have a value for each."""
    rng, middle = np.random.default_rng(seed), np.array(size) / 2
    place, angle, turn = middle + rng.uniform(-0.6, 0.6, 2) * middle, rng.uniform(0, 7), 0.0
    poses = []
    for pace in np.broadcast_to(speed, frames):
        turn = 0.9 * turn + rng.normal(0, 0.03)
        if (abs(place - middle) > middle - 2 * margin).any():
            inwards = np.arctan2(*(middle - place)[::-1])
            turn = np.clip(np.angle(np.exp(1j * (inwards - angle))), -0.2, 0.2)
        angle += turn * (pace > 0)
        place = place + pace * np.array([np.cos(angle), np.sin(angle)])
        poses.append((*place, angle))
    return np.array(poses)


def true_tracks(poses, size=(160, 120), axes=(9, 5), fps=25):
    cos, sin = np.cos(poses[..., 2]), np.sin(poses[..., 2])
    sides = [2 * np.hypot(a * cos, b * sin) for a, b in (axes, axes[::-1])]
    boxes = np.dstack([poses[..., :2], *sides])
    tracks = [Track.filled(str(n + 1), boxes[:, n]) for n in range(poses.shape[1])]
    return Tracks(*size, np.arange(len(poses)) / fps, tuple(tracks))


def pair(video, seconds=12, seed=0, size=(160, 120), fps=25, subjects=2):
    """Writes a video of like subjects that each `walk`, `spin` or `rest`, for 2 s at a time.

    `bouts` are (track, start, end, label). The tracker may number the subjects otherwise.
    """
    rng, frames, poses, bouts = np.random.default_rng(seed), seconds * fps, [], []
    for number in range(subjects):
        turns = [rng.permutation(["walk", "spin", "rest"]) for _ in range(seconds // 6 + 1)]
        labels = np.concatenate(turns)[: (seconds + 1) // 2]
        doing = labels.repeat(2 * fps)[:frames]
        poses.append(wander(frames, size, 100 * seed + number, 50 / fps * (doing == "walk")))
        poses[-1][:, 2] += np.cumsum(doing == "spin") * 2 * np.pi / fps
        for turn, label in enumerate(labels.tolist()):
            bouts.append((str(number + 1), 2.0 * turn, min(2.0 * turn + 2, seconds), label))
    poses = np.stack(poses, 1)
    write_video(video, frames_of(poses, size), fps)
    return SimpleNamespace(video=video, tracks=true_tracks(poses, size, fps=fps), bouts=bouts)
