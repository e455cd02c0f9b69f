"""The extractors' features of a run's sections, from the feature store and within the budget."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from torch import Tensor

from vidspan.engines.backend import Backend, float_backend
from vidspan.engines.pytorch import batch_runs
from vidspan.features.reader import Reader
from vidspan.features.subjects import number_count
from vidspan.geometry import Geometry, Run, Span
from vidspan.inference.familiarity import describe_frames
from vidspan.models.extractors.base import VIDEO_WINDOW_FRAMES, Extractor, Features
from vidspan.models.extractors.encoder import Encoder, Keys
from vidspan.models.part import centred
from vidspan.models.table import extractor_class
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.training.adapting import INT8, adapt
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.gathering import Gathering, Source, Wanted
from vidspan.training.hardware import Hardware
from vidspan.training.job import Job
from vidspan.training.loop.budget import Budget
from vidspan.training.plan import Plan
from vidspan.video.view import View

# Of the time that is left: for the extractors' trial, and then for all their features.
_TRIAL_SHARE, _SHARE = 0.15, 0.7
_TRIAL_SECTIONS = 180
# More key frames of a clip do not help. With time for fewer, so many windows go with each.
_MOST_KEYS, _WINDOWS_FOR_EACH = 5, 16
# The share of the way from guessing to a perfect score below which an extractor is not worth its
# time. From a few long recordings the network learns less, so a weak extractor is worth more.
_LEAST_SKILL, _LEAST_SKILL_AMONG_FEW = 0.2, 0.1


@dataclass(frozen=True, eq=False)
class Extracted:
    """What one extractor made of the sections that there was time for."""

    name: str
    extractors: Mapping[Span, Extractor]
    """The same weights, with the head of each span that it fits."""
    extractor: Extractor
    """The one whose places are read. Its runs serve the others too."""
    spec: ModelSpec
    """With the view that it read."""
    reader: Reader | None
    """None if it reads a track's numbers."""
    count: Callable[[Section], int]
    """How many frames a section's whole video has."""
    ranges: Mapping[str, Tensor] = field(default_factory=dict)
    """Those of its int8 form, if it has a faithful one."""
    features: Mapping[Section, Features] = field(default_factory=dict)

    @property
    def title(self) -> str:
        is_close = self.spec.view.follows and self.reader
        return f"the subject's {self.extractor.title}" if is_close else self.extractor.title

    @property
    def step(self) -> int:
        """How many frames apart the places lie."""
        return self.extractor.geometry.step

    def centres(self, section: Section, span: Span) -> np.ndarray:
        """The frames of the video on which that span's windows are centred."""
        late = self.extractors[span].half_step_late * self.step // 2
        return (self.features[section].frames + late).clip(section.start, section.stop - 1)

    def wanted(self, section: Section, keys: int) -> Wanted:
        """Key frames spread evenly over a section, or else the windows in its middle.

        They are those of the whole video, so they stay where they are if a section's edge moves.
        Segments need every place.
        """
        extractor, step, frames = self.extractor, self.step, self.count(section)
        first = section.start if extractor.keyed else min(section.start + step - 1, frames - 1)
        windows = np.arange(first // step, max(-(-section.stop // step), first // step + 1))
        if extractor.keyed and not self.spec.from_segments:
            count = min(keys, len(windows))
            windows = windows[(2 * np.arange(count) + 1) * len(windows) // (2 * count)]
        elif keys < _MOST_KEYS and not self.spec.from_segments:
            count = min(keys * _WINDOWS_FOR_EACH, len(windows))
            windows = windows[(len(windows) - count) // 2 :][:count]
        places = windows * step + math.ceil(extractor.geometry.centre(0))
        # The last window reads `extra` runs more.
        runs = extractor.all_runs
        numbers = np.append(windows, windows[-1] + 1 + np.arange(runs.extra))[:, None]
        needed = (numbers * step - runs.padding + np.arange(runs.span)).clip(0, frames - 1)
        return places.clip(max=frames - 1), [*map(tuple, needed.tolist())]


def open_extractors(
    plan: Plan,
    spec: ModelSpec,
    frames: Frames,
    sections: Sequence[Section],
    encoder: Encoder | None,
    spans: Sequence[Span],
    lead: Span,
    hardware: Hardware,
    *,
    int8: bool,
    exact: bool = False,
) -> list[Extracted]:
    """Those of the plan, with no features yet. An encoder reads the `lead` span's key frames.

    With `int8`, the encoder gets an int8 form, and runs in that unless it must be `exact`.
    """
    specs = {name: replace(spec, view=view) for name, view in plan.frozen.items()}
    twins = {
        name: encoder.twin(each.view.follows, spec.from_segments)
        for name, each in specs.items()
        if encoder and extractor_class(name).pretrained
    }
    given = [(twin, specs[name]) for name, twin in twins.items()], sections, frames, hardware, int8
    subjects, ranges = hardware.processes.lead(lambda: adapt(*given))
    for twin, subject in zip(twins.values(), subjects, strict=True):
        twin.subject = subject
    rounds = ranges and not exact and hardware.device == INT8.device
    backend = INT8 if rounds else float_backend(hardware.device, hardware.precision)

    opened, count = [], partial(frames.count, spec.view)
    for name in specs:
        kind, extractors = extractor_class(name), dict[Span, Extractor]()
        for span in filter(kind.fits, spans):
            if name in twins:
                extractors[span] = _placed(twins[name], span, plan, spec.from_segments, lead)
            elif kind.reads_track and spec.zoom:
                extractors[span] = kind(span, channels=number_count(spec.zoom))  # type: ignore[call-arg]
            else:
                extractors[span] = kind(span, **kind.usual_options).eval()
        if not extractors:
            continue
        longest = max(extractors.values(), key=lambda each: each.geometry.span)
        read = extractors.get(lead, longest) if kind.keyed else longest
        rounded = ranges if name in twins else {}
        reader = None if kind.reads_track else _reader(read, specs[name], backend, rounded)
        opened.append(Extracted(name, extractors, read, specs[name], reader, count, rounded))
    return opened


def _reader(
    part: Extractor, spec: ModelSpec, backend: Backend, ranges: Mapping[str, Tensor]
) -> Reader:
    key, size = backend.key(part, spec, ranges), batch_runs(part, spec.view, backend.device)
    # Only a costly part gains the seconds that compiling takes.
    look = partial((backend if part.costly else replace(backend, compiled=False)).look, part)
    return Reader(key, spec.view, spec.sampler.fps, size, cache(partial(look, spec, ranges)))


def _placed(encoder: Encoder, span: Span, plan: Plan, timed: bool, lead: Span) -> Encoder:
    """With segments, a window reads every key frame that it holds, and otherwise the nearest."""
    if span == 1:
        # A one-frame model encodes every frame that it reads, so it will read one in so many.
        step = 4 if timed else 16
        return encoder.placed(Geometry(step + 1, step) if lead == 1 else centred(17, 2))
    windows = centred(VIDEO_WINDOW_FRAMES if span == "video" else span, 2)
    if timed:
        return encoder.placed(windows, encoder.fitting_keys(windows, plan.key_step))
    usual = plan.video_seconds * (plan.sampler.fps or 0)
    step = 4 if usual < 24 else 8 if usual < 64 else 16
    return encoder.placed(windows, Keys(encoder.fitting_keys(windows, step).step))


def describing(view: View, fps: float | None) -> Source:
    """The statistics of a few frames of each section, by which a model knows what is familiar."""

    def wanted(section: Section, _: int) -> Wanted:
        run = section.start + (np.array([1, 3, 5, 7]) / 8 * section.frames).astype(int)
        return run[:1], [tuple(run.tolist())]

    def look(pictures: Mapping[int, np.ndarray], runs: Sequence[Run]) -> np.ndarray:
        return np.stack([describe_frames(np.stack([pictures[n] for n in run])) for run in runs])

    return Source(Reader("picture statistics", view, fps, 1, lambda: look), wanted)


def extract(
    job: Job,
    spans: Sequence[Span],
    lead: Span,
    hardware: Hardware,
    budget: Budget,
    *,
    int8: bool,
    exact: bool,
    skill: Callable[[Extracted], float | None],
) -> list[Extracted]:
    """Those that are worth having, with the encoders last.

    `skill` judges a trial's features, from 0 for guessing to 1. None means that it cannot.
    """
    folds, timed = job.folds, job.folds.task.from_segments
    given = job.plan, job.spec, job.frames, folds.sections, job.encoder, spans, lead, hardware
    opened = open_extractors(*given, int8=int8, exact=exact)

    gathering = Gathering(folds.sections, job.frames, budget, hardware.processes)
    # The same decoding stores what the model will keep of its videos, at its likeliest views.
    whole = (view for view in job.plan.frozen.values() if not view.follows)
    views = [max(whole, key=lambda view: view.width * view.height, default=job.spec.view)]
    views += [job.spec.view] * bool(job.spec.zoom)
    described = [describing(view, job.frames.fps) for view in dict.fromkeys(views)]

    def gather(count: float, title: str, share: float, most: int) -> list[Extracted]:
        sources = [Source(each.reader, each.wanted) for each in opened]
        sources += described if opened else []
        found = gathering.gather(sources, title, share, most=most, sections=(1, count))
        return [replace(e, features=got) for e, got in zip(opened, found, strict=False) if got]

    # With few sections, it is cheaper to look at all than to be wrong about an extractor.
    some = max(_TRIAL_SECTIONS, (2 if timed else 5) * len(folds.task.classes))
    if len(folds.sections) > 2 * some and folds.count:
        least = _LEAST_SKILL_AMONG_FEW if timed and not folds.are_large else _LEAST_SKILL
        for tried in gather(some, "Trying the extractors", _TRIAL_SHARE, 1):
            shown = hardware.processes.lead(partial(skill, tried))
            if shown is not None and shown < least:
                opened = [each for each in opened if each.name != tried.name]
                say(
                    f"A trial shows that {tried.title} says little about these classes, so the "
                    "time goes to the other paths."
                )
    return gather(math.inf, "Looking at the videos", _SHARE, 1 if timed else _MOST_KEYS)
