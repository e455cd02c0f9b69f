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
from vidspan.store.spec import ModelSpec
from vidspan.training.data.batches import Batches
from vidspan.training.data.folds import Folds
from vidspan.training.data.frames import Frames, decode_ahead
from vidspan.training.data.sections import Section
from vidspan.training.hardware import Hardware
from vidspan.training.loop.budget import Budget
from vidspan.training.loop.candidates import Candidates
from vidspan.training.loop.step import Stepper
from vidspan.training.loop.trainer import Loop, State
from vidspan.training.loop.validation import Validator
from vidspan.training.plan import Plan
from vidspan.training.record import Journal
from vidspan.training.scores import Scored, marked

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


@dataclass(frozen=True)
class Round:
    nets: dict[Span, VideoNet]
    """Shortest first."""
    scored: dict[Span, list[Scored]]
    unselected: dict[Span, list[Scored]]
    """The scores of the last weights. They are `scored`, unless earlier weights were kept."""
    state: State


class Rounds:
    def __init__(
        self,
        plan: Plan,
        spec: ModelSpec,
        folds: Folds,
        frames: Frames,
        hardware: Hardware,
        journal: Journal,
    ) -> None:
        self._plan, self._spec, self._folds, self._frames = plan, spec, folds, frames
        self._hardware, self._journal = hardware, journal
        self.validator = Validator(spec, folds.task, frames, hardware)

    def train(
        self, build: Callable[[int], Candidates], budget: Budget, *, may_give_up: bool, more: int
    ) -> list[Round]:
        """Every round that holds something out. It leaves the time for `more`."""
        planned, rounds = self._journal.record.rounds or [], []
        for number, held in enumerate(planned):
            if len(planned) > 1:
                say(f"Round {number + 1} of {len(planned)}.")
            end = budget.after(budget.sync(), 1 / (len(planned) - number + more))
            rounds.append(
                self._train(number, held, build(number), budget.ending_at(end), may_give_up)
            )
            if not rounds[-1].nets or (rounds[-1].state.diverged and len(planned) > 1):
                self._journal.checkpoint.end()
                raise VidspanError(self.divergence(rounds[-1], "before there was a model to keep"))
        if budget.limited and rounds[-1].state.step < _FEW_STEPS and not rounds[-1].state.diverged:
            self._journal.warn(
                f"Training ended at step {rounds[-1].state.step}, too early to learn much. "
                "Give it a longer --time."
            )
        return rounds

    def train_on_everything(self, net: VideoNet, budget: Budget) -> VideoNet:
        """Goes on from `net`. Should that diverge, `net` is as it was."""
        say("Last round, on all the videos.")
        number, before = len(self._journal.record.rounds or ()), net.state_dict()
        before = {name: tensor.clone() for name, tensor in before.items()}
        if self._train(number, [], Candidates([net], net.name), budget, False).state.diverged:
            net.load_state_dict(before)
            self._journal.warn("The loss diverged in the last round, so its weights are not kept.")
        return net.eval()

    def divergence(self, ended: Round, kept: str) -> str:
        return (
            f"The loss diverged at step {ended.state.step + 1}, {kept}. "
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
            Stepper(nets, recipe, self._spec, task, self._hardware),
            Batches(training, plan, task, nets.lead.geometry, self._frames),
            partial(self.validator.score, sections=held),
            budget,
            journal.checkpoint.stages(number),
            keeps_best=plan.keeps_best,
            may_give_up=may_give_up,
            validation_seconds=seconds,
        )
        kept = {net.span: (net, scored, last) for net, scored, last in loop.run()}
        scored = {span: marked(own[1], training, task) for span, own in kept.items()}
        unselected = {
            span: scored[span] if last is own else marked(last, training, task)
            for span, (_, own, last) in kept.items()
        }
        return Round({span: own[0] for span, own in kept.items()}, scored, unselected, loop.state)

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
            some, total = (sum(s.frames / s.fps for s in own) / 60 for own in (held[:count], held))
            warn(
                f"Validating on {some:.1f} of {total:.1f} minutes of video. "
                "A longer --time would use more."
            )
        return processes.agree((used[0], count)), seconds * len(nets.nets)
