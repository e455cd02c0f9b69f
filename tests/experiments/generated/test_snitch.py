import hashlib

import numpy as np
import pytest

from vidspan.experiments.generated.snitch import draw_scene, snitch
from vidspan.experiments.generated.snitch_scene import CONES, OBJECTS, SNITCH, TURNS, make_scene


@pytest.fixture(scope="module")
def scenes():
    return [make_scene(np.random.default_rng(seed)) for seed in range(400)]


def gold_cells(video):
    """The cell of the snitch's colour in each frame, or None."""
    cells = []
    for frame in video:
        gold = np.argwhere((frame == (255, 215, 0)).all(2))
        row, column = (gold.mean(0) + 0.5) * 6 // len(frame) if len(gold) else (None, None)
        cells.append(None if row is None else int(row * 6 + column))
    return cells


def test_the_videos_stay_those_that_the_results_were_measured_on():
    digest = hashlib.sha256()
    for each in snitch(frames=64, size=24, train=8, test=4, seed=0):
        digest.update(each.draw().tobytes() + repr((each.label, dict(each.facts))).encode())
    assert digest.hexdigest()[:16] == "3fd58fc27116d439"


def test_the_task_needs_reasoning(scenes):
    assert np.mean([scene.ends_hidden for scene in scenes]) >= 0.4
    assert np.mean([scene.last_seen == scene.label for scene in scenes]) < 0.6
    assert np.bincount([scene.label for scene in scenes]).max() < 0.07 * len(scenes)
    hidden = [scene for scene in scenes if scene.ends_hidden]
    for cone in CONES:
        assert np.mean([scene.cells[-1, cone] == scene.label for scene in hidden]) < 0.65


def test_every_kind_of_event_occurs(scenes):
    def share(event):
        return np.mean([any(event(scene, turn) for turn in range(TURNS)) for scene in scenes])

    def moves(scene, turn):
        return scene.cells[turn, SNITCH] != scene.cells[turn + 1, SNITCH]

    def cover(scene, turn):
        return scene.inside[turn, SNITCH]

    assert share(lambda s, t: s.lifted[t, SNITCH]) > 0.2
    assert share(lambda s, t: moves(s, t) and cover(s, t) >= 0) > 0.4
    assert share(lambda s, t: cover(s, t) >= 0 and cover(s, t + 1) < 0) > 0.1
    assert share(lambda s, t: moves(s, t) and min(cover(s, t), s.inside[t, cover(s, t)]) >= 0) > 0.1


def test_objects_share_a_cell_only_inside_a_larger_cone(scenes):
    for scene in scenes:
        for cells, inside in zip(scene.cells, scene.inside, strict=True):
            assert len(set(cells[inside < 0])) == (inside < 0).sum()
            for thing in np.flatnonzero(inside >= 0):
                assert inside[thing] in CONES and inside[thing] > thing
                assert cells[inside[thing]] == cells[thing]


def test_the_label_follows_from_what_is_in_sight(scenes):
    """An observer who keeps a stack for each cell sees only the uncovered objects."""
    for scene in scenes:
        stacks = {cell: [thing] for thing, cell in enumerate(scene.cells[0])}
        for turn in range(TURNS):
            moved = []
            for cell, stack in list(stacks.items()):
                top = stack[-1]
                if (goal := scene.cells[turn + 1, top]) != cell:
                    carried = [stack.pop()] if scene.lifted[turn, top] else stacks.pop(cell)
                    moved.append((goal, carried))
            for goal, carried in moved:
                stacks[goal] = stacks.get(goal, []) + carried
            stacks = {cell: stack for cell, stack in stacks.items() if stack}
        assert sum(map(len, stacks.values())) == OBJECTS
        assert SNITCH in stacks[scene.label]
        assert scene.ends_hidden == (len(stacks[scene.label]) > 1)


@pytest.mark.parametrize(("frames", "size"), [(64, 24), (12, 50)])
def test_the_picture_shows_the_snitch_just_when_and_where_it_is_uncovered(scenes, frames, size):
    for scene in scenes[:25]:
        cells = gold_cells(draw_scene(scene, frames, size))
        assert cells[0] == scene.cells[0, SNITCH]
        assert cells[-1] == (None if scene.ends_hidden else scene.label)
