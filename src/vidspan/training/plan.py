"""Filling in every setting that the user left open, from the data and the budget."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from vidspan.data.labelled import LabelledVideo
from vidspan.errors import InputError
from vidspan.models.papers.blocks import UNIT_FRAMES
from vidspan.models.zoo import SMALL_MODELS, TFCNET_MODELS
from vidspan.store.limits import reading_rules
from vidspan.store.spec import ModelSpec
from vidspan.training.data import frame_size as picture
from vidspan.training.data.task import Task
from vidspan.training.network import Start
from vidspan.training.settings import DEFAULT_SECONDS, Settings
from vidspan.video.decode import VideoInfo, count_frames
from vidspan.video.sampling import Sampler
from vidspan.video.view import View, legacy_unless_stated

_MOST_FPS = 30.0
_VIDEO_FRAMES = 96
_LONGEST_CLIP_FRAMES = 128
_SHARED_FRAMES = 64
_SEGMENT_FRAMES = 4
_PAPER_SIZE = 112
# The papers scale the short side to between 256 and 320, and cut 224.
_CUT, _ROOM = 224 / 256, 320 / 256

# A run that resumes must go on seeing the pixels that it began with.
_StoredView = Annotated[View, BeforeValidator(legacy_unless_stated)]


@dataclass(frozen=True)
class Plan:
    settings: Settings
    """With no choice left open, apart from those that the views hold."""
    view: _StoredView
    """What the network is given in validation and in use."""
    read_view: _StoredView
    """What training decodes. Where it is larger than `view`, a random part is cut from it."""
    encoder_view: _StoredView | None
    """What a small model's encoder reads, where one is to be tried."""
    video_seconds: float
    """The usual length of a training video."""

    @property
    def clip_seconds(self) -> float:
        settings = self.settings
        if settings.sampler == "consecutive" and settings.frames and settings.fps:
            return min(self.video_seconds, settings.frames / settings.fps)
        return self.video_seconds

    @property
    def small(self) -> bool:
        return self.settings.model in SMALL_MODELS

    @property
    def sampler(self) -> Sampler:
        names = ("fps", "frames", "stride", "units", "test_clips", "test_crops")
        given = {name: value for name in names if (value := getattr(self.settings, name))}
        return Sampler(self.settings.sampler or "consecutive", **given)

    def spec(self, task: Task, start: Start) -> ModelSpec:
        return ModelSpec(
            task.classes,
            self.view,
            self.sampler,
            task.multi_label,
            task.from_segments,
            task.competing,
            start.mean,
            start.std,
            self.clip_seconds,
        )


def make_plan(
    settings: Settings,
    start: Start,
    task: Task,
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    processes: int = 1,
) -> Plan:
    """The result depends on the data and the settings alone, never on the computer's speed."""
    small = start.name in SMALL_MODELS
    settings = _filled(settings.model_copy(update={"span": None}), model=start.name)
    if start.spec is not None and settings.sampler in (None, start.spec.sampler.kind):
        earlier = vars(start.spec.sampler).copy()
        if earlier["kind"] == "consecutive" and small:
            del earlier["frames"]
        if not task.from_segments or earlier["kind"] == "consecutive":
            settings = _filled(settings, sampler=earlier.pop("kind"), **earlier)
    settings = _with_sampler(settings, start, task, videos, infos)

    pretrained = start.pretrained and not small
    adamw = settings.optimizer == "adamw"
    lr = (4e-3 if small else 1e-3) if adamw else (0.05 if small else 0.01)
    settings = _filled(
        settings,
        pretrained=start.pretrained,
        lr=lr / 4 if pretrained or start.spec else lr,
        weight_decay=0.05 if adamw else 1e-4,
        label_smoothing=0.1 if task.competing or not task.multi_label else 0.0,
        augment=("shift", "zoom", "contrast"),
    )
    view, read_view, encoder_view = _views(settings, start, videos, infos)
    area = read_view.width * read_view.height / picture.MOTION_PIXELS
    # Larger pictures get smaller batches, so that the time still holds enough steps. A clip with
    # segments has a label for each window, so a few of them are enough.
    few = not small or (area > 4 and task.from_segments)
    settings = _filled(settings, batch_size=max(4 if few else 8 if area > 2 else 16, processes))

    seconds = statistics.median(infos[video.path].seconds for video in videos)
    plan = Plan(settings, view, read_view, encoder_view, seconds)
    _check_limits(plan)
    return plan


def _check_limits(plan: Plan) -> None:
    """`Settings` has checked each setting alone. Together, they may still be past a limit."""
    for view in filter(None, (plan.view, plan.encoder_view)):
        for holds, rule in reading_rules(view, plan.sampler, plan.clip_seconds):
            if not holds:
                raise InputError(
                    f"A model with these settings could not be saved: {rule}. Check --sampler, "
                    "--fps, --frames, --units, --test-clips and --size."
                )


