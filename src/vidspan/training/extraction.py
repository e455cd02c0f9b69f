"""The extractors' features of a run's sections."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from vidspan.geometry import Span
from vidspan.models.extractors.base import Extractor
from vidspan.store.spec import ModelSpec
from vidspan.training.data.sections import Section
from vidspan.training.paths.features import Features


@dataclass(frozen=True, eq=False)
class Extracted:
    """What one extractor made of the sections that there was time for."""

    name: str
    extractors: Mapping[Span, Extractor]
    """The same weights, with the head of each span that it fits."""
    features: Mapping[Section, Features]
    spec: ModelSpec
    """With the view that it read."""
    step: int
    """How many frames apart the places lie."""
    ranges: Mapping[str, Tensor]
    """Those with which it ran in int8, if it did."""
    count: Callable[[Section], int]
    """How many frames a section's whole video has."""

    @property
    def extractor(self) -> Extractor:
        return next(iter(self.extractors.values()))

    def centres(self, section: Section, span: Span) -> np.ndarray:
        """The frames of the video on which that span's windows are centred."""
        late = self.extractors[span].half_step_late * self.step // 2
        return (self.features[section].frames + late).clip(section.start, section.stop - 1)
