"""The split as the first release made it, for resuming its checkpoints (format 1).

They hold only a fingerprint of the split, so it must come out the same: from `splits`, from
`ties`, and from all that `find_matches` gives, cleared or not.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from vidspan.datasets.splits import (
    Sides,
    find_families,
    hold_out,
    hold_out_recordings,
    hold_out_stretches,
    times_of,
)
from vidspan.labels.labelled import Key, LabelledVideo, has_segments
from vidspan.labels.stretches import total_seconds

_GAP_SECONDS = 2.0
_MANY_RECORDINGS = 30


def released_split(
    videos: Sequence[LabelledVideo],
    seconds: Mapping[Path, float],
    together: Sequence[Sequence[Key]],
    *,
    share: float,
    seed: int,
    folds: int | None = None,
) -> list[Sides]:
    if folds:
        parts, rest = [], list(videos)
        for left in range(folds, 1, -1):
            rest, part = hold_out(rest, share=1 / left, seed=seed, together=together)
            parts.append(part)
        parts.insert(0, rest)
        return [([v for other in parts if other is not own for v in other], own) for own in parts]
    if not has_segments(videos):
        return [hold_out(videos, share=share, seed=seed, together=together)]

    whole = hold_out_recordings(videos, seconds, share=share, seed=seed, together=together)
    kept, held = ([times_of(video, seconds[video.path]) for video in side] for side in whole)
    target = share * sum(total_seconds(times.scored) for times in (*kept, *held))
    bouts = Counter(segment.label for video in videos for segment in video.segments or ())
    wanted = {c for times in kept for c, own in times.classes.items() if own and bouts[c] > 1}
    covered = {label for times in held for label, own in times.classes.items() if own}
    if target / 2 <= sum(total_seconds(times.scored) for times in held) <= target * 1.75 and (
        wanted <= covered or len(find_families(videos, together)) >= _MANY_RECORDINGS
    ):
        return [whole]
    cut = hold_out_stretches(
        videos, seconds, share=share, seed=seed, gap_seconds=_GAP_SECONDS, together=together
    )
    return [cut if cut[1] else whole]
