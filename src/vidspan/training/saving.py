"""From a fit to a model that is ready for use, with its record of training and its files."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from vidspan import __version__
from vidspan.datasets.marks import marks_record
from vidspan.engines.loading import write_model
from vidspan.evaluation.report import Evaluation
from vidspan.files import write_text
from vidspan.outputs import ResultFolder
from vidspan.progress import say
from vidspan.store.records import TrainingRecord
from vidspan.store.spec import ModelSpec
from vidspan.training import quantisation
from vidspan.training.data.sections import Section
from vidspan.training.estimate import learning_curve, path_scores, reordered_scores
from vidspan.training.familiarity import with_familiarity
from vidspan.training.fit import Fit
from vidspan.training.held_out import estimate_of, score_held_out
from vidspan.training.job import Job
from vidspan.training.loop.budget import Budget
from vidspan.training.loop.curves import History, curves_figure, write_curves
from vidspan.training.loop.rounds import Rounds
from vidspan.training.record import FREE, Journal, Record
from vidspan.training.settings import OF_THE_NETWORK, Settings, to_toml
from vidspan.training.spans.verdict import describe
from vidspan.training.zooming import of_zoom

RUN_FILES = ("settings.toml", "curves.csv", "curves.png")
"""What a run writes beside the model."""

_OVERRUN = 1.1


@dataclass(frozen=True)
class Trained:
    fit: Fit
    spec: ModelSpec
    record: Record
    """It has rounds only if the model has a network."""
    held_out: Evaluation | None
    history: History = field(default_factory=History)

    @property
    def doubts(self) -> list[str]:
        """Those of the warnings that are about the estimate."""
        return self.held_out.notes if self.held_out else []


@dataclass(frozen=True)
class Saver:
    files: ResultFolder
    job: Job
    journal: Journal
    budget: Budget

    def finished(
        self, fitted: Fit, trainer: Rounds | None = None, *, int8: bool = False
    ) -> Trained:
        """Completes and scores the model, and settles what is familiar to it and its precision."""
        job, folds, record = self.job, self.job.folds, self.journal.record
        history = trainer.ended[-1].state.tracks[fitted.net.name] if trainer else History()
        found = score_held_out(fitted.held_out, fitted.spec, folds, fitted.net.pooling)
        curve = learning_curve(fitted.used, fitted.net.span, folds)
        curve = curve or learning_curve(fitted.heads.linear, job.start.lead, folds)
        selection, shortest = fitted.selection, record.command == "sweep"
        facts = TrainingRecord(paths=path_scores(selection), learning_curve=curve)
        if selection.comparison:
            given = selection.span, history, fitted.spec, job.plan.video_seconds, shortest
            facts = replace(facts, sweep=describe(selection.comparison, *given))
        if found:
            facts = replace(facts, metric=found.metric, score=found.score)
            facts = replace(facts, estimate=estimate_of(found, folds))
            facts = replace(facts, reordered=reordered_scores(fitted, found))
        if trainer:
            state, kept = (
                trainer.ended[-1].state,
                f"and the best model until then is in {self.files.folder}",
            )
            diverged = trainer.divergence(kept) if state.diverged else None
            facts = replace(facts, steps=state.step, diverged=diverged, kept_step=history.best_step)
        else:
            record = replace(record, rounds=[], on_everything=False)

        fitted.complete()
        net, asked, used = fitted.net, record.settings, [each.extracted for each in fitted.used]
        before_trial = self.budget.ending_at(self.budget.total - quantisation.SECONDS * int8)
        spec = replace(fitted.spec, training=facts)
        spec = with_familiarity(spec, used, folds, job.frames, before_trial)
        if used and used[-1].ranges:
            net.int8_ranges, spec = dict(used[-1].ranges), replace(spec, int8=True)
        elif int8 and trainer and fitted.held_out:
            spec = quantisation.with_int8(net, spec, job, trainer.validator, self.budget)
        elif asked.int8:
            say("int8 was not tried: it needs OpenVINO, held-out videos and a costly network.")

        sampler, is_open = spec.sampler, asked.fps is None and asked.init is None
        encodes_all = net.span == 1 and any(each.extractor.keyed for each in used)
        if encodes_all and is_open and sampler.kind == "consecutive" and sampler.fps:
            fps = sampler.fps / used[-1].step
            say(f"It encodes every frame that it reads, so it will read {fps:.2g} a second.")
            spec = replace(spec, sampler=replace(sampler, fps=fps))
        return Trained(fitted, spec, record, found, history)

    def save_first(self, trained: Trained) -> None:
        """While the run goes on."""
        facts = self._write(trained).spec.training
        score = "" if facts.score is None else f", with a held-out score of {facts.score:.3f}"
        say(f"After {facts.seconds:.0f} s, {self.files.folder} holds a first model{score}.")

    def save(self, trained: Trained) -> Trained:
        """Gives it with its whole record of training."""
        budget, out, facts = self.budget, self.files.folder, trained.spec.training
        if facts.sweep and trained.record.command != "sweep":
            say(" ".join([facts.sweep.sentences[0], *facts.sweep.caveats[:1]]))
        if self.job.plan.zoom:
            say(of_zoom(trained.spec, trained.fit.net.parts))
        if (asked := self.job.start.head_span) not in (None, span := trained.fit.net.span):
            say(f"The span is {span}, which is the longest that fits in {asked} frames.")
        for doubt in trained.doubts:
            self.journal.warn(doubt)
        if budget.sync() + 1 > _OVERRUN * budget.total:
            self.journal.warn(
                f"Starting, checking and saving left too little of --time {budget.total:g}s."
            )
        trained = self._write(trained)
        if (out / "evaluation").exists():
            say(f"{out / 'evaluation'} describes the model that was replaced. Evaluate again.")
        return trained

    def _write(self, trained: Trained) -> Trained:
        files, points = self.files, trained.history.points
        facts = replace(_with_run(trained, self.job), seconds=round(self.budget.sync(), 1))
        spec = replace(trained.spec, training=facts)
        figure = curves_figure(points, self.job.folds.task.metric, facts)
        files.write("curves.csv", lambda path: write_curves(path, points))
        files.write("curves.png", lambda path: figure.savefig(path, bbox_inches=None))
        files.write("settings.toml", lambda path: write_text(path, to_toml(facts.settings)))
        write_model(files.folder, trained.fit.net, spec)
        return replace(trained, spec=spec)


def learnt_from(fitted: Fit, record: Record) -> list[Section]:
    """What the saved model has learnt from, which time and damage may have made less than all."""
    learnt = [section for each in fitted.used for section in each.extracted.features]
    if not record.rounds:
        return learnt
    held = [] if record.on_everything else record.rounds[-1]
    return [*fitted.folds.training(held)[: record.sections[-1][0]], *learnt]


def _with_run(trained: Trained, job: Job) -> TrainingRecord:
    """With the settings and the videos that were used."""
    start, folds, corpus, record = job.start, job.folds, job.folds.corpus, trained.record
    chosen = job.plan.as_settings() | {"pretrained": start.pretrained, "span": None}
    if start.every_span or start.head_span:
        chosen |= {"span": start.head_span or "auto", "model": None}
    used = Settings.model_validate(record.settings.model_dump() | chosen).as_dict()
    unused = FREE if record.rounds else (*FREE, *OF_THE_NETWORK)
    if not record.rounds:
        used["augment"] = record.settings.augment and [*record.settings.augment]

    every = {video.key for video in corpus.everything}
    learnt, held = every, every if record.on_everything else {s.video.key for s in folds.fold_of}
    if record.rounds and not record.on_everything:
        sides = folds.training(record.rounds[-1]), folds.held(record.rounds[-1])
        learnt, held = ({section.video.key for section in side} for side in sides)
    unlearnt = every - {each.video.key for each in learnt_from(trained.fit, record)}
    earlier = start.spec.training if start.spec else TrainingRecord()
    failed = (*corpus.failed.items(), *job.frames.failed.items())
    return replace(
        trained.spec.training,
        vidspan=__version__,
        settings={n: value for n, value in used.items() if n not in unused and value is not None},
        videos={"train": len(learnt), "val": len(held)},
        failed={str(key): why for key, why in failed},
        warnings=[*dict.fromkeys([*record.warnings, *trained.doubts])],
        **marks_record(corpus.everything, corpus.looks, unlearnt, earlier),
    )
