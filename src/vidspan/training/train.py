"""`train`: from labelled videos to a model folder."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from vidspan.data.readers import ReadOptions
from vidspan.distributed import join
from vidspan.engines.devices import pick_device
from vidspan.engines.loading import read_model
from vidspan.errors import InputError, VidspanError
from vidspan.files import PathLike
from vidspan.geometry import Span
from vidspan.outputs import Resembles, ResultFolder
from vidspan.progress import say
from vidspan.store.folder import check_destination, is_model
from vidspan.training.course import Course
from vidspan.training.data.corpus import Data
from vidspan.training.finish import RUN_FILES
from vidspan.training.loop.checkpoint import Checkpoint
from vidspan.training.record import Record, read_record
from vidspan.training.settings import DEFAULT_SECONDS, SWEEP_DEFAULTS, read_settings
from vidspan.video.rate import assuming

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
    warnings: list[str] = field(default_factory=list)
    """What to keep in mind about this model, in sentences."""

    @classmethod
    def _of(cls, out: Path, span: Span, facts: dict[str, Any]) -> TrainResult:
        if diverged := facts.get("diverged"):
            raise VidspanError(str(diverged))
        seconds, failed = facts.get("seconds", 0.0), facts.get("failed", {})
        metric, score = facts.get("metric"), facts.get("score")
        return cls(out, span, seconds, metric, score, failed, facts.get("warnings", []))


def train(
    data: Data,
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
    asked = Record(read_settings(config, settings))
    return train_since(started, data, Path(out), asked, read, resume, overwrite)


def train_since(
    started: float,
    data: Data,
    out: Path,
    asked: Record,
    read: ReadOptions,
    resume: bool,
    overwrite: bool,
) -> TrainResult:
    """`started` is the `time.monotonic()` from which the budget counts."""
    if resume and overwrite:
        raise InputError("Give either --resume or --overwrite, not both.")
    processes = join(pick_device(asked.settings.device))
    checkpoint = Checkpoint(out, processes)
    with checkpoint.held(), torch.random.fork_rng(devices=[]), assuming(read.video_fps):
        record, resuming = _with_defaults(asked), resume and checkpoint.exists
        if resuming:
            record = read_record(checkpoint, asked)
        elif checkpoint.exists and not overwrite:
            raise InputError(
                f"{out} holds an unfinished run. Continue it with --resume, or start again with "
                "--overwrite."
            )
        elif resume and processes.agree(is_model(out)):
            say(f"{out} has already finished training.")
            return processes.lead(lambda: _finished(out))
        processes.lead(lambda: check_destination(out, overwrite or resuming))
        files = processes.lead(lambda: results_in(out, RUN_FILES, resume, overwrite))
        course = Course(data, read, record, checkpoint, started, processes)
        return TrainResult._of(out, *course.run(files))


def results_in(
    out: Path, names: Mapping[str, Resembles], resume: bool, overwrite: bool
) -> ResultFolder:
    """To a run that is resumed, `--overwrite` would be bad advice: it starts again."""
    if resume:
        return ResultFolder(out, overwrite, names, "Move what is named, and resume again.")
    return ResultFolder(out, overwrite, names)


def _finished(out: Path) -> TrainResult:
    net, spec = read_model(out)
    return TrainResult._of(out, net.span, spec.training)


def _with_defaults(asked: Record) -> Record:
    settings = asked.settings
    defaults = SWEEP_DEFAULTS if asked.sweep else {"time": DEFAULT_SECONDS}
    given = settings.model_fields_set | ({"time"} if settings.epochs else set())
    open_ = {name: value for name, value in defaults.items() if name not in given}
    return replace(asked, settings=settings.model_copy(update=open_))
