"""A paper's model in int8, which becomes the default if the held-out score holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch import Tensor

from vidspan.engines.backend import can_compile, is_costly
from vidspan.engines.devices import to_clip
from vidspan.engines.int8 import measure_ranges
from vidspan.models.base import VideoNet
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.training.adapting import INT8
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.data.task import Task
from vidspan.training.loop.budget import Budget
from vidspan.training.loop.validation import Validator
from vidspan.training.scores import Scored, examples

SECONDS = 10.0
"""About what the trial takes."""

_LEAST_BUDGET_SECONDS = 180
_CALIBRATION_SECTIONS = 16
_CALIBRATION_FRAMES = 32
_GRACE_SECONDS, _SAVING_SECONDS = 5.0, 3.0
_LEAST_SECTIONS, _MOST_SECTIONS, _GROUP = 16, 400, 4
# The score of a few videos moves in large steps, so the loss must hold too.
_MOST_SCORE_LOST, _MOST_LOSS_GAINED = 0.005, 0.03

Trial = Callable[[Sequence[Scored]], list[tuple[Scored, Scored]]]
"""Scores some sections again. Each pair has the exact scores, then int8's."""


def is_tried(
    asked: bool | None, budget: Budget, net: VideoNet, spec: ModelSpec, encodes: bool
) -> bool:
    wanted = budget.total >= _LEAST_BUDGET_SECONDS if asked is None else asked
    return wanted and (encodes or is_costly(net, spec.view)) and can_compile(INT8.device)


def round_network(
    net: VideoNet,
    spec: ModelSpec,
    sections: Sequence[Section],
    frames: Frames,
    validator: Validator,
    budget: Budget,
) -> Trial:
    """Stores each layer's input range on some of these sections in `net`."""

    def clips() -> Iterator[Tensor]:
        # Most of the time is kept for the trial.
        end = budget.after(budget.sync(), 0.4)
        for number, section in enumerate(sections[:_CALIBRATION_SECTIONS]):
            if number >= 4 and budget.sync() > end:
                return
            places = spec.sampler.test_indices(section.frames)[0]
            if spec.sampler.kind == "consecutive" or not net.whole_video:
                places = places[max(len(places) - _CALIBRATION_FRAMES, 0) // 2 :][
                    :_CALIBRATION_FRAMES
                ]
            if (read := frames.read(section, spec.view, places)) is not None:
                yield to_clip(read[None], spec).to(net.fc.weight.device)

    net.int8_ranges = measure_ranges(net, clips())
    engine = INT8.engine(net.cpu().eval(), spec)

    def trial(exact: Sequence[Scored]) -> list[tuple[Scored, Scored]]:
        known = {each.section: each for each in exact}
        return [(known[each.section], each) for each in validator.score(engine, [*known])]

    return trial


def try_int8(
    trial: Trial, scored: Sequence[Scored], task: Task, budget: Budget
) -> dict[str, Any] | None:
    """What the trial found on the front of `scored`. None if there was none."""
    found: list[tuple[Scored, Scored]] = []
    now = budget.sync()
    for first in range(0, min(len(scored), _MOST_SECTIONS), _GROUP):
        found += trial(scored[first : first + _GROUP])
        began, now = now, budget.sync()
        spare = _GRACE_SECONDS if len(found) < _LEAST_SECTIONS else -_SAVING_SECONDS
        if now + (now - began) > budget.total + spare:
            break
    if not found:
        return None
    sides = [examples(side, task) for side in zip(*found, strict=True)]
    scores = [task.score(*side) for side in sides]
    losses = [task.losses(*side).mean().item() for side in sides]
    held = (
        len(found) >= _LEAST_SECTIONS
        and scores[1] >= scores[0] - _MOST_SCORE_LOST
        and losses[1] <= losses[0] + _MOST_LOSS_GAINED * max(losses[0], 0.3)
    )
    verdict = "so it is the default on a CPU" if held else "which does not make it the default"
    say(
        f"On {len(found)} validation clips, int8 scores {scores[1]:.3f} against {scores[0]:.3f}, "
        f"with a loss of {losses[1]:.3f} against {losses[0]:.3f}, {verdict}."
    )
    return {"held": held, "clips": len(found), "scores": scores, "losses": losses}
