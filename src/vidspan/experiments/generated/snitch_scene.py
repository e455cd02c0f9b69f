"""A small stand-in for CATER's snitch localisation: who moves where, and what covers what.

Seen from above, objects stand on a 6×6 grid. In each of a video's turns some of them slide, and
some are picked up and placed. A cone that is placed on something smaller contains it, be that
another cone with contents of its own. A cone that slides takes its contents along, and one that
is picked up leaves them behind. The label is the cell of the snitch at the end.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

GRID = 6
TURNS = 6
SNITCH = 0
CONES = (2, 3, 4)
"""From small to large. A cone can contain any object with a lower number; object 1 is a cube."""
OBJECTS = 5

_CONTAIN_SNITCH, _CONTAIN_OTHER = 0.22, 0.1
_MOVE_SNITCH, _MOVE_OTHER = 0.9, 0.5
_LIFT = 0.2
_CLEARANCE = 0.8  # In cells, between objects that slide past each other.
CENTRES = np.stack(np.divmod(np.arange(GRID**2), GRID), 1) + 0.5
_ALONG = np.linspace(0, 1, 12)[:, None]


@dataclass(frozen=True)
class Scene:
    """Cells are numbered `row * 6 + column`, as CATER's labels are."""

    cells: np.ndarray
    """(turns + 1, objects): where each object is before each turn, and after the last."""
    inside: np.ndarray
    """(turns + 1, objects): the cone that directly contains each object then, or -1."""
    lifted: np.ndarray
    """(turns, objects): whether the object is picked up and placed in that turn."""
    looks: tuple[int, ...] = tuple(range(OBJECTS))
    """Which of the five shapes each object has."""
    moving_share: float = 0.6
    """Of a turn. The rest of it is still."""

    @property
    def label(self) -> int:
        return int(self.cells[-1, SNITCH])

    @property
    def ends_hidden(self) -> bool:
        return bool(self.inside[-1, SNITCH] >= 0)

    @property
    def last_seen(self) -> int:
        """The snitch's cell when it was last in sight. It is never covered while it moves."""
        return int(self.cells[self.inside[:, SNITCH] < 0, SNITCH][-1])

    @property
    def hidden_turns(self) -> int:
        """How many of the last turns end with the snitch covered."""
        return int(np.argmax(self.inside[::-1, SNITCH] < 0))

    def track(self, frames: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each frame and object: (row, column) in cells, height from 0 to 1, and visibility."""
        time = np.arange(frames) * len(self.lifted) / frames
        turn = time.astype(int)
        done = np.minimum((time - turn) / self.moving_share, 1)[:, None]
        done[-1] = 1
        start, end = CENTRES[self.cells[turn]], CENTRES[self.cells[turn + 1]]
        heights = self.lifted[turn] * 4 * done * (1 - done)
        before, after = self.inside[turn] >= 0, self.inside[turn + 1] >= 0
        hidden = (before | (done == 1)) & (after | (done == 0))
        return start + done[..., None] * (end - start), heights, ~hidden


def make_scene(rng: np.random.Generator) -> Scene:
    cells = [rng.choice(GRID**2, OBJECTS, replace=False)]
    inside, lifted = [np.full(OBJECTS, -1)], []
    for _ in range(TURNS):
        turn = _Turn(cells[-1], inside[-1], rng)
        turn.play()
        cells.append(turn.end)
        inside.append(turn.inside)
        lifted.append(turn.lifted)
    return Scene(np.stack(cells), np.stack(inside), np.stack(lifted))


class _Turn:
    def __init__(self, cells: np.ndarray, inside: np.ndarray, rng: np.random.Generator) -> None:
        self.start, self.end, self.inside, self.rng = cells, cells.copy(), inside.copy(), rng
        self.lifted = np.zeros(OBJECTS, bool)
        self.idle = [int(thing) for thing in rng.permutation(OBJECTS) if inside[thing] < 0]
        """The uncovered objects that have no part in this turn yet."""

    def play(self) -> None:
        for cone in [thing for thing in self.idle if thing in CONES]:
            if cone in self.idle and cone not in self.inside:
                self._try_to_contain(cone)
        for thing in self.idle:
            if self.rng.random() < (_MOVE_SNITCH if self._has_snitch(thing) else _MOVE_OTHER):
                self._move(thing)

    def _has_snitch(self, thing: int) -> bool:
        return bool(self.start[thing] == self.start[SNITCH])

    def _try_to_contain(self, cone: int) -> None:
        for target in [thing for thing in self.idle if thing < cone]:
            if self.rng.random() < (
                _CONTAIN_SNITCH if self._has_snitch(target) else _CONTAIN_OTHER
            ):
                self.end[cone], self.inside[target] = self.start[target], cone
                self.lifted[cone] = True
                self.idle.remove(cone)
                self.idle.remove(target)
                return

    def _move(self, thing: int) -> None:
        taken = {*self.start.tolist(), *self.end.tolist()}
        free = [cell for cell in self.rng.permutation(GRID**2).tolist() if cell not in taken]
        stack = self.start == self.start[thing]
        if self.rng.random() < _LIFT:
            self.end[thing], self.lifted[thing] = free[0], True
            self.inside[self.inside == thing] = -1
            return
        others = ~stack & ~self.lifted
        if clear := clear_slides(self.start[thing], free, self.start[others], self.end[others]):
            self.end[stack] = clear[0]


def clear_slides(cell: int, goals: list[int], starts: np.ndarray, ends: np.ndarray) -> list[int]:
    """The goals to which an object can slide from `cell`, while the others make their moves."""
    blocked = _collisions(int(cell))[:, starts, ends][goals].any(1)
    return np.array(goals, int)[~blocked].tolist()


@cache
def _collisions(cell: int) -> np.ndarray:
    """(goals, starts, ends): whether a slide from `cell` comes too near to another slide."""
    cells = np.arange(GRID**2)
    slide = _path(np.full(len(cells), cell), cells)
    others = _path(cells.repeat(len(cells)), np.tile(cells, len(cells)))
    gaps = np.linalg.norm(slide[:, :, None] - others[:, None], axis=3)
    return (gaps <= _CLEARANCE).any(0).reshape(len(cells), len(cells), len(cells))


def _path(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """(steps, objects, 2) positions between cells."""
    return CENTRES[start] + _ALONG[..., None] * (CENTRES[end] - CENTRES[start])
