"""What the stages of one training run share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vidspan.distributed import Processes
from vidspan.models.base import VideoNet
from vidspan.store.spec import ModelSpec
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Piece
from vidspan.training.data.task import Task
from vidspan.training.loop.budget import Budget
from vidspan.training.loop.candidates import Candidates
from vidspan.training.loop.checkpoint import Stages
from vidspan.training.loop.validation import Scored, score_pieces
from vidspan.training.plan import Plan


@dataclass(frozen=True)
class Job:
    plan: Plan
    task: Task
    spec: ModelSpec
    candidates: Candidates
    """What the loop trains. Of a small model, that is all but the encoder."""
    training: Sequence[Piece]
    validation: Sequence[Piece]
    frames: Frames
    budget: Budget
    stages: Stages
    device: torch.device
    bf16: bool
    may_give_up: bool
    """Whether losing candidates stop early."""
    processes: Processes
    tries_int8: bool

    def validate(self, net: VideoNet) -> list[Scored]:
        """Of the pieces that can be decoded. Each process scores some, and gets all."""

        def score(pieces: Sequence[Piece]) -> list[tuple[np.ndarray, Tensor, Tensor] | None]:
            scored = score_pieces(net, self.spec, pieces, self.frames, self.bf16)
            found = {each.piece: (each.centres, each.windows, each.pooled) for each in scored}
            return [found.get(piece) for piece in pieces]

        results = zip(self.validation, self.processes.share(self.validation, score), strict=True)
        return [Scored(piece, *own) for piece, own in results if own]
