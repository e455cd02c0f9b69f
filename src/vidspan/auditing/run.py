"""`audit`: score a model on changed videos, and say what it relies on."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vidspan import progress
from vidspan.auditing.audit_report import is_report, write_audit_report
from vidspan.auditing.audited import Audited, AuditedFunction, ClipFunction
from vidspan.auditing.findings import Finding, of_data, of_probes, of_score
from vidspan.auditing.mistakes import worst_mistakes
from vidspan.auditing.model import AuditedModel
from vidspan.auditing.page import Page
from vidspan.auditing.plan import Plan, Problems, carry_out, make_plan
from vidspan.auditing.probe_scores import ProbeScores
from vidspan.auditing.records import Records, of_estimate, of_records, read_records
from vidspan.auditing.result import Audit
from vidspan.auditing.transitions import compare_orders
from vidspan.auditing.weak_classes import RankedClass, of_weakest, rank_classes
from vidspan.auditing.wording import counted
from vidspan.data.checks import check_videos
from vidspan.data.leaks import Leak
from vidspan.errors import InputError
from vidspan.evaluation.report import Failure
from vidspan.evaluation.selection import (
    choose_videos,
    unknown_labels,
    unknown_note,
)
from vidspan.files import PathLike
from vidspan.inference.classifier import Classifier, load
from vidspan.labels.labelled import LabelledVideo, class_names, is_learnt, is_multi_label
from vidspan.labels.readers import Labels, ReadOptions, read_labels
from vidspan.labels.readers.sources import short_name_of
from vidspan.outputs import ResultFile
from vidspan.video.cache import FrameCache
from vidspan.video.rate import assuming

_DEFAULT_READ = ReadOptions()
_FUNCTION_PIXELS = 256
_FEW_GROUPS = 10


def audit(
    model: PathLike | Classifier | ClipFunction,
    data: Labels,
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
    default the file's) and no side over `size` (256) pixels. `thorough` gives every video every
    probe, and takes no short cut around an encoder. A video that cannot be read is named in
    `problems`, and left out. A file at `out` that no audit wrote needs `overwrite`.
    """
    report = None if out is None else _report_file(Path(out), overwrite)
    clashes: list[str] = []
    every = read_labels(data, read, warnings=clashes)
    split, videos, notes, left_out = choose_videos(every, split)
    every = [video for video in every if not video.fault]
    notes += clashes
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

    records = read_records(audited.spec.training, notes)

    problems: Problems = {}
    with assuming(read.video_fps):
        plan = make_plan(audited, videos, problems, notes, thorough)
        scored = carry_out(plan, audited, problems)
        result = _result(scored, every, split, [*problems.values(), *left_out], notes)
        for note in result.notes:
            progress.say(f"Note: {note}")
        confusion, per_class = scored.confusion(), result.probes["original"].per_class
        ranked = rank_classes({name: each.score for name, each in per_class.items()}, confusion)
        findings = _findings(result, plan, records, ranked)
        result = replace(result, findings=list(map(str, findings)))
        if report is None:
            return result
        worst, wrong = worst_mistakes(plan, scored)
        page = Page(
            data=short_name_of(data),
            metric=result.metric,
            chance=result.chance,
            findings=findings,
            records=records,
            classes=ranked,
            confusion=confusion,
            worst=worst,
            wrong=wrong,
            notes=result.notes,
            problems=result.problems,
        )
        report.write(
            lambda path: write_audit_report(path, page, _name(model), result, plan, scored, every)
        )
    return replace(result, report=report.path)


def _result(
    scored: ProbeScores,
    every: Sequence[LabelledVideo],
    split: str,
    problems: list[Failure],
    notes: list[str],
) -> Audit:
    """All but its findings and its report."""
    groups, unit = scored.groups()
    if len(set(groups)) < _FEW_GROUPS:
        notes.append(
            f"The intervals rest on only {counted(len(set(groups)), unit[:-1])}, and are widened "
            "for that."
        )
    if "background" not in scored.scores:
        notes.append(
            "No background was swapped. That needs a still camera and a subject that moves within "
            "a part of the picture."
        )
    readable = list({id(each.video): each.video for each in scored.excerpts}.values())
    training = [video for video in every if (video.split or "train") == "train"]
    share = None
    if isinstance(scored.audited, AuditedModel) and scored.metric == "frame_map":
        share = scored.audited.single_action_share(scored.excerpts)
    return Audit(
        split=split,
        videos=len(readable),
        groups=len(set(groups)) if unit == "groups" else None,
        metric=scored.metric,
        chance=scored.chance(),
        probes=scored.results(),
        single_action_share=share,
        orders=None if split in ("train", "all") else compare_orders(training, readable),
        leaks=_leaks(every, readable, split),
        findings=[],
        problems=problems,
        notes=[*notes, *scored.notes],
        report=None,
    )


def _findings(
    result: Audit, plan: Plan, records: Records, ranked: list[RankedClass]
) -> list[Finding]:
    original, split = result.probes["original"], "" if result.split == "all" else f"{result.split} "
    videos, interval = counted(result.videos, f"{split}video"), (original.low, original.high)
    found = [of_score(result.metric, original.score, interval, result.chance, videos, "This model")]
    if learnt := not found[0].warning:
        found += of_probes(result, {probe.name: probe.title for probe in plan.probes})
    found += of_weakest(ranked)
    if records.estimate:
        found.append(of_estimate(records.estimate, original.high))
    return [*found, *of_records(records, learnt), *of_data(result, records.sweep is not None)]


def _leaks(
    every: Sequence[LabelledVideo], readable: Sequence[LabelledVideo], split: str
) -> list[Leak]:
    learnt = [video for video in every if is_learnt(video)]
    if split in ("train", "all") or not learnt:
        return []
    videos = {video.key: video for video in (*learnt, *readable)}
    found = check_videos(list(videos.values()), FrameCache(), compare="all")[0].leaks
    return [leak for leak in found if leak.split == split]


def _report_file(path: Path, overwrite: bool) -> ResultFile:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"The report is one HTML file, such as report.html; got {path}.")
    return ResultFile(path, overwrite, is_report)


def _name(given: object) -> str | None:
    """Without the folders above it, since a report is passed around."""
    if isinstance(given, str | os.PathLike):
        return Path(given).resolve().name
    return getattr(given, "__name__", None)
