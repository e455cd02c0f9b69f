"""One training step: a batch's gradients, added up over its parts and over the processes."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from vidspan.engines.devices import to_clip, to_device
from vidspan.engines.folding import Norm
from vidspan.models.dropout import dropout, seeded_by_clip
from vidspan.store.spec import ModelSpec
from vidspan.training.data.batches import Batch
from vidspan.training.data.task import Task
from vidspan.training.hardware import Hardware
from vidspan.training.loop.candidates import Candidates
from vidspan.training.loop.memory import keeping_freed_memory
from vidspan.training.loop.optimising import make_optimizer
from vidspan.training.plan import Recipe
from vidspan.training.start import freeze


class Stepper:
    def __init__(
        self,
        candidates: Candidates,
        recipe: Recipe,
        spec: ModelSpec,
        task: Task,
        hardware: Hardware,
    ) -> None:
        self.candidates, self.recipe, self.task, self.hardware = candidates, recipe, task, hardware
        self._spec, self._device, self._processes = spec, hardware.device, hardware.processes
        self._frozen = [m for net in candidates.nets.values() for m in freeze(net, recipe.freeze)]
        self.optimizer = make_optimizer(candidates, recipe)
        self.rows = hardware.processes.part(recipe.batch_size)
        """Of each batch, those that this process is given."""
        if hardware.compile:
            candidates.compile_lead()

    @contextmanager
    def stepping(self) -> Iterator[None]:
        """Steps are taken inside it. Every process starts from the first's weights."""
        weights = [
            t
            for t in (*self.candidates.parameters(), *self.candidates.buffers())
            if t.is_floating_point()
        ]
        for tensor in weights if self._processes.rank else ():
            tensor.detach().zero_()
        self._processes.add_up(weights)
        with ExitStack() as stack:
            if self._device.type == "cpu" and self.candidates.lead.costly:
                stack.enter_context(keeping_freed_memory())
            for net in self.candidates.nets.values():
                stack.enter_context(net.fc.register_forward_pre_hook(self._drop_out))
            yield

    def _drop_out(self, module: nn.Module, given: tuple[Tensor, ...]) -> Tensor:
        return dropout(given[0], self.recipe.dropout, module.training)

    def gradients(self, batch: Batch, step: int, names: Collection[str]) -> list[float]:
        """Of the candidates with these names. Returns the loss of each."""
        if not all(self.candidates.nets[name].training for name in names):
            self.candidates.train()
        for module in self._frozen:
            module.eval()
        self.optimizer.zero_grad()
        count = batch.valid.sum().float()
        self._processes.add_up([count])
        size = self.recipe.micro_batch or len(batch.frames)
        losses = torch.zeros(len(names), device=self._device)
        for first in range(0, len(batch.frames), size):
            rows = slice(first, first + size)
            with seeded_by_clip([f"{self.recipe.seed} {step} {row}" for row in self.rows[rows]]):
                part = self._losses(batch, rows, names) * (batch.valid[rows].sum() / count)
            part.mean().backward()
            losses += part.detach()
        if self._processes.size > 1:
            self._join(losses)
        return losses.tolist()

    def update(self, lr: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = lr
        if self.recipe.optimizer != "sgd":
            torch.nn.utils.clip_grad_norm_(self.candidates.parameters(), 5.0)
        self.optimizer.step()

    def _join(self, losses: Tensor) -> None:
        """Gradients and losses add up. The norms' running statistics are averaged."""
        norms = (
            each for each in self.candidates.modules() if isinstance(each, Norm) and each.training
        )
        statistics = [t for norm in norms for t in norm.buffers() if t.is_floating_point()]
        gradients = [each.grad for each in self.candidates.parameters() if each.grad is not None]
        self._processes.add_up([losses, *gradients, *statistics])
        for tensor in statistics:
            tensor /= self._processes.size

    def _losses(self, batch: Batch, rows: slice, names: Collection[str]) -> Tensor:
        device, task = self._device, self.task
        frames, lengths, targets, valid = (
            to_device(each[rows], device)
            for each in (batch.frames, batch.lengths, batch.targets, batch.valid)
        )
        clip = to_clip(frames, self._spec)
        if batch.light is not None:
            gain, offset = batch.light[:, rows].to(device)
            clip.mul_(gain).add_(offset)
        if batch.mix is not None:
            clip = torch.lerp(clip.roll(1, 0), clip, batch.mix)
            targets = torch.lerp(targets.roll(1, 0), targets, batch.mix)
            lengths = torch.maximum(lengths, lengths.roll(1))
            valid = valid & valid.roll(1, 0)
        with torch.autocast(device.type, torch.bfloat16, enabled=self.hardware.bf16):
            scored = list(self.candidates(clip, lengths, names, task.from_segments))
        smoothing, losses = self.recipe.label_smoothing, []
        for _, logits, windows in scored:
            wanted, used = targets[:, windows], valid[..., windows]
            losses.append(task.losses(logits[used], wanted[used], smoothing).mean())
        return torch.stack(losses)
