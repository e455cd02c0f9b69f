"""The steps of a training run. A resumed run takes the same ones, and skips what is saved.

Every process extracts features and trains networks. The first alone fits, chooses and saves.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from vidspan.distributed import Processes
from vidspan.errors import InputError
from vidspan.labels.readers import ReadOptions
from vidspan.outputs import ResultFolder
from vidspan.progress import say
from vidspan.training import quantisation, wording
from vidspan.training.data.corpus import Data
from vidspan.training.extraction import Extracted, extract
from vidspan.training.fit import fit
from vidspan.training.hardware import Hardware, single_threaded
from vidspan.training.job import Job, prepare
from vidspan.training.loop.budget import Budget, StartUp
from vidspan.training.loop.candidates import Candidates
from vidspan.training.loop.rounds import Rounds, plan_rounds
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.heads import Heads, temporal_head
from vidspan.training.paths.temporal import Lesson
from vidspan.training.paths.trials import skill, tune
from vidspan.training.plan import Plan
from vidspan.training.record import Journal, Record
from vidspan.training.saving import Saver, Trained
from vidspan.training.start import network_spans, settled
from vidspan.training.worth import Worth

_SAVING_SECONDS = 8.0
_CROSSVAL_COPIES = 3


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
    hardware, shortest = Hardware.of(asked, processes), record.command == "sweep"
    budget = Budget(asked.time, started, journal.checkpoint.seconds() if resumed else 0, processes)
    start_up = StartUp(budget, journal.warn)
    job = _with_spans(prepare(data, read, journal, start_up, processes), record)
    trainer = Rounds(job, hardware, journal, budget)
    nets = trainer.candidates() if job.start.trains else None
    for sentence in wording.of_plan(job, nets.lead if nets else None, hardware):
        say(sentence)
    if not resumed:
        processes.lead(start_up.end)
    record.warnings[:] = processes.agree(record.warnings)
    journal.begin(job.plan, job.folds.corpus)

    extracted = _extract(job, record, hardware, budget)
    learnt = processes.alone(lambda: _learn_heads(job, extracted, nets, record, hardware))
    heads, plan = learnt or (Heads([], None, job.start.pooling), job.plan)
    plan = processes.agree(plan)
    job = trainer.job = replace(job, plan=plan)
    saver = Saver(files, job, journal, budget)

    # The heads' own model comes first, so that there is one to use while a network trains.
    first = None
    if extracted and (nets is None or budget.limited):
        first = processes.alone(lambda: saver.finished(fit(heads, job, shortest=shortest)))
    is_optional = bool(extracted and budget.limited and job.start.network_is_optional)
    is_optional &= not shortest or any(1 in each.extractors for each in extracted)

    def skill_so_far() -> float | None:
        if first:
            return first.fit.selection.paths.skill()
        return skill(heads.linear, job.start.lead, job.folds)

    heads_skill = processes.lead(skill_so_far) or 0.0
    worth, planned = Worth(job, budget, heads_skill), plan_rounds(job.folds, heads_skill)
    if record.rounds is None:
        reason = processes.lead(worth.known_against) if nets and is_optional else None
        if nets and not reason:
            processes.lead(lambda: saver.save_first(first) if first else None)
            if is_optional and worth.needs_trial:
                scored = trainer.try_out(nets.lead, planned[0])
                reason = processes.lead(
                    lambda: worth.against(first.fit, nets.lead, scored) if first else None
                )
        if reason:
            say(reason)
        record.plan, record.rounds = plan, planned if nets and not reason else []
        record.on_everything = len(record.rounds) > 1
        journal.save()
    say(wording.of_held_out(job.folds.corpus, record.rounds))

    final = first
    if nets and record.rounds:
        int8 = processes.agree(quantisation.is_tried(asked.int8, budget, nets.lead, job.spec))
        reserve = min(_SAVING_SECONDS + quantisation.SECONDS * int8, 0.2 * budget.total)
        trainer.budget = budget.ending_at(budget.total - reserve)
        trainer.train(nets)
        fitted = processes.alone(lambda: fit(heads, job, trainer.ended, shortest=shortest))
        reason = processes.lead(
            lambda: worth.in_the_end(fitted) if fitted and is_optional else None
        )
        if reason:
            say(reason)
        else:
            if record.on_everything:
                span = processes.agree(fitted.net.span if fitted else 0)
                trainer.train_on_everything(trainer.ended[-1].nets[span])
            final = processes.alone(
                lambda: saver.finished(fitted, trainer, int8=int8) if fitted else None
            )
    for failed in processes.each(lambda: job.frames.failed):
        job.frames.failed |= failed
    return processes.alone(lambda: saver.save(final) if final else None)


def _with_spans(job: Job, record: Record) -> Job:
    """What `--span` means is known once the frame rate is."""
    start = settled(job.start, record.settings, job.plan.sampler, job.folds.task)
    if record.plan is None:
        sweep, timed = record.command == "sweep", record.settings.epochs is None
        record.network_spans = network_spans(start, job.folds.task, sweep=sweep, timed=timed)
    frozen = {name: view for name, view in job.plan.frozen.items() if start.can_use(name)}
    return replace(job, start=start, plan=replace(job.plan, model=start.name, frozen=frozen))


def _extract(job: Job, record: Record, hardware: Hardware, budget: Budget) -> list[Extracted]:
    folds, start, asked = job.folds, job.start, record.settings
    if not job.plan.frozen:
        return []

    def judge(trial: Extracted) -> float | None:
        """Without a network, there is nothing else that the time could go to."""
        span = start.lead if start.lead in trial.extractors else next(iter(trial.extractors))
        return skill([Frozen(trial, folds, start.pooling)], span, folds) if start.trains else None

    int8 = hardware.processes.agree(quantisation.is_wanted(asked.int8, budget))
    given = job, start.spans, start.lead, hardware, budget
    extracted = extract(*given, int8=int8, exact=asked.precision != "auto", skill=judge)
    if not (start.trains or extracted):
        raise InputError("None of the training videos can be decoded.")
    return extracted


@single_threaded()
def _learn_heads(
    job: Job,
    extracted: Sequence[Extracted],
    nets: Candidates | None,
    record: Record,
    hardware: Hardware,
) -> tuple[Heads, Plan]:
    """With the plan that their held-out scores suggest."""
    start, folds, recipe, asked = job.start, job.folds, job.plan.recipe, record.settings
    pooling = nets.lead.pooling if nets else start.pooling
    linear = [Frozen(each, folds, pooling) for each in extracted]
    is_open = record.rounds is None and asked.augment is None
    is_long = bool(start.every_span or start.head_span) and job.plan.sampler.kind == "consecutive"
    augment, leads = None if is_open else recipe.augment, is_long and folds.task.from_segments
    tuning = tune(linear, start.lead, folds, augment, temporal=leads)
    for sentence in wording.of_tuning(tuning):
        say(sentence)
    recipe = replace(recipe, augment=(*recipe.augment, *(tuning.augmentations or ())))
    temporal = None
    if is_long:
        bf16 = hardware.bf16 and hardware.device.type == "cpu"
        width = start.options.get("width", 1.0)
        # The saved model is a mean of members, so a score to publish is of such a mean too.
        copies = _CROSSVAL_COPIES if record.command == "crossval" else 1
        lesson = Lesson(start.head_span, start.any_order, width, recipe.seed, bf16, copies)
        temporal = temporal_head(linear, start.lead, folds, lesson)
    return Heads(linear, temporal, pooling), replace(job.plan, recipe=recipe)
