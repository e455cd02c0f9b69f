"""int8: calibrated on training videos, and made the default if the held-out score holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from vidspan.engines.backend import can_compile, is_costly
from vidspan.engines.devices import to_clip
from vidspan.engines.int8 import measure_ranges
from vidspan.models.base import VideoNet
from vidspan.models.extractors.encoder import Encoder
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.data.task import Task
from vidspan.training.loop.budget import Budget
from vidspan.training.loop.validation import Validator
from vidspan.training.paths.features import KeyReader
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.rounding import EXACT, INT8, encoder_ranges
from vidspan.training.paths.weighting import nearest
from vidspan.training.scores import Scored, examples, pooled_again

SECONDS = 10.0
"""About what the trial takes."""

_LEAST_BUDGET_SECONDS = 180
_CALIBRATION_SECTIONS = 16
_CALIBRATION_FRAMES = 32
_GRACE_SECONDS, _SAVING_SECONDS = 5.0, 3.0
_LEAST_SECTIONS, _MOST_SECTIONS, _GROUP = 16, 400, 4
_TRIED_KEYS = 6
# The score of a few videos moves in large steps, so the loss must hold too.
_MOST_SCORE_LOST, _MOST_LOSS_GAINED = 0.005, 0.03

Trial = Callable[[Sequence[Scored]], list[tuple[Scored, Scored]]]
"""Scores some sections, or parts of them, again. Each pair has the exact scores, then int8's."""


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


def round_encoder(net: VideoNet, frozen: Frozen, frames: Frames, task: Task) -> Trial:
    """As `round_network`. What the other precision does to the encoder's scores is added to them.

    If training ran the encoder in int8, the other is float32, which needs no compiling.
    """
    encoder, reader, looked = net.costly_path, frozen.reader, frozen.looked
    assert isinstance(encoder, Encoder) and isinstance(reader, KeyReader)
    net.int8_ranges = reader.ranges or encoder_ranges(encoder, reader, [*looked])
    encode = (EXACT if reader.ranges else INT8).encoder(encoder, reader.spec, net.int8_ranges)
    other = KeyReader(lambda: encode, encoder.runs, reader.spec, frames)
    weight = net.fc.weight.detach()[:, -encoder.columns :]

    def keys(each: Scored) -> slice:
        """A few from the middle of a stretch, so that the time is enough for many stretches."""
        spare = max(len(looked[each.section].frames) - _TRIED_KEYS, 0) * task.from_segments
        return slice(spare // 2, spare // 2 - spare or None)

    def trial(scored: Sequence[Scored]) -> list[tuple[Scored, Scored]]:
        known, changed = [], []
        scored = [each for each in scored if each.section in looked]
        wanted = [(each.section, looked[each.section].frames[keys(each)]) for each in scored]
        for each, new in zip(scored, other.read_at(wanted), strict=True):
            if new is not None:
                # The model may have dropped the subject's vector, which comes first.
                error = new.vectors - looked[each.section].vectors[-len(new.vectors) :, keys(each)]
                change = (weight @ encoder.mix(error[None])[0]).T
                seconds = each.section.seconds(new.frames - each.section.start)
                own = _between(each, *seconds[[0, -1]]) if task.from_segments else each
                known.append(own)
                changed.append(
                    replace(own, windows=own.windows + change[nearest(seconds, own.seconds)])
                )
        sides = (changed, known) if reader.ranges else (known, changed)
        return list(zip(*(pooled_again(side, net.pooling) for side in sides), strict=True))

    return trial


def _between(scored: Scored, start_seconds: float, end_seconds: float) -> Scored:
    first, last = nearest(scored.seconds, np.array([start_seconds, end_seconds]))
    own = slice(first, last + 1)
    parts = {name: getattr(scored, name)[own] for name in ("seconds", "windows", "targets")}
    return replace(scored, **parts)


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
