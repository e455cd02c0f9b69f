"""The steps of a training run. A resumed run takes the same ones, and skips what is saved.

Every process extracts features and trains networks. The first alone fits, chooses and saves.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from vidspan.distributed import Processes
from vidspan.errors import InputError, VidspanError
from vidspan.geometry import Span
from vidspan.labels.readers import ReadOptions
from vidspan.models.base import VideoNet
from vidspan.outputs import ResultFolder
from vidspan.progress import say
from vidspan.store.records import CurvePoint
from vidspan.store.spec import ModelSpec
from vidspan.training import quantisation, saving, wording
from vidspan.training.data.corpus import Data
from vidspan.training.estimate import learning_curve
from vidspan.training.extraction import Extracted, extract
from vidspan.training.familiarity import with_familiarity
from vidspan.training.fit import Fit, fit
from vidspan.training.hardware import Hardware
from vidspan.training.job import Job, prepare
from vidspan.training.loop.budget import Budget, StartUp
from vidspan.training.loop.candidates import Candidates
from vidspan.training.loop.rounds import Rounds, candidates, plan_rounds
from vidspan.training.loop.validation import Validator
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.trials import skill, tune
from vidspan.training.plan import Plan
from vidspan.training.record import Journal, Record
from vidspan.training.scores import Scored
from vidspan.training.settings import Settings

_OVERRUN = 1.1
_SAVING_SECONDS = 6.0


@dataclass(frozen=True)
class Trained:
    fit: Fit
    spec: ModelSpec
    """As it was saved."""
    record: Record
    doubts: list[str]
    """Those of the warnings that are about the estimate."""


def run(
    data: Data,
    read: ReadOptions,
    files: ResultFolder,
    journal: Journal,
    started: float,
    processes: Processes,
) -> Trained | None:
    """None in all processes but the first."""
    record, asked, resumed = journal.record, journal.record.settings, bool(journal.record.plan)
    hardware = Hardware.of(asked, processes)
    budget = Budget(asked.time, started, journal.checkpoint.seconds() if resumed else 0, processes)
    start_up = StartUp(budget, journal.warn)
    job = prepare(data, read, journal, start_up, processes)
    nets = candidates(job, journal, hardware)
    for sentence in wording.of_plan(job, nets.lead, hardware):
        say(sentence)
    if not resumed:
        if job.start.trains:
            # PyTorch imports its compiler with the first optimiser, which is part of starting.
            torch.optim.SGD([torch.zeros(1)])
        processes.lead(start_up.end)
    record.warnings[:] = processes.agree(record.warnings)
    journal.begin(job.plan, job.folds.corpus)

    frozen = _extract(job, nets, asked, hardware, budget)
    plan, planned, curve = processes.lead(lambda: _look_ahead(job, frozen, nets.lead.span, record))
    if record.rounds is None:
        record.plan, record.rounds, record.on_everything = plan, planned, len(planned) > 1
        journal.save()
    say(wording.of_held_out(job.folds.corpus, record.rounds))
    job = replace(job, plan=plan)

    int8 = processes.agree(quantisation.is_tried(asked.int8, budget, nets.lead, job.spec, False))
    reserve = min(_SAVING_SECONDS + quantisation.SECONDS * int8, 0.2 * budget.total)
    trainer = Rounds(job, hardware, journal, budget.ending_at(budget.total - reserve))
    spans, shortest = trainer.train(nets), record.command == "sweep"
    fitted = processes.alone(
        lambda: fit(frozen, job.folds, spans, job.spec, trainer.ended, shortest=shortest)
    )
    if record.on_everything:
        trainer.train_on_everything(spans[processes.agree(fitted.selection.span if fitted else 0)])
    for failed in processes.each(lambda: job.frames.failed):
        job.frames.failed |= failed

    def finish() -> Trained:
        assert fitted
        facts, doubts = saving.scores_record(fitted, job, trainer.tracks, shortest)
        for doubt in doubts:
            journal.warn(doubt)
        spec = replace(fitted.spec, training=replace(facts, learning_curve=curve))
        spec = _ready_for_use(fitted, spec, trainer, job, record, budget, int8)
        if (seconds := budget.sync()) + 1 > _OVERRUN * budget.total:
            journal.warn(
                f"Starting, checking and saving left too little of --time {budget.total:g}s."
            )
        spec = saving.save(files, fitted, spec, job, record, trainer, seconds)
        return Trained(fitted, spec, record, doubts)

    return processes.alone(finish)


def _extract(
    job: Job,
    nets: Candidates,
    asked: Settings,
    hardware: Hardware,
    budget: Budget,
) -> list[Frozen]:
    folds, lead = job.folds, nets.lead

    def judge(trial: Extracted) -> float | None:
        """Without a network, there is nothing else that the time could go to."""
        span = list(trial.extractors)[len(trial.extractors) // 2]
        return (
            skill([Frozen(trial, folds, lead.pooling)], span, folds) if job.start.trains else None
        )

    int8 = hardware.processes.agree(quantisation.is_tried(asked.int8, budget, lead, job.spec, True))
    given = job.plan, job.spec, folds, job.frames, hardware, nets, job.encoder, budget
    extracted = extract(*given, int8=int8, exact=asked.precision != "auto", skill=judge)
    if not (job.start.trains or job.start.paths[0] in (each.name for each in extracted)):
        raise InputError("None of the training videos can be decoded.")
    return [Frozen(each, folds, lead.pooling) for each in extracted]


def _look_ahead(
    job: Job, frozen: Sequence[Frozen], span: Span, record: Record
) -> tuple[Plan, list[list[int]], list[CurvePoint]]:
    """The plan and the rounds that the frozen paths' held-out scores suggest, and their curve."""
    plan, folds, recipe = job.plan, job.folds, job.plan.recipe
    is_open = record.rounds is None and record.settings.augment is None
    tuning = tune(frozen, span, folds, None if is_open else recipe.augment)
    for sentence in wording.of_tuning(tuning):
        say(sentence)
    recipe = replace(recipe, augment=(*recipe.augment, *(tuning.augmentations or ())))
    rounds = plan_rounds(folds, skill(frozen, span, folds) or 0.0) if job.start.trains else []
    curve = learning_curve(frozen, span, folds)
    # Each keeps these scores, so the networks can have all the time that is left.
    for each in frozen:
        for other in each.spans:
            each.held_out(other)
    return replace(plan, recipe=recipe), rounds, curve


