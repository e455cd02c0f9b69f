"""`benchmark --verify`: whether a device scores, trains and resumes as the CPU does."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vidspan.auditing.evaluate import evaluate
from vidspan.engines.devices import to_clip, uses_bf16
from vidspan.engines.folding import Norm
from vidspan.engines.model import Model
from vidspan.experiments.demo_videos import FPS, draw_frames
from vidspan.experiments.timing.job import CannotTimeError, stopping_after
from vidspan.experiments.timing.works import stepping
from vidspan.inference.classifier import load
from vidspan.inference.scorer import Scorer
from vidspan.models.base import VideoNet
from vidspan.models.papers.resnet import VideoResNet
from vidspan.models.table import ENCODERS, PARTS, USUAL_PATHS, encoder_class
from vidspan.models.zoo import MODEL_NAMES, SMALL_MODELS, create_model
from vidspan.progress import quiet, track
from vidspan.store.spec import ModelSpec
from vidspan.training.loop.trainer import saving_every_step
from vidspan.training.train import train
from vidspan.video.encode import write_video
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

_CPU = torch.device("cpu")
_SPEC = ModelSpec(("a", "b", "c"), View(64, 64), Sampler())
_FRAMES, _WIDTH = 32, 0.25
_ENCODERS = {name: encoder_class(name) for name in ENCODERS}
# The most that may differ, as a share of the CPU's result. A GPU's float32 convolutions round to
# ten bits, and each ReLU that this tips changes the gradients far more than the scores.
_FEATURES, _GRADIENTS = {"float32": 0.02, "bf16": 0.15}, {"float32": 0.2, "bf16": 0.6}
_WRONG_ANSWERS, _RESUMED = 0.15, 0.01
_VIDEOS, _EPOCHS, _STEPS_BEFORE_STOP = {"train": 12, "val": 4, "test": 8}, 8, 10


@dataclass(frozen=True)
class Checked:
    name: str
    passed: bool
    difference: float | None
    """From the CPU's result, as a share of its size. In training, the share of wrong answers."""
    limit: float
    problem: str | None = None
    """Why there is no difference."""


@dataclass(frozen=True)
class _Check:
    difference: Callable[[str, torch.device, Path], float]
    precision: str
    limit: float


def run_checks(
    names: Sequence[str], device: torch.device, folder: Path, skipped: dict[str, str]
) -> list[Checked]:
    """One that fails does not stop the rest. Those that cannot run are added to `skipped`."""
    results = []
    for name in track(names, "Verifying", len(names)) if names else ():
        check, difference, problem = CHECKS[name], None, None
        try:
            if check.precision == "bf16" and not uses_bf16(device):
                raise CannotTimeError("this hardware has no native bf16")
            with quiet():
                difference = check.difference(check.precision, device, folder)
        except CannotTimeError as error:
            skipped[name] = str(error)
            continue
        except Exception as error:  # A device may fail in any way.
            problem = f"{type(error).__name__}: {error}"
        if difference is not None and not np.isfinite(difference):
            difference, problem = None, "The result is not a number."
        passed = difference is not None and difference <= check.limit
        results.append(Checked(name, passed, difference, check.limit, problem))
    return results


def _network(name: str) -> VideoNet:
    """With random weights, and norms that are not neutral."""
    options: dict[str, Any] = {}
    if kind := _ENCODERS.get(name):
        if not kind.installed():
            raise CannotTimeError("it needs the transformers library")
        name, options = "small33", {"paths": [USUAL_PATHS[0], name]}
        if kind.attends:
            options |= {"subject": True, "key_frames": (8, 3)}
    elif span := SMALL_MODELS.get(name):
        options["paths"] = [path for path in USUAL_PATHS if PARTS[path].fits(span)]
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        net = create_model(name, len(_SPEC.classes), width=_WIDTH, **options)
        for module in net.modules():
            if isinstance(module, Norm):
                assert module.running_mean is not None and module.running_var is not None
                for tensor in module.weight, module.running_var:
                    torch.nn.init.uniform_(tensor, 0.7, 1.3)
                for tensor in module.bias, module.running_mean:
                    torch.nn.init.normal_(tensor, 0, 0.1)
            if (subject := getattr(module, "subject", None)) is not None:
                subject.normal_(0, 0.1)
        # A deep network with strong random branches would magnify every rounding error.
        for block in net.blocks() if isinstance(net, VideoResNet) else ():
            block.last_norm.weight.mul_(0.1)
    return net.eval()


