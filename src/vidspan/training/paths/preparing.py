"""Computing the frozen paths' features within the budget, and what they say about the data."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vidspan.engines.backend import float_backend
from vidspan.geometry import Geometry, Span
from vidspan.models.base import VideoNet
from vidspan.models.small.path import Encoder, Path
from vidspan.models.small.table import PATHS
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
from vidspan.training.paths.features import KeyReader, Looked, Reader, RunReader, gather
from vidspan.training.paths.frozen import Frozen, turns_of
from vidspan.training.paths.weighting import PathScores
from vidspan.training.record import Journal
from vidspan.training.scores import examples, learnable
from vidspan.video.view import View

# Of the time left, for a path's trial, for a costly path, and for a cheap one.
_TRIAL_SHARE, _COSTLY_SHARE, _CHEAP_SHARE = 0.1, 0.45, 0.3
_TRIAL_SECTIONS = 180
# The share of the way from guessing to a perfect score below which a path is not worth its time.
_LEAST_SKILL = 0.2
# How the held-out loss may change for each to be used. Few actions depend on left and right, and
# most on up and down.
_MOST_LOSS = {"flip": 1.03, "rotate": 0.97}


class FrozenPaths:
    def __init__(
        self, spec: ModelSpec, folds: Folds, frames: Frames, hardware: Hardware, journal: Journal
    ) -> None:
        self._spec, self._folds, self._frames = spec, folds, frames
        self._hardware, self._journal = hardware, journal

    def compute(
        self, views: Mapping[str, View], encoder: Encoder | None, nets: Candidates, budget: Budget
    ) -> list[Frozen]:
        """Those that are worth having, with the encoder last."""
        found: list[Frozen] = []
        for number, name in reversed(list(enumerate(views))):
            paths, reader = self._open(name, encoder, nets, replace(self._spec, view=views[name]))
            frozen = Frozen(name, paths, reader, {}, self._folds, nets.lead.pooling)
            if looked := self._looked(frozen, self._journal.checkpoint.stages(number), budget):
                found.insert(0, frozen.with_looked(looked))
        return found

    def _looked(self, frozen: Frozen, stages: Stages, budget: Budget) -> dict[Section, Looked]:
        sections, stored = self._folds.sections, self._journal
        if stages.has("features"):
            return stages.read("features", lambda saved, _: features.from_tensors(saved, sections))
        if (
            looked := released_stills(stored.checkpoint, stored.record.sections, self._folds)
        ) is None:
            looked = self._gather(frozen, budget)
        stages.write("features", features.to_tensors(looked, sections), {"seconds": budget.sync()})
        return looked

    def _open(
        self, name: str, encoder: Encoder | None, nets: Candidates, spec: ModelSpec
    ) -> tuple[dict[Span, Path], Reader]:
        kind, hardware = PATHS[name], self._hardware
        spans = [net.span for net in nets.nets.values() if kind.fits(net.span)]
        if not issubclass(kind, Encoder):
            paths = {span: kind(span, nets.lead.options["width"]).eval() for span in spans}
            return paths, RunReader(paths, spec, self._frames, hardware.device)
        assert encoder is not None
        encoder.place(key_windows(nets.lead, self._folds.task))
        backend = float_backend(hardware.device, hardware.precision)
        encode = functools.cache(lambda: backend.encoder(encoder.to(hardware.device), spec))
        return dict.fromkeys(spans, encoder), KeyReader(encode, encoder.runs, spec, self._frames)

    def _gather(self, frozen: Frozen, budget: Budget) -> dict[Section, Looked]:
        reader, path, sections = frozen.reader, frozen.path, self._folds.sections
        timed, what = self._folds.task.from_segments, f"Looking at {path.title}"
        read = functools.partial(gather, reader, processes=self._hardware.processes, what=what)
        end = budget.after(budget.sync(), _COSTLY_SHARE if path.costly else _CHEAP_SHARE)
        amount, found = math.inf if timed else None, {}
        some = sections[: max(_TRIAL_SECTIONS, 5 * len(self._folds.task.classes))]
        # With few sections, it is cheaper to look at all than to be wrong about a path.
        if len(sections) > 2 * len(some) and self._folds.count:
            limit = budget.ending_at(budget.after(budget.sync(), _TRIAL_SHARE))
            found = read(some, limit, amount=1 if path.costly else amount or 2 * reader.least)
            trial, span = frozen.with_looked(found), list(frozen.paths)[len(frozen.paths) // 2]
            shown = self._hardware.processes.lead(lambda: skill([trial], span, self._folds))
            if shown is not None and shown < _LEAST_SKILL:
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
        scores = PathScores.of_frozen({judge: judge.held_out(span)}, folds)
        return scores.loss(scores.fit())

    chosen: list[str] = []
    for name, most in _MOST_LOSS.items():
        chosen += [name] if loss([*chosen, name]) <= most * loss(chosen) else []
    return chosen
