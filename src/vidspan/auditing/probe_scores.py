"""Every probe's scores for every video or frame, and the figures that follow from them."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from vidspan.auditing.audited import Answer, Audited, Player
from vidspan.auditing.probes import Probe
from vidspan.auditing.result import Estimate, ProbeResult
from vidspan.datasets.scored import unknown_at, unknown_in
from vidspan.errors import InputError
from vidspan.evaluation.confusion import Confusion
from vidspan.evaluation.excerpts import Excerpt, Footage
from vidspan.evaluation.intervals import Measured, measure, measure_classes
from vidspan.evaluation.matching import covered
from vidspan.evaluation.metrics import chance_of
from vidspan.evaluation.report import Metric
from vidspan.evaluation.segment_metrics import SegmentTally
from vidspan.inference.answer import PRESENT_FROM, probabilities
from vidspan.inference.timeline import Timeline
from vidspan.video.clock import frame_position, middle_seconds
from vidspan.wording import counted

FEW_GROUPS = 10


@dataclass(frozen=True, eq=False)
class Played:
    excerpt: Excerpt
    truth: np.ndarray
    scores: dict[str, np.ndarray]
    """By probe. These and `truth` are (cases, classes). A score is NaN where nobody looked."""
    original: Answer


class ProbeScores:
    """A case is a video or, for `frame_map`, every `stride`-th stored frame."""

    def __init__(self, audited: Audited, metric: Metric, stride: int) -> None:
        self.audited, self.metric, self._stride = audited, metric, stride
        self.excerpts: list[Excerpt] = []
        self.truth: list[np.ndarray] = []
        """For each excerpt, (cases, classes)."""
        self.scores: dict[str, dict[int, np.ndarray]] = {}
        """By probe and by the excerpt's number, (cases, classes)."""
        self.notes: dict[str, None] = {}
        self._logits = False
        self._frames = SegmentTally(audited.spec.classes)

    def play(self, footage: Footage, probes: Sequence[Probe]) -> Played:
        """Changes nothing here, so threads may share it."""
        excerpt, per_frame = footage.excerpt, self.metric == "frame_map"
        layout = self.audited.layout(excerpt)
        times = excerpt.stored_seconds()[:: self._stride] if per_frame else np.zeros(1)
        recorded, scores = self._player(footage), {}
        for probe in probes:
            if (changed := probe.footage(footage)) is None:
                continue
            play = recorded if changed is footage else self._player(changed)
            orders = probe.orders(layout, excerpt)
            answers = [*map(play, orders)]
            scores[probe.name] = answers[0].scores[None]
            if per_frame:
                # Labels move with their frames. A frozen video is asked for the original's.
                places = [np.arange(excerpt.count)] if "freeze" in probe.name else orders
                scores[probe.name] = self._at(times, excerpt, places, answers).astype(np.float32)
        classes, video = self.audited.spec.classes, excerpt.video
        unknown = unknown_at(video, classes, times) if per_frame else unknown_in(video, classes)
        scores = {name: np.where(unknown, np.nan, values) for name, values in scores.items()}
        original = recorded(np.arange(excerpt.count))
        return Played(excerpt, self._truth(excerpt, times), scores, original)

    def _player(self, footage: Footage) -> Player:
        """In a short video, several probes may give the same order. It is scored once."""
        play = self.audited.open(footage, self.metric == "frame_map")
        once = functools.cache(lambda order: play(np.array(order)))
        return lambda order: once(tuple(order.tolist()))

    def add(self, played: Played) -> None:
        for name, scores in played.scores.items():
            self.scores.setdefault(name, {})[len(self.excerpts)] = scores
        self._add_original(played.excerpt, played.original, played.scores["original"])
        self.excerpts.append(played.excerpt)
        self.truth.append(played.truth)

    def shares(self, scores: np.ndarray) -> np.ndarray:
        """From 0 to 1. A function whose scores go outside that is taken to give logits."""
        with np.errstate(invalid="ignore"):
            return probabilities(scores, self.audited.spec) if self._logits else scores

    def said(self, scores: np.ndarray) -> np.ndarray:
        """(cases, classes): the labels that these scores give."""
        if self.audited.spec.multi_label or self.metric == "frame_map":
            return self.shares(scores) >= PRESENT_FROM
        return np.arange(scores.shape[1]) == np.nan_to_num(scores, nan=-np.inf).argmax(1)[:, None]

    def confusion(self) -> Confusion:
        if self.metric == "frame_map":
            return self._frames.confusion
        classes = self.audited.spec.classes
        confusion = Confusion(classes, "videos")
        for number, scores in self.scores["original"].items():
            given = [classes[column] for column in np.flatnonzero(self.said(scores)[0])]
            confusion.add(self.excerpts[number].video.labels, given)
        return confusion

    def chance(self) -> float:
        scores = np.concatenate([*self.scores["original"].values()])
        return chance_of(self.metric, np.concatenate(self.truth), scores)

    def groups(self) -> tuple[list[Hashable], str]:
        """What is resampled together, and a word for it."""
        videos = [excerpt.video for excerpt in self.excerpts]
        named: list[Hashable] = [video.group or id(video) for video in videos]
        if len(set(named)) > 1 and any(video.group for video in videos):
            return named, "groups"
        if len(videos) == 1 or len(set(map(id, videos))) > 1:
            return list(map(id, videos)), "videos"
        return list(range(len(videos))), "parts"

    @property
    def basis(self) -> str:
        """Such as `4 groups`."""
        groups, unit = self.groups()
        return counted(len(set(groups)), unit[:-1])

    def results(self) -> dict[str, ProbeResult]:
        if not any(truth.any() for truth in self.truth):
            raise InputError("No video that can be read shows any of the model's classes.")
        classes = self.audited.spec.classes
        numbered: dict[Hashable, int] = {}
        names = [numbered.setdefault(name, len(numbered)) for name in self.groups()[0]]
        groups = [np.full(len(truth), name) for name, truth in zip(names, self.truth, strict=True)]
        # A change is a fact about these videos. Of a few groups it could never be measured.
        units = groups if len(numbered) >= FEW_GROUPS else self._examples()

        @functools.cache
        def measured(name: str, numbers: tuple[int, ...], is_change: bool) -> dict[int, Measured]:
            """By the column of each class, and then of all classes at -1."""
            truth, scores, lots = (
                np.concatenate([each[number] for number in numbers])
                for each in (self.truth, self.scores[name], units if is_change else groups)
            )
            cases = self.metric, truth, scores, lots
            return measure_classes(*cases) | {-1: measure(*cases)}

        results = {}
        for name, scores in self.scores.items():
            numbers, estimates = tuple(scores), {}
            if not any(self.truth[number].any() for number in numbers):
                continue
            before, after = (measured(n, numbers, units is not groups) for n in ("original", name))
            for column, found in measured(name, numbers, False).items():
                bounds = (0.0, 0.0) if after is before else after[column].change(before[column])
                change = found.score - before[column].score
                estimates[column] = Estimate(found.score, found.low, found.high, change, *bounds)
            results[name] = ProbeResult(
                **asdict(estimates.pop(-1)),
                videos=len({id(self.excerpts[number].video) for number in numbers}),
                per_class={classes[column]: each for column, each in estimates.items()},
            )
        return results

    def _examples(self) -> list[np.ndarray]:
        """For each excerpt's cases, the number of their video, or of their segment or gap."""
        numbers, count = [], 0
        for truth in self.truth:
            numbers.append(count + np.diff(truth, axis=0, prepend=truth[:1]).any(1).cumsum())
            count = numbers[-1].max(initial=count) + 1
        return numbers

    def _add_original(self, excerpt: Excerpt, answer: Answer, scores: np.ndarray) -> None:
        self.notes |= dict.fromkeys(answer.notes)
        self._logits |= bool(((scores < -1e-6) | (scores > 1 + 1e-6)).any())
        if self.metric == "frame_map" and (timeline := answer.timeline):
            middles = middle_seconds(np.arange(excerpt.count), excerpt.rate)
            seconds = np.interp(timeline.seconds, middles, excerpt.seconds)
            timeline = replace(timeline, seconds=seconds, scores=self.shares(timeline.scores))
            video = replace(excerpt.video, scored=(excerpt.stretch,))
            self._frames.add(video, timeline, excerpt.source.info, self.audited.spec.segment_rules)

    def _truth(self, excerpt: Excerpt, times: np.ndarray) -> np.ndarray:
        classes, video = self.audited.spec.classes, excerpt.video
        if self.metric != "frame_map":
            return np.array([[name in video.labels for name in classes]])
        truth = np.zeros((len(times), len(classes)), bool)
        for each in video.segments or ():
            if each.label in classes:
                stretch = (each.start_seconds, each.end_seconds)
                truth[:, classes.index(each.label)] |= covered(times, [stretch])
        return truth

    def _at(
        self,
        times: np.ndarray,
        excerpt: Excerpt,
        orders: Sequence[np.ndarray],
        answers: Sequence[Answer],
    ) -> np.ndarray:
        """The scores that frames got in the changed videos, at their times in the original."""
        places, values = [], []
        for order, answer in zip(orders, answers, strict=True):
            timeline = _timeline(answer, excerpt)
            centres = frame_position(timeline.seconds, excerpt.rate)
            frames = np.arange(len(order))
            if self.audited.span == 1:
                # A frame that was skipped must not take the score of a new neighbour.
                frames = np.unique(centres.round().astype(int))
            places.append(order[frames])
            values.append(_interpolate(frames, centres, timeline.scores))
        distinct, rows = np.unique(np.concatenate(places), return_inverse=True)
        sums = np.zeros((len(distinct), values[0].shape[1]))
        np.add.at(sums, rows, np.concatenate(values))
        seconds = np.interp(distinct, np.arange(excerpt.count), excerpt.seconds)
        return _interpolate(times, seconds, sums / np.bincount(rows)[:, None])


def _timeline(answer: Answer, excerpt: Excerpt) -> Timeline:
    if answer.timeline is None:
        raise InputError(
            "The function gave scores for each frame at first, and one set for a clip of "
            f"{excerpt.video.path}. Return the same kind of scores for every clip."
        )
    return answer.timeline


def _interpolate(wanted: np.ndarray, known: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`np.interp` for every column of `rows` at once."""
    places = np.interp(wanted, known, np.arange(len(known))).round(6)
    below = places.astype(int)
    above = np.minimum(below + 1, len(known) - 1)
    return rows[below] + (places - below)[:, None] * (rows[above] - rows[below])
