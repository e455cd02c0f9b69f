"""The training loop, for every model and every kind of label."""

from __future__ import annotations

import copy
import itertools
import math
import os
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial

import torch
from torch import Tensor

from vidspan.data.threads import ahead
from vidspan.models.base import VideoNet
from vidspan.progress import say
from vidspan.training.data.batches import Batch, Batches
from vidspan.training.job import Job
from vidspan.training.loop.curves import Point, Reporter
from vidspan.training.loop.history import History, losing
from vidspan.training.loop.optimising import learning_rate
from vidspan.training.loop.step import Stepper
from vidspan.training.loop.validation import Scored, examples

CHECKPOINT_SECONDS = 15.0
_MOST_VALIDATIONS = 25
# Training runs for at least this many times as long as a validation or a checkpoint takes.
_PER_PAUSE = 25
_BLOWN_UP = 100.0
_INT8_SECONDS = 10.0


@dataclass
class State:
    """With the weights and the optimiser's, all that the loop needs to go on."""

    tracks: dict[str, History]
    step: int = 0
    progress: float = 0.0
    seconds: float = 0.0
    first_loss: float | None = None
    validation_seconds: float = 0.0
    diverged: bool = False

    @property
    def running(self) -> dict[str, History]:
        return {name: track for name, track in self.tracks.items() if track.stopped_at is None}


