"""Running the encoder in int8 while a model trains."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from vidspan.engines.backend import Backend
from vidspan.engines.devices import to_clip
from vidspan.engines.int8 import measure_ranges
from vidspan.errors import InputError
from vidspan.models.extractors.encoder import Encoder
from vidspan.progress import say
from vidspan.training.data.sections import Section
from vidspan.training.paths.features import KeyReader

INT8 = Backend(torch.device("cpu"), "int8", compiled=True)
EXACT = Backend(torch.device("cpu"), "float32", compiled=False)

_CALIBRATION_RUNS, _CHECKED_RUNS = 16, 6
# As a share of the vectors' length. A sound graph of the usual encoder is off by about 0.1.
_MOST_ERROR = 0.2


def encoder_ranges(
    encoder: Encoder, reader: KeyReader, sections: Sequence[Section]
) -> dict[str, Tensor]:
    """Each layer's input range, on the middles of the first sections."""
    runs = islice(_runs(reader, sections, 0.5), _CALIBRATION_RUNS)
    return measure_ranges(encoder.cpu(), (to_clip(each, reader.spec) for each in runs))


def faithful_ranges(
    encoder: Encoder, reader: KeyReader, sections: Sequence[Section]
) -> dict[str, Tensor]:
    """`encoder_ranges`, or none if int8 strays from the exact vectors of other frames.

    The trial at the end cannot tell that, since the classifier will have learnt from int8.
    """
    ranges = encoder_ranges(encoder, reader, sections)
    runs = [*islice(_runs(reader, sections[::-1], 0.25), _CHECKED_RUNS)]
    if not (ranges and runs):
        return {}
    try:
        rounded = INT8.encoder(encoder, reader.spec, ranges)(np.concatenate(runs))
    except InputError:
        return {}  # The trial at the end says why.
    exact = EXACT.encoder(encoder, reader.spec)(np.concatenate(runs))
    if np.linalg.norm(rounded - exact) <= _MOST_ERROR * np.linalg.norm(exact):
        return ranges
    say("In int8 the encoder describes these videos less faithfully, so training does not use it.")
    return {}


def _runs(reader: KeyReader, sections: Sequence[Section], share: float) -> Iterator[np.ndarray]:
    for section in sections:
        place = section.start + int(share * section.frames)
        if (run := reader.runs(section, np.array([place]))) is not None:
            yield run
