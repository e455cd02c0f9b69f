"""Which frozen paths a small model tries."""

from __future__ import annotations

import os

from vidspan.engines.devices import pick_device
from vidspan.models.small.encoder import Encoder
from vidspan.models.small.table import PATHS, USUAL_ENCODER, encoder_class
from vidspan.models.zoo import SMALL_MODELS
from vidspan.training.settings import Settings
from vidspan.training.start import Start

# Multiply-adds a second that a core and a GPU can be relied on for.
_CORE_SPEED, _GPU_SPEED = 40e9, 5e12
# An encoder must look at each second of video once in this share of the budget, and in use it
# must look this many times a second.
_ENCODING_SHARE, _RUNS_A_SECOND = 0.25, 8


def choose_frozen(settings: Settings, start: Start, video_seconds: float) -> list[str]:
    """The encoder comes last. `video_seconds` is the length of all the training videos."""
    if start.name not in SMALL_MODELS:
        return []
    span = "video" if start.every_span else SMALL_MODELS[start.name]
    fitting = [n for n, kind in PATHS.items() if kind.frozen and kind.fits(span)]
    names = [name for name in start.paths if name in fitting]
    if start.pretrained and not any(issubclass(PATHS[name], Encoder) for name in names):
        names.append(_affordable(settings, fitting, video_seconds))
    return sorted(names, key=lambda name: issubclass(PATHS[name], Encoder))


def _affordable(settings: Settings, names: list[str], video_seconds: float) -> str:
    """The largest installed encoder that is fast enough."""
    if settings.weights or settings.time is None:
        return USUAL_ENCODER
    on_cpu = pick_device(settings.device).type == "cpu"
    speed = _CORE_SPEED * (os.cpu_count() or 1) if on_cpu else _GPU_SPEED
    most = speed * min(_ENCODING_SHARE * settings.time / video_seconds, 1 / _RUNS_A_SECOND)
    kinds = {name: encoder_class(name) for name in names if issubclass(PATHS[name], Encoder)}
    costs = {
        n: k.multiply_adds for n, k in kinds.items() if k.multiply_adds <= most and k.installed()
    }
    return max(costs, key=costs.__getitem__, default=USUAL_ENCODER)
