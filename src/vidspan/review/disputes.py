"""The labels that a model disagrees with. It must not have learnt from them, or it would agree."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from vidspan.inference.answer import PRESENT_FROM
from vidspan.inference.segments import find_segments
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import WHOLE, clip, subtract, union
from vidspan.review.results import Suggestion
from vidspan.store.spec import ModelSpec, SegmentRules

# People and models place the edges of a bout this far apart without disagreeing about it.
_EDGE_SECONDS = 0.5
# Wrong labels lower their class's threshold, so a rival that is this much likelier counts too.
_OUTDONE = 2.0


def in_segments(
    video: LabelledVideo, timeline: Timeline, rules: SegmentRules
) -> Iterator[Suggestion]:
    """Bouts in which the model sees none or another class, and its own bouts that nobody marked."""
    scored, classes = WHOLE if video.scored is None else video.scored, timeline.classes
    thresholds = np.array(rules.thresholds or [0.5] * len(classes))
    segments = video.segments or ()
    for segment in segments:
        column = classes.index(segment.label)
        parts = clip(scored, [(segment.start_seconds, segment.end_seconds)])
        inside = np.concatenate([timeline.scores[:0], *(_in(timeline, part) for part in parts)])
        if not len(inside):
            continue
        mean = inside.mean(0)
        rival = int((mean - thresholds).argmax())
        seen = classes[rival] if rules.exclusive and mean[rival] >= thresholds[rival] else None
        outdone = seen and mean[rival] > _OUTDONE * mean[column]
        if inside[:, column].max() >= thresholds[column] and not outdone:
            continue
        rivalry = mean[rival] if seen else 1 - mean.max()
        reason = f"labelled {segment.label}, but the model sees {seen or 'none'}"
        score = float(max(rivalry - mean[column], 0))
        yield Suggestion(video, segment.start_seconds, segment.end_seconds, reason, seen, score)

    def covered(label: str | None) -> tuple[Stretch, ...]:
        own = (each for each in segments if label in (None, each.label))
        return union((s.start_seconds - _EDGE_SECONDS, s.end_seconds + _EDGE_SECONDS) for s in own)

    every = covered(None)
    marked = {name: every if rules.exclusive else covered(name) for name in classes}
    for found in find_segments(timeline, rules, scored=video.scored):
        stretch = found.start_seconds, found.end_seconds
        for start, end in subtract([stretch], clip(marked[found.label], [stretch])):
            if end - start >= (stretch[1] - stretch[0]) / 2:
                reason = f"not labelled, but the model sees {found.label}"
                yield Suggestion(video, start, end, reason, found.label, found.score)


def in_whole_videos(
    video: LabelledVideo, seconds: float, scores: np.ndarray, spec: ModelSpec
) -> Iterator[Suggestion]:
    """`scores` are the video's probabilities."""
    truth = np.isin(spec.classes, video.labels)
    if spec.multi_label:
        column = int(np.abs(scores - truth).argmax())
        name, score = spec.classes[column], float(abs(scores[column] - truth[column]))
        if score > PRESENT_FROM and truth[column]:
            reason = f"labelled {name}, but the model sees none"
            yield Suggestion(video, 0.0, seconds, reason, None, score)
        elif score > PRESENT_FROM:
            reason = f"not labelled {name}, but the model sees it"
            yield Suggestion(video, 0.0, seconds, reason, name, score)
    elif not truth[column := int(scores.argmax())]:
        reason = f"labelled {video.labels[0]}, but the model sees {spec.classes[column]}"
        score = float(scores[column] - scores[truth].max())
        yield Suggestion(video, 0.0, seconds, reason, spec.classes[column], score)


def _in(timeline: Timeline, stretch: Stretch) -> np.ndarray:
    """The scores of its windows, or those at its middle if it is too brief to have one."""
    inside = timeline.scores[slice(*timeline.seconds.searchsorted(stretch))]
    return inside if len(inside) else timeline.at(np.array([sum(stretch) / 2]))
