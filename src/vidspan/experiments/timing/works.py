"""The work that is timed, done by the default path and by the baseline."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from vidspan.engines.devices import to_clip
from vidspan.engines.int8 import measure_ranges
from vidspan.engines.model import Model
from vidspan.experiments.timing.baseline import Baseline
from vidspan.experiments.timing.job import Run
from vidspan.inference.scorer import Scorer
from vidspan.models.base import VideoNet
from vidspan.models.costs import count_multiply_adds
from vidspan.models.papers.resnet import VideoResNet
from vidspan.models.zoo import BAGNETS, create_model
from vidspan.store.spec import ModelSpec
from vidspan.training.data.batches import Batch
from vidspan.training.data.task import Task
from vidspan.training.hardware import Hardware
from vidspan.training.loop.candidates import Candidates
from vidspan.training.loop.step import Stepper
from vidspan.training.plan import Recipe
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

_CLASSES = tuple("abcdefghij")
_LR, _MOMENTUM = 1e-6, 0.9


@dataclass(frozen=True)
class Work:
    """Weights and pixels are random. Only the default path pays for normalising the pixels."""

    model: str
    frames: int
    side: int
    training_batch: int = 0
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.model}-{'training' if self.training_batch else 'inference'}"

    @property
    def precisions(self) -> tuple[str, ...]:
        return ("float32", "bf16") if self.training_batch else ("float32", "bf16", "int8")

    def flops(self) -> int:
        """Of the default path. A backward pass is counted as two forward passes."""
        shape = (max(self.training_batch, 1), 3, self.frames, self.side, self.side)
        return (6 if self.training_batch else 2) * count_multiply_adds(self._net(True), *shape)

    def baseline(self, device: torch.device) -> Run:
        net = Baseline(self._net(False)).to(device).train(bool(self.training_batch))
        clip = to_clip(self._pixels(), self._spec).contiguous().to(device)
        if not self.training_batch:
            return torch.no_grad()(lambda: net(clip).cpu())
        optimizer = torch.optim.SGD(net.parameters(), _LR, _MOMENTUM)
        targets = torch.zeros(len(clip), dtype=torch.long, device=device)

        def step() -> float:
            optimizer.zero_grad()
            loss = F.cross_entropy(net(clip), targets)
            loss.backward()
            optimizer.step()
            return loss.item()

        return step

    def default(self, device: torch.device, precision: str) -> Run:
        if self.training_batch:
            return stepping(self._net(True), self._spec, self._pixels(), device, precision)
        net, pixels = self._net(False).eval(), self._pixels()
        if precision == "int8":
            net.int8_ranges = measure_ranges(net, [to_clip(pixels[:, :, :64, :64], self._spec)])
        scorer = Scorer(Model(net, self._spec, device, precision).engine, self._spec)
        return lambda: scorer.logits(scorer.features(pixels[0]))

    @property
    def _spec(self) -> ModelSpec:
        return ModelSpec(_CLASSES, View(self.side, self.side), Sampler("video", frames=self.frames))

    def _pixels(self) -> np.ndarray:
        shape = (max(self.training_batch, 1), self.frames, self.side, self.side, 3)
        return np.random.default_rng(0).integers(0, 256, shape, np.uint8)

    def _net(self, as_trained: bool) -> VideoResNet:
        options = dict(self.options)
        if self.model in BAGNETS:
            options["skip_dead_frames"] = as_trained
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            net = create_model(self.model, len(_CLASSES), **options)
        assert isinstance(net, VideoResNet)
        return net


def stepping(
    net: VideoNet, spec: ModelSpec, pixels: np.ndarray, device: torch.device, precision: str
) -> Run:
    """Takes a step of training on these clips. The network is moved to the device."""
    count, frames = pixels.shape[:2]
    recipe = Recipe(_LR, count, optimizer="sgd", momentum=_MOMENTUM)
    nets = Candidates([net], net.name).to(device)
    stepper = Stepper(nets, recipe, spec, Task(spec.classes), Hardware(device, precision == "bf16"))
    batch = Batch(
        torch.from_numpy(pixels),
        torch.full((count,), frames),
        torch.eye(len(spec.classes))[:count],
        torch.ones(count, dtype=torch.bool),
        None,
        None,
    )

    def step() -> None:
        with stepper.stepping():
            stepper.gradients(batch, 0, [net.name])
            stepper.update(_LR)

    return step


WORKS = (
    Work("bagnet9", 64, 64, options={"layout": "table1"}),
    Work("tsn50", 32, 224),
    Work("tfc_v3d_dw50", 32, 224),
    Work("bagnet9", 64, 64, training_batch=2, options={"layout": "table1"}),
)
