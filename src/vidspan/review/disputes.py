"""The labels that a model disagrees with. It must not have learnt from them, or it would agree.

They are stored with the model, and compared with the labels as they are whenever they are listed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vidspan.datasets.marks import video_mark
from vidspan.inference.answer import PRESENT_FROM
from vidspan.inference.segments import find_segments
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Segment, Stretch
from vidspan.labels.stretches import WHOLE, clip, subtract, total_seconds, union
from vidspan.review.results import Naming, Suggestion
from vidspan.store.spec import ModelSpec, SegmentRules

# People and models place the edges of a segment this far apart without disagreeing about it.
_EDGE_SECONDS = 0.5
# Wrong labels lower their class's threshold, so a rival that is this much likelier counts too.
_OUTDONE = 2.0


@dataclass(frozen=True)
class Dispute:
    place: str
    """The video's content, crop and track. It holds for a moved video, not a replaced one."""
    start: float
    end: float
    labelled: str | None
    seen: str | None
    score: float


def in_segments(video: LabelledVideo, timeline: Timeline, rules: SegmentRules) -> Iterator[Dispute]:
    """Segments in which the model sees none or another class, and those that only it finds."""
    scored, classes = WHOLE if video.scored is None else video.scored, timeline.classes
    thresholds = np.array(rules.thresholds or [0.5] * len(classes))
    segments, place = video.segments or (), _place(video)
    for segment in segments:
        column, stretch = classes.index(segment.label), _stretch(segment)
        parts = clip(scored, [stretch])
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
        yield Dispute(place, *stretch, segment.label, seen, float(max(rivalry - mean[column], 0)))

    def settled(label: str) -> tuple[Stretch, ...]:
        times = (_stretch(each) for each in segments if rules.exclusive or each.label == label)
        wider = ((start - _EDGE_SECONDS, end + _EDGE_SECONDS) for start, end in times)
        return union([*wider, *dict(video.unknown).get(label, ())])

    marked = {name: settled(name) for name in classes}
    for found in find_segments(timeline, rules, scored=video.scored):
        stretch = found.start_seconds, found.end_seconds
        for start, end in subtract([stretch], clip(marked[found.label], [stretch])):
            if end - start >= (stretch[1] - stretch[0]) / 2:
                yield Dispute(place, start, end, None, found.label, found.score)


def in_whole_videos(
    video: LabelledVideo, seconds: float, scores: np.ndarray, spec: ModelSpec
) -> Iterator[Dispute]:
    """`scores` are the video's probabilities."""
    truth, where = np.isin(spec.classes, video.labels), (_place(video), 0.0, seconds)
    if spec.multi_label:
        for name, score, is_true in zip(spec.classes, scores.tolist(), truth, strict=True):
            if is_true and score < PRESENT_FROM:
                yield Dispute(*where, name, None, 1 - score)
            elif not is_true and score > PRESENT_FROM and name not in dict(video.unknown):
                yield Dispute(*where, None, name, score)
    elif not truth[column := int(scores.argmax())]:
        score = float(scores[column] - scores[truth].max())
        yield Dispute(*where, video.labels[0], spec.classes[column], score)


def standing(
    disputes: Iterable[Dispute], labels: Sequence[LabelledVideo], named: Naming
) -> Iterator[Suggestion]:
    """Those that no edit has settled, in the classes' present names."""
    videos, listed = defaultdict(list), set[object]()
    for video in labels:
        videos[_place(video)].append(video)
    for each in disputes:
        labelled, seen = (name and named(name) for name in (each.labelled, each.seen))
        if labelled == seen:
            continue
        for video in videos[each.place]:
            for found in _still(video, each, labelled, seen):
                if (key := (video.key, found.start, found.end, labelled, seen)) not in listed:
                    listed.add(key)
                    yield found


def _still(
    video: LabelledVideo, dispute: Dispute, labelled: str | None, seen: str | None
) -> Iterator[Suggestion]:
    start, end = stretch = dispute.start, dispute.end
    segments = video.segments or [Segment(start, end, label) for label in video.labels]
    if dispute.labelled:
        reason = f"labelled {labelled}, but the model sees {seen or 'none'}"
        for each in segments:
            if each.label == labelled and start <= sum(_stretch(each)) / 2 <= end:
                yield Suggestion(video, *_stretch(each), reason, seen, dispute.score, labelled)
    elif seen:
        scored = clip(WHOLE if video.scored is None else video.scored, [stretch])
        times = (_stretch(each) for each in segments if each.label == seen)
        absent = subtract(scored, [*times, *dict(video.unknown).get(seen, ())])
        if total_seconds(absent) > (end - start) / 2:
            reason = f"not labelled, but the model sees {seen}"
            yield Suggestion(video, start, end, reason, seen, dispute.score)


def _place(video: LabelledVideo) -> str:
    return f"{video_mark(video.path)};{video.crop or ''}" + f";{video.track}" * bool(video.track)


def _stretch(segment: Segment) -> Stretch:
    return segment.start_seconds, segment.end_seconds


def _in(timeline: Timeline, stretch: Stretch) -> np.ndarray:
    """The scores of its windows, or those at its middle if it is too brief to have one."""
    inside = timeline.scores[slice(*timeline.seconds.searchsorted(stretch))]
    return inside if len(inside) else timeline.at(np.array([sum(stretch) / 2]))
