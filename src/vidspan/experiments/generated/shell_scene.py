"""The shell game: snitch localisation in which only following the cones is sure to succeed.

It has the physics of `snitch_scene`, with five small cones that look alike and two large ones. A
small cone covers the snitch, and a large one covers a small one. Three rules keep it fair:

- The cones that move are drawn at random, whatever they hold.
- One small cone and one large one move in a turn, and each turn ends in a pause. One picture from
  each pause is therefore enough to follow everything.
- A snitch that is covered stays hidden for half of the video or more, and ends in another cell.
"""

from __future__ import annotations

import numpy as np

from vidspan.experiments.generated.snitch_scene import (
    CENTRES,
    CONES,
    GRID,
    SNITCH,
    Scene,
    clear_slides,
)

TURNS = 8
# The first pause shows the snitch, since a sampler may take no earlier frame.
HIDDEN_TURNS = range(TURNS // 2, TURNS)
SMALL, LARGE = CONES[0], CONES[-1]
LOOKS = (SNITCH, *[SMALL] * 5, *[LARGE] * 2)

_HIDE, _NEST, _UNNEST = 0.8, 0.7, 0.2  # For a video, an empty large cone and a full one.
_DISTANCES = np.linalg.norm(CENTRES[:, None] - CENTRES, axis=2)
_IN_REACH = (_DISTANCES > 1.5) & (_DISTANCES < 2.5)  # Two cells on, and at most one aside.


def make_shell_scene(rng: np.random.Generator) -> Scene:
    hidden = int(rng.choice(HIDDEN_TURNS)) if rng.random() < _HIDE else 0
    while True:
        scene = _play(rng, TURNS - hidden)
        if not hidden or scene.label != scene.last_seen:
            return scene


def guesses(scene: Scene, rng: np.random.Generator) -> dict[str, int]:
    """The cells that rules name without following a cone. Each takes a snitch that shows."""
    outer = scene.inside[-1] < 0 if scene.ends_hidden else np.equal(LOOKS, SNITCH)
    things, end = rng.permutation(np.flatnonzero(outer)), scene.cells[-1]
    moved = np.diff(scene.cells, axis=0) != 0
    since = moved[TURNS - scene.hidden_turns + 1 :].any(0)
    preferred = {
        "random_cone": np.zeros(len(LOOKS)),
        "nearest_cone": -_DISTANCES[scene.last_seen, end],
        "moved_cone": since,
        "latest_cone": moved[-1] & np.equal(LOOKS, SMALL),
        "one_slide": 2 * since + _IN_REACH[scene.last_seen, end],
    }
    return {rule: int(end[things[merit[things].argmax()]]) for rule, merit in preferred.items()}


def _play(rng: np.random.Generator, covering_turn: int) -> Scene:
    cells = [rng.choice(GRID**2, len(LOOKS), replace=False)]
    inside, lifted = [np.full(len(LOOKS), -1)], []
    for number in range(TURNS):
        turn = _Turn(cells[-1], inside[-1], rng)
        if number == covering_turn:
            turn.cover(turn.take(SMALL), SNITCH)
        else:
            turn.slide(turn.take(SMALL))
        turn.move_large()
        cells.append(turn.end)
        inside.append(turn.inside)
        lifted.append(turn.lifted)
    return Scene(np.stack(cells), np.stack(inside), np.stack(lifted), LOOKS, moving_share=0.5)


class _Turn:
    def __init__(self, cells: np.ndarray, inside: np.ndarray, rng: np.random.Generator) -> None:
        self.start, self.end, self.inside, self.rng = cells, cells.copy(), inside.copy(), rng
        self.lifted = np.zeros(len(LOOKS), bool)
        self.idle: list[int] = rng.permutation(np.flatnonzero(inside < 0)).tolist()
        """The uncovered objects that have no part in this turn yet."""

    def take(self, look: int) -> int:
        thing = next(thing for thing in self.idle if LOOKS[thing] == look)
        self.idle.remove(thing)
        return thing

    def cover(self, cone: int, thing: int) -> None:
        self._lift(cone, self.start[thing])
        self.inside[thing] = cone

    def slide(self, cone: int) -> None:
        """It stays if every way is blocked."""
        stack, goals = self.start == self.start[cone], self._goals(cone)
        others = ~stack & ~self.lifted
        if clear := clear_slides(self.start[cone], goals, self.start[others], self.end[others]):
            self.end[stack] = clear[0]

    def move_large(self) -> None:
        cone, chance = self.take(LARGE), self.rng.random()
        full = cone in self.inside
        if not full and chance < _NEST:
            self.cover(cone, self.take(SMALL))
        elif full and chance < _UNNEST and (goals := self._goals(cone)):
            self._lift(cone, goals[0])
        else:
            self.slide(cone)

    def _goals(self, cone: int) -> list[int]:
        free = _IN_REACH[self.start[cone]].copy()
        free[self.start] = free[self.end] = False
        return self.rng.permutation(np.flatnonzero(free)).tolist()

    def _lift(self, cone: int, goal: int) -> None:
        """What it held stays behind."""
        self.end[cone], self.lifted[cone] = goal, True
        self.inside[self.inside == cone] = -1
