"""What the stages of one training run share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from vidspan.inference.spec import ModelSpec
from vidspan.training.budget import Budget
from vidspan.training.candidates import Candidates
from vidspan.training.checkpoint import Stages
from vidspan.training.frames import Frames
from vidspan.training.pieces import Piece
from vidspan.training.plan import Plan
from vidspan.training.task import Task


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