def _clips() -> np.ndarray:
    rng, step = np.random.default_rng(0), slice(None, None, 2)
    clips = [list(draw_frames([kind], _FRAMES / FPS, rng)) for kind in ("circle", "sway")]
    return np.pad(
        np.array(clips)[:, :, step, step], [(0, 0), (0, 0), (8, 8), (0, 0), (0, 0)], "edge"
    )


def _apart(found: np.ndarray, wanted: np.ndarray) -> float:
    if found.shape != wanted.shape:
        raise ValueError(f"The result has the shape {found.shape}, and the CPU's {wanted.shape}.")
    return float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))


def _scores(name: str, precision: str, device: torch.device, _: Path) -> float:
    """Of the features of each path, for a whole clip and, where that can be, for a stream."""
    net, frames = _network(name), _clips()[0]
    with torch.no_grad():
        wanted = net.window_features(to_clip(frames[None], _SPEC)).numpy()
    scorer = Scorer(Model(net, _SPEC, device, precision).engine, _SPEC)
    found = [scorer.features(frames)]
    if scorer.streams:
        advance = scorer.open(scorer.sights(lambda _, n: frames[n]), None, _FRAMES // 2)
        parts = advance(len(frames) // 2, False), advance(len(frames), True)
        found.append(np.concatenate([part for part in parts if part is not None], 2))
    cuts = [each.start for each in net.columns.values()][1:]
    apart = [[*map(_apart, np.split(each, cuts, 1), np.split(wanted, cuts, 1))] for each in found]
    return float(np.max(apart))


def _gradients(name: str, precision: str, device: torch.device, _: Path) -> float:
    """Of one step, taken as `train` takes it."""
    net, clips, found = _network(name), _clips(), []
    for trained, where, rounding in (copy.deepcopy(net), device, precision), (net, _CPU, "float32"):
        stepping(trained, _SPEC, clips, where, rounding)()
        trained.fc.zero_grad()  # Its gradients would outweigh the rest.
        gradients = [each.grad.flatten() for each in trained.parameters() if each.grad is not None]
        found.append(torch.cat(gradients).cpu().numpy())
    return _apart(*found)


def _videos(folder: Path) -> Path:
    if not (data := folder / "movements").exists():
        rng = np.random.default_rng(0)
        for (split, count), kind in itertools.product(_VIDEOS.items(), ("bob", "sway")):
            for number in range(count):
                frames = (frame[::2, ::2] for frame in draw_frames([kind], 1.5, rng))
                write_video(data / split / kind / f"{number}.mp4", frames, FPS)
    return data


def _trained(name: str, precision: str, device: torch.device, folder: Path) -> Path:
    """It goes on with a run that was stopped, and leaves one that has finished as it is."""
    settings: dict[str, Any] = {"span": 9, "epochs": _EPOCHS, "batch_size": 8, "pretrained": False}
    out = folder / f"{name}-{precision}"
    train(_videos(folder), out, resume=True, device=str(device), precision=precision, **settings)
    return out


def _training(precision: str, device: torch.device, folder: Path) -> float:
    """The share of new videos that the model gets wrong, on the device or on the CPU."""
    model, data = _trained("unbroken", precision, device, folder), _videos(folder)
    scores = (evaluate(model, data, device=str(each)).score or 0 for each in {device, _CPU})
    return 1 - min(scores)


def _resuming(precision: str, device: torch.device, folder: Path) -> float:
    """Between the network of a run that was stopped and resumed, and that of an unbroken one."""
    # Some of a GPU's quickest convolutions give other sums each time.
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        with saving_every_step(), stopping_after(_STEPS_BEFORE_STOP):
            _trained("resumed", precision, device, folder)
        found = []
        for name in "resumed", "repeatable" if device.type == "cuda" else "unbroken":
            net = load(_trained(name, precision, device, folder), device="cpu")._model.net
            found.append(torch.cat([each.detach().flatten() for each in net.parameters()]).numpy())
    return _apart(*found)


def _all_checks() -> dict[str, _Check]:
    checks = {}
    for p in "float32", "bf16":
        for name in *MODEL_NAMES, *_ENCODERS:
            checks[f"scores-{name}-{p}"] = _Check(partial(_scores, name), p, _FEATURES[p])
        for name in MODEL_NAMES:
            checks[f"gradients-{name}-{p}"] = _Check(partial(_gradients, name), p, _GRADIENTS[p])
        checks[f"learning-{p}"] = _Check(_training, p, _WRONG_ANSWERS)
        checks[f"resuming-{p}"] = _Check(_resuming, p, _RESUMED)
    return checks


CHECKS = _all_checks()
