"""`audit`: score a model on changed videos, and say what it relies on."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vidspan import progress
from vidspan.auditing.audit_report import write_audit_report
from vidspan.auditing.audited import Audited, AuditedFunction, ClipFunction
from vidspan.auditing.findings import of_data, of_probes, of_reliance
from vidspan.auditing.mistakes import worst_mistakes
from vidspan.auditing.model import AuditedModel
from vidspan.auditing.plan import Plan, Problems, carry_out, make_plan
from vidspan.auditing.probe_scores import FEW_GROUPS, ProbeScores
from vidspan.auditing.result import Audit
from vidspan.auditing.transitions import compare_orders
from vidspan.datasets.checks import check_videos
from vidspan.datasets.leaks import Leak
from vidspan.errors import InputError
from vidspan.evaluation.report import Failure
from vidspan.evaluation.selection import Chosen, choose_for
from vidspan.files import PathLike
from vidspan.inference.classifier import Classifier, as_classifier, at_video_fps
from vidspan.labels.labelled import LabelledVideo, class_names, is_learnt, is_multi_label
from vidspan.labels.readers import Labels, ReadOptions, read_labels
from vidspan.labels.readers.sources import short_name_of
from vidspan.outputs import ResultFile
from vidspan.reports.page import Page
from vidspan.reports.page.findings import (
    NOTHING_LEARNT,
    Finding,
    Score,
    count_examples,
    of_interval,
    of_score,
)
from vidspan.reports.page.records import damage_notes, of_estimate, of_records
from vidspan.reports.page.weak_classes import RankedClass, of_weakest, rank_classes
from vidspan.store.records import TrainingRecord
from vidspan.video.cache import FrameCache

_DEFAULT_READ = ReadOptions()
_FUNCTION_PIXELS = 256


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
    one_arena: bool = False,
    tracks: PathLike | None = None,
    subjects: int | None = None,
) -> Audit:
    """Score a model on `split` (by default `test`) as recorded and changed; write HTML to `out`.

    `model` may be any function from a clip, uint8 RGB (frames, height, width, 3), to a score for
    each of `classes` (by default the data's, sorted). Its clips have `fps` frames a second (by
    default the file's) and no side over `size` (256) pixels. `thorough` gives every video every
    probe, and takes no short cut around an encoder. A video that cannot be read is named in
    `problems`, and left out. A file at `out` that no audit wrote needs `overwrite`. Videos are
    chosen as by `evaluate`, which explains `one_arena`.
    `tracks` and `subjects` are as in `predict`.
    """
    report = None if out is None else _report_file(Path(out), overwrite)
    audited: Audited
    if not callable(model):
        if classes is not None or fps is not None or size is not None:
            raise InputError("classes, fps and size describe a function. A model knows its own.")
        loaded = at_video_fps(as_classifier(model, device, precision), read.video_fps)
        loaded = loaded.with_tracks(tracks, subjects)
        audited = AuditedModel(loaded._model, thorough, loaded._cache, loaded._subjects)
        audited.spec = loaded.spec
        read = replace(read, video_fps=loaded.spec.view.video_fps)
        classes, one_arena = loaded.classes, one_arena or loaded.one_arena
    clashes: list[str] = []
    listed = read_labels(data, read, warnings=clashes, classes=[*map(str, classes or ())])
    every = [video for video in listed if not video.fault]
    if callable(model):
        # Without usable labels there are no classes either, which `choose_for` explains better.
        names = (class_names(every) or [""]) if classes is None else classes
        pixels = _FUNCTION_PIXELS if size is None else size
        audited = AuditedFunction(model, names, is_multi_label(every), fps, pixels)

    problems: Problems = {}
    chosen = choose_for(listed, split, audited.spec, one_arena)
    notes = chosen.notes + clashes
    records = audited.spec.training
    notes += damage_notes(records)
    if isinstance(audited, AuditedFunction):
        audited.share_reading(chosen.videos, read.video_fps)
    plan = make_plan(audited, chosen.videos, problems, notes, thorough)
    scored = carry_out(plan, audited, problems)
    result = _result(scored, every, chosen, [*problems.values(), *chosen.left_out], notes)
    for note in result.notes:
        progress.say(f"Note: {note}")
    confusion, per_class = scored.confusion(), result.probes["original"].per_class
    ranked = rank_classes({name: each.score for name, each in per_class.items()}, confusion)
    findings = [
        *_findings(result, plan, scored, records, ranked),
        *of_data(result, chosen.copies),
    ]
    result = replace(result, findings=list(map(str, findings)))
    if report is None:
        return result
    worst, wrong = worst_mistakes(plan, scored)
    page = Page(
        data=short_name_of(data),
        names=audited.spec.classes,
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
    chosen: Chosen,
    problems: list[Failure],
    notes: list[str],
) -> Audit:
    """All but its findings and its report."""
    (groups, unit), split = scored.groups(), chosen.split
    if len(set(groups)) < FEW_GROUPS:
        notes.append(
            f"The scores' intervals rest on only {scored.basis}, and are widened for that. Those "
            "of the changes hold for these videos, and may not for other subjects."
        )
    if "background" not in scored.scores:
        notes.append(
            "No background was swapped. That needs a still camera and a subject that moves within "
            "a part of the picture."
        )
    readable = list({id(each.video): each.video for each in scored.excerpts}.values())
    training = [video for video in every if (video.split or "train") == "train"]
    copies = [video for video in every if str(video.key) in chosen.copies]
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
        leaks=_leaks(every, [*readable, *copies], split, scored.audited.spec.view.video_fps),
        findings=[],
        problems=problems,
        notes=[*notes, *scored.notes],
        report=None,
    )


def _findings(
    result: Audit,
    plan: Plan,
    scored: ProbeScores,
    records: TrainingRecord,
    ranked: list[RankedClass],
) -> list[Finding]:
    recorded, split = result.probes["original"], "" if result.split == "all" else f"{result.split} "
    videos = {id(each.video): each.video for each in scored.excerpts}.values()
    figures = recorded.score, recorded.low, recorded.high, result.chance
    score = Score(result.metric, *figures, result.videos, count_examples(videos, result.metric))
    found = [of_score(score, "This model", f"{split}video"), NOTHING_LEARNT]
    if score.beats_chance:
        found[1:] = of_reliance(result), of_interval(score, scored.basis)
        found += of_probes(result, {probe.name: probe.title for probe in plan.probes})
    found += [*of_weakest(ranked), *of_estimate(records.estimate, recorded.high)]
    return [*found, *of_records(records, score.beats_chance)]


def _leaks(
    every: Sequence[LabelledVideo],
    readable: Sequence[LabelledVideo],
    split: str,
    video_fps: float | None,
) -> list[Leak]:
    learnt = [video for video in every if is_learnt(video)]
    if split in ("train", "all") or not learnt:
        return []
    videos = {video.key: video for video in (*learnt, *readable)}
    found = check_videos(list(videos.values()), FrameCache(), video_fps, compare="all")[0].leaks
    return [leak for leak in found if leak.split == split]


def _report_file(path: Path, overwrite: bool) -> ResultFile:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"The report is one HTML file, such as report.html; got {path}.")
    return ResultFile(path, overwrite, kind="audit")


def _name(given: object) -> str | None:
    """Without the folders above it, since a report is passed around."""
    if isinstance(given, str | os.PathLike):
        return Path(given).resolve().name
    return getattr(given, "__name__", None)
