"""Computing the frozen paths' features within the budget, and what they say about the data."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from vidspan.engines.backend import float_backend
from vidspan.engines.pytorch import TorchRunner
from vidspan.geometry import Geometry, Span
from vidspan.models.base import VideoNet
from vidspan.models.extractors.attention import subject_direction
from vidspan.models.extractors.base import Extractor
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.table import PARTS
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.training.data.folds import Folds
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.data.task import Task
from vidspan.training.hardware import Hardware
from vidspan.training.loop.budget import Budget
from vidspan.training.loop.candidates import Candidates
from vidspan.training.loop.checkpoint import Stages
from vidspan.training.migration import released_stills
from vidspan.training.paths import features
from vidspan.training.paths.features import Features, KeyReader, Reader, RunReader, gather
from vidspan.training.paths.frozen import Frozen, Regard, turns_of
from vidspan.training.paths.rounding import INT8, faithful_ranges
from vidspan.training.paths.weighting import PathScores
from vidspan.training.plan import Plan
from vidspan.training.record import Journal
from vidspan.training.scores import examples, learnable

# Of the time left, for a path's trial, for a costly path, and for a cheap one.
_TRIAL_SHARE, _COSTLY_SHARE, _CHEAP_SHARE = 0.1, 0.45, 0.3
_TRIAL_SECTIONS = 180
_SUBJECT_SHARE, _SUBJECT_SECTIONS = 0.05, 24
_WHOLE_VIDEO_FRAMES = 33
_RANGES = "int8/"
# The share of the way from guessing to a perfect score below which a path is not worth its time.
# From a few long recordings the trained network learns less, so a weak path is worth more.
_LEAST_SKILL, _LEAST_SKILL_AMONG_FEW = 0.2, 0.1
# How the held-out loss may change for each to be used. Few actions depend on left and right, and
# most on up and down.
_MOST_LOSS = {"flip": 1.03, "rotate": 0.97}
# The whole picture shows the scene too, so it must earn its place.
_HANDICAPS: dict[Regard, float] = {"subject": 1.0, "both": 1.03, "picture": 1.03}


class FrozenPaths:
    def __init__(
        self,
        plan: Plan,
        spec: ModelSpec,
        folds: Folds,
        frames: Frames,
        hardware: Hardware,
        journal: Journal,
        int8: bool,
    ) -> None:
        """With `int8`, the encoder runs in that where it can."""
        self._int8 = int8
        self._plan, self._spec, self._folds, self._frames = plan, spec, folds, frames
        self._hardware, self._journal = hardware, journal

    def compute(self, encoder: Encoder | None, nets: Candidates, budget: Budget) -> list[Frozen]:
        """Those that are worth having, with the encoder last."""
        found: list[Frozen] = []
        views = self._plan.frozen
        for number, name in reversed(list(enumerate(views))):
            paths, reader = self._open(name, encoder, nets, replace(self._spec, view=views[name]))
            frozen = Frozen(name, paths, reader, {}, self._folds, nets.lead.pooling)
            if looked := self._looked(frozen, self._journal.checkpoint.stages(number), budget):
                found.insert(0, frozen.with_looked(looked))
        return found

    def _looked(self, frozen: Frozen, stages: Stages, budget: Budget) -> dict[Section, Features]:
        sections, stored = self._folds.sections, self._journal
        path, reader, lead = frozen.path, frozen.reader, self._hardware.processes.lead

        def restore(saved: dict[str, Tensor], _: object) -> dict[Section, Features]:
            if isinstance(path, Encoder):
                path.subject = saved.get("subject")
            if isinstance(reader, KeyReader):
                names = (name for name in saved if name.startswith(_RANGES))
                reader.ranges = {name.removeprefix(_RANGES): saved[name] for name in names}
            return features.from_tensors(saved, sections)

        if stages.has("features"):
            return stages.read("features", restore)
        looked = released_stills(stored.checkpoint, stored.record.sections, self._folds)
        if looked is None:
            if isinstance(path, Encoder) and path.attends:
                path.subject = lead(lambda: self._subject(frozen, budget))
            if isinstance(path, Encoder) and isinstance(reader, KeyReader) and self._int8:
                reader.ranges = lead(lambda: faithful_ranges(path, reader, sections))
            looked = self._gather(frozen, budget)
        tensors = features.to_tensors(looked, sections)
        if isinstance(path, Encoder) and path.subject is not None:
            tensors["subject"] = path.subject
        if isinstance(reader, KeyReader):
            tensors |= {_RANGES + name: own for name, own in reader.ranges.items()}
        stages.write("features", tensors, {"seconds": budget.sync()})
        return looked

    def _subject(self, frozen: Frozen, budget: Budget) -> Tensor | None:
        """It is learnt without the labels."""
        encoder, reader, device = frozen.path, frozen.reader, self._hardware.device
        assert isinstance(encoder, Encoder) and isinstance(reader, KeyReader)
        runner = TorchRunner(encoder.to(device), reader.spec, device, self._hardware.bf16)
        end, found = budget.after(budget.sync(), _SUBJECT_SHARE), []
        for section in self._folds.sections[:_SUBJECT_SECTIONS]:
            runs = reader.runs(section, section.start + np.array([1, 3, 5]) * section.frames // 6)
            if runs is not None:
                found.append(runner.run(encoder.patch_vectors, np.moveaxis(runs, -1, 1)))
            if budget.sync() > end:
                break
        return subject_direction(torch.from_numpy(np.stack(found))) if found else None

    def _open(
        self, name: str, encoder: Encoder | None, nets: Candidates, spec: ModelSpec
    ) -> tuple[dict[Span, Extractor], Reader]:
        kind, hardware = PARTS[name], self._hardware
        spans = [net.span for net in nets.nets.values() if kind.fits(net.span)]
        if not issubclass(kind, Encoder):
            paths = {span: kind(span, nets.lead.options["width"]).eval() for span in spans}
            return paths, RunReader(paths, spec, self._frames, hardware.device)
        assert encoder is not None
        encoder.subject = encoder.keys = None
        encoder.place(key_windows(nets.lead, self._folds.task))
        encoders = dict.fromkeys(spans, encoder)
        if self._plan.key_step:
            own = (net for net in nets.nets.values() if net.span in spans)
            encoders = {net.span: self._mixing(encoder, net) for net in own}
        keys = encoders[nets.lead.span].runs

        @functools.cache
        def encode() -> Callable[[np.ndarray], np.ndarray]:
            backend = INT8 if reader.ranges else float_backend(hardware.device, hardware.precision)
            return backend.encoder(encoder.to(hardware.device), spec, reader.ranges)

        reader = KeyReader(encode, keys, spec, self._frames)
        return {**encoders}, reader

    def _mixing(self, encoder: Encoder, net: VideoNet) -> Encoder:
        """A twin whose windows read several key frames. It shares the weights and the subject."""
        if net.span == 1:
            return encoder
        twin, windows = copy.copy(encoder), net.geometry
        if net.whole_video:
            windows = replace(windows, span=_WHOLE_VIDEO_FRAMES)
        twin.keys = twin.fitting_keys(windows, self._plan.key_step)
        twin.place(windows)
        return twin

    def _gather(self, frozen: Frozen, budget: Budget) -> dict[Section, Features]:
        reader, path, sections = frozen.reader, frozen.path, self._folds.sections
        timed, what = self._folds.task.from_segments, f"Looking at {path.title}"
        read = functools.partial(gather, reader, processes=self._hardware.processes, what=what)
        end = budget.after(budget.sync(), _COSTLY_SHARE if path.costly else _CHEAP_SHARE)
        amount, found = math.inf if timed else None, {}
        few = timed and not self._folds.are_large
        some = sections[: max(_TRIAL_SECTIONS, (2 if timed else 5) * len(self._folds.task.classes))]
        # With few sections, it is cheaper to look at all than to be wrong about a path.
        if len(sections) > 2 * len(some) and self._folds.count:
            limit = budget.ending_at(budget.after(budget.sync(), _TRIAL_SHARE))
            found = read(some, limit, amount=1 if path.costly else amount or 2 * reader.least)
            trial, span = frozen.with_looked(found), list(frozen.paths)[len(frozen.paths) // 2]
            shown = self._hardware.processes.lead(lambda: skill([trial], span, self._folds))
            if shown is not None and shown < (_LEAST_SKILL_AMONG_FEW if few else _LEAST_SKILL):
                say(
                    f"A trial shows that {path.title} says little about these classes, so the "
                    "time goes to the other paths."
                )
                return {}
            # One key frame cannot speak for all the segments in a section.
            found = {} if timed and path.costly else found
        rest = [each for each in sections if each not in found]
        return found | read(rest, budget.ending_at(end), amount=amount)


def key_windows(net: VideoNet, task: Task) -> Geometry:
    """A one-frame model encodes every frame that it reads, so it will read one in so many."""
    step = 4 if task.from_segments else 16
    return Geometry(step + 1, step) if net.span == 1 else net.geometry


def skill(frozen: Sequence[Frozen], span: Span, folds: Folds) -> float | None:
    """Of these paths together, from 0 for guessing to 1. None with too little held out to tell."""
    parts = {each: each.held_out(span) for each in frozen if span in each.paths}
    scores = PathScores.of_frozen(parts, folds)
    if len(scores.sections) < (1 if folds.task.from_segments else 2 * len(folds.task.classes)):
        return None
    logits, targets = examples(learnable(scores.scored(scores.fit())), folds.task)
    chance = folds.task.chance(targets)
    return (folds.task.score(logits, targets) - chance) / max(1 - chance, 1e-6)


def choose_augmentation(frozen: Sequence[Frozen], span: Span, folds: Folds) -> list[str] | None:
    """Whether to learn from mirrored and turned pictures too, by their held-out loss."""
    judge = next((each for each in frozen if each.can_turn and span in each.paths), None)
    if judge is None or not judge.held_out(span):
        return None

    def loss(names: list[str]) -> float:
        judge.turns = turns_of(names)
        return _loss(judge, span, folds)

    chosen: list[str] = []
    for name, most in _MOST_LOSS.items():
        chosen += [name] if loss([*chosen, name]) <= most * loss(chosen) else []
    return chosen


def choose_regard(frozen: Frozen, span: Span, folds: Folds) -> Regard | None:
    """By the held-out loss. None for a path that has no choice, or no evidence."""
    if getattr(frozen.path, "subject", None) is None or not frozen.held_out(span):
        return None

    def loss(regard: Regard) -> float:
        frozen.regard = regard
        return _loss(frozen, span, folds) * _HANDICAPS[regard]

    frozen.regard = min(_HANDICAPS, key=loss)
    return frozen.regard


def _loss(frozen: Frozen, span: Span, folds: Folds) -> float:
    scores = PathScores.of_frozen({frozen: frozen.held_out(span)}, folds)
    return scores.loss(scores.fit())
