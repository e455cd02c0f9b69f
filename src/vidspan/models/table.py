"""Every part that a small model can have, by the name that `paths` gives it."""

from __future__ import annotations

from collections.abc import Sequence

from vidspan.errors import InputError, unknown
from vidspan.models.extractors.base import Extractor
from vidspan.models.extractors.dinov2 import DinoV2Small
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.extractors.flow import FlowExtractor
from vidspan.models.extractors.vjepa2 import VJepa2Large
from vidspan.models.extractors.xclip import XClipBase
from vidspan.models.motion import MotionNetwork
from vidspan.models.part import Part

PARTS: dict[str, type[Part]] = {
    "motion": MotionNetwork,
    "flow": FlowExtractor,
    "dinov2-small": DinoV2Small,
    "xclip-base": XClipBase,
    "vjepa2-large": VJepa2Large,
}
# What a model has that names no paths. Stored models rely on these two, so they never change.
_FIRST_PATH, USUAL_ENCODER = "motion", "dinov2-small"
ENCODERS = tuple(name for name, kind in PARTS.items() if kind.pretrained)
USUAL_PATHS = tuple(name for name in PARTS if name not in ENCODERS)
"""Those that `train` tries beside an encoder."""


def choose_paths(names: Sequence[str] | None, appearance: bool) -> tuple[list[str], str | None]:
    """The trained paths and the encoder, if any. `appearance` adds one where none is named."""
    names = [_FIRST_PATH] if names is None else [names] if isinstance(names, str) else list(names)
    for name in names:
        if name not in PARTS:
            raise unknown("path", str(name), PARTS)
    encoders = [name for name in names if PARTS[name].pretrained]
    trained = [name for name in dict.fromkeys(names) if name not in encoders]
    if not trained or len(encoders) > 1:
        raise InputError("A small model has one or more trained paths, and at most one encoder.")
    return trained, encoders[0] if encoders else USUAL_ENCODER if appearance else None


def extractor_class(name: str) -> type[Extractor]:
    kind = PARTS[name]
    assert issubclass(kind, Extractor)
    return kind


def encoder_class(name: str) -> type[Encoder]:
    kind = PARTS[name]
    assert issubclass(kind, Encoder)
    return kind
