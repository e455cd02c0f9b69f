"""Reading a checkpoint of format 1."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from vidspan.models.table import USUAL_ENCODER
from vidspan.training.data.folds import Folds
from vidspan.training.data.sections import Section
from vidspan.training.loop.checkpoint import Checkpoint
from vidspan.training.paths.features import Features
from vidspan.training.plan import recipe_of, sampler_of
from vidspan.video.view import legacy_unless_stated

_NEW_SPLIT = (
    "The run was begun by a vidspan that did not record which videos it held out, so they are "
    "chosen again. It may have learnt from some of them, which makes the score too high."
)


def migrated(run: dict[str, Any]) -> dict[str, Any]:
    """`run.json` in the present format. Each fold was a round, and the last gave the model."""
    if run["format_version"] > 1:
        return run
    plan, folds = run["plan"], run["folds"] or 1
    used = {name: value for name, value in plan["settings"].items() if value is not None}
    # A run that resumes must go on seeing the pixels that it began with.
    views = {name: legacy_unless_stated(plan[name]) for name in plan if name.endswith("view")}
    encoder = views.pop("encoder_view")
    plan = views | {
        "model": used["model"],
        "recipe": asdict(recipe_of(used)),
        "sampler": asdict(sampler_of(used)),
        "video_seconds": plan["video_seconds"],
        "frozen": {USUAL_ENCODER: encoder} if encoder else {},
    }
    return {
        "settings": run["settings"] | {"folds": folds},
        "command": "sweep" if run["sweep"] else "train",
        "plan": plan,
        "rounds": [[number] for number in range(folds)],
        "warnings": [_NEW_SPLIT],
    }


def released_stills(
    checkpoint: Checkpoint, used: Sequence[tuple[int, int]], folds: Folds
) -> dict[Section, Features] | None:
    """The encoder's features from the `probe` stages, or None if there are none.

    A stage numbers the sections through those of its round's two sides that are `used`.
    """
    stages = [(number, checkpoint.stages(number)) for number in range(len(used))]
    if not (stages := [each for each in stages if each[1].has("probe")]):
        return None
    sections = {(each.video.key, each.start): each for each in folds.sections}
    found: dict[Section, dict[int, Tensor]] = defaultdict(dict)
    for number, stage in stages:
        own = [*folds.training([number])[: used[number][0]], *folds.held([number])]

        def restore(saved: dict[str, Tensor], _: object, own: list[Section] = own) -> None:
            rows = (saved[name] for name in ("pieces", "places", "features") if saved)
            for index, place, vector in zip(*rows, strict=True):
                section = sections[own[index].video.key, own[index].start]
                found[section][section.start + int(place)] = vector

        stage.read("probe", restore)
    frames = {each: sorted(found[each]) for each in folds.sections if each in found}
    return {
        each: Features(torch.tensor(own).numpy(), torch.stack([found[each][n] for n in own], 1))
        for each, own in frames.items()
    }
