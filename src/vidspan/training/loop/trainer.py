"""The training loop, for every model and every kind of label."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, replace
from functools import partial

import torch
from pydantic import TypeAdapter
from torch import Tensor

from vidspan.errors import InputError
from vidspan.models.base import VideoNet
from vidspan.progress import say
from vidspan.threads import DECODERS, ahead
from vidspan.training.data.batches import Batch, Batches
from vidspan.training.loop.budget import Budget
from vidspan.training.loop.checkpoint import SavedRound
from vidspan.training.loop.curves import History, Point, Reporter
from vidspan.training.loop.optimising import learning_rate
from vidspan.training.loop.step import Stepper
from vidspan.training.scores import Scored, examples

CHECKPOINT_SECONDS = 15.0
_MOST_VALIDATIONS = 25
# Training runs for at least this many times as long as a validation or a checkpoint takes.
_PER_PAUSE = 25
_BLOWN_UP = 100.0
_SAVING = ContextVar("saving", default=False)


@contextmanager
def saving_every_step() -> Iterator[None]:
    """So that a run of a few seconds can be stopped and resumed in the middle."""
    token = _SAVING.set(True)
    try:
        yield
    finally:
        _SAVING.reset(token)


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


class Loop:
    def __init__(
        self,
        stepper: Stepper,
        batches: Batches,
        validate: Callable[[VideoNet], list[Scored]],
        budget: Budget,
        saved: SavedRound | None,
        *,
        keeps_best: bool,
        validation_seconds: float,
    ) -> None:
        """`validation_seconds` is a first guess."""
        self._stepper, self._batches, self._score = stepper, batches, validate
        self._budget, self._saved = budget, saved
        self._keeps_best = keeps_best
        self._all, self._nets = stepper.candidates, stepper.candidates.nets
        self._recipe, self._task, self._optimizer = stepper.recipe, stepper.task, stepper.optimizer
        self._best: dict[str, dict[str, Tensor]] = {}
        # The validation scores of the kept and of the latest weights, if this start has seen them.
        self._kept_scores: dict[str, list[Scored]] = {}
        self._last_scores: dict[str, list[Scored]] = {}
        tracks = {name: History() for name in self._nets}
        self.state = State(tracks, validation_seconds=validation_seconds)
        if saved and saved.exists:
            saved.read(self._restore)
            say(f"Resuming at {self.state.progress:.0%}.")

    def run(self) -> list[tuple[VideoNet, list[Scored], list[Scored]]]:
        """Train to the end or to a diverging loss.

        Gives each candidate with the weights that are kept, their scores, and those of its last.
        """
        if self.state.progress < 1 and not self.state.diverged:
            with self._stepper.stepping(), Reporter(self._task.metric) as reporter:
                self._train(reporter)
        self._optimizer.zero_grad()
        return list(self._results())

    def _results(self) -> Iterator[tuple[VideoNet, list[Scored], list[Scored]]]:
        state = self.state
        for name, net in self._nets.items():
            if name not in self._best:
                continue
            last = None
            if state.tracks[name].best_step != state.step:
                last = None if state.diverged else self._last_scores.get(name) or self._score(net)
            net = (copy.deepcopy(net) if len(self._nets) > 1 else net).eval()
            net.load_state_dict(self._best[name])
            kept = self._kept_scores.get(name) or self._score(net)
            yield net, kept, last or kept

    def _train(self, reporter: Reporter) -> None:
        state, budget = self.state, self._budget
        per_epoch, epochs = self._batches.steps_per_epoch, self._recipe.epochs
        # An old run may go on with fewer videos than it began with.
        total = max((epochs or 0) * per_epoch, state.step + 1)
        steps = range(state.step, total) if epochs else itertools.count(state.step)
        last = saved_at = validated_at = budget.sync()
        saving_seconds = 0.0
        validated_progress = noted_progress = state.progress
        make = partial(self._batches.make, rows=self._stepper.rows)
        with closing(ahead(make, steps, self._workers())) as batches:
            for batch in batches:
                losses = [p.validation_loss for p in [*state.tracks.values()][-1].points]
                lr = learning_rate(self._recipe, state.progress, [x for x in losses if x])
                if not self._step(batch, lr):
                    state.diverged = True
                    return
                now = budget.sync()
                if epochs:
                    state.progress = state.step / total
                    due = state.step % per_epoch == 0 or state.step == total
                else:
                    # The time left is shared evenly among the progress left.
                    room = budget.total - 1.2 * state.validation_seconds - last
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
                    self._report(reporter)
                    validated_at, validated_progress = budget.sync(), state.progress
                    noted_progress = state.progress
                elif not epochs and state.progress - noted_progress >= 2 / _MOST_VALIDATIONS:
                    # Where validation is too slow to be frequent, the loss still makes a curve.
                    noted_progress = state.progress
                    for track in state.tracks.values():
                        self._add_point(track, lr, None, None)
                    self._report(reporter)
                wait = max(CHECKPOINT_SECONDS, _PER_PAUSE * saving_seconds)
                if budget.sync() - saved_at >= wait or state.progress >= 1 or _SAVING.get():
                    began = budget.sync()
                    self._save()
                    saved_at = budget.sync()
                    saving_seconds = saved_at - began
                if state.progress >= 1:
                    return

    def _report(self, reporter: Reporter) -> None:
        tracks = self.state.tracks
        reporter.add({self._nets[name].span: track.points[-1] for name, track in tracks.items()})

    def _workers(self) -> int:
        """On a few cores, a thread beside the network's own stalls it by more than it saves."""
        hardware = self._stepper.hardware
        if hardware.workers is not None:
            return hardware.workers
        if hardware.device.type == "cpu":
            return min(torch.get_num_threads() // 4, 4)
        return DECODERS

    def _step(self, batch: Batch, lr: float) -> bool:
        """Returns whether the loss is still sane."""
        state = self.state
        losses = self._stepper.gradients(batch, state.step, state.tracks)
        loss = sum(losses) / len(losses)
        if state.first_loss is None:
            state.first_loss = loss
        if not loss <= _BLOWN_UP * max(state.first_loss, 1.0) or math.isinf(loss):
            return False
        self._stepper.update(lr)
        state.step += 1
        for track, latest in zip(state.tracks.values(), losses, strict=True):
            track.loss_sum += latest
            track.loss_steps += 1
        return True

    def _validate(self, lr: float) -> None:
        """Adds a point to each curve, and keeps the best weights so far."""
        state, task = self.state, self._task
        began, measured = self._budget.sync(), {}
        state.diverged = not all(each.isfinite().all() for each in self._all.state_dict().values())
        for name in () if state.diverged else state.tracks:
            self._last_scores[name] = scored = self._score(self._nets[name])
            if scored:
                logits, targets = examples(scored, task)
                if not logits.isfinite().all():
                    state.diverged = True
                    break
                loss = task.losses(logits, targets).mean().item()
                measured[name] = loss, task.score(logits, targets)
        if state.diverged:
            return
        measured = self._stepper.hardware.processes.agree(measured)
        state.validation_seconds = self._budget.sync() - began
        for name, track in state.tracks.items():
            self._note(name, track, lr, *measured.get(name, (None, None)))

    def _add_point(
        self, track: History, lr: float, loss: float | None, score: float | None
    ) -> None:
        step, seconds = self.state.step, self._budget.sync()
        epoch, mean = step / self._batches.steps_per_epoch, track.loss_sum / track.loss_steps
        track.points.append(Point(step, epoch, seconds, lr, mean, loss, score))
        track.loss_sum, track.loss_steps = 0.0, 0

    def _note(
        self, name: str, track: History, lr: float, loss: float | None, score: float | None
    ) -> None:
        self._add_point(track, lr, loss, score)
        # On a tie the later weights win, having had the lower learning rate. It may be rounded.
        if score is None or score >= track.best_score - 1e-6 or not self._keeps_best:
            track.best_step, track.best_score = self.state.step, -1.0 if score is None else score
            self._kept_scores[name] = self._last_scores[name]
            weights = self._nets[name].state_dict()
            self._best[name] = {key: tensor.detach().clone() for key, tensor in weights.items()}

    def _save(self) -> None:
        if self._saved is None:
            return
        tensors = {f"net.{key}": tensor for key, tensor in self._all.state_dict().items()}
        for name, weights in self._best.items():
            tensors |= {f"best.{name}.{key}": tensor for key, tensor in weights.items()}
        for number, slots in self._optimizer.state_dict()["state"].items():
            kept = {name: value for name, value in slots.items() if value is not None}
            tensors |= {f"optimizer.{number}.{name}": value for name, value in kept.items()}
        self.state.seconds = self._budget.sync()
        self._saved.write(tensors, asdict(self.state))

    def _restore(self, tensors: dict[str, Tensor], facts: dict) -> None:
        parts: dict[str, dict[str, Tensor]] = {"net": {}, "best": {}, "optimizer": {}}
        for key, tensor in tensors.items():
            part, _, name = key.partition(".")
            parts[part][name] = tensor
        if (had := len(parts["net"]["all.0.fc.bias"])) != len(self._task.classes):
            raise InputError(
                f"The unfinished run has {had} classes, and these labels have "
                f"{len(self._task.classes)}. Give the same labels, with --columns names=exact if "
                "some differ only in case or spacing, or start again with --overwrite."
            )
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
        tracks = TypeAdapter(dict[str, History]).validate_python(facts["tracks"])
        self.state = replace(State(**facts), tracks=tracks)
