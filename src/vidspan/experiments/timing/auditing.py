"""The benchmark's row for `audit`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import torch

from vidspan.auditing.evaluate import evaluate
from vidspan.auditing.model import AuditedModel
from vidspan.auditing.plan import carry_out, make_plan
from vidspan.experiments.timing.decoding import USUAL
from vidspan.experiments.timing.job import Job, Run, anew
from vidspan.experiments.timing.samples import labelled_clips, small_model
from vidspan.inference.classifier import load
from vidspan.labels.readers import ReadOptions, read_labels
from vidspan.video.cache import FrameCache

_CLIPS = 4


def _probes_of_time(folder: Path, device: torch.device) -> tuple[Run, Run]:
    """Both sides decode the videos, encode them anew, and do not load the model."""
    model = load(small_model(folder, USUAL), device=str(device))
    table = labelled_clips(folder, _CLIPS)
    audited = AuditedModel(model._model, thorough=False, cache=FrameCache(limit_bytes=0))

    def probe() -> None:
        plan = make_plan(audited, read_labels(table, ReadOptions()), {}, [], thorough=False)
        of_time = [each for each in plan.probes if each.repaint is None]
        carry_out(replace(plan, probes=of_time), audited, {}).results()

    return probe, anew(lambda: evaluate(model, table))


JOBS = (Job("audit", "evaluate", _probes_of_time),)
