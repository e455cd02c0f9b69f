"""int8: calibrated on training videos, and made the default if the held-out score holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from vidspan.engines.backend import Backend, can_compile, is_costly
from vidspan.engines.devices import to_clip
from vidspan.engines.int8 import measure_ranges
from vidspan.models.base import VideoNet
from vidspan.models.small.encoder import Encoder
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.data.task import Task
from vidspan.training.loop.budget import Budget
from vidspan.training.loop.validation import Validator
from vidspan.training.paths.features import KeyReader
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.weighting import nearest
from vidspan.training.scores import Scored, examples, pooled_again

SECONDS = 10.0
"""About what the trial takes."""

_INT8 = Backend(torch.device("cpu"), "int8", compiled=True)
_LEAST_BUDGET_SECONDS = 180
_CALIBRATION_SECTIONS = 16
_CALIBRATION_FRAMES = 32
_GRACE_SECONDS = 5.0
_LEAST_SECTIONS, _MOST_SECTIONS, _GROUP = 16, 400, 8
# The score of a few videos moves in large steps, so the loss must hold too.
_MOST_SCORE_LOST, _MOST_LOSS_GAINED = 0.005, 0.03

Rounded = Callable[[Sequence[Scored]], list[Scored]]
"""Scores some sections again, in int8."""


def is_tried(
    asked: bool | None, budget: Budget, net: VideoNet, spec: ModelSpec, encodes: bool
) -> bool:
    wanted = budget.total >= _LEAST_BUDGET_SECONDS if asked is None else asked
    return wanted and (encodes or is_costly(net, spec.view)) and can_compile(_INT8.device)


def round_network(
    net: VideoNet,
    spec: ModelSpec,
    sections: Sequence[Section],
    frames: Frames,
    validator: Validator,
    budget: Budget,
) -> Rounded:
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
    engine = _INT8.engine(net.cpu().eval(), spec)
    return lambda exact: validator.score(engine, [each.section for each in exact])


def round_encoder(net: VideoNet, frozen: Frozen, frames: Frames) -> Rounded:
    """As `round_network`. What int8 does to the encoder's scores is added to the exact ones."""
    encoder, reader, looked = net.costly_path, frozen.reader, frozen.looked
    assert isinstance(encoder, Encoder) and isinstance(reader, KeyReader)
    middles = ((each, own.frames[[len(own.frames) // 2]]) for each, own in looked.items())
    runs = (
        reader.runs(*each) for each, _ in zip(middles, range(_CALIBRATION_SECTIONS), strict=False)
    )
    clips = (to_clip(each, reader.spec) for each in runs if each is not None)
    net.int8_ranges = measure_ranges(encoder.cpu(), clips)
    encode = _INT8.encoder(encoder, reader.spec, net.int8_ranges)
    in_int8 = KeyReader(lambda: encode, encoder.runs, reader.spec, frames)
    weight = net.fc.weight.detach()[:, -encoder.columns :]

    def rounded(exact: Sequence[Scored]) -> list[Scored]:
        found, wanted = [], [(each.section, looked[each.section].frames) for each in exact]
        for each, new in zip(exact, in_int8.read_at(wanted), strict=True):
            if new is not None:
                error = new.vectors - looked[each.section].vectors
                change = (weight @ encoder.mix(error[None])[0]).T
                seconds = each.section.seconds(new.frames - each.section.start)
                found.append(
                    replace(each, windows=each.windows + change[nearest(seconds, each.seconds)])
                )
        return pooled_again(found, net.pooling)

    return rounded


def try_int8(
    rounded: Rounded, scored: Sequence[Scored], task: Task, budget: Budget
) -> dict[str, Any] | None:
    """What the trial found on the front of `scored`. None if there was none."""
    found: list[Scored] = []
    for first in range(0, min(len(scored), _MOST_SECTIONS), _GROUP):
        found += rounded(scored[first : first + _GROUP])
        if budget.sync() > budget.total + _GRACE_SECONDS * (len(found) < _LEAST_SECTIONS):
            break
    if not found:
        return None
    tried = {each.section for each in found}
    sides = [examples(own, task) for own in ([e for e in scored if e.section in tried], found)]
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
