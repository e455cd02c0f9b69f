"""Choosing what an audit scores, and scoring it."""

from __future__ import annotations

import math
import statistics
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import torch

from vidspan import progress
from vidspan.auditing.audited import Audited
from vidspan.auditing.model import AuditedModel
from vidspan.auditing.probe_scores import Played, ProbeScores
from vidspan.auditing.probes import Probe, picture_probes, time_probes
from vidspan.auditing.time_edits import unchanged
from vidspan.errors import InputError
from vidspan.evaluation.excerpts import Excerpt, Footage, decode
from vidspan.evaluation.report import Failure, Metric
from vidspan.inference.prefetch import Prefetch
from vidspan.labels.labelled import Key, LabelledVideo, has_segments, is_multi_label
from vidspan.video.info import VideoError
from vidspan.wording import counted, listed

_SAMPLE, _COSTLY_SAMPLE, _LEAST_SAMPLE = 100, 40, 6
# Videos that are longer than this make the sample smaller.
_SAMPLE_FRAMES = 150
_MOST_SCORES = 8_000_000

Problems = dict[Key, Failure]


@dataclass(frozen=True)
class Plan:
    metric: Metric
    excerpts: list[Excerpt]
    usual: Excerpt
    """One of median length."""
    probes: list[Probe]
    """The first is the original."""
    sample: set[Excerpt]
    """Those that get every probe."""
    common: list[Probe]
    """The probes that all the others get."""
    stride: int

    def probes_of(self, excerpt: Excerpt) -> list[Probe]:
        return self.probes if excerpt in self.sample else self.common

    def decode(self, excerpt: Excerpt) -> Footage:
        halves = any(probe.name == "slower" for probe in self.probes_of(excerpt))
        return decode(excerpt, halves=halves)


def make_plan(
    audited: Audited,
    videos: list[LabelledVideo],
    problems: Problems,
    notes: list[str],
    thorough: bool,
) -> Plan:
    segments = has_segments(videos)
    per_frame = segments and (
        isinstance(audited, AuditedModel) or _gives_timelines(audited, videos)
    )
    if per_frame and (unmarked := sum(video.segments is None for video in videos)):
        notes.append(f"Left out, for lack of segment labels: {counted(unmarked, 'video')}.")
        videos = [video for video in videos if video.segments is not None]
    excerpts = []
    for video in progress.track(videos, "Opening", len(videos)):
        try:
            excerpts += audited.excerpts(video, per_frame)
        except VideoError as error:
            problems[video.key] = Failure.of(video, error.problem)
    _require_some(excerpts, problems)
    if long := sum(excerpt.shortened for excerpt in excerpts):
        notes.append(f"Too long to hold, and audited on the middle only: {counted(long, 'video')}.")

    stride = 1
    if per_frame:
        frames = sum(each.count / each.rate * each.source.info.fps for each in excerpts)
        stride = math.ceil(frames * len(audited.spec.classes) / _MOST_SCORES)
        if stride > 1:
            notes.append(f"One frame in {stride} is compared with its labels, to save memory.")
    median = statistics.median_low(excerpt.count for excerpt in excerpts)
    usual = next(excerpt for excerpt in excerpts if excerpt.count == median)
    probes = time_probes(audited.layout(usual), segments=segments, per_frame=per_frame)
    probes += picture_probes(excerpts)
    common = [probe for probe in probes if not (probe.repaint or audited.is_costly(probe))]
    most = _COSTLY_SAMPLE if any(map(audited.is_costly, probes)) else _SAMPLE
    most = max(min(most, most * _SAMPLE_FRAMES // median), _LEAST_SAMPLE)
    sample = excerpts if thorough else _fair_sample(excerpts, most)
    if len(sample) < len(excerpts):
        others = [probe.title for probe in probes if probe not in common and not probe.repaint]
        notes.append(
            f"To save time, {listed(['the changes to the picture', *(f'“{t}”' for t in others)])} "
            f"are scored on {len(sample)} of {len(excerpts):,} clips, drawn at random with each "
            "class in proportion, and compared with the same clips as recorded. `--thorough` "
            "scores all."
        )
    several = audited.spec.multi_label or is_multi_label(videos)
    metric: Metric = "frame_map" if per_frame else "map" if several else "top1"
    return Plan(metric, excerpts, usual, probes, set(sample), common, stride)


def _fair_sample(excerpts: list[Excerpt], count: int) -> list[Excerpt]:
    if len(excerpts) <= count:
        return excerpts
    mixed = [excerpts[n] for n in np.random.default_rng(0).permutation(len(excerpts))]
    mixed.sort(key=lambda excerpt: excerpt.video.labels)
    return [mixed[int((n + 0.5) * len(mixed) / count)] for n in range(count)]


def _gives_timelines(audited: Audited, videos: Sequence[LabelledVideo]) -> bool:
    for video in videos:
        try:
            footage = decode(audited.excerpts(video, True)[0], halves=False)
        except VideoError:
            continue  # It is named when it is opened again.
        order = unchanged(audited.layout(footage.excerpt))
        return audited.open(footage, True)(order).timeline is not None
    return False


def carry_out(plan: Plan, audited: Audited, problems: Problems) -> ProbeScores:
    scored = ProbeScores(audited, plan.metric, plan.stride)
    with closing(_play_all(plan, scored)) as results:
        tracked = progress.track(results, "Auditing", len(plan.excerpts))
        for each, excerpt in zip(tracked, plan.excerpts, strict=True):
            if isinstance(each, VideoError):
                problems[excerpt.video.key] = Failure.of(excerpt.video, each.problem)
            else:
                scored.add(each)
    _require_some(scored.excerpts, problems)
    return scored


def _play_all(plan: Plan, scored: ProbeScores) -> Generator[Played | VideoError, None, None]:
    def read(excerpt: Excerpt) -> Footage | VideoError:
        try:
            return plan.decode(excerpt)
        except VideoError as error:
            # A copy, since the traceback holds frames.
            return VideoError(excerpt.video.path, error.problem)

    def play(footage: Footage | VideoError) -> Played | VideoError:
        if isinstance(footage, VideoError):
            return footage
        try:
            return scored.play(footage, plan.probes_of(footage.excerpt))
        except VideoError as error:
            return VideoError(footage.excerpt.video.path, error.problem)

    workers, threads = scored.audited.workers, torch.get_num_threads()
    if workers == 1:
        with closing(Prefetch(read(excerpt) for excerpt in plan.excerpts)) as decoded:
            yield from map(play, decoded)
        return
    pool = ThreadPoolExecutor(
        workers, "vidspan-audit", torch.set_num_threads, (threads // workers,)
    )
    try:
        yield from pool.map(lambda excerpt: play(read(excerpt)), plan.excerpts)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _require_some(excerpts: Sequence[Excerpt], problems: Problems) -> None:
    if not excerpts:
        first = next(iter(problems.values()))
        raise InputError(f"No video to audit can be read. The first is {first}")
