"""A network's window scores on the validation pieces, beside their labels."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np
import torch
from torch import Tensor

from vidspan.engines.devices import to_clip, to_device
from vidspan.models.base import VideoNet
from vidspan.models.pooling import pool
from vidspan.models.small.network import SmallNet
from vidspan.store.spec import ModelSpec
from vidspan.training.data.batches import even_out
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Piece
from vidspan.training.data.task import Task

_BATCH_PIXELS = 1_500_000
_LEAST_PIECES = 12


@dataclass(frozen=True, eq=False)
class Scored:
    piece: Piece
    centres: np.ndarray
    """(windows,): places within the piece."""
    windows: Tensor
    """(windows, classes): the network's own logits."""
    pooled: Tensor
    """(classes,)."""


def score_pieces(
    net: VideoNet, spec: ModelSpec, pieces: Sequence[Piece], frames: Frames, bf16: bool
) -> list[Scored]:
    """Those that can be decoded. A sampler's test clips are averaged."""
    if not net.whole_video or spec.sampler.kind != "consecutive":
        return _score(net, spec, pieces, frames, bf16)
    # As in use, a whole-video model sees about as much at a time as it did in training.
    parts = {piece: _parts(piece, spec.sampler.frames) for piece in pieces}
    every = [part for own in parts.values() for part in own]
    found = {each.piece: each for each in _score(net, spec, every, frames, bf16)}
    return [
        _joined(piece, [found[part] for part in own], net)
        for piece, own in parts.items()
        if all(part in found for part in own)
    ]


def _parts(piece: Piece, clip_frames: int) -> list[Piece]:
    count = max(piece.frames // clip_frames, 1)
    # Even lengths keep the windows where one pass would have them.
    starts = [piece.start + number * piece.frames // count // 2 * 2 for number in range(count)]
    return [replace(piece, start=a, stop=b) for a, b in pairwise([*starts, piece.stop])]


def _joined(piece: Piece, parts: Sequence[Scored], net: VideoNet) -> Scored:
    centres = [each.centres + each.piece.start - piece.start for each in parts]
    pooled = pool(torch.stack([each.pooled for each in parts], 1)[None], net.pooling)[0]
    return Scored(piece, np.concatenate(centres), torch.cat([e.windows for e in parts]), pooled)


@torch.no_grad()
def _score(
    net: VideoNet, spec: ModelSpec, pieces: Sequence[Piece], frames: Frames, bf16: bool
) -> list[Scored]:
    net.eval()
    device = net.fc.weight.device
    scored = []
    for group in _groups(pieces, spec, frames, pad=isinstance(net, SmallNet)):
        batch, lengths = even_out([clip for _, _, clips in group for clip in clips])
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            features = net.window_features(
                to_clip(to_device(batch, device), spec), lengths.to(device)
            )
        rows = iter(features.float())
        for piece, indices, _ in group:
            centres = [window.centre for window in net.geometry.windows(indices.shape[1])]
            own = torch.stack([next(rows)[:, : len(centres)] for _ in indices])
            windows = net.classify(own)
            by_features = net.pooling == "feature_max"
            pooled = net.fc(own.amax(2)) if by_features else pool(windows, net.pooling)
            places = np.interp(centres, np.arange(indices.shape[1]), indices[0])
            scored.append(Scored(piece, places, windows[0].T.cpu(), pooled.mean(0).cpu()))
    return scored


def _groups(
    pieces: Sequence[Piece], spec: ModelSpec, frames: Frames, *, pad: bool
) -> Iterator[list[tuple[Piece, np.ndarray, Tensor]]]:
    """Pieces that make one batch, each with its (clips, n) indices and their frames.

    With `pad`, lengths may differ: that network itself repeats the last frame past a clip's end.
    """
    group: list[tuple[Piece, np.ndarray, Tensor]] = []
    pixels = 0
    for piece in sorted(pieces, key=lambda piece: piece.frames):
        indices = spec.sampler.test_indices(piece.frames)
        if (read := frames.read(piece, spec.view, indices.ravel())) is None:
            continue
        pixels += read.size // 3
        if group and (pixels > _BATCH_PIXELS or (not pad and indices.shape != group[-1][1].shape)):
            yield group
            group, pixels = [], read.size // 3
        group.append((piece, indices, torch.from_numpy(read).unflatten(0, indices.shape)))
    if group:
        yield group


def affordable(
    net: VideoNet,
    spec: ModelSpec,
    pieces: Sequence[Piece],
    frames: Frames,
    bf16: bool,
    seconds: float,
) -> int:
    """How many pieces from the front `net` scores in `seconds`, going by two of them."""
    least = max(_LEAST_PIECES, len(spec.classes))
    if len(pieces) <= least:
        return len(pieces)
    paces = []
    for piece in pieces[:2]:
        began = time.monotonic()
        score_pieces(net, spec, [piece], frames, bf16)
        paces.append((time.monotonic() - began) / piece.frames)
    ends = np.cumsum([piece.frames for piece in pieces]) * min(paces)
    return max(int(ends.searchsorted(seconds)), least)


def by_video(scored: Sequence[Scored]) -> list[list[Scored]]:
    ordered = sorted(scored, key=lambda each: (each.piece.video.path, each.piece.start))
    return [list(own) for _, own in groupby(ordered, lambda each: each.piece.video.path)]


def examples(scored: Sequence[Scored], net: VideoNet, task: Task) -> tuple[Tensor, Tensor]:
    """Logits and targets, (examples, classes), of every video or, with segments, every window."""
    if task.from_segments:
        targets = [window_targets(each, net, task) for each in scored]
        return torch.cat([each.windows for each in scored]), torch.cat(targets)
    videos = by_video(scored)
    logits = [pool(torch.stack([e.pooled for e in own], 1)[None], net.pooling) for own in videos]
    labels = [task.video_target(own[0].piece.labels) for own in videos]
    return torch.cat(logits), torch.from_numpy(np.stack(labels))


def window_targets(scored: Scored, net: VideoNet, task: Task) -> Tensor:
    piece = scored.piece
    seconds, step_seconds = piece.seconds(scored.centres), net.geometry.step / piece.fps
    return torch.from_numpy(task.window_targets(piece.segments, seconds, step_seconds))
