"""Every part that a small model can have, by the name that `paths` gives it."""

from __future__ import annotations

from collections.abc import Sequence

from vidspan.errors import InputError, unknown
from vidspan.models.extractors.base import Extractor
from vidspan.models.extractors.dinov2 import DinoV2Small
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.extractors.flow import FlowExtractor
from vidspan.models.extractors.track import TrackExtractor
from vidspan.models.extractors.vjepa2 import VJepa2Large
from vidspan.models.extractors.xclip import XClipBase
from vidspan.models.motion import MotionNetwork
from vidspan.models.part import Part

PARTS: dict[str, type[Part]] = {
    "motion": MotionNetwork,
    "flow": FlowExtractor,
    "track": TrackExtractor,
    "dinov2-small": DinoV2Small,
    "xclip-base": XClipBase,
    "vjepa2-large": VJepa2Large,
}
# What a model has that names no paths. Stored models rely on these two, so they never change.
_FIRST_PATH, USUAL_ENCODER = "motion", "dinov2-small"
ENCODERS = tuple(name for name, kind in PARTS.items() if kind.pretrained)
USUAL_PATHS = tuple(
    name for name, kind in PARTS.items() if not (kind.pretrained or kind.reads_track)
)
"""Those that `train` tries beside an encoder."""


def part_class(name: str) -> type[Part]:
    """A name may end in the part's view, as in `flow@subject`."""
    if (kind := str(name).partition("@")[0]) not in PARTS:
        raise unknown("path", str(name), PARTS)
    return PARTS[kind]


def ordered_paths(names: Sequence[str] | None, appearance: bool) -> list[str]:
    """Encoders come last. `appearance` adds one where none is named."""
    names = [_FIRST_PATH] if names is None else [names] if isinstance(names, str) else list(names)
    kinds = {kind for kind in map(part_class, names) if kind.pretrained}
    if len(kinds) > 1:
        raise InputError("A small model has at most one encoder.")
    names += [USUAL_ENCODER] * (appearance and not kinds)
    return sorted(dict.fromkeys(names), key=lambda name: part_class(name).pretrained)


def choose_paths(names: Sequence[str] | None, appearance: bool) -> tuple[list[str], str | None]:
    """The paths besides the encoder, and that one if there is any."""
    names = ordered_paths(names, appearance)
    if not (others := [name for name in names if not part_class(name).pretrained]):
        raise InputError("A small model has one or more trained paths, and at most one encoder.")
    return others, names[-1] if names != others else None


def extractor_class(name: str) -> type[Extractor]:
    kind = part_class(name)
    assert issubclass(kind, Extractor)
    return kind


def encoder_class(name: str) -> type[Encoder]:
    kind = part_class(name)
    assert issubclass(kind, Encoder)
    return kind
