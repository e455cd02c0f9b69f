from itertools import pairwise

import numpy as np
import pytest

from vidspan.experiments.generated.shell_scene import LOOKS, TURNS, guesses, make_shell_scene
from vidspan.experiments.generated.snitch import draw_scene, shell_game
from vidspan.experiments.generated.snitch_scene import SNITCH, Scene
from vidspan.video.sampling import Sampler

GOLD, RED, BLUE, FLOOR = range(4)


@pytest.fixture(scope="module")
def scenes():
    return [make_shell_scene(np.random.default_rng(seed)) for seed in range(100)]


def colours(frame):
    """What stands on each cell of a 24×24 picture."""
    red, green, blue = frame.reshape(6, 4, 6, 4, 3).mean((1, 3)).reshape(36, 3).T
    return np.select(
        [red - blue < -50, red - blue < 50, green - blue > 50], [BLUE, FLOOR, GOLD], RED
    )


def follow(pauses):
    """The snitch's last cell, from nothing but pictures and the rules of the game."""
    boards = [colours(frame) for frame in pauses]
    (cell,) = np.flatnonzero(boards[0] == GOLD)
    for before, after in pairwise(boards):
        if GOLD in after:
            (cell,) = np.flatnonzero(after == GOLD)
        elif after[cell] == FLOOR:
            # What held it slid away. A small cone that a large one uncovers has not moved.
            kind = before[cell]
            (cell,) = np.flatnonzero((after == kind) & (before == FLOOR))
    return cell


def test_the_frames_that_the_sampler_takes_are_enough_to_find_the_snitch(scenes):
    rng = np.random.default_rng(0)
    for scene in scenes[:40]:
        video = draw_scene(scene, 64, 24)
        taken = [Sampler("video", frames=frames).test_indices(64)[0] for frames in (8, 16, 32)]
        taken += [Sampler("video", frames=frames).train_indices(64, rng) for frames in (16, 32)]
        for indices in taken:
            assert follow(video[indices.reshape(TURNS, -1)[:, -1]]) == scene.label


def test_the_snitch_is_often_hidden_for_long_nested_and_carried(scenes):
    hidden = [scene for scene in scenes if scene.ends_hidden]
    assert 70 <= len(hidden) <= 90
    assert {scene.hidden_turns for scene in hidden} == {4, 5, 6, 7}
    assert all(scene.label != scene.last_seen for scene in hidden)

    def carried_in_two_cones(scene):
        cone = scene.inside[:-1, SNITCH]
        nested = (cone >= 0) & (scene.inside[np.arange(TURNS), cone] >= 0)
        return (nested & (np.diff(scene.cells[:, SNITCH]) != 0)).any()

    assert np.mean([*map(carried_in_two_cones, hidden)]) > 0.1


def test_only_a_stack_shares_a_cell(scenes):
    for scene in scenes:
        for cells, inside in zip(scene.cells, scene.inside, strict=True):
            assert len(set(cells)) == (inside < 0).sum()
            assert (cells[inside >= 0] == cells[inside[inside >= 0]]).all()


def test_each_rule_names_its_own_cone():
    cells = np.tile([0, 2, 1, 12, 22, 30, 33, 35], (TURNS + 1, 1))
    inside = np.full_like(cells, -1)
    cells[1:, 5] = 18  # It moves before the snitch is covered.
    cells[4:, 1], inside[4:, SNITCH] = 0, 1
    cells[5:, [SNITCH, 1]] = 8  # One slide from cell 0.
    cells[8:, 4] = 10
    scene = Scene(cells, inside, np.zeros((TURNS, len(LOOKS)), bool), LOOKS)
    drawn = [guesses(scene, np.random.default_rng(seed)) for seed in range(60)]
    assert {rule: {each[rule] for each in drawn} for rule in drawn[0]} == {
        "random_cone": {8, 1, 12, 10, 18, 33, 35},
        "nearest_cone": {1},
        "moved_cone": {8, 10},
        "latest_cone": {10},
        "one_slide": {8},
    }


def test_the_shortcuts_find_a_visible_snitch_and_seldom_a_hidden_one():
    examples = shell_game(frames=64, size=24, train=0, test=200, seed=0)
    most = {"random_cone": 0.27, "nearest_cone": 0.35, "moved_cone": 0.35, "latest_cone": 0.45}
    for rule, limit in most.items():
        right = {"visible": [], "hidden": []}
        for each in examples:
            right[each.facts["ending"]].append(each.facts[rule] == each.label)
        assert all(right["visible"])
        assert 0.1 < np.mean(right["hidden"]) < limit
