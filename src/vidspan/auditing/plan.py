"""Choosing what an audit scores, and scoring it."""

from __future__ import annotations

import math
import statistics
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import torch

from vidspan import progress
from vidspan.auditing.audited import Audited
from vidspan.auditing.excerpts import Excerpt, Footage, cut, decode
from vidspan.auditing.findings import counted
from vidspan.auditing.model import AuditedModel
from vidspan.auditing.probe_scores import Played, ProbeScores
from vidspan.auditing.probes import Probe, choose_probes
from vidspan.auditing.time_edits import unchanged
from vidspan.data.labelled import LabelledVideo, has_segments, is_multi_label
from vidspan.errors import InputError
from vidspan.evaluation.report import Metric
from vidspan.inference.prefetch import Prefetch
from vidspan.video.info import VideoError

_SLOW_SAMPLE = 40
_MOST_SCORES = 8_000_000


@dataclass(frozen=True)
class Plan:
    metric: Metric
    excerpts: list[Excerpt]
    usual: Excerpt
    """One of median length."""
    probes: list[Probe]
    slowed: set[Excerpt]
    """Those that are also played slower."""
    stride: int


def make_plan(
    audited: Audited, videos: list[LabelledVideo], problems: dict[Path, str], notes: list[str]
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
            excerpts += cut(video, audited.source(video), per_frame)
        except VideoError as error:
            problems[video.path] = error.problem
    _require_some(excerpts, problems)
    if long := sum(excerpt.shortened for excerpt in excerpts):
        notes.append(f"Too long to hold, and audited on the middle only: {counted(long, 'video')}.")

    stride = 1
    if per_frame:
        frames = sum(each.count / each.rate * each.source.info.fps for each in excerpts)
        stride = math.ceil(frames * len(audited.spec.classes) / _MOST_SCORES)
        if stride > 1:
            notes.append(f"One frame in {stride} is compared with its labels, to save memory.")
    slowed = excerpts
    if audited.costly and len(excerpts) > _SLOW_SAMPLE:
        slowed = [excerpts[n * len(excerpts) // _SLOW_SAMPLE] for n in range(_SLOW_SAMPLE)]
    median = statistics.median_low(excerpt.count for excerpt in excerpts)
    usual = next(excerpt for excerpt in excerpts if excerpt.count == median)
    probes = choose_probes(audited.layout(usual), segments=segments, per_frame=per_frame)
    several = audited.spec.multi_label or is_multi_label(videos)
    metric: Metric = "frame_map" if per_frame else "map" if several else "top1"
    if metric == "top1" and isinstance(audited, AuditedModel):
        notes += filter(None, [audited.spare_encoder(excerpts)])
    return Plan(metric, excerpts, usual, probes, set(slowed), stride)


def _gives_timelines(audited: Audited, videos: Sequence[LabelledVideo]) -> bool:
    for video in videos:
        try:
            footage = decode(cut(video, audited.source(video), True)[0], halves=False)
        except VideoError:
            continue  # It is named when it is opened again.
        order = unchanged(audited.layout(footage.excerpt))
        return audited.open(footage)(order, timeline=True).timeline is not None
    return False


def carry_out(plan: Plan, audited: Audited, problems: dict[Path, str]) -> ProbeScores:
    scored = ProbeScores(audited, plan.metric, plan.stride)
    with closing(_play_all(plan, scored)) as results:
        for each in progress.track(results, "Auditing", len(plan.excerpts)):
            if isinstance(each, VideoError):
                problems[each.path] = each.problem
            else:
                scored.add(each)
    _require_some(scored.excerpts, problems)
    return scored


def _play_all(plan: Plan, scored: ProbeScores) -> Generator[Played | VideoError, None, None]:
    def read(excerpt: Excerpt) -> Footage | VideoError:
        try:
            return decode(excerpt, halves=excerpt in plan.slowed, size=scored.audited.size)
        except VideoError as error:
            # A copy, since the traceback holds frames.
            return VideoError(excerpt.video.path, error.problem)

    def play(footage: Footage | VideoError) -> Played | VideoError:
        if isinstance(footage, VideoError):
            return footage
        try:
            return scored.play(footage, plan.probes if footage.excerpt in plan.slowed else quick)
        except VideoError as error:
            return VideoError(footage.excerpt.video.path, error.problem)

    quick = [probe for probe in plan.probes if probe.name != "slower"]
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


def _require_some(excerpts: Sequence[Excerpt], problems: dict[Path, str]) -> None:
    if not excerpts:
        first = VideoError(*next(iter(problems.items())))
        raise InputError(f"No video to audit can be read. The first is {first}")
