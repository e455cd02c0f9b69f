"""Training the networks in rounds, each of which holds out other folds."""

from __future__ import annotations

import math
from collections.abc import Sequence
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
from vidspan.training.loop.history import History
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


def plan_rounds(folds: Folds, frozen_skill: float) -> list[list[int]]:
    """The folds that each round holds out. Several rounds are followed by one on everything."""
    if folds.count < 2:
        return [[0]]
    if not folds.are_large:
        return folds.dealt(_SMALL_ROUNDS)
    # Where the frozen paths do the work, videos are worth more to the estimate than to the network.
    held = math.ceil(folds.count / 3) if frozen_skill > _NEARLY_SOLVED else 1
    return [list(range(folds.count - held, folds.count))]


def candidates(job: Job, journal: Journal, hardware: Hardware, number: int = 0) -> Candidates:
    """The networks with which a round begins, before any checkpoint is read."""
    record = journal.record
    fresh = not (record.plan and journal.checkpoint.round(number).exists)
    nets = build_candidates(
        job.start, record.settings, job.folds.task, job.plan.sampler, fresh=fresh
    )
    return nets.to(hardware.device)


@dataclass(frozen=True)
class Round:
    nets: dict[Span, VideoNet]
    """Shortest first."""
    scored: dict[Span, list[Scored]]
    unselected: dict[Span, list[Scored]]
    """The scores of the last weights. They are `scored`, unless earlier weights were kept."""
    state: State


class Rounds:
    """The learner of pixels. A run of frozen paths alone has no round."""

    def __init__(self, job: Job, hardware: Hardware, journal: Journal, budget: Budget) -> None:
        self._job, self._hardware, self._journal = job, hardware, journal
        self._plan, self._folds, self._frames = job.plan, job.folds, job.frames
        self.validator = Validator(job.spec, job.folds.task, job.frames, hardware)
        self._budget = budget
        self.ended: list[Round] = []
        """Those that held something out."""

    @property
    def tracks(self) -> dict[str, History]:
        return self.ended[-1].state.tracks if self.ended else {}

    def train(self, first: Candidates) -> dict[Span, VideoNet]:
        """Gives the last round's networks, and leaves the time for a round on everything."""
        record, rounds, budget = self._journal.record, self.ended, self._budget
        planned, more = record.rounds or [], record.on_everything
        may_give_up = record.command == "train" and not more
        for number, held in enumerate(planned):
            if len(planned) > 1:
                say(f"Round {number + 1} of {len(planned)}.")
            end = budget.after(budget.sync(), 1 / (len(planned) - number + more))
            nets = candidates(self._job, self._journal, self._hardware, number) if number else first
            rounds.append(self._train(number, held, nets, budget.ending_at(end), may_give_up))
            if not rounds[-1].nets or (rounds[-1].state.diverged and len(planned) > 1):
                self._journal.checkpoint.end()
                raise VidspanError(self.divergence("before there was a model to keep"))
        if (
            rounds
            and budget.limited
            and rounds[-1].state.step < _FEW_STEPS
            and not rounds[-1].state.diverged
        ):
            self._journal.warn(
                f"Training ended at step {rounds[-1].state.step}, too early to learn much. "
                "Give it a longer --time."
            )
        return rounds[-1].nets if rounds else {net.span: net for net in first.nets.values()}

    def train_on_everything(self, net: VideoNet) -> None:
        """Goes on from `net`. Should that diverge, `net` is as it was."""
        say("Last round, on all the videos.")
        number, before = len(self._journal.record.rounds or ()), net.state_dict()
        before = {name: tensor.clone() for name, tensor in before.items()}
        if self._train(number, [], Candidates([net], net.name), self._budget, False).state.diverged:
            net.load_state_dict(before)
            self._journal.warn("The loss diverged in the last round, so its weights are not kept.")

    def divergence(self, kept: str) -> str:
        return (
            f"The loss diverged at step {self.ended[-1].state.step + 1}, {kept}. "
            f"Train again with an --lr below {self._plan.recipe.lr:g}."
        )

    def _train(
        self, number: int, folds: list[int], nets: Candidates, budget: Budget, may_give_up: bool
    ) -> Round:
        plan, task, journal = self._plan, self._folds.task, self._journal
        training, held = self._folds.training(folds), self._folds.held(folds)
        if not training:
            journal.checkpoint.end()
            raise InputError("No scored time lies inside the training videos.")
        seconds = 0.0
        if len(journal.record.sections) <= number:
            used, seconds = self._prepare(nets, training, held, budget)
            journal.record.sections.append(used)
            journal.save()
        counts = journal.record.sections[number]
        training, held = training[: counts[0]], held[: counts[1]]
        recipe = plan.recipe if folds else replace(plan.recipe, lr=plan.recipe.lr / 2)
        loop = Loop(
            Stepper(nets, recipe, self._job.spec, task, self._hardware),
            Batches(training, plan, task, nets.lead.geometry, self._frames),
            partial(self.validator.score, sections=held),
            budget,
            journal.checkpoint.round(number),
            keeps_best=plan.keeps_best,
            may_give_up=may_give_up,
            validation_seconds=seconds,
        )
        ended = Round({}, {}, {}, loop.state)
        for net, kept, last in loop.run():
            ended.nets[net.span] = net
            ended.scored[net.span] = scored = marked(kept, training, task)
            ended.unselected[net.span] = scored if last is kept else marked(last, training, task)
        return ended

    def _prepare(
        self, nets: Candidates, training: Sequence[Section], held: Sequence[Section], budget: Budget
    ) -> tuple[tuple[int, int], float]:
        """Decodes ahead. Gives how many sections of each side to use, and a validation's time."""
        processes, warn = self._hardware.processes, self._journal.warn
        may_drop = budget.limited and self._folds.cuts_training
        sides, view = (training, held), self._plan.read_view
        used = decode_ahead(
            self._frames, sides, view, budget, processes, may_drop=may_drop, warn=warn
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
