"""Snitch localisation as a data set: a stand-in for CATER."""

from __future__ import annotations

from functools import partial

import numpy as np

from vidspan.data.generated.example import Example
from vidspan.data.generated.snitch_picture import draw_scene
from vidspan.data.generated.snitch_scene import make_scene


def snitch(*, frames: int, size: int, train: int, test: int, seed: int) -> list[Example]:
    """The facts are `ending` (`visible` or `hidden`) and `last_seen`, a cell."""
    examples = []
    for part, (split, count) in enumerate((("train", train), ("test", test)), 1):
        for number in range(count):
            scene = make_scene(np.random.default_rng([seed, part, number]))
            facts = {
                "ending": "hidden" if scene.ends_hidden else "visible",
                "last_seen": str(scene.last_seen),
            }
            draw = partial(draw_scene, scene, frames, size)
            examples.append(Example(split, number, str(scene.label), draw, facts=facts))
    return examples
