"""What was decided for a run: every setting that the user left open, filled in from the data."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from vidspan.errors import InputError
from vidspan.features.decisions import Decisions
from vidspan.labels.labelled import LabelledVideo
from vidspan.models.papers.blocks import UNIT_FRAMES
from vidspan.models.table import USUAL_ENCODER, part_class
from vidspan.models.zoo import SMALL_MODELS, TFCNET_MODELS
from vidspan.store.limits import reading_rules
from vidspan.store.spec import ModelSpec
from vidspan.training.data.frame_size import CUT, MOTION_PIXELS, ROOM, choose_views
from vidspan.training.data.task import Task
from vidspan.training.settings import Settings
from vidspan.training.start import Start
from vidspan.training.zooming import find_zoom, is_required
from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoInfo, count_frames, for_data_set
from vidspan.video.sampling import Sampler
from vidspan.video.view import View, Zoom

_MOST_FPS = 30.0
_VIDEO_FRAMES = 96
_USUAL_CLIP_FRAMES = 128
# A clip for the whole-video span is the whole video, as long as four of them fit in memory.
_MOST_CLIP_PIXELS = 4096 * MOTION_PIXELS
_SHARED_FRAMES = 64
_SEGMENT_FRAMES, _LEAST_SEGMENT_FPS = 4, 8
# With more key frames than this in all, the encoder looks half as often.
_MANY_KEYS = 2500
_SAMPLER_SETTINGS = ("fps", "frames", "stride", "units", "test_clips", "test_crops")


@dataclass(frozen=True)
class Recipe:
    """How the steps are taken. The fields are those of `Settings`."""

    lr: float
    batch_size: int
    seed: int = 0
    epochs: int | None = None
    optimizer: str = "adamw"
    momentum: float = 0.9
    weight_decay: float = 0.0
    schedule: str = "cosine"
    warmup: float = 0.05
    milestones: tuple[float, ...] = ()
    patience: int = 10
    micro_batch: int | None = None
    dropout: float = 0.0
    label_smoothing: float = 0.0
    augment: tuple[str, ...] = ()
    freeze: tuple[str, ...] = ()
    resize: tuple[int, int] | None = None


@dataclass(frozen=True)
class Plan:
    model: str
    recipe: Recipe
    sampler: Sampler
    view: View
    """What the trained network is given in validation and in use."""
    read_view: View
    """What training decodes. Where it is larger than `view`, a random part is cut from it."""
    video_seconds: float
    """The usual length of a training video."""
    frozen: dict[str, View] = field(default_factory=dict)
    """The frozen paths that a small model tries, and what each would like to read."""
    keeps_best: bool = True
    """Whether the weights with the best validation score are kept, or the last."""
    key_step: int | None = None
    """How many frames apart an encoder looks, if each window is to read all that it holds."""
    zoom: Zoom | None = None
    """How subjects are followed, if any view does that."""

    @property
    def clip_seconds(self) -> float:
        if self.sampler.kind == "consecutive" and self.sampler.fps:
            # The middle half of a pass must hold the frozen paths' windows whole.
            least = _SHARED_FRAMES if self.frozen and self.key_step else 1
            return min(self.video_seconds, max(self.sampler.frames, least) / self.sampler.fps)
        return self.video_seconds

    @property
    def small(self) -> bool:
        return self.model in SMALL_MODELS

    @property
    def largest_view(self) -> View:
        return max([self.view, *self.frozen.values()], key=lambda v: v.width * v.height)

    @property
    def cut_sides(self) -> tuple[int, int, int] | None:
        """The least and most side of the square cut from `read_view`, and the side it is given."""
        if self.recipe.resize:
            return self.view.width, self.view.width, self.view.width
        if "crop" in self.recipe.augment:
            side = round(self.view.width * CUT)
            return side, round(side * ROOM), side
        return None

    def spec(self, task: Task, start: Start) -> ModelSpec:
        spec = ModelSpec((), replace(self.view, follows=False), self.sampler, zoom=self.zoom)
        spec = replace(spec, mean=start.mean, std=start.std, clip_seconds=self.clip_seconds)
        networks = (name for name in start.paths if not part_class(name).frozen)
        return task.applied_to(spec.with_views(dict.fromkeys(networks, self.view)))

    def as_settings(self) -> dict[str, Any]:
        """The choices, as a user would give them."""
        sampler, usual = asdict(self.sampler), asdict(Sampler())
        reading = {
            n: sampler[n] for n in _SAMPLER_SETTINGS if n == "frames" or sampler[n] != usual[n]
        }
        chosen = {"model": self.model, "sampler": self.sampler.kind, **reading, **vars(self.recipe)}
        return {name: value for name, value in chosen.items() if value is not None}


def make_plan(
    settings: Settings,
    start: Start,
    task: Task,
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    processes: int = 1,
    *,
    may_choose: bool = True,
) -> Plan:
    """The result never depends on a clock.

    What was measured on the same videos before still holds, so that a changed label does not
    change the size or the rate at which their features are stored. Unless it `may_choose` on
    held-out videos, it zooms only if it is asked to.
    """
    cache = FrameCache()
    decisions = Decisions(cache, (LabelledVideo(path, ()) for path in infos))
    small, given = start.name in SMALL_MODELS, settings.model_dump(exclude_none=True)
    extractors, required = choose_frozen(start), is_required(settings, videos)
    # Only the extractors can show, in moments, whether following helps.
    required |= bool(settings.tracks and not extractors)
    if required and not small:
        raise InputError("Only the small models follow subjects, so leave out --model.")
    zoom = None
    if start.spec and start.net and start.spec.zoom and settings.zoom != "off":
        # The weights have learnt from pictures of that scale.
        zoom = replace(start.spec.zoom, by_track=any(video.track for video in videos))
        required |= all(start.spec.view_of(name).follows for name in start.net.parts)
    elif required or settings.tracks or (extractors and may_choose and not start.spec):
        zoom = find_zoom(settings, videos, infos, cache)
    view, read_view, frozen = choose_views(
        settings, start, extractors, videos, infos, decisions, zoom, required
    )

    def settled(wanted: View) -> View:
        """A model that starts from another keeps its depth, unless the videos need more."""
        bits = start.spec.view.bits if start.spec else None
        return for_data_set(replace(wanted, bits=bits), infos.values())

    view, read_view = settled(view), settled(read_view)
    frozen = {name: settled(wanted) for name, wanted in frozen.items()}
    pixels = read_view.width * read_view.height
    sampler = _sampler(given, start, task, videos, infos, _MOST_CLIP_PIXELS // pixels, decisions)

    # Larger clips get smaller batches, so that the time still holds enough steps. A clip with
    # segments has a label for each window, so a few of them are enough.
    area, length = pixels / MOTION_PIXELS, sampler.frames / _USUAL_CLIP_FRAMES
    few = not small or (area > 4 and task.from_segments) or length > 2
    adamw = settings.optimizer != "sgd"
    lr = (4e-3 if small else 1e-3) if adamw else (0.05 if small else 0.01)
    usual = {
        "optimizer": "muon" if small and not start.spec else "adamw",
        "lr": lr / 4 if (start.pretrained and not small) or start.spec else lr,
        "weight_decay": 0.05 if adamw else 1e-4,
        "label_smoothing": 0.1 if task.competing or not task.multi_label else 0.0,
        "augment": ("shift", "zoom", "contrast"),
        "batch_size": max(
            4 if few else 8 if area > 2 or length > 1 or task.from_segments else 16, processes
        ),
    }
    seconds = statistics.median(infos[video.path].seconds for video in videos)
    recipe = recipe_of(usual | given)
    # A small model's last weights are as good as its luckiest, and need no data to choose them.
    keeps_best = not small or recipe.schedule != "cosine"
    key_step = None
    if task.from_segments and sampler.fps:
        total = decisions.steady("seconds", sum(infos[video.path].seconds for video in videos))
        key_step = key_step_at(sampler.fps)
        key_step = 16 if total * sampler.fps > _MANY_KEYS * key_step else key_step
    plan = Plan(
        start.name, recipe, sampler, view, read_view, seconds, frozen, keeps_best, key_step, zoom
    )
    _check_limits(plan)
    return plan


def choose_frozen(start: Start) -> list[str]:
    """The extractors of pictures, with the encoder last. The computer has no say in it."""
    if start.name not in SMALL_MODELS:
        return []
    span = "video" if start.every_span else SMALL_MODELS[start.name]
    kinds = {name.partition("@")[0]: part_class(name) for name in start.paths}
    if start.pretrained and not any(kind.pretrained for kind in kinds.values()):
        kinds[USUAL_ENCODER] = part_class(USUAL_ENCODER)
    names = [n for n, kind in kinds.items() if kind.frozen and kind.fits(span) and n != "track"]
    return sorted(names, key=lambda name: kinds[name].pretrained)


def key_step_at(fps: float) -> int:
    """To say when something happens, an encoder looks about once a second."""
    return 8 if fps <= 15 else 16


def recipe_of(settings: Mapping[str, Any]) -> Recipe:
    return Recipe(**{f.name: settings[f.name] for f in fields(Recipe) if f.name in settings})


def sampler_of(settings: Mapping[str, Any]) -> Sampler:
    given = {name: settings[name] for name in _SAMPLER_SETTINGS if settings.get(name)}
    return Sampler(settings["sampler"], **given)


def _check_limits(plan: Plan) -> None:
    """`Settings` has checked each setting alone. Together, they may still be past a limit."""
    for holds, rule in reading_rules(plan.largest_view, plan.sampler, plan.clip_seconds):
        if not holds:
            raise InputError(
                f"A model with these settings could not be saved: {rule}. Check --sampler, "
                "--fps, --frames, --units, --test-clips and --size."
            )


def _sampler(
    given: dict[str, Any],
    start: Start,
    task: Task,
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    most_frames: int,
    decisions: Decisions,
) -> Sampler:
    name, span = start.name, SMALL_MODELS.get(start.name)
    if start.spec is not None and given.get("sampler") in (None, start.spec.sampler.kind):
        earlier = asdict(start.spec.sampler)
        if earlier["kind"] == "consecutive" and span:
            del earlier["frames"]
        if not task.from_segments or earlier["kind"] == "consecutive":
            given = {"sampler": earlier["kind"]} | earlier | given
    usual = "consecutive"
    if name in TFCNET_MODELS and not task.from_segments:
        usual = "hybrid" if name == "v4d50" else "video"
    if (kind := given.get("sampler", usual)) != "consecutive":
        if task.from_segments:
            raise InputError("Segment labels need --sampler consecutive, which keeps time.")
        return sampler_of(
            {"sampler": kind, "frames": UNIT_FRAMES if kind == "hybrid" else 32} | given
        )

    fps = given.get("fps") or choose_fps(
        videos, infos, task, whole_video=span == "video", steady=decisions.steady
    )
    most = math.ceil(np.percentile([count_frames(infos[v.path], fps) for v in videos], 75))
    if span is None:
        frames = 32 if name in TFCNET_MODELS else 64
    elif not task.from_segments:
        # A video's label may show only for a moment, so a clip is the whole of most videos.
        whole = span == "video" or start.every_span
        frames = min(most, max(most_frames * whole, _USUAL_CLIP_FRAMES))
    elif start.every_span:
        frames = most if most <= _VIDEO_FRAMES else _SHARED_FRAMES
    else:
        frames = _VIDEO_FRAMES if span == "video" else max(3 * (span - 1), 16)
    return sampler_of({"sampler": kind, "frames": frames} | given | {"fps": fps})


def choose_fps(
    videos: Sequence[LabelledVideo],
    infos: Mapping[Path, VideoInfo],
    task: Task,
    *,
    whole_video: bool = False,
    steady: Callable[[str, float], float] = lambda _, value: value,
) -> float:
    """The usual rate over a whole number, so that the frames used are evenly spaced."""
    native = statistics.median_low(infos[video.path].fps for video in videos)
    lengths = [s.end_seconds - s.start_seconds for video in videos for s in video.segments or ()]
    if task.from_segments:
        short = max(float(np.percentile(lengths, 10)), 1e-3) if lengths else math.inf
        needed = steady("needed rate", max(_SEGMENT_FRAMES / short, _LEAST_SEGMENT_FPS))
        divisor = math.floor(native / needed + 0.05)
    else:
        seconds = statistics.median(infos[video.path].seconds for video in videos)
        divisor = math.ceil(steady("usual video", seconds) * native / _VIDEO_FRAMES - 0.05)
        if not whole_video:
            divisor = min(divisor, math.floor(native / 5 + 0.05))
    return float(f"{native / max(divisor, math.ceil(native / _MOST_FPS - 0.05), 1):.5g}")
