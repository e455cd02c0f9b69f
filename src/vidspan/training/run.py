"""`train`: from labelled videos to a model folder."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

import vidspan
from vidspan.data.labelled import LabelledVideo
from vidspan.data.readers import ReadOptions
from vidspan.errors import InputError, VidspanError
from vidspan.files import PathLike, write_text
from vidspan.inference.compute import pick_device, uses_bf16
from vidspan.inference.folder import is_model, read_model, write_model
from vidspan.inference.spec import ModelSpec
from vidspan.models.base import VideoNet
from vidspan.models.dinov2 import DinoV2Small
from vidspan.models.geometry import Span
from vidspan.progress import say
from vidspan.training.batches import Batches
from vidspan.training.budget import Budget
from vidspan.training.calibration import calibrate
from vidspan.training.checkpoint import Checkpoint
from vidspan.training.corpus import Corpus, load_corpus
from vidspan.training.curves import write_curves
from vidspan.training.frames import Frames, decode_ahead
from vidspan.training.fusion import fuse
from vidspan.training.job import Job
from vidspan.training.loop import Loop, State
from vidspan.training.network import build_network, choose_start, find_encoder, freeze
from vidspan.training.pieces import by_worth, cut_pieces
from vidspan.training.plan import Plan, make_plan
from vidspan.training.probe import Stills, gather_stills
from vidspan.training.record import FREE, make_record, restore_plan
from vidspan.training.settings import DEFAULT_SECONDS, Settings, read_settings, to_toml
from vidspan.training.validation import examples, score_pieces
from vidspan.video.cache import FrameCache

_READ = ReadOptions()


@dataclass(frozen=True)
class TrainResult:
    model: Path
    span: Span
    seconds: float
    """Wall-clock, over every start of the run."""
    metric: str | None
    score: float | None
    """On the validation split; None without one."""
    failed: dict[str, str] = field(default_factory=dict)
    """The videos that could not be used, and why."""


def train(
    data: PathLike | Sequence[LabelledVideo],
    out: PathLike,
    *,
    config: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    read: ReadOptions = _READ,
    **settings: Any,
) -> TrainResult:
    """Train a classifier on class folders or a label file, and save it in the folder `out`.

    `settings` are the fields of `Settings`, such as `span=17, time="5m"`, and override those in
    the TOML file `config`. `resume` continues an interrupted run, and `overwrite` replaces a model.
    """
    started = time.monotonic()
    return run(data, Path(out), read_settings(config, settings), read, resume, overwrite, started)


def run(
    data: PathLike | Sequence[LabelledVideo],
    out: Path,
    settings: Settings,
    read: ReadOptions,
    resume: bool,
    overwrite: bool,
    started: float,
) -> TrainResult:
    """`started` is the `time.monotonic()` from which the budget counts."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. --out names the folder for the model.")
    if resume and overwrite:
        raise InputError("Give either --resume or --overwrite, not both.")
    checkpoint = Checkpoint(out)
    with checkpoint.held(), torch.random.fork_rng(devices=[]):
        record = None
        if checkpoint.exists and resume:
            record = checkpoint.read_run()
        elif checkpoint.exists and not overwrite:
            raise InputError(
                f"{out} holds an unfinished run. Continue it with --resume, or start again with "
                "--overwrite."
            )
        elif is_model(out) and resume:
            say(f"{out} has already finished training.")
            return _result(out, *read_model(out))
        elif is_model(out) and not overwrite:
            raise InputError(
                f"{out} already holds a model. Choose another --out, or add --overwrite."
            )
        return _train(data, out, settings, read, checkpoint, record, started)


