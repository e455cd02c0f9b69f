"""What an encoder learns from the videos, without their labels: its subject and its int8 ranges."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from vidspan.engines.backend import Backend, identity
from vidspan.engines.devices import to_clip
from vidspan.engines.int8 import measure_ranges
from vidspan.engines.loading import plain_tensors
from vidspan.engines.pytorch import TorchRunner
from vidspan.errors import InputError
from vidspan.features.decisions import Decisions
from vidspan.models.extractors.attention import subject_direction
from vidspan.models.extractors.encoder import Encoder
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.threads import DECODERS, ahead
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.hardware import Hardware

INT8 = Backend(torch.device("cpu"), "int8", compiled=True)

_SAMPLES, _CALIBRATION_RUNS, _CHECKED_RUNS = 24, 12, 4
# As a share of the vectors' length. A sound graph of the usual encoder is off by about 0.1.
_MOST_ERROR = 0.2


def adapt(
    twins: Sequence[tuple[Encoder, ModelSpec]],
    sections: Sequence[Section],
    frames: Frames,
    hardware: Hardware,
    int8: bool,
) -> tuple[list[Tensor | None], dict[str, Tensor]]:
    """Of an encoder on each view: its subject, and the ranges that all share if it runs in int8.

    Every vector depends on both, so they are learnt once for a set of videos, from the first view.
    A view that follows the subject has it in the middle, and needs no search for it.
    """
    if not twins:
        return [], {}
    (encoder, spec), decisions = twins[0], Decisions(frames.cache, (s.video for s in sections))
    what = identity(encoder), spec.view, spec.mean, spec.std

    def runs_in(section: Section) -> np.ndarray | None:
        """uint8 (3, run's frames, height, width, 3), some seconds apart."""
        middles = np.array([[1], [3], [5]]) * section.frames // 6
        numbers = middles + np.arange(encoder.run_frames) - encoder.run_frames // 2
        stills = frames.stills(section, spec.view, numbers.ravel())
        return None if stills is None else stills.reshape(*numbers.shape, *stills.shape[1:])

    @functools.cache
    def samples() -> list[np.ndarray]:
        return [runs for runs in ahead(runs_in, sections[:_SAMPLES], DECODERS) if runs is not None]

    def settled(name: str, learn: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        kept = decisions.settle(
            (name, what), lambda: safetensors.torch.save(plain_tensors(learn()))
        )
        return safetensors.torch.load(kept)

    def subject() -> dict[str, Tensor]:
        runner = TorchRunner(encoder.to(hardware.device), spec, hardware.device, hardware.bf16)
        found = [runner.run(encoder.patch_vectors, np.moveaxis(runs, -1, 1)) for runs in samples()]
        return {"subject": subject_direction(torch.from_numpy(np.stack(found)))} if found else {}

    if encoder.attends and not spec.view.follows:
        encoder.subject = settled("subject", subject).get("subject")
    rounds = int8 and encoder.compiles
    ranges = settled("int8", lambda: _faithful_ranges(encoder, samples(), spec)) if rounds else {}
    return [twin.subject for twin, _ in twins], ranges


def _faithful_ranges(
    encoder: Encoder, samples: Sequence[np.ndarray], spec: ModelSpec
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
