"""What an encoder learns from the videos, without their labels: its subject and its int8 ranges."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from vidspan.engines.backend import Backend
from vidspan.engines.devices import to_clip
from vidspan.engines.int8 import measure_ranges
from vidspan.engines.loading import plain_tensors
from vidspan.engines.pytorch import TorchRunner
from vidspan.errors import InputError
from vidspan.features.decisions import Decisions
from vidspan.features.parts import identity
from vidspan.models.extractors.attention import subject_direction
from vidspan.models.extractors.base import Extractor
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.threads import DECODERS, ahead
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.hardware import Hardware
from vidspan.training.loop.budget import Budget

INT8 = Backend(torch.device("cpu"), "int8", compiled=True)

SAMPLES, _SAMPLING_SHARE = 24, 0.05
_CALIBRATION_RUNS, _CHECKED_RUNS = 16, 6
# As a share of the vectors' length. A sound graph of the usual encoder is off by about 0.1.
_MOST_ERROR = 0.2

Sample = tuple[Section, np.ndarray]
"""Three places in a section, some seconds apart."""


def adapt(
    encoder: Extractor,
    samples: Iterable[Sample],
    spec: ModelSpec,
    frames: Frames,
    decisions: Decisions,
    hardware: Hardware,
    budget: Budget | None,
    int8: bool,
) -> tuple[Tensor | None, dict[str, Tensor]]:
    """Its subject, and the ranges if it is to run in int8.

    Every vector depends on both, so they are learnt once for a set of videos.
    """
    what, read = (identity(encoder), spec.view, spec.mean, spec.std), list[np.ndarray]()

    def runs() -> list[np.ndarray]:
        """uint8 (3, run's frames, height, width, 3) of each sample that can be decoded."""
        if not read:
            found = ahead(runs_at, islice(samples, SAMPLES), DECODERS)
            read.extend(each for each in found if each is not None)
        return read

    def runs_at(sample: Sample) -> np.ndarray | None:
        numbers = sample[1][:, None] + np.arange(encoder.runs.span) - encoder.runs.span // 2
        stills = frames.stills(sample[0], spec.view, numbers.ravel())
        return None if stills is None else stills.reshape(*numbers.shape, *stills.shape[1:])

    def settled(name: str, learn: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        kept = decisions.settle(
            (name, what), lambda: safetensors.torch.save(plain_tensors(learn()))
        )
        return safetensors.torch.load(kept)

    if encoder.attends:
        learnt = settled("subject", lambda: _subject(encoder, runs(), spec, hardware, budget))
        encoder.subject = learnt.get("subject")
    rounds = int8 and encoder.compiles
    ranges = settled("int8", lambda: _faithful_ranges(encoder, runs(), spec)) if rounds else {}
    return encoder.subject, ranges


def _subject(
    encoder: Extractor,
    samples: Sequence[np.ndarray],
    spec: ModelSpec,
    hardware: Hardware,
    budget: Budget | None,
) -> dict[str, Tensor]:
    runner = TorchRunner(encoder.to(hardware.device), spec, hardware.device, hardware.bf16)
    end, found = budget.after(budget.sync(), _SAMPLING_SHARE) if budget else 0, []
    for runs in samples:
        found.append(runner.run(encoder.patch_vectors, np.moveaxis(runs, -1, 1)))
        if budget and budget.sync() > end:
            break
    return {"subject": subject_direction(torch.from_numpy(np.stack(found)))} if found else {}


def _faithful_ranges(
    encoder: Extractor, samples: Sequence[np.ndarray], spec: ModelSpec
) -> dict[str, Tensor]:
    """Each layer's input range, or none if int8 strays from the exact vectors of other frames."""
    middles = (to_clip(each[1:2], spec) for each in samples[:_CALIBRATION_RUNS])
    if not (ranges := measure_ranges(encoder.cpu(), middles)):
        return {}
    others = np.stack([each[0] for each in samples[-_CHECKED_RUNS:]])
    try:
        rounded = INT8.encoder(encoder, spec, ranges)(others)
    except InputError as error:
        say(f"int8 is left out. {error.__cause__ or error}")
        return {}
    exact = Backend(INT8.device, "float32", compiled=False).encoder(encoder, spec)(others)
    if np.linalg.norm(rounded - exact) <= _MOST_ERROR * np.linalg.norm(exact):
        return ranges
    say("In int8 the encoder describes these videos less faithfully, so training does not use it.")
    return {}