def _train(
    data: PathLike | Sequence[LabelledVideo],
    out: Path,
    settings: Settings,
    read: ReadOptions,
    checkpoint: Checkpoint,
    record: dict[str, Any] | None,
    started: float,
) -> TrainResult:
    plan = None
    if record is not None:
        settings, plan = restore_plan(record, settings, checkpoint)
    elif not settings.epochs:
        settings = settings.model_copy(update={"time": settings.time or DEFAULT_SECONDS})
    start, device = choose_start(settings), pick_device(settings.device)
    bf16, cache = uses_bf16(device, settings.precision), FrameCache()

    corpus = load_corpus(data, read, settings, cache)
    if record is not None and record.get("data") != corpus.fingerprint():
        raise InputError(
            f"The videos or labels are not those that the run in {out} started with. "
            "Give the same data, or start again with --overwrite."
        )
    plan = plan or make_plan(settings, start, corpus.task, corpus.training, corpus.infos)
    if plan.settings.schedule == "plateau" and not corpus.validation:
        raise InputError("--schedule plateau needs a validation split.")
    stages = [checkpoint.read(stage) for stage in ("probe", "loop")] if record else [None, None]
    torch.manual_seed(settings.seed)
    net = build_network(start, plan.settings, corpus.task, fresh=stages[1] is None).to(device)
    freeze(net, settings.freeze)
    encoder = find_encoder(start, settings) if plan.encoder_view else None
    earlier = max((stage[1].get("seconds", 0.0) for stage in stages if stage), default=0.0)
    budget = Budget(settings.time, started, earlier)
    _say_plan(plan, corpus, net, device, bf16)
    if stages[1]:
        say(f"Resuming at {stages[1][1].get('progress', 0):.0%}.")
    del stages

    if record is None:
        record = make_record(settings, plan, corpus)
        checkpoint.begin(record)
    frames = Frames(cache, plan.settings.fps)
    clip_frames = plan.settings.frames if plan.settings.sampler == "consecutive" else None
    cut = clip_frames if plan.small or corpus.task.from_segments else None
    training = by_worth(cut_pieces(corpus.training, corpus.infos, frames.fps, cut), settings.seed)
    held = by_worth(cut_pieces(corpus.validation, corpus.infos, frames.fps, clip_frames), 0)
    if not training:
        checkpoint.end()
        raise InputError("No scored time lies inside the training videos.")
    if "pieces" not in record:
        may_drop = budget.limited and cut is not None
        record["pieces"] = decode_ahead(
            frames, (training, held), plan.read_view, budget, may_drop=may_drop
        )
        checkpoint.write_run(record)
    training, held = training[: record["pieces"][0]], held[: record["pieces"][1]]
    task, spec = corpus.task, plan.spec(corpus.task, start)
    job = Job(plan, task, spec, net, training, held, frames, budget, checkpoint, device, bf16)

    stills = gather_stills(job, encoder) if encoder else None
    state = Loop(job, Batches(training, plan, task, net.geometry, frames)).run()
    if state.best_step is None:
        checkpoint.end()
        raise VidspanError(_diverged(state, plan, "before there was a model to keep"))

    result = _finish(job, state, stills, encoder, corpus, out)
    checkpoint.end()
    if state.diverged:
        raise VidspanError(_diverged(state, plan, f"and the best model until then is in {out}"))
    if budget.spent > 1.1 * budget.total:
        say(f"Starting, checking and saving left too little of --time {budget.total:g}s.")
    return result


def _finish(
    job: Job,
    state: State,
    stills: Stills | None,
    encoder: DinoV2Small | None,
    corpus: Corpus,
    out: Path,
) -> TrainResult:
    """Join the paths, calibrate, and write the model folder."""
    net, spec, plan, task, frames = job.net, job.spec, job.plan, job.task, job.frames
    scored = score_pieces(net, spec, job.validation, frames, job.bf16)
    facts: dict[str, Any] = {}
    if stills and encoder and plan.encoder_view:
        if fused := fuse(job, scored, stills, encoder):
            net, scored, spec = fused.net, fused.scored, replace(spec, view=plan.encoder_view)
            facts["path_weights"] = dict(zip(("motion", "appearance"), fused.weights, strict=True))
            say("Motion counts {:.2f} and appearance {:.2f}.".format(*fused.weights))
        else:
            say("Single frames add little to motion, so the model leaves out their encoder.")
    spec = calibrate(spec, net, task, scored)
    if scored:
        facts |= {"metric": task.metric, "score": task.score(*examples(scored, net, task))}
    failed = {str(path): why for path, why in (corpus.failed | frames.failed).items()}
    write_curves(out, state.points, task.metric, state.best_step)
    used = {name: value for name, value in plan.settings.as_dict().items() if name not in FREE}
    write_text(out / "settings.toml", to_toml(used))
    facts |= {
        "vidspan": vidspan.__version__,
        "settings": used,
        "videos": {"train": len(corpus.training), "val": len(corpus.validation)},
        "steps": state.step,
        "kept_step": state.best_step,
        "seconds": round(job.budget.spent, 1),
        "failed": failed,
    }
    spec = replace(spec, training=facts)
    write_model(out, net, spec)
    return _result(out, net, spec)


def _say_plan(plan: Plan, corpus: Corpus, net: VideoNet, device: torch.device, bf16: bool) -> None:
    sampler, view = plan.sampler, plan.view
    say(
        f"{len(corpus.task.classes)} classes; {len(corpus.training)} videos for training and "
        f"{len(corpus.validation)} for validation."
    )
    if sampler.kind != "consecutive" or not sampler.fps:
        reading = f"{sampler.frames} frames from the {sampler.kind} sampler"
    else:
        reading = f"{sampler.fps:g} frames a second"
        if net.span != "video":
            reading += f" (so a window lasts {net.span / sampler.fps:.2g} s)"
    precision = "bf16" if bf16 else "float32"
    say(
        f"{net.name}, span {net.span}, reads {reading} at {view.width}×{view.height}, "
        f"on {device} in {precision}."
    )


def _diverged(state: State, plan: Plan, kept: str) -> str:
    return (
        f"The loss diverged at step {state.step + 1}, {kept}. "
        f"Train again with an --lr below {plan.settings.lr:g}."
    )


def _result(out: Path, net: VideoNet, spec: ModelSpec) -> TrainResult:
    facts = spec.training
    seconds, failed = facts.get("seconds", 0.0), facts.get("failed", {})
    return TrainResult(out, net.span, seconds, facts.get("metric"), facts.get("score"), failed)
