"""Training the networks in rounds, each of which holds out other folds."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from vidspan.errors import InputError, VidspanError
from vidspan.geometry import Span
from vidspan.models.base import VideoNet
from vidspan.progress import say
from vidspan.training.data.batches import Batches
from vidspan.training.data.folds import Folds
from vidspan.training.data.frames import decode_ahead
from vidspan.training.data.sections import Section
from vidspan.training.hardware import Hardware
from vidspan.training.job import Job
from vidspan.training.loop.budget import Budget
from vidspan.training.loop.candidates import Candidates
from vidspan.training.loop.checkpoint import SavedRound
from vidspan.training.loop.step import Stepper
from vidspan.training.loop.trainer import Loop, State
from vidspan.training.loop.validation import Validator
from vidspan.training.record import Journal
from vidspan.training.scores import Scored, marked
from vidspan.training.start import build_candidates

_SEGMENTS_SHARE, _VIDEOS_SHARE = 0.15, 0.25
"""Of a round's time, the most that one validation may take."""
_SMALL_ROUNDS = 3
# The share of the way from guessing to a perfect score beyond which a trained path adds little.
_NEARLY_SOLVED = 0.85
_FEW_STEPS = 10
_TRIAL_SHARE = 0.15

_Sides = tuple[Sequence[Section], Sequence[Section]]


def plan_rounds(folds: Folds, frozen_skill: float) -> list[list[int]]:
    """The folds that each round holds out. Several rounds are followed by one on everything."""
    if folds.count < 2:
        return [[0]]
    if not folds.are_large:
        return folds.dealt(_SMALL_ROUNDS)
    # Where the frozen paths do the work, videos are worth more to the estimate than to the network.
    held = math.ceil(folds.count / 3) if frozen_skill > _NEARLY_SOLVED else 1
    return [list(range(folds.count - held, folds.count))]


@dataclass(frozen=True)
class Round:
    nets: dict[Span, VideoNet]
    """Shortest first."""
    scored: dict[Span, list[Scored]]
    unselected: dict[Span, list[Scored]]
    """The scores of the last weights. They are `scored`, unless earlier weights were kept."""
    state: State


