import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from tests.subjects import draw, floor, frames_of, wander
from vidspan.errors import InputError
from vidspan.tracking import Scene, Tracker, TrackingError, scenes_of, tracks_of, videos
from vidspan.video.cache import FrameCache
from vidspan.video.encode import write_video
from vidspan.video.frames import Frames
from vidspan.video.view import Crop

SIZE = (128, 96)
HALF_A_BODY = 9
RAMP = np.linspace(-1, 1, SIZE[0])[None, :, None]


def walk(frames=150, seed=0, rest=slice(0)):
    speed = np.full(frames, 2.0)
    speed[rest] = 0
    return wander(frames, SIZE, seed, speed)[:, None]


def along(*xs, y=48):
    """Subjects on one line."""
    return np.stack([np.stack([x, np.full(len(x), y), 0 * x], 1) for x in xs], 1)


def tracked(poses, subjects=None, fps=10, **looks):
    video = Frames([*frames_of(poses, SIZE, **looks)], fps)
    return tracks_of(video, subjects=subjects, cache=FrameCache(limit_bytes=0))


def errors(tracks, poses):
    """(subjects, frames) pixels, with one track for each subject throughout."""
    centres = np.stack([track.centres for track in tracks.tracks])
    assert len(centres) == poses.shape[1]
    apart = np.linalg.norm(poses.swapaxes(0, 1)[:, None, :, :2] - centres, axis=3)
    return apart[linear_sum_assignment(apart.mean(2))]


def with_object(picture, frame):
    draw(picture, *((20, 15) if frame < 50 else (108, 80)), 0, (8, 7), 70)
    return picture


@pytest.mark.parametrize(
    ("poses", "looks"),
    [
        pytest.param(walk(), {}, id="dark"),
        pytest.param(walk(), {"colour": 240}, id="light"),
        pytest.param(walk(), {"colour": (230, 115, 115)}, id="only its colour differs"),
        pytest.param(walk(), {"axes": (3, 2)}, id="tiny"),
        pytest.param(walk(rest=slice(0, 130)), {"fps": 0.5}, id="still for the first minutes"),
        pytest.param(walk(rest=slice(20, None)), {"fps": 0.5}, id="still for the last minutes"),
        pytest.param(
            walk(rest=slice(30, 120)), {"edit": lambda p, f: p * (1.3 - f / 200)}, id="dusk"
        ),
        pytest.param(walk(), {"edit": lambda p, f: p * (1 + RAMP * (f / 250 - 0.3))}, id="sun"),
        pytest.param(walk(), {"edit": lambda p, f: p * (1 if f < 70 else 0.5)}, id="switch"),
        pytest.param(along(64 + 45 * np.sin(np.arange(150) / 15)), {"edit": with_object}, id="toy"),
    ],
)
def test_one_subject_is_found_and_followed(poses, looks):
    off = errors(tracked(poses, **looks), poses)
    assert np.median(off) < 1.5 and (off < HALF_A_BODY).mean() > 0.98


def test_the_box_is_the_bodys():
    [track] = tracked(along(np.linspace(20, 108, 150))).tracks
    assert np.median(track.sizes, 0) == pytest.approx((18, 10), abs=1.5)


def test_a_knock_to_the_camera_loses_nobody():
    poses, ground = walk(seed=1), floor(SIZE, texture=25)
    found = tracked(poses, ground=ground, edit=lambda p, f: np.roll(p, 4 * (f >= 75), (0, 1)))
    poses[75:, :, :2] += 4
    assert (errors(found, poses) < HALF_A_BODY).mean() > 0.98


SWING = np.sin(np.arange(150) / 20 + 1)


@pytest.mark.parametrize("x", [40 * SWING, 7 + 40 * SWING.clip(0)], ids=["cross", "touch and part"])
def test_like_subjects_keep_their_identities_and_each_meeting_is_listed(x):
    poses = along(64 + x, 64 - x)
    found = tracked(poses)
    assert errors(found, poses).max() < 5
    assert found.swaps and all(abs(x[swap.frame]) < 8 for swap in found.swaps)


