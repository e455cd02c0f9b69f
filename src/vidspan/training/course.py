"""The course of a run, from reading the data to the saved model, begun or taken up again."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from vidspan.data.allowance import Allowance
from vidspan.data.readers import ReadOptions
from vidspan.distributed import Processes
from vidspan.engines.backend import can_compile, is_costly
from vidspan.engines.devices import pick_device, uses_bf16
from vidspan.errors import InputError, VidspanError
from vidspan.geometry import Span
from vidspan.models.base import VideoNet
from vidspan.models.zoo import SMALL_MODELS
from vidspan.outputs import ResultFolder
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.training.data.corpus import Data, load_corpus
from vidspan.training.data.frames import Frames, decode_ahead
from vidspan.training.data.sections import Piece, by_worth, cut_pieces
from vidspan.training.finish import finish
from vidspan.training.fold import Fold, train_fold
from vidspan.training.job import Job
from vidspan.training.loop.budget import Budget, StartUp
from vidspan.training.loop.candidates import Candidates
from vidspan.training.loop.checkpoint import Checkpoint
from vidspan.training.loop.validation import affordable
from vidspan.training.network import build_candidates, choose_start, find_encoder
from vidspan.training.plan import make_plan
from vidspan.training.record import Record
from vidspan.training.settings import USUAL_SPAN
from vidspan.training.spans.comparison import Trial
from vidspan.video.cache import FrameCache

_SEGMENTS_SHARE, _VIDEOS_SHARE = 0.04, 0.25
"""Of the time left, the most that one validation may take."""
_LEAST_INT8_SECONDS = 180
_OVERRUN = 1.1
_SAVING_SECONDS = 1.0
_FEW_STEPS = 10


class Course:
    """Creating one refuses whatever cannot work, and changes nothing on disk."""

    def __init__(
        self,
        data: Data,
        read: ReadOptions,
        record: Record,
        checkpoint: Checkpoint,
        started: float,
        processes: Processes,
    ) -> None:
        self._processes = processes
        self._record, self._checkpoint, settings = record, checkpoint, record.settings
        self._start, self._device = choose_start(settings), pick_device(settings.device)
        self._bf16, cache = uses_bf16(self._device, settings.precision), FrameCache()
        resumed = record.plan is not None
        earlier_seconds = checkpoint.seconds() if resumed else 0.0
        self._budget = Budget(settings.time, started, earlier_seconds, processes)
        start_up = StartUp(self._budget, record.warn)
        self._corpus = corpus = load_corpus(
            data,
            read,
            settings,
            cache,
            record.folds,
            split=record.split,
            fingerprint=record.data,
            # A run of format 1 finds its split again only by the whole search.
            allow=Allowance if resumed else start_up.allowance,
            warn=record.warn,
            processes=processes,
        )
        if settings.validation and not corpus.validation:
            record.warn(
                "There are too few videos or groups to hold any out, so the last weights are kept "
                "and probabilities are not calibrated."
            )
        if record.sweep and not corpus.validation:
            raise InputError("Spans cannot be compared without videos to hold out.")
        if self._start.every_span and not corpus.validation:
            say(f"Spans cannot be compared without validation, so the span is {USUAL_SPAN}.")
            self._start = replace(self._start, every_span=False)
        self._plan = plan = record.plan or processes.lead(
            partial(
                make_plan,
                settings,
                self._start,
                corpus.task,
                corpus.training,
                corpus.infos,
                processes.size,
            )
        )
        if (batch_size := plan.settings.batch_size or 1) < processes.size:
            raise InputError(
                f"--batch-size {batch_size} is the whole batch, so it cannot be shared among "
                f"{processes.size} processes."
            )
        if plan.settings.compile and plan.small:
            raise InputError("--compile is for the papers' models.")
        if plan.settings.schedule == "plateau" and not corpus.validation:
            raise InputError("--schedule plateau needs a validation split.")
        self._first: Candidates | None = self._build(0, resumed)
        self._encoder = find_encoder(self._start, settings) if plan.encoder_view else None
        self._frames = Frames(cache, plan.settings.fps)
        self._say_plan(self._first.lead)
        if not resumed:
            # PyTorch imports its compiler with the first optimiser, which is part of starting.
            torch.optim.SGD([torch.zeros(1)])
            processes.lead(start_up.end)
        record.warnings[:] = processes.agree(record.warnings)

    def run(self, out: ResultFolder) -> tuple[Span, dict[str, Any]]:
        """The saved model's span, and its record of training."""
        record, checkpoint, budget = self._record, self._checkpoint, self._budget
        if record.plan is None:
            record.plan, record.data = self._plan, self._corpus.fingerprint
            checkpoint.begin()
        if record.split is None:
            record.split = self._corpus.split
            record.write(checkpoint)
        last = len(self._corpus.folds) - 1
        earlier = [self._trials(number) for number in range(last)]
        fold = self._train(last)
        trials = fold.trials(self._corpus.families) if self._start.every_span else {}
        for other in earlier:
            trials = {span: trial + other[span] for span, trial in trials.items()}
        for failed in self._processes.each(lambda: self._frames.failed):
            self._frames.failed |= failed
        late = f"Starting, checking and saving left too little of --time {budget.total:g}s."
        if budget.spent + _SAVING_SECONDS > _OVERRUN * budget.total:
            record.warn(late)
        if budget.limited and fold.state.step < _FEW_STEPS and not fold.state.diverged:
            record.warn(
                f"Training ended at step {fold.state.step}, too early to learn much. "
                "Give it a longer --time."
            )
        saved = self._processes.lead(
            lambda: finish(fold, trials, self._encoder, record, self._corpus, out)
        )
        checkpoint.end()
        if budget.spent > _OVERRUN * budget.total:
            record.warn(late)
        return saved

    def _trials(self, number: int) -> dict[Span, Trial]:
        """Of a fold whose models are not kept."""
        stages = self._checkpoint.stages(number)
        if not stages.has("trials"):
            trials = self._train(number).trials(self._corpus.families)
            tensors = {f"{s}.{k}": v for s, trial in trials.items() for k, v in vars(trial).items()}
            stages.write("trials", tensors, {"seconds": self._budget.spent})

        def restore(saved: dict[str, Tensor], _: object) -> dict[Span, Trial]:
            parts = ("logits", "targets", "groups")
            return {s: Trial(*(saved[f"{s}.{p}"] for p in parts)) for s in SMALL_MODELS.values()}

        return stages.read("trials", restore)

    def _train(self, number: int) -> Fold:
        left = len(self._corpus.folds) - number
        if len(self._corpus.folds) > 1:
            say(f"Fold {number + 1} of {len(self._corpus.folds)}.")
        fold = train_fold(self._job(number, self._budget.part(1 / left)), self._encoder)
        if not fold.outcomes or (fold.state.diverged and left > 1):
            self._checkpoint.end()
            raise VidspanError(fold.divergence("before there was a model to keep"))
        return fold

    def _build(self, number: int, resumed: bool) -> Candidates:
        fresh = not (resumed and self._checkpoint.stages(number).has("loop"))
        candidates = build_candidates(
            self._start, self._plan.settings, self._corpus.task, fresh=fresh
        )
        return candidates.to(self._device)

    def _job(self, number: int, budget: Budget) -> Job:
        plan, frames, record = self._plan, self._frames, self._record
        task, infos, sides = self._corpus.task, self._corpus.infos, self._corpus.folds[number]
        clip_frames = plan.settings.frames if plan.settings.sampler == "consecutive" else None
        cut = clip_frames if plan.small or task.from_segments else None
        training = by_worth(cut_pieces(sides[0], infos, frames.fps, cut), plan.settings.seed)
        held = by_worth(cut_pieces(sides[1], infos, frames.fps, clip_frames), 0)
        if not training:
            self._checkpoint.end()
            raise InputError("No scored time lies inside the training videos.")
        candidates = self._first if number == 0 and self._first else self._build(number, True)
        self._first, spec = None, plan.spec(task, self._start)
        if len(record.pieces) <= number:
            may_drop = budget.limited and cut is not None
            used = decode_ahead(
                frames,
                (training, held),
                plan.read_view,
                budget,
                self._processes,
                may_drop=may_drop,
                warn=record.warn,
            )
            if budget.limited:
                used = used[0], self._affordable(candidates, spec, held[: used[1]], budget)
            record.pieces.append(self._processes.agree(used))
            record.write(self._checkpoint)
        return Job(
            plan,
            task,
            spec,
            candidates,
            training[: record.pieces[number][0]],
            held[: record.pieces[number][1]],
            frames,
            budget,
            self._checkpoint.stages(number),
            self._device,
            self._bf16,
            may_give_up=not record.sweep,
            processes=self._processes,
            tries_int8=self._processes.agree(self._tries_int8(candidates.lead)),
        )

    def _affordable(
        self, candidates: Candidates, spec: ModelSpec, held: list[Piece], budget: Budget
    ) -> int:
        """Much held-out video would otherwise take the time meant for training."""
        from_segments = self._corpus.task.from_segments
        share = _SEGMENTS_SHARE if from_segments else _VIDEOS_SHARE
        seconds = share * budget.left / len(candidates.nets)
        count = affordable(candidates.lead, spec, held, self._frames, self._bf16, seconds)
        if (count := self._processes.agree(count)) < len(held):
            used, total = (sum(p.frames / p.fps for p in part) for part in (held[:count], held))
            self._record.warn(
                f"Validating on {used / 60:.1f} of {total / 60:.1f} minutes of video. "
                "A longer --time would use more."
            )
        return count

    def _tries_int8(self, net: VideoNet) -> bool:
        costly = self._encoder is not None or is_costly(net, self._plan.view)
        asked = self._plan.settings.int8
        wanted = self._budget.total >= _LEAST_INT8_SECONDS if asked is None else asked
        return wanted and costly and can_compile(torch.device("cpu"))

    def _say_plan(self, net: VideoNet) -> None:
        corpus, sampler, view = self._corpus, self._plan.sampler, self._plan.view
        say(
            f"{len(corpus.task.classes)} classes; {len(corpus.training)} videos for training and "
            f"{len(corpus.validation)} for validation."
        )
        who = "Every span" if self._start.every_span else f"{net.name}, span {net.span},"
        if sampler.kind != "consecutive" or not sampler.fps:
            reading = f"{sampler.frames} frames from the {sampler.kind} sampler"
        else:
            reading = f"{sampler.fps:g} frames a second"
            if net.span != "video" and not self._start.every_span:
                reading += f" (so a window lasts {net.span / sampler.fps:.2g} s)"
        where = f"on {self._device} in {'bf16' if self._bf16 else 'float32'}"
        if self._processes.size > 1:
            where += f", in {self._processes.size} processes"
        say(f"{who} reads {reading} at {view.width}×{view.height}, {where}.")
