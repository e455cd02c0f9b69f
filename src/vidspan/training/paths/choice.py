"""Which frozen paths a small model tries."""

from __future__ import annotations

from vidspan.models.table import PARTS, USUAL_ENCODER
from vidspan.models.zoo import SMALL_MODELS
from vidspan.training.start import Start


def choose_frozen(start: Start) -> list[str]:
    """The encoder comes last. The computer has no say, so one command gives one model."""
    if start.name not in SMALL_MODELS:
        return []
    span = "video" if start.every_span else SMALL_MODELS[start.name]
    names = [name for name in start.paths if PARTS[name].frozen and PARTS[name].fits(span)]
    if start.pretrained and not any(PARTS[name].pretrained for name in names):
        names.append(USUAL_ENCODER)
    return sorted(names, key=lambda name: PARTS[name].pretrained)
