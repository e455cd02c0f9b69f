"""What a run is to learn, and from what. Preparing it refuses whatever cannot work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from vidspan.distributed import Processes
from vidspan.errors import InputError
from vidspan.features.subjects import Subjects
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers import ReadOptions
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.table import part_class
from vidspan.models.zoo import SMALL_MODELS
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.training.data.corpus import Corpus, Data, load_corpus
from vidspan.training.data.folds import Folds
from vidspan.training.data.frames import Frames
from vidspan.training.loop.budget import StartUp
from vidspan.training.plan import Plan, make_plan
from vidspan.training.record import Journal
from vidspan.training.settings import MOST_FOLDS, USUAL_SPAN, Settings
from vidspan.training.start import Start, choose_start, find_encoder
from vidspan.training.zooming import check_tracks
from vidspan.video.cache import FrameCache
from vidspan.wording import some_names


@dataclass(frozen=True)
class Job:
    start: Start
    plan: Plan
    spec: ModelSpec
    folds: Folds
    frames: Frames
    encoder: Encoder | None


def prepare(
    data: Data, read: ReadOptions, journal: Journal, start_up: StartUp, processes: Processes
) -> Job:
    """A resumed run keeps its split and its plan. It changes nothing in the model folder."""
    record, asked, cache = journal.record, journal.record.settings, FrameCache()
    start = choose_start(asked)
    if record.command == "sweep" and not (start.trains or start.pretrained):
        raise InputError(
            "A sweep starts from one frame, so it needs an encoder or the motion path."
        )
    count, most = _fold_counts(asked, start)
    corpus = load_corpus(
        data,
        read,
        asked,
        cache,
        count,
        most_folds=most,
        by=record.by,
        every_split=record.every_split,
        split=record.split,
        fingerprint=record.data,
        earlier=start.spec,
        allow=start_up.allowance,
        warn=journal.warn,
        processes=processes,
    )
    earlier = start.spec.classes if start.spec else ()
    if dropped := [name for name in earlier if name not in corpus.task.index]:
        journal.warn(
            f"The new model no longer knows {some_names(dropped)}, since these videos have no "
            "such label. To keep a class, give its earlier labels too."
        )
    if not corpus.validation:
        start = _without_validation(start, journal)
    videos, size = corpus.training if len(corpus.folds) == 1 else corpus.everything, processes.size
    plan = record.plan or processes.lead(
        lambda: make_plan(
            asked,
            start,
            corpus.task,
            videos,
            corpus.infos,
            size,
            may_choose=bool(corpus.validation),
        )
    )
    _check(plan, asked, corpus, size)
    folds = Folds(corpus, plan, every_fold=asked.folds != "auto")
    frames = frames_for(plan, asked, corpus.everything, cache)
    if plan.zoom:
        processes.lead(lambda: check_tracks(corpus.everything, frames.subjects, asked.tracks))
    spec = plan.spec(corpus.task, start)
    return Job(start, plan, spec, folds, frames, encoder_for(plan, start, asked))


def frames_for(
    plan: Plan, asked: Settings, videos: Sequence[LabelledVideo], cache: FrameCache
) -> Frames:
    subjects = Subjects(plan.zoom, asked.tracks, view=plan.view, cache=cache)
    return Frames(cache, plan.sampler.fps, videos, subjects)


def encoder_for(plan: Plan, start: Start, asked: Settings) -> Encoder | None:
    names = (name.partition("@")[0] for name in plan.frozen if part_class(name).pretrained)
    return next((find_encoder(name, start, asked) for name in names), None)


def _fold_counts(asked: Settings, start: Start) -> tuple[int | None, int | None]:
    """The `folds` and `most_folds` of `load_corpus`."""
    if asked.folds != "auto":
        return (None, None) if asked.folds == 1 else (asked.folds or 0, MOST_FOLDS)
    if start.name in SMALL_MODELS and asked.validation:
        return None, min(max(round(1 / asked.validation), 2), MOST_FOLDS)
    return None, None


def _without_validation(start: Start, journal: Journal) -> Start:
    record = journal.record
    if record.command != "train":
        raise InputError(f"`{record.command}` needs videos to hold out, and there are too few.")
    if record.settings.validation:
        journal.warn(
            "There are too few videos or groups to hold any out, so there is no score, and "
            "probabilities are not calibrated."
        )
    if start.every_span:
        say(f"Spans cannot be compared without validation, so the span is {USUAL_SPAN}.")
    return replace(start, every_span=False)


def _check(plan: Plan, asked: Settings, corpus: Corpus, processes: int) -> None:
    if plan.recipe.batch_size < processes:
        raise InputError(
            f"--batch-size {plan.recipe.batch_size} is the whole batch, so it cannot be shared "
            f"among {processes} processes."
        )
    if asked.compile and plan.small:
        raise InputError("--compile is for the papers' models.")
    if plan.recipe.schedule == "plateau" and not corpus.validation:
        raise InputError("--schedule plateau needs a validation split.")
