"""The rules for turning timelines into segments that suit held-out videos best."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from vidspan.datasets.scored import scored_for, unknown_in
from vidspan.evaluation.matching import count_matches, covered, parts_within
from vidspan.inference.runs import Chunk, Run, find_runs, smooth
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import intersect, subtract, total_seconds, union
from vidspan.store.spec import SegmentRules
from vidspan.training.thresholds import fit_thresholds

_SMOOTHING_STEPS = (2, 4, 8, 16, 32)
# Far more than any smoothing, so that the videos laid end to end do not mix.
_GAP_SECONDS = 1e4


def fit_rules(
    validation: Sequence[tuple[Timeline, LabelledVideo]], exclusive: bool
) -> SegmentRules:
    """The rules whose segments agree best with the labels, in time and one by one.

    `exclusive` is what `labels_exclusive` says of the training labels, and is always kept.
    Only each class's scored stretches count, and a timeline need cover no more than those.
    With labels for whole videos, a threshold separates the peaks of the videos that have the
    class from the peaks of those that do not.
    """
    pairs = [(timeline, video) for timeline, video in validation if len(timeline.seconds)]
    plain = SegmentRules(exclusive=exclusive)
    if not pairs:
        return plain
    if all(video.segments is None for _, video in pairs):
        truth = np.array([[name in video.labels for name in t.classes] for t, video in pairs])
        peaks = np.stack([timeline.scores.max(axis=0) for timeline, _ in pairs])
        peaks[np.stack([unknown_in(video, t.classes) for t, video in pairs])] = 0
        return replace(plain, thresholds=fit_thresholds(peaks, truth, truth.sum(axis=0)))
    reel = _Reel([pair for pair in pairs if pair[1].segments is not None])
    # The first of equals wins, and the plainest rules come first.
    return max(reel.trials(exclusive), key=lambda trial: round(trial[0], 3), default=(0, plain))[1]


class _Reel:
    """The scored stretches of many videos laid end to end, to try a set of rules in one pass."""

    def __init__(self, pairs: Sequence[tuple[Timeline, LabelledVideo]]) -> None:
        columns = {name: column for column, name in enumerate(pairs[0][0].classes)}
        self._labelled: list[list[Stretch]] = [[] for _ in columns]
        self._unknown: list[list[Stretch]] = [[] for _ in columns]
        self._bounds: list[Stretch] = []
        self._pieces: list[Chunk] = []
        for timeline, video in pairs:
            shifts = {}
            for start, end in intersect(scored_for(video), [(0.0, _implied_seconds(timeline))]):
                inside = slice(*np.searchsorted(timeline.seconds, [start, end]))
                if inside.stop > inside.start:
                    shift = (self._bounds[-1][1] if self._bounds else 0) + _GAP_SECONDS - start
                    shifts[start, end] = shift
                    self._bounds.append((start + shift, end + shift))
                    self._pieces.append((timeline.seconds[inside] + shift, timeline.scores[inside]))
            stretches = list(shifts)
            starts = [start for start, _ in stretches]
            labelled = ((s.label, (s.start_seconds, s.end_seconds)) for s in video.segments or ())
            unknown = ((name, each) for name, time in video.unknown for each in time)
            for laid, named in (self._labelled, labelled), (self._unknown, unknown):
                for name, stretch in named:
                    for start, end in parts_within(stretch, stretches) if name in columns else ():
                        shift = shifts[stretches[bisect_right(starts, start) - 1]]
                        laid[columns[name]].append((start + shift, end + shift))

    def trials(self, exclusive: bool) -> Iterator[tuple[float, SegmentRules]]:
        """Each set of rules worth trying, after how well it does."""
        lengths = [end - start for stretches in self._labelled for start, end in stretches]
        if not lengths:
            return
        seconds, scores = (np.concatenate(part) for part in zip(*self._pieces, strict=True))
        truth = np.stack([covered(seconds, stretches) for stretches in self._labelled], axis=1)
        examples = np.array([len(stretches) for stretches in self._labelled])
        unknown = np.stack([covered(seconds, stretches) for stretches in self._unknown], axis=1)
        steps = np.diff(seconds)
        step = float(np.median(steps)) if len(steps) else 0.0
        # Half a step to spare, so that rounding does not decide how many windows are averaged.
        smoothings = [round((count + 0.5) * step, 3) for count in _SMOOTHING_STEPS]
        shortest = round(float(np.percentile(lengths, 2)) / 2, 3)
        for smoothing in [0.0, *(s for s in smoothings if 0 < s <= np.median(lengths))]:
            parts = smooth([(seconds, scores)], smoothing)
            smoothed = np.concatenate([part for _, part in parts])
            rules = SegmentRules(fit_thresholds(smoothed * ~unknown, truth, examples), smoothing)
            chunk = self._fenced(seconds, smoothed)
            thresholds = np.array(rules.thresholds or [0.5] * len(examples))
            runs = list(find_runs([chunk], thresholds, exclusive, None))
            for least in 0.0, shortest:
                kept = [run for run in runs if run.end_seconds - run.start_seconds >= least]
                yield self._merit(kept), replace(rules, min_seconds=least, exclusive=exclusive)

    def _fenced(self, seconds: np.ndarray, scores: np.ndarray) -> Chunk:
        """Each piece's end windows held to its bounds, where every score drops to nothing."""
        stops = np.cumsum([len(times) for times, _ in self._pieces])[:-1]
        nothing = np.zeros_like(scores[:1])
        times, rows = [], []
        for (start, end), centres, part in zip(
            self._bounds, np.split(seconds, stops), np.split(scores, stops), strict=True
        ):
            times += [np.full(2, start), centres, np.full(2, end)]
            rows += [nothing, part[:1], part, part[-1:], nothing]
        return np.concatenate(times), np.concatenate(rows)

    def _merit(self, runs: Sequence[Run]) -> float:
        """The mean over classes of F1 in time and F1 of segments at an IoU of one half."""
        by_class: list[list[Run]] = [[] for _ in self._labelled]
        for run in runs:
            by_class[run.column].append(run)
        merits = []
        for class_runs, segments, unknown in zip(
            by_class, self._labelled, self._unknown, strict=True
        ):
            if labelled := union(segments):
                found = subtract((run[:2] for run in class_runs), unknown)
                shared = total_seconds(intersect(found, labelled))
                matched, *counts = count_matches(found, labelled)
                merits.append(
                    shared / (total_seconds(found) + total_seconds(labelled))
                    + matched / sum(counts)
                )
        return float(np.mean(merits))


def _implied_seconds(timeline: Timeline) -> float:
    """A video's length as far as its timeline tells: to half a step after the last window."""
    times = timeline.seconds
    return float(times[-1] + (np.median(np.diff(times)) / 2 if len(times) > 1 else times[0]))
