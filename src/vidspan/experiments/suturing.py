"""Both papers' claims on real work: the steps of suturing, at each span and in a new order."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from vidspan.errors import InputError
from vidspan.experiments.figures import span_curve
from vidspan.experiments.report import Reproduction, Table, over_seeds, write_report
from vidspan.experiments.runs import Request, Runs, identity_of
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers import read_labels
from vidspan.training.crossval import crossval

_SPANS, _HEADLINE = ("1s", "3s", "10s", "25s", "60s", "video"), ("1s", "25s")
# Heads alone, so that every row reads the features which the first one stored.
_RECIPE = {"paths": "flow", "zoom": "off", "time": 300}
_NOTES = (
    "Neither paper uses these videos. Each group is held out in turn, whatever its split.",
    "TFCNet expects a longer span to score higher as recorded. Video BagNet expects it to lose "
    "more when the held-out steps are reordered. With the order any, training reorders steps too.",
)


def run(request: Request) -> Reproduction:
    assert request.data is not None
    if request.scale == "full" or "order" in request.overrides:
        raise InputError("suturing has one size and sets the order itself.")
    runs, videos, rows = Runs(request), read_labels(request.data / "labels.csv"), []
    for order, span in product(("usual", "any"), _HEADLINE if request.scale == "quick" else _SPANS):
        recipe = request.recipe(**_RECIPE, span=span, order=order)
        scores = [_held_out(runs, videos, recipe | {"seed": seed}) for seed in request.seeds]
        rows.append({"order": order, "span": span} | over_seeds(scores))
    table = Table("results", "Held-out frame accuracy and edit score, by span", rows)
    return write_report(runs, [table], notes=_NOTES, figures={"results": span_curve(rows)})


def _held_out(
    runs: Runs, videos: Sequence[LabelledVideo], recipe: dict[str, Any]
) -> dict[str, Any]:
    def work(folder: Path) -> dict[str, Any]:
        done = crossval(videos, folder, all=True, resume=True, device=runs.request.device, **recipe)
        if not (done.steps and done.reordered):
            raise InputError("labels.csv must hold steps, which never overlap and leave no gaps.")
        reordered = done.reordered["reordered"]
        return {"accuracy": done.steps.accuracy, "edit": done.steps.edit, "reordered": reordered}

    name = "{span}-{order}-seed{seed}".format(**recipe)
    return runs.once(name, {"data": identity_of(videos), "training": recipe}, work)
