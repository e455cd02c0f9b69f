"""A network on its device: frames in, window logits out."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vidspan.inference.answer import sigmoid
from vidspan.inference.backends.compiled import CompiledResNet
from vidspan.inference.backends.runtime import stream_count
from vidspan.inference.backends.tuned import choose_backend
from vidspan.inference.compute import finite, pick_device, to_clip, to_device, window_logits
from vidspan.inference.spec import ModelSpec
from vidspan.inference.timeline import Timeline
from vidspan.models.base import VideoNet
from vidspan.models.resnet import VideoResNet
from vidspan.models.streaming import Stream

# A CPU is fastest while the activations stay in its cache, and a GPU when it has much to do.
_CHUNK_PIXELS = {"cpu": 2**20, "gpu": 2**23}
_CHUNK_FRAMES = range(8, 257)
_PER_SHARED_FRAME = 6


class Scorer:
    """Features and logits are (crops, channels, windows)."""

    def __init__(
        self,
        net: VideoNet,
        spec: ModelSpec,
        device: str | torch.device | None,
        precision: str | None,
    ) -> None:
        self.device = pick_device(device)
        self.backend = choose_backend(net, spec, self.device, precision)
        self.net, self.spec = net.to(self.device).eval(), spec
        self._tensors = [*net.parameters(), *net.buffers()]
        self._tuned: tuple[list[int], VideoNet] | None = None

    def __getstate__(self) -> dict[str, object]:
        """A compiled model cannot be copied or sent to another process."""
        return vars(self) | {"_tuned": None}

    @property
    def tuned(self) -> VideoNet:
        """What runs in place of `net`. It is made again if that has been trained since."""
        versions = [0 if each.is_inference() else each._version for each in self._tensors]
        if self._tuned is None or self._tuned[0] != versions:
            self._tuned = versions, self.backend.tune(self.net)
        return self._tuned[1]

    @property
    def streams(self) -> bool:
        """Whether each window depends on a few consecutive frames alone."""
        return self.spec.sampler.kind == "consecutive" and not self.net.whole_video

    @property
    def period(self) -> int:
        """A stream that starts on a multiple of this many frames has the whole video's windows."""
        return math.lcm(self.net.geometry.step, getattr(self.net, "key_step", 1))

    @property
    def chunk_frames(self) -> int:
        view = self.spec.view
        pixels = view.width * view.height * self.spec.sampler.test_crops
        fitting = _CHUNK_PIXELS["cpu" if self.device.type == "cpu" else "gpu"] // pixels
        fitting = min(max(fitting, _CHUNK_FRAMES[0]), _CHUNK_FRAMES[-1])
        if not self.backend.compiled:
            return fitting
        # Enough for every core to have a window or a key frame, and as many each.
        each = self.period * stream_count()
        wanted = math.ceil(max(fitting, self._least_chunk) / each) * each
        return wanted if wanted * pixels <= _CHUNK_PIXELS["gpu"] else fitting

    @property
    def _least_chunk(self) -> int:
        """The shortest chunk with which a compiled ResNet's stream wastes little."""
        if not isinstance(self.net, VideoResNet) or self.net.little_shared:
            return 0
        return _PER_SHARED_FRAME * (self.net.geometry.span - self.net.geometry.step)

    def open_stream(self, chunk_frames: int) -> Stream:
        tuned = self.tuned
        if isinstance(tuned, CompiledResNet) and chunk_frames < self._least_chunk:
            return tuned.in_torch.open_stream()
        return tuned.open_stream()

    def features(self, frames: np.ndarray) -> Tensor:
        """Of one whole clip, uint8 (frames, H, W, 3)."""
        with self._running():
            clips = (self._clip(crop[None]) for crop in self._crops(frames))
            return torch.cat([self.tuned.window_features(clip) for clip in clips])

    def push(self, stream: Stream, frames: np.ndarray | None, *, last: bool) -> Tensor | None:
        """The features of the windows that these frames complete, if any."""
        with self._running():
            if frames is None:
                features = stream.push(None, last=last)
            else:
                crops = self._crops(frames)
                batch = np.stack(crops) if len(crops) > 1 else crops[0][None]
                features = stream.push(self._clip(batch), last=last)
        return features if features is not None and features.shape[2] else None

    def logits(self, features: Tensor) -> Tensor:
        """In float32 whatever the precision, and on the CPU."""
        with torch.no_grad():
            return finite(window_logits(self.net.classify(features.float()), self.spec).cpu())

    def timeline(self, seconds: np.ndarray, logits: Tensor) -> Timeline:
        values = logits.mean(0).T.contiguous().numpy()
        calibration = self.spec.calibration
        scores = sigmoid(calibration.window_scale * values + calibration.window_bias)
        return Timeline(self.spec.classes, seconds, values, scores)

    def average(self, logits: Tensor) -> np.ndarray:
        """(clips or crops, classes) to the logits of their mean probability, (classes,)."""
        if len(logits) == 1:
            return logits[0].numpy()
        if self.spec.multi_label:
            return (F.logsigmoid(logits).logsumexp(0) - F.logsigmoid(-logits).logsumexp(0)).numpy()
        return (logits.log_softmax(1).logsumexp(0) - math.log(len(logits))).numpy()

    def _crops(self, frames: np.ndarray) -> list[np.ndarray]:
        """Spread evenly from one end of the picture to the other."""
        view, count = self.spec.view, self.spec.sampler.test_crops
        spare = np.subtract(frames.shape[1:3], (view.height, view.width))
        if not spare.any():
            return [frames]
        corners = (spare * number // (count - 1) for number in range(count))
        return [frames[:, y : y + view.height, x : x + view.width] for y, x in corners]

    def _clip(self, frames: np.ndarray) -> Tensor:
        return to_clip(to_device(torch.from_numpy(frames), self.device), self.spec)

    @contextmanager
    def _running(self) -> Iterator[None]:
        with torch.no_grad(), self.backend.autocast():
            yield
