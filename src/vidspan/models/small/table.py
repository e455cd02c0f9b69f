"""Every path that a small model can have, by the name that `paths` gives it."""

from __future__ import annotations

from collections.abc import Sequence

from vidspan.errors import InputError, unknown
from vidspan.models.small.dinov2 import DinoV2Small
from vidspan.models.small.encoder import Encoder
from vidspan.models.small.flow import FlowPath
from vidspan.models.small.motion import MotionPath
from vidspan.models.small.path import Path
from vidspan.models.small.vjepa2 import VJepa2Large
from vidspan.models.small.xclip import XClipBase

PATHS: dict[str, type[Path]] = {
    "motion": MotionPath,
    "flow": FlowPath,
    "dinov2-small": DinoV2Small,
    "xclip-base": XClipBase,
    "vjepa2-large": VJepa2Large,
}
# What a model has that names no paths. Stored models rely on these two, so they never change.
_FIRST_PATH, USUAL_ENCODER = "motion", "dinov2-small"
USUAL_PATHS = tuple(name for name, kind in PATHS.items() if not issubclass(kind, Encoder))
"""Those that `train` tries beside an encoder."""


def choose_paths(names: Sequence[str] | None, appearance: bool) -> tuple[list[str], str | None]:
    """The trained paths and the encoder, if any. `appearance` adds one where none is named."""
    names = [_FIRST_PATH] if names is None else [names] if isinstance(names, str) else list(names)
    for name in names:
        if name not in PATHS:
            raise unknown("path", str(name), PATHS)
    encoders = [name for name in names if issubclass(PATHS[name], Encoder)]
    trained = [name for name in dict.fromkeys(names) if name not in encoders]
    if not trained or len(encoders) > 1:
        raise InputError("A small model has one or more trained paths, and at most one encoder.")
    return trained, encoders[0] if encoders else USUAL_ENCODER if appearance else None


def encoder_class(name: str) -> type[Encoder]:
    kind = PATHS[name]
    assert issubclass(kind, Encoder)
    return kind