def _ready_for_use(
    fitted: Fit,
    spec: ModelSpec,
    trainer: Rounds,
    job: Job,
    record: Record,
    budget: Budget,
    int8: bool,
) -> ModelSpec:
    """Completes the model, and settles what is familiar to it, its precision and its rate."""
    fitted.complete()
    net, asked, used = fitted.net, record.settings, [each.extracted for each in fitted.used]
    before_trial = budget.ending_at(budget.total - quantisation.SECONDS * int8)
    spec = with_familiarity(spec, used, job.folds, job.frames, before_trial)
    if used and used[-1].ranges:
        net.int8_ranges, spec = dict(used[-1].ranges), replace(spec, int8=True)
    elif int8 and net.costly_path is not None and (scored := fitted.selection.unordered):
        spec = _with_int8_trial(net, spec, scored, trainer.validator, job, record, budget)
    elif asked.int8:
        say("int8 was not tried: it needs OpenVINO, held-out videos and a costly network.")

    sampler, is_open = spec.sampler, asked.fps is None and asked.init is None
    encodes_all = net.span == 1 and any(each.extractor.keyed for each in used)
    if encodes_all and is_open and sampler.kind == "consecutive" and sampler.fps:
        fps = sampler.fps / used[-1].step
        say(f"It encodes every frame that it reads, so it will read {fps:.2g} a second.")
        spec = replace(spec, sampler=replace(sampler, fps=fps))
    return spec


def _with_int8_trial(
    net: VideoNet,
    spec: ModelSpec,
    scored: list[Scored],
    validator: Validator,
    job: Job,
    record: Record,
    budget: Budget,
) -> ModelSpec:
    folds = job.folds
    order = {section: number for number, section in enumerate(folds.sections)}
    scored = sorted(scored, key=lambda each: order[each.section])
    if record.on_everything:
        scored = validator.score(net, [each.section for each in scored[:64]])
    try:
        sections = folds.training([folds.count - 1])
        trial = quantisation.round_network(net, spec, sections, job.frames, validator, budget)
        found = quantisation.try_int8(trial, scored, folds.task, budget)
    except VidspanError as error:
        say(f"int8 is left out. {error.__cause__ or error}")
        return spec
    return replace(
        spec, int8=found["held"] if found else None, training=replace(spec.training, int8=found)
    )
