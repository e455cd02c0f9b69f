"""The shell game: snitch localisation in which only following the cones finds the snitch.

It has the physics of `snitch_scene`, with five small cones that look alike and two large ones. A
small cone covers the snitch, and a large one covers a small one. Three rules keep it fair:

- What a cone does never depends on what it holds, so nothing marks the one with the snitch.
- Each turn ends in a pause, and an object always ends nearer to its own start than to that of any
  look-alike that moved. One picture from each pause is therefore enough to follow everything.
- A snitch that ends hidden has been carried since it was last seen.
"""

from __future__ import annotations

import numpy as np

from vidspan.data.generated.snitch_scene import CENTRES, CONES, GRID, SNITCH, Scene, clear_slides

TURNS = 8
SMALL, LARGE = CONES[0], CONES[-1]
LOOKS = (SNITCH, *[SMALL] * 5, *[LARGE] * 2)

_COVERS = {SMALL: SNITCH, LARGE: SMALL}
_COVER = {SMALL: 0.6, LARGE: 0.4}  # The chance that a cone covers something within its reach.
_LIFT = {SNITCH: 0.1, SMALL: 0.1, LARGE: 0.2}
_DISTANCES = np.linalg.norm(CENTRES[:, None] - CENTRES, axis=2)
_IN_REACH = (_DISTANCES > 1) & (_DISTANCES < 3)


def make_shell_scene(rng: np.random.Generator) -> Scene:
    while True:
        scene = _play(rng)
        if not scene.ends_hidden or np.ptp(scene.cells[-scene.hidden_turns :, SNITCH]):
            return scene


def _play(rng: np.random.Generator) -> Scene:
    cells = [rng.choice(GRID**2, len(LOOKS), replace=False)]
    inside, lifted = [np.full(len(LOOKS), -1)], []
    for number in range(TURNS):
        turn = _Turn(cells[-1], inside[-1], rng)
        for thing in rng.permutation(np.flatnonzero(inside[-1] < 0)).tolist():
            # The first pause shows the snitch, since a sampler may take no earlier frame.
            turn.play(thing, may_cover=number > 0)
        cells.append(turn.end)
        inside.append(turn.inside)
        lifted.append(turn.lifted)
    return Scene(np.stack(cells), np.stack(inside), np.stack(lifted), LOOKS, moving_share=0.5)


def random_cone(scene: Scene, rng: np.random.Generator) -> int:
    """A guess from the last frame: the snitch if it shows, or else any cone."""
    return int(rng.choice(_candidates(scene)))


def nearest_cone(scene: Scene, rng: np.random.Generator) -> int:
    """The same, with the cone that ends nearest to where the snitch was last seen."""
    cells = rng.permutation(_candidates(scene))
    return int(cells[_DISTANCES[scene.last_seen, cells].argmin()])


def _candidates(scene: Scene) -> np.ndarray:
    return scene.cells[-1, scene.inside[-1] < 0] if scene.ends_hidden else np.array([scene.label])


class _Turn:
    def __init__(self, cells: np.ndarray, inside: np.ndarray, rng: np.random.Generator) -> None:
        self.start, self.end, self.inside, self.rng = cells, cells.copy(), inside.copy(), rng
        self.lifted = np.zeros(len(LOOKS), bool)
        self.idle = inside < 0
        """Whether each object is uncovered and has no part in this turn yet."""

    def play(self, thing: int, *, may_cover: bool) -> None:
        if not self.idle[thing]:
            return
        look, goals = LOOKS[thing], self._goals(thing)
        if may_cover and look in _COVERS and self.rng.random() < _COVER[look]:
            fitting = self.idle & np.equal(LOOKS, _COVERS[look]) & goals[self.start]
            if fitting.any():
                target = self.rng.choice(np.flatnonzero(fitting))
                self._lift(thing, self.start[target])
                self.inside[target], self.idle[target] = thing, False
                return
        goals[self.start] = goals[self.end] = False
        free = self.rng.permutation(np.flatnonzero(goals)).tolist()
        if free and self.rng.random() < _LIFT[look]:
            self._lift(thing, free[0])
            return
        stack = self.start == self.start[thing]
        others = ~stack & ~self.lifted
        if clear := clear_slides(self.start[thing], free, self.start[others], self.end[others]):
            self.end[stack], self.idle[thing] = clear[0], False

    def _goals(self, thing: int) -> np.ndarray:
        """(cells,): where it could end with no doubt about which object went where."""
        moved = (self.start != self.end) & (self.inside < 0) & np.equal(LOOKS, LOOKS[thing])
        own = _DISTANCES[self.start[thing]]
        starts, ends = self.start[moved], self.end[moved]
        if (own[ends] <= _DISTANCES[starts, ends]).any():
            return np.zeros(GRID**2, bool)
        return _IN_REACH[self.start[thing]] & (own < _DISTANCES[starts]).all(0)

    def _lift(self, thing: int, goal: int) -> None:
        """What it held stays behind."""
        self.end[thing], self.lifted[thing], self.idle[thing] = goal, True, False
        self.inside[self.inside == thing] = -1
