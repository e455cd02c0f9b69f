import numpy as np
import pytest

import vidspan
from vidspan.auditing import picture_edits, plan
from vidspan.auditing.model import AuditedModel
from vidspan.labels.labelled import LabelledVideo
from vidspan.video.encode import write_video

PICTURE = ["light", "mirror", "rotate", "shift", "scale", "background"]
WALLS = {"down": (150, 40, 40), "right": (40, 40, 150)}


def moving_square(direction, wall, offset=0):
    frames = np.full((8, 48, 64, 3), wall, np.uint8)
    for n, frame in enumerate(frames):
        y, x = (16 + 2 * n, 26 + offset) if direction == "down" else (20 + offset, 24 + 2 * n)
        frame[y : y + 4, x : x + 4] = 250
    return frames


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    """A square moves down before a red wall, or right before a blue one."""
    root = tmp_path_factory.mktemp("rooms")
    for name, wall in WALLS.items():
        for n in range(8):
            frames = moving_square(name, wall, n - 4)
            write_video(root / "test" / name / f"{n}.mp4", frames, 10, lossless=True)
    return root


def centre(picture):
    """Of the square, as (down, right)."""
    return np.argwhere(picture[..., 1] > 0.8 * picture[..., 1].max()).mean(0)


def by_wall(clip):
    return clip[..., [0, 2]].mean((0, 1, 2)) / 255


def by_movement(clip):
    return centre(clip[-1]) - centre(clip[0]) + [0, -0.1]


def test_a_model_of_the_scene_is_told_from_one_of_the_action(rooms):
    scene, action = (vidspan.audit(each, rooms) for each in (by_wall, by_movement))
    assert [scene.probes[name].score for name in PICTURE] == [1, 1, 1, 1, 1, 0]
    assert [action.probes[name].score for name in PICTURE] == [1, 0.5, 1, 1, 1, 1]
    assert action.probes["mirror"].per_class["right"].change == -1
    assert any(each.startswith("This model depends on the background.") for each in scene.findings)
    assert any(each.startswith("This model does worse with mirroring.") for each in action.findings)
    assert not any("This model depends on the background" in each for each in action.findings)


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ({"degrees": 90}, (10, 0)),
        ({"shift": (0.125, -0.25)}, (-12, 18)),
        ({"scale": 0.5}, (0, 5)),
    ],
)
def test_where_a_spot_ten_pixels_right_of_the_middle_goes(change, wanted):
    pictures = np.zeros((1, 48, 64, 3), np.uint8)
    pictures[:, 22:26, 40:44] = 255
    found = centre(picture_edits.warped(pictures, **change)[0]) - (23.5, 31.5)
    assert found == pytest.approx(wanted, abs=0.1)


def test_a_swap_keeps_the_whole_of_what_moves_and_nothing_else(footage):
    frames, rng, colour = moving_square("right", 100), np.random.default_rng(0), np.full(3, 30.0)
    # A body that keeps still beside the moving part, and a lamp further off.
    frames[:, 14:30, 8:25], frames[:, 40:, 56:] = 240, 230
    swapped = picture_edits.with_background(frames, colour, rng)
    assert (swapped[frames >= 240] == frames[frames >= 240]).all()
    assert swapped[:, 40:].max() < 50
    for no_background in frames[[0, 0, 0]], footage(8, 64, 48):
        assert picture_edits.with_background(no_background, colour, rng) is None


def test_a_swap_brings_no_second_animal(tmp_path):
    """The other video's animal rests, so that a median of its frames would show it."""
    moving, resting = moving_square("down", 40), np.full((8, 48, 64, 3), 90, np.uint8)
    resting[:, 30:44, 46:60] = 250
    shown = []
    for name, frames in ("a", moving), ("b", resting):
        write_video(tmp_path / "test" / name / "0.mp4", frames, 10, lossless=True)
    vidspan.audit(lambda clip: shown.append(clip) or [1, 0], tmp_path)
    (swapped,) = (clip for clip in shown if len(np.unique(clip)) > 50 and clip[0, :4].std() > 5)
    assert swapped[:, 30:44, 46:60].max() < 150


def test_many_videos_are_sampled_by_class_and_it_is_said(rooms, monkeypatch):
    monkeypatch.setattr(plan, "_SAMPLE", 6)
    result = vidspan.audit(lambda clip: [1, 0], rooms)
    assert (result.probes["light"].videos, result.probes["slower"].videos) == (6, 16)
    assert result.probes["light"].score == 0.5
    assert any("6 of 16 clips" in note for note in result.notes)
    assert vidspan.audit(lambda clip: [1, 0], rooms, thorough=True).probes["light"].videos == 16


def test_a_network_scores_a_mirrored_video_as_it_does_that_file(network, tmp_path):
    model = vidspan.Classifier(*network("small9", encoder=1), "cpu", "float32")
    frames = np.random.default_rng(0).integers(0, 256, (20, 16, 16, 3), np.uint8)
    for name, shown in ("a", frames), ("b", frames[:, :, ::-1].copy()):
        write_video(tmp_path / f"{name}.mp4", shown, 10, lossless=True)
    audited, video = AuditedModel(model._model, False), LabelledVideo(tmp_path / "a.mp4", ("a",))
    scores = plan.carry_out(plan.make_plan(audited, [video], {}, [], False), audited, {}).scores
    wanted = list(model.predict(tmp_path / "b.mp4").scores.values())
    assert scores["mirror"][0][0] == pytest.approx(wanted, abs=1e-4)
    assert scores["original"][0][0] != pytest.approx(wanted, abs=1e-3)
