"""What a run says about its plan, its choices and its score."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vidspan.evaluation.intervals import FEW_GROUPS_NOTE, Measured
from vidspan.models.base import VideoNet
from vidspan.training.data.corpus import Corpus
from vidspan.training.fit import Fit
from vidspan.training.hardware import Hardware
from vidspan.training.job import Job
from vidspan.training.paths.trials import Tuning
from vidspan.training.scores import learnable

_REGARDED = {
    "subject": "the subject alone",
    "both": "both the subject and the whole picture",
    "picture": "the whole picture",
}


def of_plan(job: Job, net: VideoNet, hardware: Hardware) -> Iterator[str]:
    sampler, corpus, every_span = job.plan.sampler, job.folds.corpus, job.start.every_span
    view = job.plan.view if job.start.trains else job.plan.largest_view
    yield f"{len(corpus.task.classes)} classes in {len(corpus.everything)} videos."
    who = "Every span" if every_span else f"{net.name}, span {net.span},"
    if sampler.kind != "consecutive" or not sampler.fps:
        reading = f"{sampler.frames} frames from the {sampler.kind} sampler"
    else:
        reading = f"{sampler.fps:g} frames a second"
        if isinstance(net.span, int) and not every_span:
            reading += f" (so a window lasts {net.span / sampler.fps:.2g} s)"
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


def of_order(score: float, without: float) -> str:
    return (
        "The model also knows how long segments last and what usually follows what, which raises "
        f"the held-out score from {without:.3f} to {score:.3f}. If that order may change, as "
        "between the conditions of an experiment, train with --span 33 or less."
    )


def of_held_out(corpus: Corpus, rounds: Sequence[Sequence[int]]) -> str:
    if len(rounds) != 1 or len(corpus.folds) == 1:
        return corpus.split.sentence
    if len(rounds[0]) == 1:
        return corpus.split.last_sentence
    held = {video.key for number in rounds[0] for video in corpus.folds[number][1]}
    units = len({corpus.families[key] for key in held})
    whole = f", in {units} whole {corpus.held_out}" * (corpus.held_out in ("groups", "scenes"))
    return f"Held out {len(held)} of {len(corpus.everything)} videos{whole}."


def of_score(fitted: Fit, found: Measured) -> Iterator[str]:
    """Warnings against taking the estimate at its word."""
    scored = fitted.held_out
    if unseen := set(scored).difference(learnable(scored)):
        names = sorted({label for each in unseen for label in each.section.labels})
        yield (
            f"The score leaves out {len({each.section.video.key for each in unseen})} videos of "
            f"{', '.join(names)}, since no example of their class was left to learn from while "
            "they were held out. Record those classes with other subjects or in other places."
        )
    if not fitted.spec.multi_label and len({each.section.labels for each in scored}) == 1:
        yield "Cannot tell whether anything was learned: the held-out videos are all of one class."
    elif not found.above_chance_here:
        yield (
            f"Cannot tell whether anything was learned: the held-out score of {found.score:.3f} "
            f"({found.low:.2f} to {found.high:.2f}) is not measurably above the {found.chance:.3f} "
            "of guessing. Give it more labelled videos or a longer --time."
        )
    elif not found.above_chance:
        yield FEW_GROUPS_NOTE
