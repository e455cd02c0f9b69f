"""All that learns from stored features: a linear head for each extractor, and the temporal head."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch

from vidspan.geometry import Pooling, Span
from vidspan.store.spec import ModelSpec
from vidspan.training.data.folds import Folds
from vidspan.training.extraction import Extracted
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.temporal import Lesson, Temporal
from vidspan.training.paths.weighting import LEAST_GAIN, PathScores, PathTrial


@dataclass(frozen=True)
class Heads:
    linear: Sequence[Frozen]
    temporal: Temporal | None
    pooling: Pooling

    @property
    def spans(self) -> set[Span]:
        """Those of the linear heads."""
        return {span for each in self.linear for span in each.spans}

    def bases(self, spans: Sequence[Span]) -> dict[Span, Span]:
        """The spans of the models to compare, and that of the other paths in each.

        Those paths have these `spans`, and the temporal head adds longer ones.
        """
        found, temporal = {span: span for span in spans}, self.temporal
        if temporal and temporal.base in spans:
            longer = dict.fromkeys(temporal.spans.keys() - {"video"}, temporal.base)
            found = longer if temporal.is_asked_for else found | longer
        return {span: found[span] for span in sorted(found, key=lambda s: (s == "video", s))}

    def trials(
        self, span: Span, base: Span, spec: ModelSpec, shown: Mapping[str, Extracted] | None = None
    ) -> dict[str, PathTrial]:
        """Their held-out scores, of the recorded vectors or of those `shown`."""
        found, shown, temporal = {}, shown or {}, self.temporal
        for each in (each for each in self.linear if base in each.spans):
            each.spec = spec
            found[each.name] = PathTrial.of(each, each.held_out(base, shown=shown.get(each.name)))
        if temporal and span in temporal.spans:
            # Without it, a long span would be no longer than its base.
            gain, reads = LEAST_GAIN if span == base else None, [e.name for e in temporal.reads]
            scored = temporal.held_out(span, spec, shown)
            found[temporal.name] = PathTrial(scored, "temporal head", False, gain, reads)
        return found


def temporal_head(
    linear: Sequence[Frozen], span: Span, folds: Folds, lesson: Lesson
) -> Temporal | None:
    """On the extractors whose linear heads earn their time at `span`, if any suits it."""
    fitting = {each: each.held_out(span) for each in linear if span in each.spans}
    if not (dense := [each for each in fitting if not each.extractor.keyed]):
        return None
    kept = PathScores.of_frozen(fitting, folds).choose().of
    first = next((each for each in dense if each.name in kept), dense[0])
    others = [each for each in fitting if each.name in kept and each is not first]
    # Meanwhile another core scores the other spans, and each linear head keeps those scores.
    short = [(each, other) for each in linear for other in each.spans if other != "video"]
    with ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        scoring = pool.submit(lambda: [each.held_out(other) for each, other in short])
        temporal = Temporal([first, *others], folds, lesson)
        scoring.result()
    return temporal if temporal.spans else None
