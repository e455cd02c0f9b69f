"""The training loop, for every model and every kind of label."""

from __future__ import annotations

import itertools
import math
import os
from contextlib import closing
from dataclasses import asdict, dataclass, field

import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import Tensor

from vidspan.inference.compute import to_clip
from vidspan.training.batches import Batch, Batches
from vidspan.training.curves import Point, Reporter
from vidspan.training.frames import ahead
from vidspan.training.job import Job
from vidspan.training.network import freeze
from vidspan.training.optimising import learning_rate, make_optimizer
from vidspan.training.validation import examples, score_pieces

CHECKPOINT_SECONDS = 15.0
_MOST_VALIDATIONS = 25
# Training runs for at least this many times as long as a validation or a checkpoint takes.
_PER_PAUSE = 25
_BLOWN_UP = 100.0


@dataclass
class State:
    """With the weights and the optimiser's, all that the loop needs to go on."""

    step: int = 0
    progress: float = 0.0
    seconds: float = 0.0
    points: list[Point] = field(default_factory=list)
    best_step: int | None = None
    best_score: float = -1.0
    first_loss: float | None = None
    loss_sum: float = 0.0
    loss_steps: int = 0
    validation_seconds: float = 0.0
    diverged: bool = False


class Loop:
    def __init__(self, job: Job, batches: Batches) -> None:
        self._job, self._batches = job, batches
        self._net, self._settings = job.net, job.plan.settings
        self._frozen = freeze(job.net, self._settings.freeze)
        # Accelerate's precision and device are fixed once for a process, and ours for each run.
        self._accelerator = Accelerator(device_placement=False, mixed_precision="no")
        self._optimizer = make_optimizer(job.net, self._settings)
        self._best: dict[str, Tensor] = {}
        self.state = State()
        if saved := job.checkpoint.read("loop"):
            try:
                self._restore(*saved)
            except (KeyError, TypeError, ValueError, RuntimeError) as error:
                raise job.checkpoint.damaged(error) from None

    def run(self) -> State:
        """Train to the end or to a diverging loss, and leave the best weights in the network."""
        if self.state.progress < 1 and not self.state.diverged:
            hook = self._net.fc.register_forward_pre_hook(
                lambda module, given: F.dropout(given[0], self._settings.dropout, module.training)
            )
            try:
                with Reporter(self._job.task.metric) as reporter:
                    self._train(reporter)
            finally:
                hook.remove()
        if self._best:
            self._net.load_state_dict(self._best)
        self._net.eval()
        return self.state

    def _train(self, reporter: Reporter) -> None:
        state, budget = self.state, self._job.budget
        per_epoch, epochs = self._batches.steps_per_epoch, self._settings.epochs
        steps = range(state.step, epochs * per_epoch) if epochs else itertools.count(state.step)
        last = saved_at = validated_at = budget.spent
        saving_seconds = 0.0
        validated_progress = state.progress
        with closing(ahead(self._batches.make, steps, self._workers())) as batches:
            for batch in batches:
                losses = [point.validation_loss for point in state.points]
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
                    self._validate(lr)
                    if state.diverged:
                        return
                    reporter.add(state.points[-1])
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
        cores = os.cpu_count() or 1
        return min(cores, 8) if self._job.device.type != "cpu" else min(cores // 8, 4)

    def _finishing_seconds(self) -> float:
        """Two validations, calibration, and writing the model and its curves."""
        return min(2.5 * self.state.validation_seconds + 4, 0.2 * self._job.budget.total)

    def _step(self, batch: Batch, lr: float) -> bool:
        """Returns whether the loss is still sane."""
        state, settings = self.state, self._settings
        torch.manual_seed(settings.seed * 2**32 + state.step)
        if not self._net.training:
            self._net.train()
        for module in self._frozen:
            module.eval()
        for group in self._optimizer.param_groups:
            group["lr"] = lr
        self._optimizer.zero_grad()
        size, loss = settings.micro_batch or len(batch.frames), 0.0
        for first in range(0, len(batch.frames), size):
            rows = slice(first, first + size)
            part = self._loss(batch, rows) * batch.valid[rows].sum() / batch.valid.sum()
            self._accelerator.backward(part)
            loss += part.item()
        if state.first_loss is None:
            state.first_loss = loss
        if not loss <= _BLOWN_UP * max(state.first_loss, 1.0) or math.isinf(loss):
            return False
        if settings.optimizer == "adamw":
            torch.nn.utils.clip_grad_norm_(self._net.parameters(), 5.0, foreach=True)
        self._optimizer.step()
        state.step += 1
        state.loss_sum += loss
        state.loss_steps += 1
        return True

    def _loss(self, batch: Batch, rows: slice) -> Tensor:
        job, device = self._job, self._job.device
        clip = to_clip(batch.frames[rows].to(device), job.spec)
        lengths, targets, valid = (
            each[rows].to(device) for each in (batch.lengths, batch.targets, batch.valid)
        )
        if batch.light is not None:
            gain, offset = batch.light[:, rows].to(device)
            clip.mul_(gain).add_(offset)
        if batch.mix is not None:
            clip = torch.lerp(clip.roll(1, 0), clip, batch.mix)
            targets = torch.lerp(targets.roll(1, 0), targets, batch.mix)
            lengths = torch.maximum(lengths, lengths.roll(1))
            valid = valid & valid.roll(1, 0)
        with torch.autocast(device.type, torch.bfloat16, enabled=job.bf16):
            if job.task.from_segments:
                logits = self._net.window_scores(clip, lengths).transpose(1, 2)
            else:
                logits = self._net(clip, lengths)
        smoothing = self._settings.label_smoothing or 0.0
        return job.task.losses(logits[valid], targets[valid], smoothing).mean()

    def _validate(self, lr: float) -> None:
        """Adds a point to the curves, and keeps the weights if they are the best so far."""
        job, state = self._job, self.state
        began = job.budget.spent
        loss = score = None
        weights = self._net.state_dict()
        state.diverged = not all(tensor.isfinite().all() for tensor in weights.values())
        if scored := score_pieces(self._net, job.spec, job.validation, job.frames, job.bf16):
            logits, targets = examples(scored, self._net, job.task)
            state.diverged |= not logits.isfinite().all()
            if not state.diverged:
                loss = job.task.losses(logits, targets).mean().item()
                score = job.task.score(logits, targets)
        if state.diverged:
            return
        state.validation_seconds = job.budget.spent - began
        epoch, mean = state.step / self._batches.steps_per_epoch, state.loss_sum / state.loss_steps
        state.points.append(Point(state.step, epoch, job.budget.spent, lr, mean, loss, score))
        state.loss_sum, state.loss_steps = 0.0, 0
        # On a tie the later weights win, having had the lower learning rate.
        if score is None or score >= state.best_score:
            state.best_step, state.best_score = state.step, -1.0 if score is None else score
            self._best = {name: tensor.detach().clone() for name, tensor in weights.items()}

    def _save(self) -> None:
        tensors = {f"net.{name}": tensor for name, tensor in self._net.state_dict().items()}
        tensors |= {f"best.{name}": tensor for name, tensor in self._best.items()}
        for number, slots in self._optimizer.state_dict()["state"].items():
            kept = {name: value for name, value in slots.items() if value is not None}
            tensors |= {f"optimizer.{number}.{name}": value for name, value in kept.items()}
        self.state.seconds = self._job.budget.spent
        self._job.checkpoint.write("loop", tensors, asdict(self.state))

    def _restore(self, tensors: dict[str, Tensor], facts: dict) -> None:
        parts: dict[str, dict[str, Tensor]] = {"net": {}, "best": {}, "optimizer": {}}
        for key, tensor in tensors.items():
            part, _, name = key.partition(".")
            parts[part][name] = tensor
        self._net.load_state_dict(parts["net"])
        self._best = parts["best"]
        parameters = [each for group in self._optimizer.param_groups for each in group["params"]]
        for key, tensor in parts["optimizer"].items():
            number, _, name = key.partition(".")
            parameter = parameters[int(number)]
            # In the parameter's own memory layout, as an unbroken run has it.
            slot = tensor if name == "step" else torch.empty_like(parameter).copy_(tensor)
            self._optimizer.state[parameter][name] = slot
        self.state = State(**facts | {"points": [Point(*point) for point in facts["points"]]})
