"""`audit`: score a model on changed videos, and say what it relies on."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vidspan import progress
from vidspan.auditing.audited import Audited, AuditedFunction, ClipFunction
from vidspan.auditing.findings import counted, findings
from vidspan.auditing.model import AuditedModel
from vidspan.auditing.page import Page, write_page
from vidspan.auditing.plan import carry_out, make_plan
from vidspan.auditing.result import Audit
from vidspan.auditing.sweep_record import read_sweep
from vidspan.auditing.transitions import compare_orders
from vidspan.data.checks import check_videos
from vidspan.data.labelled import LabelledVideo, class_names, is_learnt, is_multi_label
from vidspan.data.leaks import Leak
from vidspan.data.readers import ReadOptions, read_labels
from vidspan.errors import InputError
from vidspan.evaluation.report import Failure
from vidspan.evaluation.selection import (
    choose_split,
    unknown_labels,
    unknown_note,
    with_scored_labels,
)
from vidspan.files import PathLike
from vidspan.inference.classifier import Classifier, load
from vidspan.outputs import ResultFile, head
from vidspan.video.cache import FrameCache
from vidspan.video.rate import assuming

_DEFAULT_READ = ReadOptions()
_FUNCTION_PIXELS = 256
_FEW_GROUPS = 10


def audit(
    model: PathLike | Classifier | ClipFunction,
    data: PathLike | Sequence[LabelledVideo],
    out: PathLike | None = None,
    *,
    split: str | None = None,
    thorough: bool = False,
    classes: Sequence[str] | None = None,
    fps: float | None = None,
    size: int | None = None,
    read: ReadOptions = _DEFAULT_READ,
    device: str | None = None,
    precision: str | None = "auto",
    overwrite: bool = False,
) -> Audit:
    """Score a model on `split` (by default `test`) as recorded and changed; write HTML to `out`.

    `model` may be any function from a clip, uint8 RGB (frames, height, width, 3), to a score for
    each of `classes` (by default the data's, sorted). Its clips have `fps` frames a second (by
    default the file's) and no side over `size` (256) pixels. `thorough` takes no short cut around
    a small model's encoder. A video that cannot be read is named in `problems`, and left out.
    A file at `out` that no audit wrote needs `overwrite`.
    """
    report = None if out is None else _report_file(Path(out), overwrite)
    every = read_labels(data, read) if isinstance(data, str | os.PathLike) else list(data)
    split, videos, notes = choose_split(every, split)
    videos = [with_scored_labels(video) for video in videos]
    audited: Audited
    if callable(model):
        names = class_names(every) if classes is None else classes
        pixels = _FUNCTION_PIXELS if size is None else size
        audited = AuditedFunction(model, names, is_multi_label(videos), fps, pixels)
    elif classes is not None or fps is not None or size is not None:
        raise InputError("classes, fps and size describe a function. A model knows its own.")
    else:
        loaded = model
        if not isinstance(loaded, Classifier):
            loaded = load(loaded, device=device, precision=precision)
        audited = AuditedModel(loaded._model, thorough)
    if strangers := unknown_labels(videos, audited.spec.classes):
        notes.append(unknown_note(strangers, audited.spec.classes))

    with assuming(read.video_fps):
        page = _probe(audited, every, videos, split, notes)
        if report is not None:
            page = replace(page, model=_name(model), data=_name(data))
            report.write(lambda path: write_page(path, page))
    return replace(page.audit, report=report.path if report else None)


def _probe(
    audited: Audited,
    every: Sequence[LabelledVideo],
    videos: Sequence[LabelledVideo],
    split: str,
    notes: list[str],
) -> Page:
    problems: dict[Path, str] = {}
    plan = make_plan(audited, videos, problems, notes)
    scored = carry_out(plan, audited, problems)
    groups, unit = scored.groups()
    if len(set(groups)) < _FEW_GROUPS:
        notes.append(
            f"The intervals rest on only {counted(len(set(groups)), unit[:-1])}, so the real doubt "
            "may be greater."
        )
    sweep = read_sweep(audited.spec, notes)
    readable = list({id(each.video): each.video for each in scored.excerpts}.values())
    training = [video for video in every if (video.split or "train") == "train"]
    share = None
    if isinstance(audited, AuditedModel) and plan.metric == "frame_map":
        share = audited.single_action_share(scored.excerpts)
    result = Audit(
        split=split,
        videos=len(readable),
        groups=len(set(groups)) if unit == "groups" else None,
        metric=plan.metric,
        chance=scored.chance(),
        probes=scored.results(),
        single_action_share=share,
        orders=None if split in ("train", "all") else compare_orders(training, readable),
        leaks=_leaks(every, readable, split),
        findings=[],
        problems=[Failure(str(path), problem) for path, problem in problems.items()],
        notes=[*notes, *scored.notes],
        report=None,
    )
    for note in result.notes:
        progress.say(f"Note: {note}")
    found = findings(result, {probe.name: probe.title for probe in plan.probes}, sweep)
    result = replace(result, findings=list(map(str, found)))
    return Page(None, None, result, found, plan.probes, plan.usual, scored, sweep)


def _leaks(
    every: Sequence[LabelledVideo], readable: Sequence[LabelledVideo], split: str
) -> list[Leak]:
    learnt = [video for video in every if is_learnt(video)]
    if split in ("train", "all") or not learnt:
        return []
    videos = {video.path: video for video in (*learnt, *readable)}
    found = check_videos(list(videos.values()), FrameCache(), compare="all")[0].leaks
    return [leak for leak in found if leak.split == split]


def _report_file(path: Path, overwrite: bool) -> ResultFile:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"The report is one HTML file, such as report.html; got {path}.")
    return ResultFile(path, overwrite, is_report)


def is_report(path: Path) -> bool:
    return all(mark in head(path) for mark in (b"default-src 'none'", b" relies on</title>"))


def _name(given: object) -> str | None:
    """Without the folders above it, since a report is passed around."""
    if isinstance(given, str | os.PathLike):
        return Path(given).resolve().name
    return getattr(given, "__name__", None)
