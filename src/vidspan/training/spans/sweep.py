"""`sweep`: how much time one decision needs to see, for this data."""

from __future__ import annotations

import time
from dataclasses import asdict, astuple, fields, replace
from pathlib import Path
from typing import Any

from vidspan.distributed import join
from vidspan.errors import InputError
from vidspan.files import PathLike, write_csv, write_json
from vidspan.labels.readers import ReadOptions
from vidspan.outputs import ResultFolder
from vidspan.store.folder import read_folder
from vidspan.training.data.corpus import Data
from vidspan.training.record import Record
from vidspan.training.result import TrainResult
from vidspan.training.settings import Settings, read_settings
from vidspan.training.spans.result import SpanScore, SweepResult
from vidspan.training.train import Call, train_as

_READ = ReadOptions()
_FILES = ("spans.csv", "sweep.json", "spans.png")


def sweep(
    data: Data,
    out: PathLike,
    *,
    folds: int | None = None,
    config: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    read: ReadOptions = _READ,
    **settings: Any,
) -> SweepResult:
    """Train every span within one budget, and keep the shortest that is as good as the best.

    The folder `out` gets that `model`, `spans.png`, `spans.csv` and `sweep.json`. `folds`
    cross-validates by group. The other arguments are those of `train`.
    """
    started = time.monotonic()
    given = read_settings(config, settings | {"folds": folds})
    return sweep_as(Call(started, data, Path(out), read, resume, overwrite), given)


def sweep_as(call: Call, settings: Settings) -> SweepResult:
    if settings.model or settings.init or settings.span not in (None, "auto"):
        raise InputError("A sweep trains every span anew, so it takes no span, model or init.")
    processes = join(settings.device)
    files = processes.lead(lambda: call.results(_FILES, "sweep"))
    trained = train_as(replace(call, out=call.out / "model"), Record(settings, "sweep"))
    return processes.lead(lambda: _write_results(trained, files))


def _write_results(trained: TrainResult, files: ResultFolder) -> SweepResult:
    found = read_folder(trained.model).description.spec.training.sweep
    if not found or not found.static_bias:
        raise InputError(f"{trained.model} holds no finished sweep. Start one with --overwrite.")

    spans = []
    for row in found.spans:
        seconds = row.span / found.fps if found.fps and row.span != "video" else None
        spans.append(SpanScore(row.span, seconds, row.score, row.low, row.high))
    shared = found.model_dump(exclude={"spans", "fps"})
    result = SweepResult(
        spans, model=trained.model, seconds=trained.seconds, failed=trained.failed, **shared
    )
    rows = [[round(x, 4) if isinstance(x, float) else x for x in astuple(row)] for row in spans]
    header = [each.name for each in fields(SpanScore)]
    document = asdict(result) | {"model": str(trained.model)}
    files.write("spans.csv", lambda path: write_csv(path, header, rows))
    files.write("sweep.json", lambda path: write_json(path, document))
    files.write("spans.png", result.plot().savefig)
    return result
