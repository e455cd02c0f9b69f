"""A paper's model in int8, which becomes the default if the held-out loss holds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from torch import Tensor

from vidspan.engines.backend import can_compile, is_costly
from vidspan.engines.devices import to_clip
from vidspan.engines.int8 import measure_ranges
from vidspan.errors import VidspanError
from vidspan.models.base import VideoNet
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.training.adapting import INT8
from vidspan.training.job import Job
from vidspan.training.loop.budget import Budget
from vidspan.training.loop.validation import Validator
from vidspan.training.scores import examples

SECONDS = 10.0
"""About what the trial takes."""

_LEAST_BUDGET_SECONDS = 180
_SECTIONS, _CALIBRATION_FRAMES = 16, 32
_MOST_LOSS_GAINED = 0.03


def is_wanted(asked: bool | None, budget: Budget) -> bool:
    wanted = budget.total >= _LEAST_BUDGET_SECONDS if asked is None else asked
    return wanted and can_compile(INT8.device)


def is_tried(asked: bool | None, budget: Budget, net: VideoNet, spec: ModelSpec) -> bool:
    return is_wanted(asked, budget) and is_costly(net, spec.view)


def with_int8(
    net: VideoNet, spec: ModelSpec, job: Job, validator: Validator, budget: Budget
) -> ModelSpec:
    """Stores each layer's input range in `net`, and tries that on some held-out sections."""
    folds, last = job.folds, [job.folds.count - 1]

    def clips() -> Iterator[Tensor]:
        # Most of the time is kept for the trial.
        end = budget.after(budget.sync(), 0.4)
        for number, section in enumerate(folds.training(last)[:_SECTIONS]):
            if number >= 4 and budget.sync() > end:
                return
            places = spec.sampler.test_indices(section.frames)[0]
            if spec.sampler.kind == "consecutive" or not net.whole_video:
                places = places[max(len(places) - _CALIBRATION_FRAMES, 0) // 2 :]
                places = places[:_CALIBRATION_FRAMES]
            if (read := job.frames.read(section, spec.view, places)) is not None:
                yield to_clip(read[None], spec)

    net.int8_ranges, held = measure_ranges(net, clips()), folds.held(last)[:_SECTIONS]
    try:
        sides = [validator.score(each, held) for each in (net, INT8.engine(net, spec))]
    except VidspanError as error:
        say(f"int8 is left out. {error.__cause__ or error}")
        return spec
    found = [examples(side, folds.task) for side in sides]
    exact, rounded = (folds.task.losses(*each).mean().item() for each in found)
    holds = len(held) == _SECTIONS and rounded <= exact + _MOST_LOSS_GAINED * max(exact, 0.3)
    verdict = "so it is the default on a CPU" if holds else "which does not make it the default"
    say(
        f"On {len(held)} validation clips, int8 has a loss of {rounded:.3f} against "
        f"{exact:.3f}, {verdict}."
    )
    scores = [folds.task.score(*each) for each in found]
    trial = {"held": holds, "clips": len(held), "scores": scores, "losses": [exact, rounded]}
    return replace(spec, int8=holds, training=replace(spec.training, int8=trial))
