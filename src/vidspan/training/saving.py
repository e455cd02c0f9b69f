"""A finished run's record of training, and the files that it writes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from vidspan import __version__
from vidspan.datasets.marks import marks_record
from vidspan.engines.loading import write_model
from vidspan.files import write_text
from vidspan.outputs import ResultFolder
from vidspan.progress import say
from vidspan.store.records import Estimate, TrainingRecord
from vidspan.store.spec import ModelSpec
from vidspan.training import wording
from vidspan.training.data.sections import Section
from vidspan.training.estimate import measure_held_out, path_scores
from vidspan.training.fit import Fit
from vidspan.training.job import Job
from vidspan.training.loop.curves import curves_figure, write_curves
from vidspan.training.loop.history import History
from vidspan.training.loop.rounds import Rounds
from vidspan.training.record import FREE, Record
from vidspan.training.scores import examples
from vidspan.training.settings import Settings, to_toml
from vidspan.training.spans.verdict import describe

RUN_FILES = ("settings.toml", "curves.csv", "curves.png")
"""What a run writes beside the model."""


def scores_record(
    fitted: Fit, job: Job, tracks: Mapping[str, History], shortest: bool
) -> tuple[TrainingRecord, list[str]]:
    """What the held-out scores say, and the warnings that go with the estimate."""
    selection, folds, task = fitted.selection, job.folds, job.folds.task
    facts, notes = TrainingRecord(paths=path_scores(selection, folds)), []
    if fitted.spec.order:
        sides = {"score": selection.scored, "without": selection.unordered}
        order = {name: task.score(*examples(scored, task)) for name, scored in sides.items()}
        facts, notes = replace(facts, order=order), [wording.of_order(**order)]
    if selection.comparison:
        sweep = describe(selection.comparison, selection.span, tracks, job.plan, shortest)
        facts = replace(facts, sweep=sweep.model_copy(update={"caveats": [*sweep.caveats, *notes]}))
        notes.insert(0, " ".join([sweep.sentences[0], *sweep.caveats[:1]]))
    for note in [] if shortest else notes:
        say(note)
    if (found := measure_held_out(fitted.held_out, fitted.spec, folds)) is None:
        return facts, []
    estimate = Estimate(found.score, found.low, found.high, folds.corpus.held_out)
    facts = replace(facts, metric=task.metric, score=found.score, estimate=estimate)
    return facts, [*wording.of_score(fitted, found)]


def learnt_from(fitted: Fit, record: Record) -> list[Section]:
    """What the saved model has learnt from, which time and damage may have made less than all."""
    learnt = [section for each in fitted.used for section in each.extracted.features]
    if not record.rounds:
        return learnt
    held = [] if record.on_everything else record.rounds[-1]
    return [*fitted.folds.training(held)[: record.sections[-1][0]], *learnt]


def _with_run(facts: TrainingRecord, fitted: Fit, job: Job, record: Record) -> TrainingRecord:
    """With the settings and the videos that were used."""
    start, folds, corpus = job.start, job.folds, job.folds.corpus
    chosen = job.plan.as_settings() | {"pretrained": start.pretrained}
    chosen |= {"span": "auto", "model": None} if start.every_span else {"span": None}
    used = Settings.model_validate(record.settings.model_dump() | chosen).as_dict()

    every = {video.key for video in corpus.everything}
    learnt, held = every, every if record.on_everything else {s.video.key for s in folds.fold_of}
    if record.rounds and not record.on_everything:
        sides = folds.training(record.rounds[-1]), folds.held(record.rounds[-1])
        learnt, held = ({section.video.key for section in side} for side in sides)
    unlearnt = every - {each.video.key for each in learnt_from(fitted, record)}
    earlier = start.spec.training if start.spec else TrainingRecord()
    failed = (*corpus.failed.items(), *job.frames.failed.items())
    return replace(
        facts,
        vidspan=__version__,
        settings={name: value for name, value in used.items() if name not in FREE},
        videos={"train": len(learnt), "val": len(held)},
        failed={str(key): why for key, why in failed},
        warnings=record.warnings,
        **marks_record(corpus.everything, corpus.looks, unlearnt, earlier),
    )


def save(
    files: ResultFolder,
    fitted: Fit,
    spec: ModelSpec,
    job: Job,
    record: Record,
    trainer: Rounds,
    seconds: float,
) -> ModelSpec:
    """Gives the spec with its whole record of training."""
    out, net = files.folder, fitted.net
    track = trainer.tracks.get(net.name, History())
    facts = _with_run(spec.training, fitted, job, record)
    facts = replace(facts, seconds=round(seconds, 1), kept_step=track.best_step)
    if trainer.ended:
        state, kept = trainer.ended[-1].state, f"and the best model until then is in {out}"
        diverged = trainer.divergence(kept) if state.diverged else None
        facts = replace(facts, steps=state.step, diverged=diverged)
    spec, points = replace(spec, training=facts), track.points
    figure = curves_figure(points, job.folds.task.metric, facts.kept_step, facts.learning_curve)
    files.write("curves.csv", lambda path: write_curves(path, points))
    files.write("curves.png", lambda path: figure.savefig(path, bbox_inches=None))
    files.write("settings.toml", lambda path: write_text(path, to_toml(facts.settings)))
    write_model(out, net, spec)
    if (out / "evaluation").exists():
        say(f"{out / 'evaluation'} describes the model that was replaced. Evaluate again.")
    return spec