class Rounds:
    """The learner of pixels."""

    def __init__(self, job: Job, hardware: Hardware, journal: Journal, budget: Budget) -> None:
        self.job, self.budget, self._hardware, self._journal = job, budget, hardware, journal
        self._folds = job.folds
        self.validator = Validator(job.spec, job.folds.task, job.frames, hardware)
        self.ended: list[Round] = []
        """Those that held something out."""

    def candidates(self, number: int = 0) -> Candidates:
        """The networks with which a round begins, before any checkpoint is read."""
        job, record = self.job, self._journal.record
        fresh = not (record.plan and self._journal.checkpoint.round(number).exists)
        start = replace(job.start, spans=record.network_spans)
        given = start, record.settings, job.folds.task, job.plan.sampler
        return build_candidates(*given, fresh=fresh).to(self._hardware.device)

    def try_out(self, net: VideoNet, folds: list[int]) -> list[Scored]:
        """Its held-out scores after a short run. The first round goes on from there."""
        say("Trying the motion network.")
        nets, sides = Candidates([net], net.name), self._sides(folds)
        budget = self.budget.ending_at(self.budget.after(self.budget.sync(), _TRIAL_SHARE))
        counts, seconds = self._prepare(nets, *sides, budget, lambda _: None)
        return self._run(nets, folds, sides, counts, budget, None, seconds).scored.get(net.span, [])

    def train(self, first: Candidates) -> None:
        """It leaves the time for a round on everything."""
        record, rounds, budget = self._journal.record, self.ended, self.budget
        planned, more = record.rounds or [], record.on_everything
        for number, held in enumerate(planned):
            if len(planned) > 1:
                say(f"Round {number + 1} of {len(planned)}.")
            end = budget.after(budget.sync(), 1 / (len(planned) - number + more))
            nets = self.candidates(number) if number else first
            rounds.append(self._train(number, held, nets, budget.ending_at(end)))
            if not rounds[-1].nets or (rounds[-1].state.diverged and len(planned) > 1):
                self._journal.checkpoint.end()
                raise VidspanError(self.divergence("before there was a model to keep"))
        if budget.limited and (state := rounds[-1].state).step < _FEW_STEPS and not state.diverged:
            self._journal.warn(
                f"Training ended at step {state.step}, too early to learn much. "
                "Give it a longer --time."
            )

    def train_on_everything(self, net: VideoNet) -> None:
        """Goes on from `net`. Should that diverge, `net` is as it was."""
        say("Last round, on all the videos.")
        number, before = len(self._journal.record.rounds or ()), net.state_dict()
        before = {name: tensor.clone() for name, tensor in before.items()}
        if self._train(number, [], Candidates([net], net.name), self.budget).state.diverged:
            net.load_state_dict(before)
            self._journal.warn("The loss diverged in the last round, so its weights are not kept.")

    def divergence(self, kept: str) -> str:
        return (
            f"The loss diverged at step {self.ended[-1].state.step + 1}, {kept}. "
            f"Train again with an --lr below {self.job.plan.recipe.lr:g}."
        )

    def _sides(self, folds: list[int]) -> _Sides:
        if not (training := self._folds.training(folds)):
            self._journal.checkpoint.end()
            raise InputError("No scored time lies inside the training videos.")
        return training, self._folds.held(folds)

    def _train(self, number: int, folds: list[int], nets: Candidates, budget: Budget) -> Round:
        journal, sides, seconds = self._journal, self._sides(folds), 0.0
        if len(journal.record.sections) <= number:
            used, seconds = self._prepare(nets, *sides, budget, journal.warn)
            journal.record.sections.append(used)
            journal.save()
        counts, saved = journal.record.sections[number], journal.checkpoint.round(number)
        return self._run(nets, folds, sides, counts, budget, saved, seconds)

    def _run(
        self,
        nets: Candidates,
        folds: list[int],
        sides: _Sides,
        counts: tuple[int, int],
        budget: Budget,
        saved: SavedRound | None,
        validation_seconds: float,
    ) -> Round:
        plan, task = self.job.plan, self._folds.task
        training, held = sides[0][: counts[0]], sides[1][: counts[1]]
        recipe = plan.recipe if folds else replace(plan.recipe, lr=plan.recipe.lr / 2)
        loop = Loop(
            Stepper(nets, recipe, self.job.spec, task, self._hardware),
            Batches(training, plan, task, nets.lead.geometry, self.job.frames),
            partial(self.validator.score, sections=held),
            budget,
            saved,
            keeps_best=plan.keeps_best,
            validation_seconds=validation_seconds,
        )
        ended = Round({}, {}, {}, loop.state)
        for net, kept, last in loop.run():
            ended.nets[net.span] = net
            ended.scored[net.span] = scored = marked(kept, training, task)
            ended.unselected[net.span] = scored if last is kept else marked(last, training, task)
        return ended

    def _prepare(
        self,
        nets: Candidates,
        training: Sequence[Section],
        held: Sequence[Section],
        budget: Budget,
        warn: Callable[[str], None],
    ) -> tuple[tuple[int, int], float]:
        """Decodes ahead. Gives how many sections of each side to use, and a validation's time."""
        processes = self._hardware.processes
        may_drop = budget.limited and self._folds.cuts_training
        sides, view = (training, held), self.job.plan.read_view
        used = decode_ahead(
            self.job.frames, sides, view, budget, processes, may_drop=may_drop, warn=warn
        )
        if not budget.limited:
            return processes.agree(used), 0.0
        # Much held-out video would otherwise take the time meant for training.
        share = _SEGMENTS_SHARE if self._folds.task.from_segments else _VIDEOS_SHARE
        allowed = share * (budget.total - budget.sync()) / len(nets.nets)
        count, seconds = self.validator.affordable(nets.lead, held[: used[1]], allowed)
        if count < len(held):
            some, total = (
                sum(s.frames / s.fps for s in part) / 60 for part in (held[:count], held)
            )
            warn(
                f"Validating on {some:.1f} of {total:.1f} minutes of video. "
                "A longer --time would use more."
            )
        return processes.agree((used[0], count)), seconds * len(nets.nets)
