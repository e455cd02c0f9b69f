"""`crossval`: every group's score from a model that never saw it, and one model of them all."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from vidspan.distributed import join
from vidspan.errors import InputError
from vidspan.evaluation.report import Evaluation
from vidspan.evaluation.report_files import GROUP_FILES, REPORT_FILES, write_report
from vidspan.files import PathLike, write_text
from vidspan.geometry import Span
from vidspan.labels.readers import ReadOptions
from vidspan.labels.readers.sources import short_name_of
from vidspan.outputs import ResultFolder
from vidspan.reports.crossval import write_crossval_report
from vidspan.training.data.corpus import Data
from vidspan.training.held_out import answers, score_held_out
from vidspan.training.methods import methods_paragraph
from vidspan.training.record import Record
from vidspan.training.saving import Trained
from vidspan.training.settings import Settings, read_settings
from vidspan.training.train import Call, running
from vidspan.wording import counted

_READ = ReadOptions()
_FILES = (*REPORT_FILES, *GROUP_FILES, "crossval.json", "methods.txt", "report.html")


@dataclass(frozen=True, kw_only=True)
class CrossvalResult(Evaluation):
    """The figures of the held-out predictions of all the videos together."""

    model: Path
    """Trained on all the videos."""
    span: Span
    methods: str
    """A paragraph for a paper's methods section."""
    report: Path
    seconds: float
    failed: dict[str, str]
    reordered: dict[str, float] | None = None
    """The `score` as recorded, and that with each held-out video's steps `reordered`."""

    def _sentences(self) -> Sequence[str]:
        failed = (f"Not used: {name}: {problem}" for name, problem in self.failed.items())
        return [*super()._sentences(), *failed]


_RESULT = TypeAdapter(CrossvalResult)


def crossval(
    data: Data,
    out: PathLike,
    *,
    by: str | None = None,
    folds: int | None = None,
    all: bool = False,
    config: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    read: ReadOptions = _READ,
    **settings: Any,
) -> CrossvalResult:
    """Hold out each group in turn, or each value of the column `by`, or `folds` sets of them.

    The folder `out` gets the scores, the held-out predictions, `report.html`, `methods.txt` and a
    `model` trained on everything. A `test` split is left alone, unless `all` is set. The other
    arguments are those of `train`.
    """
    started = time.monotonic()
    given = read_settings(config, settings | {"folds": folds})
    return crossval_as(Call(started, data, Path(out), read, resume, overwrite), given, by, all)


def crossval_as(
    call: Call, settings: Settings, by: str | None, every_split: bool
) -> CrossvalResult:
    if settings.folds == 1:
        raise InputError("--folds must be at least 2. Without it, each group is a fold.")
    if settings.folds == "auto":
        settings = settings.model_copy(update={"folds": None})
    processes = join(settings.device)
    files = processes.lead(lambda: call.results(_FILES, "crossval"))
    asked, data = (
        Record(settings, "crossval", by, every_split=every_split),
        short_name_of(call.data),
    )
    with running(replace(call, out=call.out / "model"), asked) as trained:
        processes.lead(lambda: _write_results(trained, files, data) if trained else None)
    return processes.lead(lambda: _read_result(call.out))


def _write_results(trained: Trained, files: ResultFolder, data: str | None) -> None:
    spec, fit, facts = trained.spec, trained.fit, trained.spec.training
    scored, pooling = fit.held_out, fit.net.pooling
    found = score_held_out(scored, spec, fit.folds, pooling, trained.record.by, every_video=True)
    if found is None:
        raise InputError("None of the held-out videos could be scored.")
    # The doubts are about training's estimate, which may leave some videos out.
    notes = [each for each in facts.warnings if each not in trained.doubts]
    if count := fit.folds.corpus.left_alone:
        notes.append(
            f"{counted(count, 'video')} of the test split, or of another that training does not "
            "use, had no part in this. Add --all to include them."
        )
    if order := facts.reordered:
        notes.append(
            f"With the held-out segments in another order, the score goes from "
            f"{order['score']:.3f} to {order['reordered']:.3f}."
        )
    found = replace(found, split="crossval", notes=[*notes, *found.notes])
    result = CrossvalResult(
        **vars(found),
        model=files.folder / "model",
        span=trained.fit.net.span,
        methods=methods_paragraph(trained, found),
        report=files.folder / "report.html",
        seconds=facts.seconds or 0.0,
        failed=facts.failed,
        reordered=facts.reordered,
    )
    write_report(files, found)
    files.write("methods.txt", lambda path: write_text(path, f"{result.methods}\n"))
    said = [*answers(scored, spec, pooling)]
    files.write(
        "report.html",
        lambda path: write_crossval_report(path, found, said, spec, result.methods, data),
    )
    files.write("crossval.json", lambda path: path.write_bytes(_RESULT.dump_json(result, indent=1)))


def _read_result(out: Path) -> CrossvalResult:
    try:
        result = _RESULT.validate_json((out / "crossval.json").read_bytes())
    except (OSError, ValidationError):
        raise InputError(
            f"{out} holds no finished cross-validation. Start one with --overwrite."
        ) from None
    return replace(result, model=out / "model", report=out / "report.html")