class Loop:
    def __init__(self, job: Job, batches: Batches) -> None:
        self._job, self._batches, self._settings = job, batches, job.plan.settings
        self._all, self._nets = job.candidates, job.candidates.nets
        self._stepper = Stepper(
            job.candidates, self._settings, job.spec, job.task, job.device, job.bf16, job.processes
        )
        self._optimizer = self._stepper.optimizer
        self._best: dict[str, dict[str, Tensor]] = {}
        self.scored: dict[str, list[Scored]] = {}
        """The validation scores of the best weights, where this process has computed them."""
        self.state = State({name: History() for name in self._nets})
        if job.stages.has("loop"):
            job.stages.read("loop", self._restore)
            say(f"Resuming at {self.state.progress:.0%}.")

    def run(self) -> dict[str, VideoNet]:
        """Train to the end or to a diverging loss. Returns each candidate at its best."""
        if self.state.progress < 1 and not self.state.diverged:
            with self._stepper.stepping(), Reporter(self._job.task.metric) as reporter:
                self._train(reporter)
        self._optimizer.zero_grad()
        kept = {}
        for name, weights in self._best.items():
            net = self._nets[name]
            kept[name] = (copy.deepcopy(net) if len(self._nets) > 1 else net).eval()
            kept[name].load_state_dict(weights)
        return {name: kept[name] for name in self._nets if name in kept}

    def _train(self, reporter: Reporter) -> None:
        state, budget = self.state, self._job.budget
        per_epoch, epochs = self._batches.steps_per_epoch, self._settings.epochs
        steps = range(state.step, epochs * per_epoch) if epochs else itertools.count(state.step)
        last = saved_at = validated_at = budget.spent
        saving_seconds = 0.0
        validated_progress = state.progress
        make = partial(self._batches.make, rows=self._stepper.rows)
        with closing(ahead(make, steps, self._workers())) as batches:
            for batch in batches:
                losses = [p.validation_loss for p in [*state.running.values()][-1].points]
                lr = learning_rate(self._settings, state.progress, [x for x in losses if x])
                if not self._step(batch, lr):
                    state.diverged = True
                    return
                now = budget.spent
                if epochs:
                    state.progress = state.step / (epochs * per_epoch)
                    due = state.step % per_epoch == 0
                else:
                    # The time left is shared evenly among the progress left.
                    room = budget.total - self._finishing_seconds() - last
                    used = (now - last) / room if room > 0 else 1
                    state.progress = min(state.progress + (1 - state.progress) * used, 1.0)
                    due = state.progress >= 1 or (
                        state.progress - validated_progress >= 1 / _MOST_VALIDATIONS
                        and now - validated_at >= _PER_PAUSE * state.validation_seconds
                    )
                last = now
                reporter.advance(state.progress)
                if due:
                    running = state.running
                    self._validate(lr)
                    if state.diverged:
                        return
                    reporter.add({self._nets[n].span: t.points[-1] for n, t in running.items()})
                    validated_at, validated_progress = budget.spent, state.progress
                wait = max(CHECKPOINT_SECONDS, _PER_PAUSE * saving_seconds)
                if budget.spent - saved_at >= wait or state.progress >= 1:
                    began = budget.spent
                    self._save()
                    saved_at = budget.spent
                    saving_seconds = saved_at - began
                if state.progress >= 1:
                    return

    def _workers(self) -> int:
        """On a few cores, a thread beside the network's own stalls it by more than it saves."""
        if self._settings.workers is not None:
            return self._settings.workers
        if self._job.device.type == "cpu":
            return min(torch.get_num_threads() // 4, 4)
        return min(os.cpu_count() or 1, 8)

    def _finishing_seconds(self) -> float:
        """The last validation, calibration, int8, and writing the model and its curves."""
        seconds = 1.5 * self.state.validation_seconds + 3 + len(self._nets)
        if self._job.tries_int8:
            seconds += _INT8_SECONDS + self.state.validation_seconds / 2
        return min(seconds, 0.2 * self._job.budget.total)

    def _step(self, batch: Batch, lr: float) -> bool:
        """Returns whether the loss is still sane."""
        state = self.state
        losses = self._stepper.gradients(batch, state.step, state.running)
        loss = sum(losses) / len(losses)
        if state.first_loss is None:
            state.first_loss = loss
        if not loss <= _BLOWN_UP * max(state.first_loss, 1.0) or math.isinf(loss):
            return False
        self._stepper.update(lr)
        state.step += 1
        for track, own in zip(state.running.values(), losses, strict=True):
            track.loss_sum += own
            track.loss_steps += 1
        return True

    def _validate(self, lr: float) -> None:
        """Adds a point to each curve, keeps the best weights so far, and gives up on losers."""
        job, state = self._job, self.state
        began, chance, measured, found = job.budget.spent, 0.0, {}, {}
        if not all(tensor.isfinite().all() for tensor in self._all.state_dict().values()):
            state.diverged = True
            return
        for name in state.running:
            net = self._nets[name]
            if scored := job.validate(net):
                found[name] = scored
                logits, targets = examples(scored, net, job.task)
                if not logits.isfinite().all():
                    state.diverged = True
                    return
                loss = job.task.losses(logits, targets).mean().item()
                measured[name], chance = (
                    (loss, job.task.score(logits, targets)),
                    job.task.chance(targets),
                )
        measured, chance = job.processes.agree((measured, chance))
        state.validation_seconds = job.budget.spent - began
        for name, track in state.running.items():
            self._note(name, track, lr, *measured.get(name, (None, None)))
            if track.best_step == state.step:
                self.scored[name] = found.get(name, [])
        if measured and job.may_give_up:
            scores = {name: track.best_score for name, track in state.running.items()}
            count = len(job.validation if job.task.from_segments else targets)
            for name in losing(scores, chance, count, state.progress):
                state.tracks[name].stopped_at = state.progress

    def _note(
        self, name: str, track: History, lr: float, loss: float | None, score: float | None
    ) -> None:
        step, seconds = self.state.step, self._job.budget.spent
        epoch, mean = step / self._batches.steps_per_epoch, track.loss_sum / track.loss_steps
        track.points.append(Point(step, epoch, seconds, lr, mean, loss, score))
        track.loss_sum, track.loss_steps = 0.0, 0
        # On a tie the later weights win, having had the lower learning rate.
        if score is None or score >= track.best_score:
            track.best_step, track.best_score = step, -1.0 if score is None else score
            weights = self._nets[name].state_dict()
            self._best[name] = {key: tensor.detach().clone() for key, tensor in weights.items()}

    def _save(self) -> None:
        tensors = {f"net.{key}": tensor for key, tensor in self._all.state_dict().items()}
        for name, weights in self._best.items():
            tensors |= {f"best.{name}.{key}": tensor for key, tensor in weights.items()}
        for number, slots in self._optimizer.state_dict()["state"].items():
            kept = {name: value for name, value in slots.items() if value is not None}
            tensors |= {f"optimizer.{number}.{name}": value for name, value in kept.items()}
        self.state.seconds = self._job.budget.spent
        self._job.stages.write("loop", tensors, asdict(self.state))

    def _restore(self, tensors: dict[str, Tensor], facts: dict) -> None:
        parts: dict[str, dict[str, Tensor]] = {"net": {}, "best": {}, "optimizer": {}}
        for key, tensor in tensors.items():
            part, _, name = key.partition(".")
            parts[part][name] = tensor
        self._all.load_state_dict(parts["net"])
        for key, tensor in parts["best"].items():
            candidate, _, name = key.partition(".")
            self._best.setdefault(candidate, {})[name] = tensor
        parameters = [each for group in self._optimizer.param_groups for each in group["params"]]
        for key, tensor in parts["optimizer"].items():
            number, _, name = key.partition(".")
            parameter = parameters[int(number)]
            # In the parameter's own memory layout, as an unbroken run has it.
            slot = tensor if name == "step" else torch.empty_like(parameter).copy_(tensor)
            self._optimizer.state[parameter][name] = slot
        tracks = {
            name: History(**track | {"points": [Point(*point) for point in track["points"]]})
            for name, track in facts["tracks"].items()
        }
        self.state = replace(State(**facts), tracks=tracks)
