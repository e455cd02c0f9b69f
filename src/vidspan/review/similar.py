"""From one example to others like it, without a model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from vidspan.labels.labelled import Key, LabelledVideo, Stretch
from vidspan.review.moments import Moments, labelled_time
from vidspan.review.results import Suggestion
from vidspan.review.survey import Survey

_SHORTEST_SECONDS, _LONGEST_SECONDS = 1.0, 10.0
# The seconds on each side of a stretch look like it, and are no new find.
_APART_SECONDS = 2.0


def most_similar(
    surveys: Sequence[Survey],
    key: Key,
    example: Stretch,
    label: str | None,
    labels: Sequence[LabelledVideo],
    count: int,
) -> list[Suggestion]:
    """Stretches about as long as the example, or whole videos, that are not scored for `label`."""
    if all(each.video.key != key for each in surveys):
        return []
    moments = Moments(surveys, labelled_time(labels, label))
    home = next(each for each in moments.recordings if each.video.key == key)
    rows = home.moments if home.whole else moments.during(home, example)
    if rows.start == rows.stop:
        gaps = np.abs(moments.seconds[home.moments] - sum(example) / 2)
        rows = slice(nearest := home.moments.start + int(gaps.argmin()), nearest + 1)
    wanted = moments.points[rows].mean(0)
    likeness = moments.points @ wanted / max(np.linalg.norm(wanted), 1e-6)
    seconds = min(max(example[1] - example[0], _SHORTEST_SECONDS), _LONGEST_SECONDS)

    def pass_over(moment: int, stretch: Stretch) -> None:
        near = stretch[0] - _APART_SECONDS, stretch[1] + _APART_SECONDS
        moments.free[moments.during(moments.recording_of(moment), near)] = False

    moments.free[rows] = False
    pass_over(rows.start, example)
    found: list[Suggestion] = []
    for moment in np.argsort(-likeness, kind="stable"):
        if len(found) >= count:
            break
        if moments.free[moment]:
            video, stretch, _ = moments.take(moment, seconds)
            pass_over(moment, stretch)
            score = float(likeness[moment].clip(0, 1))
            found.append(Suggestion(video, *stretch, "like the example", label, score))
    return found
