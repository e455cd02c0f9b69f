"""`train`: from labelled videos to a model folder."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from vidspan.distributed import join
from vidspan.engines.loading import read_model
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.labels.readers import ReadOptions
from vidspan.outputs import ResultFolder
from vidspan.progress import say
from vidspan.store.folder import check_destination, is_model
from vidspan.training.data.corpus import Data
from vidspan.training.loop.checkpoint import Checkpoint
from vidspan.training.record import Journal, Record, read_record, video_fps
from vidspan.training.result import TrainResult
from vidspan.training.run import run
from vidspan.training.saving import RUN_FILES, Trained
from vidspan.training.settings import DEFAULTS, read_settings

_READ = ReadOptions()


@dataclass(frozen=True)
class Call:
    """What `train`, `sweep` and `crossval` are all given, besides their settings."""

    started: float
    """The `time.monotonic()` from which the budget counts."""
    data: Data
    out: Path
    read: ReadOptions
    resume: bool
    overwrite: bool

    def results(self, names: Iterable[str], kind: str) -> ResultFolder:
        """To a run that is resumed, `--overwrite` would be bad advice: it starts again."""
        advice = ["Move what is named, and resume again."] * self.resume
        return ResultFolder(self.out, self.overwrite, names, *advice, kind=kind)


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
    """Train a classifier on labelled videos, and save it in the folder `out`.

    `data` is class folders, a label file or a DataFrame, or a list of those.
    `settings` are the fields of `Settings`, such as `span=17, time="5m"`, and override those in
    the TOML file `config`. `resume` continues an interrupted run, and `overwrite` replaces a model.
    """
    started, asked = time.monotonic(), Record(read_settings(config, settings))
    return train_as(Call(started, data, Path(out), read, resume, overwrite), asked)


def train_as(call: Call, asked: Record) -> TrainResult:
    with running(call, asked) as trained:
        pass

    def result() -> TrainResult:
        net, spec = (trained.fit.net, trained.spec) if trained else read_model(call.out)
        return TrainResult.of(
            call.out, net.span, spec.training, trained.held_out if trained else None
        )

    return join(asked.settings.device).lead(result)


@contextmanager
def running(call: Call, asked: Record) -> Iterator[Trained | None]:
    """Trains and saves a model. The run can be resumed until the `with` has ended.

    It gives None if the run had finished before, and to all processes but the first.
    """
    out, resume, overwrite = call.out, call.resume, call.overwrite
    if resume and overwrite:
        raise InputError("Give either --resume or --overwrite, not both.")
    processes = join(asked.settings.device)
    checkpoint = Checkpoint(out, processes)
    with checkpoint.held(), torch.random.fork_rng(devices=[]):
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
            yield None
            return
        processes.lead(lambda: check_destination(out, overwrite or resuming))
        files = processes.lead(lambda: call.results(RUN_FILES, "train"))

        read = replace(call.read, video_fps=video_fps(record, call.read.video_fps))
        yield run(call.data, read, files, Journal(record, checkpoint), call.started, processes)
        checkpoint.end()


def _with_defaults(asked: Record) -> Record:
    settings, defaults = asked.settings, DEFAULTS[asked.command]
    given = settings.model_fields_set | ({"time"} if settings.epochs else set())
    if asked.command != "crossval":
        defaults = defaults | {"folds": 1 if "validation" in given else "auto"}
    open_ = {name: value for name, value in defaults.items() if name not in given}
    return replace(asked, settings=settings.model_copy(update=open_))
