"""The steps of a training run. A resumed run takes the same ones, and skips what is saved."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from vidspan.datasets.marks import marks_record
from vidspan.distributed import Processes
from vidspan.errors import InputError, VidspanError
from vidspan.geometry import Span
from vidspan.labels.readers import ReadOptions
from vidspan.models.base import VideoNet
from vidspan.models.table import PARTS
from vidspan.models.zoo import SMALL_MODELS
from vidspan.outputs import ResultFolder
from vidspan.progress import say
from vidspan.store.records import CurvePoint, TrainingRecord
from vidspan.store.spec import ModelSpec
from vidspan.training import quantisation, saving
from vidspan.training.assembly import add_paths, thinned
from vidspan.training.calibration import calibrate
from vidspan.training.data.corpus import Corpus, Data, load_corpus
from vidspan.training.data.folds import Folds
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.estimate import learning_curve
from vidspan.training.extraction import Extracted, extract
from vidspan.training.familiarity import with_familiarity
from vidspan.training.hardware import Hardware
from vidspan.training.loop.budget import Budget, StartUp
from vidspan.training.loop.candidates import Candidates
from vidspan.training.loop.rounds import Round, Rounds, plan_rounds
from vidspan.training.paths.frozen import Frozen, turns_of
from vidspan.training.paths.preparing import choose_augmentation, choose_regard, skill
from vidspan.training.plan import Plan, make_plan
from vidspan.training.record import Journal, Record
from vidspan.training.scores import Scored
from vidspan.training.selection import Selection, select
from vidspan.training.settings import MOST_FOLDS, USUAL_SPAN
from vidspan.training.spans.verdict import describe
from vidspan.training.start import build_candidates, choose_start, find_encoder
from vidspan.video.cache import FrameCache
from vidspan.wording import some_names

_OVERRUN = 1.1
_SAVING_SECONDS = 6.0


@dataclass(frozen=True)
class Trained:
    spec: ModelSpec
    net: VideoNet
    held_out: list[Scored]
    """Scores that nothing was chosen on."""
    folds: Folds
    record: Record
    learnt: list[Section]
    """What the saved model has learnt from, which time and damage may have made less than all."""


class Run:
    """Creating one reads the data and refuses whatever cannot work. It changes nothing on disk."""

    def __init__(
        self, data: Data, read: ReadOptions, journal: Journal, started: float, processes: Processes
    ) -> None:
        self._journal, self._processes, self._record = journal, processes, journal.record
        self._asked = asked = journal.record.settings
        self._start, self._hardware = choose_start(asked), Hardware.of(asked, processes)
        self._resumed, cache = self._record.plan is not None, FrameCache()
        earlier_seconds = journal.checkpoint.seconds() if self._resumed else 0.0
        self._budget = Budget(asked.time, started, earlier_seconds, processes)
        start_up = StartUp(self._budget, journal.warn)

        corpus = self._load(data, read, cache, start_up)
        self._plan = self._record.plan or processes.lead(lambda: self._make_plan(corpus))
        self._check_plan(corpus)
        self._folds = Folds(corpus, self._plan, every_fold=asked.folds != "auto")
        self._spec = self._plan.spec(corpus.task, self._start)
        self._frames = Frames(cache, self._plan.sampler.fps, corpus.everything)
        self._first = self._build(0)
        encoders = [name for name in self._plan.frozen if PARTS[name].pretrained]
        self._encoder = find_encoder(encoders[0], self._start, asked) if encoders else None
        self._say_plan(corpus)
        if not self._resumed:
            # PyTorch imports its compiler with the first optimiser, which is part of starting.
            torch.optim.SGD([torch.zeros(1)])
            processes.lead(start_up.end)
        self._record.warnings[:] = processes.agree(self._record.warnings)

        self._frozen: list[Frozen] = []
        self._curve: list[CurvePoint] = []
        self._rounds: list[Round] = []

    def begin(self) -> None:
        corpus, record = self._folds.corpus, self._record
        if not self._resumed:
            self._journal.checkpoint.begin()
        record.plan, record.data, record.split = self._plan, corpus.fingerprint, corpus.split
        self._journal.save()

    def compute_frozen_paths(self) -> None:
        asked, hardware = self._asked, self._hardware
        folds, lead = self._folds, self._first.lead
        int8 = quantisation.is_tried(asked.int8, self._budget, lead, self._spec, True)

        def judge(trial: Extracted) -> float | None:
            span = list(trial.extractors)[len(trial.extractors) // 2]
            return skill([Frozen(trial, folds, lead.pooling)], span, folds)

        given = self._plan, self._spec, folds, self._frames, hardware, self._first, self._encoder
        int8, exact = self._processes.agree(int8), asked.precision != "auto"
        extracted = extract(*given, self._budget, int8=int8, exact=exact, skill=judge)
        self._frozen = [Frozen(each, folds, lead.pooling) for each in extracted]

    def choose_augmentation_and_rounds(self) -> None:
        """By what the frozen paths score on held-out folds."""
        record, frozen, folds, lead = self._record, self._frozen, self._folds, self._first.lead
        added = None
        if record.rounds is None and self._asked.augment is None:
            added = self._processes.lead(lambda: choose_augmentation(frozen, lead.span, folds))
        if added is not None:
            recipe = replace(self._plan.recipe, augment=(*self._plan.recipe.augment, *added))
            self._plan = record.plan = replace(self._plan, recipe=recipe)
            say(saving.augmentation_sentence(added))
        for each in frozen:
            each.turns = turns_of(self._plan.recipe.augment)
            if regard := self._processes.lead(
                functools.partial(choose_regard, each, lead.span, folds)
            ):
                say(saving.REGARD_SENTENCES[regard])
        if record.rounds is None:
            found = self._processes.lead(lambda: skill(frozen, lead.span, folds))
            record.rounds = plan_rounds(folds, found or 0.0)
            record.on_everything = len(record.rounds) > 1
            self._journal.save()
        say(saving.held_out_sentence(folds.corpus, record.rounds))

        def fit_ahead() -> None:
            """So that the networks get all the time that is left."""
            self._curve = learning_curve(frozen, lead.span, folds)
            for each in frozen:
                for span in each.paths:
                    each.held_out(span)

        self._processes.lead(fit_ahead)

    def train_networks(self) -> None:
        record, budget = self._record, self._budget
        self._int8 = quantisation.is_tried(
            self._asked.int8, budget, self._first.lead, self._spec, False
        )
        self._trial_seconds = quantisation.SECONDS * self._processes.agree(self._int8)
        saving_seconds = _SAVING_SECONDS + self._trial_seconds
        self._training = budget.ending_at(budget.total - min(saving_seconds, 0.2 * budget.total))
        self._trainer = Rounds(
            self._plan, self._spec, self._folds, self._frames, self._hardware, self._journal
        )
        self._rounds = self._trainer.train(
            lambda number: self._build(number) if number else self._first,
            self._training,
            may_give_up=record.command == "train" and not record.on_everything,
            more=record.on_everything,
        )

    def choose_span_and_weights(self) -> None:
        span = self._processes.lead(lambda: self._selection.span)
        self._net = self._rounds[-1].nets[span]

    def train_on_everything(self) -> None:
        if self._record.on_everything:
            self._net = self._trainer.train_on_everything(self._net, self._training)
        for failed in self._processes.each(lambda: self._frames.failed):
            self._frames.failed |= failed

    def calibrate_and_save(
        self, files: ResultFolder, report: Callable[[Trained], object]
    ) -> tuple[Span, TrainingRecord]:
        """Gives the saved model's span, and its record of training."""
        selection, net, folds, last = self._selection, self._net, self._folds, self._rounds[-1]
        used = [each for each in self._frozen if each.name in selection.weights.of]
        spec = add_paths(net, self._spec, used, selection.weights)
        if selection.paths.orders and selection.weights.order:
            spec = replace(spec, order=selection.paths.orders.learnt(selection.weights.order))
        spec = calibrate(spec, net.pooling, folds.task, selection.scored)
        facts = saving.held_out_facts(selection, self._curve, spec, folds, self._journal.warn)
        order = [saving.order_sentence(**facts["order"])] if spec.order else []
        shortest, notes = self._record.command == "sweep", order
        if selection.comparison:
            spans = describe(
                selection.comparison, net.span, last.state.tracks, self._plan, shortest
            )
            notes = [" ".join([spans.sentences[0], *spans.caveats[:1]]), *order]
            facts["sweep"] = spans.model_dump() | {"caveats": [*spans.caveats, *order]}
        for note in [] if shortest else notes:
            say(note)
        encoder = used[-1] if used and used[-1].path.pretrained else None
        before_trial = self._budget.ending_at(self._budget.total - self._trial_seconds)
        spec = with_familiarity(
            spec, [each.extracted for each in used], folds, self._frames, before_trial
        )
        try:
            if trial := None if spec.int8 else self._try_int8(spec):
                spec, facts["int8"] = replace(spec, int8=trial["held"]), trial
        except VidspanError as error:
            say(f"int8 is left out. {error.__cause__ or error}")
        if encoder:
            spec = thinned(spec, net, self._asked, encoder.extracted.step)
        if last.state.diverged:
            kept = f"and the best model until then is in {files.folder}"
            facts["diverged"] = self._trainer.divergence(last, kept)
        if (seconds := self._budget.sync()) + 1 > _OVERRUN * self._budget.total:
            self._journal.warn(
                f"Starting, checking and saving left too little of --time {self._budget.total:g}s."
            )
        facts |= saving.run_facts(
            self._record, self._start, folds, self._frames, last, net, seconds
        )
        learnt, videos = self._learnt(used), folds.corpus.everything
        unlearnt = {video.key for video in videos} - {each.video.key for each in learnt}
        earlier = self._start.spec.training if self._start.spec else TrainingRecord()
        facts |= marks_record(videos, folds.corpus.looks, unlearnt, earlier)
        spec = replace(spec, training=TrainingRecord.read(facts))
        saving.save(files, net, spec, last.state.tracks[net.name], folds.task.metric)
        report(Trained(spec, net, selection.unselected, folds, self._record, learnt))
        return net.span, spec.training

    def _learnt(self, used: list[Frozen]) -> list[Section]:
        record = self._record
        held = record.rounds[-1] if record.rounds and not record.on_everything else []
        trained = self._folds.training(held)[: record.sections[-1][0]]
        return [*trained, *(section for each in used for section in each.looked)]

    @functools.cached_property
    def _selection(self) -> Selection:
        shortest = self._record.command == "sweep"
        return select(self._rounds, self._frozen, self._folds, shortest=shortest)

    def _try_int8(self, spec: ModelSpec) -> dict[str, Any] | None:
        net, folds, frames, scored = self._net, self._folds, self._frames, self._selection.unordered
        if not (self._int8 and scored and net.costly_path is not None):
            if self._asked.int8:
                say("int8 was not tried: it needs OpenVINO, held-out videos and a costly network.")
            return None
        order = {section: number for number, section in enumerate(folds.sections)}
        scored = sorted(scored, key=lambda each: order[each.section])
        validator, sections = self._trainer.validator, folds.training([folds.count - 1])
        if self._record.on_everything:
            scored = validator.score(net, [each.section for each in scored[:64]])
        trial = quantisation.round_network(net, spec, sections, frames, validator, self._budget)
        return quantisation.try_int8(trial, scored, folds.task, self._budget)

    def _load(self, data: Data, read: ReadOptions, cache: FrameCache, start_up: StartUp) -> Corpus:
        record, asked = self._record, self._asked
        folds, most_folds = None, None
        if asked.folds != "auto":
            folds, most_folds = (None, None) if asked.folds == 1 else (asked.folds or 0, MOST_FOLDS)
        elif self._start.name in SMALL_MODELS and asked.validation:
            most_folds = min(max(round(1 / asked.validation), 2), MOST_FOLDS)
        corpus = load_corpus(
            data,
            read,
            asked,
            cache,
            folds,
            most_folds=most_folds,
            by=record.by,
            split=record.split,
            fingerprint=record.data,
            earlier=self._start.spec,
            allow=start_up.allowance,
            warn=self._journal.warn,
            processes=self._processes,
        )
        earlier = self._start.spec.classes if self._start.spec else ()
        if dropped := [name for name in earlier if name not in corpus.task.index]:
            self._journal.warn(
                f"The new model no longer knows {some_names(dropped)}, since these videos have no "
                "such label. To keep a class, give its earlier labels too."
            )
        if corpus.validation:
            return corpus
        if record.command != "train":
            raise InputError(f"`{record.command}` needs videos to hold out, and there are too few.")
        if asked.validation:
            self._journal.warn(
                "There are too few videos or groups to hold any out, so the last weights are kept "
                "and probabilities are not calibrated."
            )
        if self._start.every_span:
            say(f"Spans cannot be compared without validation, so the span is {USUAL_SPAN}.")
            self._start = replace(self._start, every_span=False)
        return corpus

    def _make_plan(self, corpus: Corpus) -> Plan:
        videos = corpus.training if len(corpus.folds) == 1 else corpus.everything
        size = self._processes.size
        return make_plan(self._asked, self._start, corpus.task, videos, corpus.infos, size)

    def _check_plan(self, corpus: Corpus) -> None:
        recipe, size = self._plan.recipe, self._processes.size
        if recipe.batch_size < size:
            raise InputError(
                f"--batch-size {recipe.batch_size} is the whole batch, so it cannot be shared "
                f"among {size} processes."
            )
        if self._asked.compile and self._plan.small:
            raise InputError("--compile is for the papers' models.")
        if recipe.schedule == "plateau" and not corpus.validation:
            raise InputError("--schedule plateau needs a validation split.")

    def _build(self, number: int) -> Candidates:
        fresh = not (self._resumed and self._journal.checkpoint.stages(number).has("loop"))
        task, sampler = self._folds.task, self._plan.sampler
        nets = build_candidates(self._start, self._asked, task, sampler, fresh=fresh)
        return nets.to(self._hardware.device)

    def _say_plan(self, corpus: Corpus) -> None:
        sampler, view, net = self._plan.sampler, self._plan.view, self._first.lead
        say(f"{len(corpus.task.classes)} classes in {len(corpus.everything)} videos.")
        who = "Every span" if self._start.every_span else f"{net.name}, span {net.span},"
        if sampler.kind != "consecutive" or not sampler.fps:
            reading = f"{sampler.frames} frames from the {sampler.kind} sampler"
        else:
            reading = f"{sampler.fps:g} frames a second"
            if isinstance(net.span, int) and not self._start.every_span:
                reading += f" (so a window lasts {net.span / sampler.fps:.2g} s)"
        where = f"on {self._hardware.device} in {self._hardware.precision}"
        if self._processes.size > 1:
            where += f", in {self._processes.size} processes"
        say(f"{who} reads {reading} at {view.width}×{view.height}, {where}.")
        if bits := view.bits:
            say(f"16-bit frames are read with {bits} bits, so {2**bits - 1:,} is white.")
