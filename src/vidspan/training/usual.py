"""The extractors that `train` would take for some videos, before those have any labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import torch

from vidspan.distributed import ALONE
from vidspan.engines.backend import can_compile
from vidspan.inference.classifier import Classifier
from vidspan.labels.labelled import LabelledVideo
from vidspan.models.small import SmallNet
from vidspan.models.zoo import create_model
from vidspan.training.data.sections import cut_sections, in_fair_order
from vidspan.training.data.task import Kind, Task
from vidspan.training.extraction import open_extractors
from vidspan.training.hardware import Hardware
from vidspan.training.job import encoder_for, frames_for
from vidspan.training.plan import make_plan
from vidspan.training.settings import USUAL_SPAN, Settings
from vidspan.training.start import choose_start
from vidspan.video.cache import FrameCache


def usual_classifier(
    videos: Sequence[LabelledVideo],
    settings: Settings,
    *,
    timed: bool,
    video_fps: float | None = None,
) -> Classifier:
    """Its scores mean nothing, but its scans store the vectors that `train` then finds.

    That holds for the same `settings`, and for labels that are `timed` or not as said here. Where
    only some of the videos get labels, both must run under one `decisions.at_home`.
    """
    cache, start = FrameCache(), choose_start(settings)
    videos = [replace(v, labels=(), segments=() if timed else None, scored=None) for v in videos]
    infos = {video.path: cache.info(video.path, video_fps) for video in videos}
    task = Task(("",), Kind.OVERLAPPING_SEGMENTS if timed else Kind.ONE_LABEL)
    plan, hardware = make_plan(settings, start, task, videos, infos), Hardware.of(settings, ALONE)
    spec, frames = plan.spec(task, start), frames_for(plan, settings, videos, cache)
    sections = in_fair_order(cut_sections(videos, infos, frames.fps, plan.sampler.frames), 0)
    given = plan, spec, frames, sections, encoder_for(plan, start, settings)
    int8 = settings.int8 is not False and can_compile(hardware.device)
    opened = open_extractors(*given, [USUAL_SPAN], USUAL_SPAN, hardware, int8=int8)
    with torch.random.fork_rng(devices=[]):
        net = create_model(f"small{USUAL_SPAN}", 1, paths=[])
        assert isinstance(net, SmallNet)
        net.add_paths({each.name: each.extractor for each in opened}, None)
    net.int8_ranges = dict(opened[-1].ranges)
    spec = replace(spec, views={}, int8=bool(net.int8_ranges))
    spec = spec.with_views({each.name: each.spec.view for each in opened})
    return Classifier(net, spec, settings.device, settings.precision)