def _filled(settings: Settings, **defaults: Any) -> Settings:
    open_ = {name: value for name, value in defaults.items() if getattr(settings, name) is None}
    return settings.model_copy(update=open_)


def _with_sampler(
    settings: Settings,
    start: Start,
    task: Task,
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
) -> Settings:
    name, usual = start.name, "consecutive"
    if name in TFCNET_MODELS and not task.from_segments:
        usual = "hybrid" if name == "v4d50" else "video"
    settings = _filled(settings, sampler=usual)
    if settings.sampler != "consecutive":
        if task.from_segments:
            raise InputError("Segment labels need --sampler consecutive, which keeps time.")
        return _filled(settings, frames=UNIT_FRAMES if settings.sampler == "hybrid" else 32)

    span = SMALL_MODELS.get(name)
    fps = settings.fps or choose_fps(videos, infos, task, whole_video=span == "video")
    most = math.ceil(np.percentile([count_frames(infos[v.path], fps) for v in videos], 75))
    if span is None:
        frames = 32 if name in TFCNET_MODELS else 64
    elif not task.from_segments:
        # A video's label may show only for a moment, so a clip is the whole of most videos.
        frames = min(most, _LONGEST_CLIP_FRAMES)
    elif start.every_span:
        frames = most if most <= _VIDEO_FRAMES else _SHARED_FRAMES
    else:
        frames = _VIDEO_FRAMES if span == "video" else max(3 * (span - 1), 16)
    return _filled(settings, fps=fps, frames=frames)


def choose_fps(
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    task: Task,
    *,
    whole_video: bool = False,
) -> float:
    """The usual rate over a whole number, so that the frames used are evenly spaced."""
    native = statistics.median_low(infos[video.path].fps for video in videos)
    lengths = [s.end_seconds - s.start_seconds for video in videos for s in video.segments or ()]
    if task.from_segments and lengths:
        needed = max(_SEGMENT_FRAMES / max(float(np.percentile(lengths, 10)), 1e-3), 10)
        divisor = math.floor(native / needed + 0.05)
    else:
        seconds = statistics.median(infos[video.path].seconds for video in videos)
        divisor = math.ceil(seconds * native / _VIDEO_FRAMES - 0.05)
        if not whole_video:
            divisor = min(divisor, math.floor(native / 5 + 0.05))
    return float(f"{native / max(divisor, math.ceil(native / _MOST_FPS - 0.05), 1):.5g}")


def _views(
    settings: Settings,
    start: Start,
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
) -> tuple[View, View, View | None]:
    small, crop = start.name in SMALL_MODELS, settings.crop
    size = settings.size or (None if small else _PAPER_SIZE)
    if settings.resize or "crop" in (settings.augment or ()):
        size = size or _PAPER_SIZE
        if settings.resize:
            if size > min(settings.resize):
                raise InputError(f"--size {size} does not fit inside --resize {settings.resize}.")
            read_view = View(*settings.resize, "stretch", crop)
        else:
            ratio = picture.usual_ratio(videos, infos, crop)
            pixels = (size * _ROOM) ** 2 * max(ratio, 1 / ratio)
            read_view = View(*picture.sides(pixels, ratio, 1), "fill", crop)
        view = View(size, size, "fill", crop)
        return view, read_view, view if small and start.pretrained else None

    earlier = start.spec if settings.size is None and settings.fit is None else None
    if earlier:
        # The weights adapt as they train, so they need not keep an old model's wrong colours.
        view = replace(earlier.view, crop=crop or earlier.view.crop, colours="auto")
    else:
        fit = settings.fit or (start.spec.view.fit if start.spec else "pad")
        view = picture.choose_view(videos, infos, size, fit, crop)
    if not small:
        return view, view, None
    motion = view
    if earlier and (shape := start.options.get("motion_size")):
        motion = replace(view, height=shape[0], width=shape[1])
    elif earlier:
        view = picture.choose_view(videos, infos, None, view.fit, view.crop)
    elif size is None:
        affordable = min(max(6 * (settings.time or DEFAULT_SECONDS) / DEFAULT_SECONDS, 3), 16)
        subject = picture.subject_size(videos, infos, view)
        motion = picture.motion_view(view, subject, affordable * picture.MOTION_PIXELS)
    return motion, motion, view if start.pretrained else None


def cut_sides(plan: Plan) -> tuple[int, int, int] | None:
    """The least and the most side of the square cut from `read_view`, and the side it is given."""
    if plan.settings.resize:
        return plan.view.width, plan.view.width, plan.view.width
    if "crop" in (plan.settings.augment or ()):
        side = round(plan.view.width * _CUT)
        return side, round(side * _ROOM), side
    return None
