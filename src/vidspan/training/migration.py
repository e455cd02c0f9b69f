"""Reading a checkpoint of format 1."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from vidspan.models.table import USUAL_ENCODER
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
