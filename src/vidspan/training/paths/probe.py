"""The small models' appearance path: a linear classifier on a frozen encoder's view of stills."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from vidspan.data.threads import DECODERS, ahead
from vidspan.engines.backend import float_backend
from vidspan.engines.devices import to_clip
from vidspan.models.small.dinov2 import DinoV2Small
from vidspan.models.small.network import SmallNet
from vidspan.progress import say, track
from vidspan.training.data.sections import Piece, interleave
from vidspan.training.data.task import Task
from vidspan.training.job import Job

_PILOT_SHARE, _SHARE = 0.1, 0.5
_PILOT_STILLS = 160
# The share of the way from guessing to a perfect score below which stills are not worth the time.
_LEAST_SKILL = 0.3
_PLACES = (0.5, 0.2, 0.8, 0.35, 0.65, 0.05, 0.95)
_EPOCH_STILLS = 2
_MOST_STILLS = 50_000
_VALIDATION_STILLS = 3
_CHUNK, _BATCH = 16, 16
_MOST_DECAY = 1e-3
_SHRINKAGE = 0.5


@dataclass(frozen=True)
class Stills:
    """Encoded frames, one to a row."""

    features: Tensor
    targets: Tensor
    pieces: Tensor
    """Counted through the training pieces, and then the validation pieces."""
    places: Tensor
    """Within the piece."""

    def __getitem__(self, rows: Tensor) -> Stills:
        return Stills(**{name: tensor[rows] for name, tensor in vars(self).items()})


@dataclass(frozen=True)
class Probe:
    weight: Tensor
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return features @ self.weight.T + self.bias


def gather_stills(job: Job, encoder: DinoV2Small) -> Stills | None:
    """Encode as many stills as the time allows, or None if a first few show that it is no use."""
    if job.stages.has("probe"):
        return job.stages.read("probe", lambda saved, _: Stills(**saved) if saved else None)
    backend = float_backend(job.device, job.plan.settings.precision)
    stills = _gather(job, backend.encoder(encoder.to(job.device)))
    job.stages.write("probe", vars(stills) if stills else {}, {"seconds": job.budget.spent})
    return stills


def _gather(job: Job, encoder: nn.Module) -> Stills | None:
    budget, count = job.budget, len(job.training)
    pilot_end, end = budget.until(_PILOT_SHARE), budget.until(_SHARE)
    rounds = len(_PLACES) if budget.limited else _EPOCH_STILLS
    wanted = [
        (number, np.array([int(share * piece.frames)]))
        for share in _PLACES[:rounds]
        for number, piece in enumerate(job.training[:_MOST_STILLS])
    ][:_MOST_STILLS]
    first = min(max(_PILOT_STILLS, 5 * len(job.task.classes)), count)
    parts = list(_encode(job, encoder, wanted[:first], pilot_end, "Trying single frames"))
    if not parts or _useless(parts, job):
        return None

    held, step = [], _key_step(job)
    for number, piece in enumerate(job.validation):
        keys = np.minimum(np.arange(0, piece.frames, step) + step // 2, piece.frames - 1)
        if not job.task.from_segments and len(keys) > _VALIDATION_STILLS:
            keys = keys[
                (2 * np.arange(_VALIDATION_STILLS) + 1) * len(keys) // (2 * _VALIDATION_STILLS)
            ]
        held.append((count + number, keys))
    rest = wanted[len(parts) :]
    per_piece = float(np.mean([len(keys) for _, keys in held])) if held else 1.0
    turns = interleave(len(rest), len(held), 1 / (1 + 3 * per_piece))
    mixed = [(rest, held)[side][index] for side, index in turns]
    # With few classes, a small trial passes by luck now and then.
    second_trial = 5 * len(parts) // 2
    for part in _encode(job, encoder, mixed, end, "Encoding single frames"):
        parts.append(part)
        if len(parts) == second_trial and _useless(parts, job):
            return None
    return _join(parts)


def _useless(parts: Sequence[Stills], job: Job) -> bool:
    stills = _join(parts)
    skill = job.processes.lead(lambda: _skill(stills[stills.pieces < len(job.training)], job))
    if useless := skill is not None and skill < _LEAST_SKILL:
        say("Single frames say little about these classes, so the time goes to motion.")
    return useless


def _encode(
    job: Job, encoder: nn.Module, wanted: Sequence[tuple[int, np.ndarray]], end: float, what: str
) -> Iterator[Stills]:
    pieces, known = [*job.training, *job.validation], job.frames.encoded

    def key(number: int, places: np.ndarray) -> tuple[Path, int, bytes]:
        return pieces[number].video.path, pieces[number].start, places.tobytes()

    rounds = np.cumsum([len(places) for _, places in wanted]) // (_CHUNK * job.processes.size)
    grouped = itertools.groupby(zip(rounds, wanted, strict=True), lambda pair: pair[0])
    chunks = [[one for _, one in group] for _, group in grouped]
    for chunk in track(chunks, what, len(chunks)):
        new = {
            key(n, places): (pieces[n], places)
            for n, places in chunk
            if key(n, places) not in known
        }
        found = job.processes.share([*new.values()], lambda own: encode_stills(job, encoder, own))
        known.update((name, own) for name, own in zip(new, found, strict=True) if own is not None)
        for number, places in chunk:
            if (own := known.get(key(number, places))) is not None:
                targets = torch.from_numpy(_targets(job, pieces[number], places))
                yield Stills(
                    own, targets, torch.full((len(own),), number), torch.from_numpy(places)
                )
        if job.budget.spent > end:
            return


@torch.no_grad()
def encode_stills(
    job: Job, encoder: nn.Module, wanted: Sequence[tuple[Piece, np.ndarray]]
) -> list[Tensor | None]:
    """The features at each piece's places, or None where it cannot be decoded.

    Decoding and encoding take turns, since each can use every core.
    """
    view = job.plan.encoder_view
    assert view is not None
    read = list(ahead(lambda one: job.frames.stills(one[0], view, one[1]), wanted, DECODERS))
    if not (found := [frames for frames in read if frames is not None]):
        return [None] * len(read)
    images = to_clip(torch.from_numpy(np.concatenate(found))[:, None].to(job.device), job.spec)
    with torch.autocast(job.device.type, torch.bfloat16, enabled=job.bf16):
        features = torch.cat(
            [encoder(part).float().cpu() for part in images[:, :, 0].split(_BATCH)]
        )
    parts = iter(features.split([len(frames) for frames in found]))
    return [None if frames is None else next(parts).clone() for frames in read]


def _targets(job: Job, piece: Piece, places: np.ndarray) -> np.ndarray:
    if not job.task.from_segments:
        return np.tile(job.task.video_target(piece.labels), (len(places), 1))
    # A key frame speaks for all the windows until the next one.
    reach_seconds = _key_step(job) / piece.fps
    return job.task.window_targets(piece.segments, piece.seconds(places), reach_seconds)


def _key_step(job: Job) -> int:
    net = job.candidates.lead
    assert isinstance(net, SmallNet)
    return one_frame_thinning(job.task) if net.span == 1 else net.key_step


def one_frame_thinning(task: Task) -> int:
    """A one-frame model encodes every frame that it reads, so it reads one in this many."""
    return 4 if task.from_segments else 16


def _join(parts: Sequence[Stills]) -> Stills:
    return Stills(**{name: torch.cat([vars(p)[name] for p in parts]) for name in vars(parts[0])})


def _skill(stills: Stills, job: Job) -> float | None:
    """From 0 for guessing to 1, cross-validated by group. None with too little to tell."""
    videos = [job.training[number].video for number in stills.pieces.tolist()]
    names = [video.group or str(video.path) for video in videos]
    if len(set(names)) < 8:
        names = [str(number) for number in stills.pieces.tolist()]
    order = {name: rank for rank, name in enumerate(dict.fromkeys(names))}
    # Pieces come class by class in turn, so taking every fourth could leave a class out.
    folds = torch.tensor([zlib.crc32(str(order[name]).encode()) % 4 for name in names])
    task = replace(job.task, balance=True)
    common = (stills.targets >= 0.5).sum(0) >= 4
    if len(folds.unique()) < 2 or common.sum() < (1 if task.multi_label else 2):
        return None
    logits = torch.zeros_like(stills.targets)
    for fold in folds.unique():
        logits[folds == fold] = fit_probe(stills[folds != fold], task)(
            stills.features[folds == fold]
        )
    rows = slice(None) if task.multi_label else stills.targets[:, common].any(1)
    targets = stills.targets[rows] * common
    chance = task.chance(targets)
    return (task.score(logits[rows], targets) - chance) / max(1 - chance, 1e-6)


def fit_probe(stills: Stills, task: Task) -> Probe:
    """Logistic regression on whitened features, with the task's own loss."""
    features, targets = stills.features, stills.targets
    mean = features.mean(0)
    whiten = _whitening(features - mean, targets - targets.mean(0))
    inputs = (features - mean) @ whiten
    shares = torch.ones(len(inputs))
    if task.balance and not task.multi_label:
        shares = targets @ (1 / targets.sum(0).clamp(min=1))
    shares /= shares.sum()
    # The sigmoid loss is a mean over classes, and the softmax loss is not.
    decay = min(1 / len(stills.pieces.unique()), _MOST_DECAY)
    decay /= len(task.classes) if task.multi_label and not task.competing else 1
    weight = torch.zeros(len(task.classes), inputs.shape[1], requires_grad=True)
    bias = torch.zeros(len(task.classes), requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [weight, bias], max_iter=60, history_size=10, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimizer.zero_grad()
        loss = task.losses(inputs @ weight.T + bias, targets) @ shares
        loss = loss + decay * (weight.square().sum() + bias.square().sum())
        loss.backward()
        return loss

    optimizer.step(closure)
    scaled = weight.detach() @ whiten.T
    return Probe(scaled, bias.detach() - scaled @ mean)


def _whitening(features: Tensor, targets: Tensor) -> Tensor:
    """Shrinks the directions in which a class's own stills differ, such as by their scene.

    Both arguments are centred. The whitened features have a length of about 1.
    """
    gram = targets.T @ targets + 1e-3 * torch.eye(targets.shape[1])
    within = features - targets @ torch.linalg.solve(gram, targets.T @ features)
    spread = within.std(0, correction=0) + 1e-3
    values, vectors = torch.linalg.eigh((within / spread).T @ (within / spread) / len(within))
    whiten = vectors * ((1 - _SHRINKAGE) * values + _SHRINKAGE).rsqrt() / spread[:, None]
    return whiten / ((features @ whiten).square().sum(1).mean().sqrt() + 1e-6)
