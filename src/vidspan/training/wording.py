"""What a run says about its plan, its choices and its score."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vidspan.models.base import VideoNet
from vidspan.training.data.corpus import Corpus
from vidspan.training.hardware import Hardware
from vidspan.training.job import Job
from vidspan.training.paths.trials import Tuning

_REGARDED = {
    "subject": "the subject alone",
    "both": "both the subject and the whole picture",
    "picture": "the whole picture",
}


def of_plan(job: Job, net: VideoNet | None, hardware: Hardware) -> Iterator[str]:
    span = job.start.head_span or (net.span if net else job.start.lead)
    sampler, corpus, every_span = job.plan.sampler, job.folds.corpus, job.start.every_span
    view = job.plan.view if job.start.trains else job.plan.largest_view
    yield f"{len(corpus.task.classes)} classes in {len(corpus.everything)} videos."
    who = "Every span" if every_span else f"{job.start.name}, span {span},"
    if sampler.kind != "consecutive" or not sampler.fps:
        reading = f"{sampler.frames} frames from the {sampler.kind} sampler"
    else:
        reading = f"{sampler.fps:g} frames a second"
        if isinstance(span, int) and not every_span:
            reading += f" (so a window lasts {span / sampler.fps:.3g} s)"
    where = f"on {hardware.device} in {hardware.precision}"
    if hardware.processes.size > 1:
        where += f", in {hardware.processes.size} processes"
    yield f"{who} reads {reading} at {view.width}×{view.height}, {where}."
    if bits := view.bits:
        yield f"16-bit frames are read with {bits} bits, so {2**bits - 1:,} is white."


def of_tuning(tuning: Tuning) -> Iterator[str]:
    if (added := tuning.augmentations) is not None:
        mirrored = "also learns from" if "flip" in added else "does not learn from"
        turned = "also learns from" if "rotate" in added else "does not learn from"
        pictures = f"{mirrored} mirrored pictures, and {turned} rotated ones"
        yield f"Going by held-out videos, it {pictures}."
    if tuning.regard:
        yield f"Going by held-out videos, the encoder looks at {_REGARDED[tuning.regard]}."


def of_held_out(corpus: Corpus, rounds: Sequence[Sequence[int]]) -> str:
    if len(rounds) != 1 or len(corpus.folds) == 1:
        return corpus.split.sentence
    if len(rounds[0]) == 1:
        return corpus.split.last_sentence
    held = {video.key for number in rounds[0] for video in corpus.folds[number][1]}
    units = len({corpus.families[key] for key in held})
    whole = f", in {units} whole {corpus.held_out}" * (corpus.held_out in ("groups", "scenes"))
    return f"Held out {len(held)} of {len(corpus.everything)} videos{whole}."
