"""Scoring a recording block by block: from its cached vectors where the model allows that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vidspan.datasets.marks import refuse_whole_pictures
from vidspan.engines.loading import build_net
from vidspan.engines.pytorch import torch_engine
from vidspan.errors import InputError
from vidspan.inference.answer import probabilities
from vidspan.inference.classifier import Classifier
from vidspan.inference.pooling import pool
from vidspan.inference.scorer import Scorer
from vidspan.inference.segments import FoundSegment, find_segments, in_order
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.stretches import subtract, union
from vidspan.models.base import VideoNet
from vidspan.review.footage import Footage
from vidspan.review.results import MADE_BY, Naming, Scores, merging
from vidspan.review.survey import Survey, as_one
from vidspan.store.folder import StoredModel
from vidspan.store.spec import ModelSpec


@dataclass(frozen=True, eq=False)
class Part:
    """One block."""

    survey: Survey
    timeline: Timeline | None = None
    answer: np.ndarray | None = None
    """The video's logits, from a model that has read the whole of it in this block."""


class Scoring:
    """Without a model, it gives surveys alone."""

    def __init__(
        self, footage: Footage, net: VideoNet | None = None, spec: ModelSpec | None = None
    ) -> None:
        """`net` has the paths of the footage."""
        self.footage, self.spec = footage, spec
        self._scorer = Scorer(torch_engine(net, spec, False), spec) if net and spec else None
        self._classifier: Classifier | None = None
        self._pooling = net.pooling if net else "mean"

    @classmethod
    def of(cls, footage: Footage, stored: StoredModel | None) -> Scoring:
        if stored is None:
            return cls(footage)
        spec = stored.description.spec
        if spec.training.other.get(MADE_BY) == footage.key:
            return cls(footage, build_net(stored).eval(), spec)
        scoring = cls(footage, None, spec)
        scoring._classifier = Classifier(stored, spec)
        scoring._pooling = stored.description.architecture.options.get("pooling", "mean")
        return scoring

    def suits(self, video: LabelledVideo) -> bool:
        """A model of arenas has nothing to say of a whole picture."""
        try:
            if self.spec:
                refuse_whole_pictures([video], self.spec)
        except InputError:
            return False
        return True

    def part(self, video: LabelledVideo, number: int) -> Part:
        footage, scorer = self.footage, self._scorer
        span = scorer.outline.span if scorer else footage.spans[-1]
        seconds, features = footage.features(video, number, span)
        start, end = stretch = footage.stretch(video, number)
        timeline = answer = None
        gaps = footage.info(video.path).gaps
        is_scored = self.suits(video) and bool(subtract([stretch], gaps))
        if is_scored and scorer:
            timeline = scorer.timeline(seconds, scorer.logits(features[None]))
        elif is_scored and self._classifier:
            whole = replace(video, scored=None)
            with self._classifier.scan(whole, start_seconds=start, end_seconds=end) as scan:
                timeline = scan.timeline()
                answer = scan.logits() if footage.block_count(video) == 1 else None
        nothing = np.zeros((len(seconds), len(self.spec.classes) if self.spec else 0), np.float32)
        scores = timeline.at(seconds) if timeline else nothing
        survey = Survey.of(video, stretch, seconds, features, scores)
        return Part(replace(survey, gaps=gaps), timeline, answer)

    def scores(self, parts: Sequence[Part], named: Naming) -> Scores | None:
        """Of one recording's blocks, in order of time."""
        timelines = [part.timeline for part in parts if part.timeline]
        if not (timelines and (spec := self.spec)):
            return None
        video, read = parts[0].survey.video, union(part.survey.stretch for part in parts)
        # Where the reading stops for now is no edge of a segment, so nobody is to accept it as one.
        info = self.footage.info(video.path)
        cuts = {round(edge, 2) for each in read for edge in each if 0 < edge < info.seconds}
        read = subtract(read, info.gaps)
        segments = find_segments(timelines, spec.segment_rules, read[-1][1], read, video.arena)
        segments = [
            replace(each, label=name)
            for each in segments
            if (name := named(each.label))
            and cuts.isdisjoint([round(each.start_seconds, 2), round(each.end_seconds, 2)])
        ]
        classes, merge = merging(spec.classes, named)
        seconds = np.concatenate([each.seconds for each in timelines])
        scores = (np.concatenate([each.scores for each in timelines]) @ merge).clip(max=1)
        found = Scores(classes, seconds, scores, _joined(segments), read)
        if len(answer := self._answer(parts)):
            shares = (answer @ merge).clip(max=1).tolist()
            return replace(found, probabilities=dict(zip(classes, shares, strict=True)))
        return found

    def surveys(self, parts: Sequence[Part]) -> list[Survey]:
        """Of one recording's blocks. A video that is labelled whole must have been read whole."""
        surveys = [part.survey for part in parts]
        if not self.footage.whole_videos:
            return surveys
        return [as_one(surveys, self._answer(parts))] if self._is_whole(parts) else []

    def _is_whole(self, parts: Sequence[Part]) -> bool:
        return bool(parts) and len(parts) == self.footage.block_count(parts[0].survey.video)

    def _answer(self, parts: Sequence[Part]) -> np.ndarray:
        """The whole video's probabilities, or an empty array."""
        if not (self.spec and self._is_whole(parts)):
            return np.empty(0)
        if not self.suits(parts[0].survey.video):
            return np.zeros(len(self.spec.classes))
        if (logits := parts[0].answer) is None:
            windows = np.concatenate([part.timeline.logits for part in parts if part.timeline])
            logits = pool(windows.T, self._pooling)
        return probabilities(logits, self.spec)


def _joined(segments: Sequence[FoundSegment]) -> list[FoundSegment]:
    """Those of one class that meet, as they do once two classes are merged, become one."""
    joined: list[FoundSegment] = []
    for each in sorted(segments, key=lambda each: (each.label, each.start_seconds)):
        last = joined[-1] if joined else None
        if last and last.label == each.label and each.start_seconds <= last.end_seconds:
            end, score = max(last.end_seconds, each.end_seconds), max(last.score, each.score)
            joined[-1] = replace(last, end_seconds=end, score=score)
        else:
            joined.append(each)
    return in_order(joined)
