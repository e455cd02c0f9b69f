"""Snitch localisation as data sets, drawn from above: two stand-ins for CATER."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from vidspan.experiments.generated.example import Example
from vidspan.experiments.generated.shell_scene import guesses, make_shell_scene
from vidspan.experiments.generated.snitch_scene import CONES, GRID, SNITCH, Scene, make_scene

_COLOURS = np.array(
    [(255, 215, 0), (170, 170, 170), (240, 40, 40), (30, 200, 90), (60, 90, 255)], np.float32
)
_RADII = (0.38, 0.28, 0.44, 0.47, 0.5)  # In cells. Of the cube, half a side.
_FLOOR = (36, 44)
_LIFTED_GROWTH = 0.3


def snitch(*, frames: int, size: int, train: int, test: int, seed: int) -> list[Example]:
    """The facts are `ending` (`visible` or `hidden`) and `last_seen`, a cell."""
    return _examples(lambda rng: (make_scene(rng), {}), frames, size, train, test, seed)


def shell_game(*, frames: int, size: int, train: int, test: int, seed: int) -> list[Example]:
    """It adds the facts `hidden_turns`, and the cell that each rule of `guesses` names."""

    def play(rng: np.random.Generator) -> tuple[Scene, dict[str, int]]:
        scene = make_shell_scene(rng)
        return scene, {"hidden_turns": scene.hidden_turns, **guesses(scene, rng)}

    return _examples(play, frames, size, train, test, seed)


def _examples(
    play: Callable[[np.random.Generator], tuple[Scene, dict[str, int]]],
    frames: int,
    size: int,
    train: int,
    test: int,
    seed: int,
) -> list[Example]:
    examples = []
    for part, (split, count) in enumerate((("train", train), ("test", test)), 1):
        for number in range(count):
            scene, more = play(np.random.default_rng([seed, part, number]))
            facts = {
                "ending": "hidden" if scene.ends_hidden else "visible",
                "last_seen": str(scene.last_seen),
                **{name: str(value) for name, value in more.items()},
            }
            draw = partial(draw_scene, scene, frames, size)
            examples.append(Example(split, number, str(scene.label), draw, facts=facts))
    return examples


def draw_scene(scene: Scene, frames: int, size: int) -> np.ndarray:
    """(frames, size, size, 3) uint8."""
    cell = size / GRID
    reach = math.ceil(max(_RADII) * (1 + _LIFTED_GROWTH) * cell + 1)
    squares = ((np.arange(-reach, size + reach) + 0.5) // cell).astype(int)
    floor = np.array(_FLOOR, np.uint8)[(squares[:, None] + squares) % 2]
    video = np.tile(floor[None, :, :, None], (frames, 1, 1, 3))

    places, heights, visible = scene.track(frames)
    for in_air in False, True:
        for thing, look in enumerate(scene.looks):
            shown = np.flatnonzero(visible[:, thing] & ((heights[:, thing] > 0) == in_air))
            centres = places[shown, thing, :, None] * cell
            pixels = centres.astype(int) + np.arange(-reach, reach + 1)
            offsets = np.abs(pixels + 0.5 - centres).astype(np.float32)
            down, across = offsets[:, 0, :, None], offsets[:, 1, None]
            round_shape = look == SNITCH or look in CONES
            distance = np.hypot(down, across) if round_shape else np.maximum(down, across)
            radius = _RADII[look] * cell * (1 + _LIFTED_GROWTH * heights[shown, thing, None, None])
            cover = (radius - distance + 0.5).clip(0, 1)[..., None]
            colour = _COLOURS[look]
            if look in CONES:
                tip = (1 - 2 * distance / radius).clip(0, 1)[..., None]
                colour = colour + tip * (255 - colour)
            pixels += reach
            patch = shown[:, None, None], pixels[:, 0, :, None], pixels[:, 1, None]
            video[patch] = np.rint(video[patch] * (1 - cover) + colour * cover)
    return np.ascontiguousarray(video[:, reach:-reach, reach:-reach])