def test_a_subject_that_is_cut_in_two_by_a_bar_keeps_its_centre():
    def with_bar(picture, _):
        picture[:, 59:70] = 150
        return picture

    poses = along(64 + 40 * SWING)
    found = tracked(poses, 1, axes=(14, 7), edit=with_bar)
    assert errors(found, poses)[0, abs(40 * SWING) < 2].max() < 3


def test_looks_mend_a_swap_that_movement_alone_would_make():
    x = 40 * abs(SWING)  # They meet exactly, and each turns back.
    poses = along(64 + x, 64 - x)
    found = tracked(poses, colour=[20, 70])
    assert errors(found, poses).max() < HALF_A_BODY and not found.swaps


def test_a_subject_that_leaves_is_filled_in_and_takes_nobody_elses_place():
    x = 64 + 110 * np.sin(np.arange(150) / 25)
    poses = np.hstack([along(x, y=20), along(64 + 40 * SWING, y=70)])
    leaver = min(tracked(poses, 2).tracks, key=lambda track: track.centres[0, 1])
    assert not leaver.seen[abs(x - 64) > 75].any() and leaver.seen[abs(x - 64) < 55].all()
    assert abs(leaver.centres[:, 1] - 20).max() < 2


@pytest.mark.parametrize(
    ("poses", "options", "reason"),
    [
        (walk(), {"edit": lambda p, f: np.roll(p, f, 1)}, "camera moves"),
        (walk() - 999, {}, "nothing in it moves"),
        (walk(), {"subjects": 2}, "only 1 of its 2 subjects"),
    ],
)
def test_it_says_why_it_cannot_track(poses, options, reason):
    with pytest.raises(TrackingError, match=reason):
        tracked(poses, **options)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """In each, a subject only turns a little, at a place of its own."""
    folder, places = tmp_path_factory.mktemp("clips"), [(25, 25), (100, 30), (60, 50), (30, 75)]
    for number, place in enumerate(places):
        poses = np.array([[(*place, frame / 15)] for frame in range(12)])
        write_video(folder / f"{number}.mp4", frames_of(poses, SIZE), 25)
    return sorted(folder.iterdir()), places


def test_a_short_clip_is_followed_from_the_background_of_other_clips(clips):
    paths, places = clips
    scenes = [Scene.from_bytes(scene.to_bytes()) for scene in scenes_of(paths[:3])]
    [track] = tracks_of(paths[3], scenes=scenes).tracks
    assert abs(track.centres - places[3]).max() < 1
    assert track.sizes[0] == pytest.approx((18, 10), abs=2)
    with pytest.raises(InputError, match="damaged"):
        Scene.from_bytes(scenes[0].to_bytes()[:-30])


def test_a_short_clip_alone_gets_a_steady_box_around_what_moves(clips):
    paths, places = clips
    [track] = tracks_of(paths[0]).tracks
    assert abs(track.centres - places[0]).max() < 3 and not np.ptp(track.boxes, axis=0).any()


def test_tracks_and_scenes_are_remembered(clips, monkeypatch):
    paths, _ = clips
    first = tracks_of(paths[1], scenes=scenes_of(paths))
    for name in "raw_frames", "frame_starts":
        monkeypatch.delattr(videos, name)
    again = tracks_of(paths[1], scenes=scenes_of(paths))
    assert np.array_equal(first.tracks[0].boxes, again.tracks[0].boxes)
    assert np.array_equal(first.seconds, again.seconds)


def test_a_stream_is_tracked_as_it_goes_within_its_crop():
    poses = np.hstack([along(64 + 40 * SWING, y=20), along(64 - 40 * SWING, y=70)])
    tracker = Tracker(1, Crop(0, 48, 128, 48))
    steps = [tracker.push(rgb, n / 25) for n, rgb in enumerate(frames_of(poses, SIZE))]
    boxes, seen = (np.array(each)[:, 0] for each in zip(*steps, strict=True))
    assert boxes[0].tolist() == [64, 72, 128, 48] and not seen[0]
    assert seen[75:].all() and abs(boxes[75:, :2] - poses[75:, 1, :2]).max() < 2
