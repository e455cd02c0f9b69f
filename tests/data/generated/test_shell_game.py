from itertools import pairwise

import numpy as np
import pytest

from vidspan.data.generated.shell_scene import LOOKS, TURNS, make_shell_scene
from vidspan.data.generated.snitch import draw_scene, shell_game
from vidspan.data.generated.snitch_scene import SNITCH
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
            arrived = np.flatnonzero((after == kind) & (before != kind) & (before != BLUE))
            left = np.flatnonzero((before == kind) & (after != kind) & (after != BLUE))
            (cell,) = [goal for goal in arrived if nearest(left, goal) == cell]
    return cell


def nearest(cells, goal):
    return min(cells, key=lambda cell: np.hypot(cell // 6 - goal // 6, cell % 6 - goal % 6))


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
    assert 60 <= len(hidden) <= 85
    assert {scene.hidden_turns for scene in hidden} == set(range(2, TURNS))

    def carried_in_two_cones(scene):
        cone = scene.inside[:-1, SNITCH]
        nested = (cone >= 0) & (scene.inside[np.arange(TURNS), cone] >= 0)
        return (nested & (np.diff(scene.cells[:, SNITCH]) != 0)).any()

    assert np.mean([*map(carried_in_two_cones, hidden)]) > 0.1


def test_no_small_cone_gives_itself_away_by_moving_more(scenes):
    slides = {True: [], False: []}
    for scene in scenes:
        for cone in np.flatnonzero(np.equal(LOOKS, LOOKS[1])):
            for turn in np.flatnonzero(scene.inside[:-1, cone] < 0):
                moved = scene.cells[turn, cone] != scene.cells[turn + 1, cone]
                slides[bool(scene.inside[turn, SNITCH] == cone)].append(moved)
    assert np.mean(slides[True]) == pytest.approx(np.mean(slides[False]), abs=0.1)


def test_the_shortcuts_find_a_visible_snitch_and_seldom_a_hidden_one():
    examples = shell_game(frames=64, size=24, train=0, test=100, seed=0)
    for rule, most in ("last_seen", 0.15), ("random_cone", 0.3), ("nearest_cone", 0.45):
        right = {"visible": [], "hidden": []}
        for each in examples:
            right[each.facts["ending"]].append(each.facts[rule] == each.label)
        assert all(right["visible"])
        assert 0 < np.mean(right["hidden"]) < most
