"""`audit`: score a model on changed videos, and say what it relies on."""

from __future__ import annotations

import math
import os
import statistics
import tempfile
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from vidspan import progress
from vidspan.auditing.edits import unchanged
from vidspan.auditing.excerpts import Excerpt, Footage, cut, decode
from vidspan.auditing.findings import counted, findings
from vidspan.auditing.network import Network
from vidspan.auditing.page import Page, write_page
from vidspan.auditing.probes import Probe, choose_probes
from vidspan.auditing.result import Audit
from vidspan.auditing.sequences import compare_orders
from vidspan.auditing.subject import ClipFunction, Function, Subject
from vidspan.auditing.sweep_record import read_sweep
from vidspan.auditing.tally import Tally
from vidspan.data.labelled import LabelledVideo, class_names, has_segments, is_multi_label
from vidspan.data.readers import ReadOptions, read_labels
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.inference import evaluation
from vidspan.inference.ahead import Ahead
from vidspan.inference.classifier import Classifier, load
from vidspan.inference.report import Failure, Metric
from vidspan.video.info import VideoError

_DEFAULT_READ = ReadOptions()
_FUNCTION_PIXELS = 256
_SLOW_SAMPLE = 40
_MOST_SCORES = 8_000_000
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
) -> Audit:
    """Score a model on `split` (by default `test`) as recorded and changed; write HTML to `out`.

    `model` may be any function from a clip, uint8 RGB (frames, height, width, 3), to a score for
    each of `classes` (by default the data's, sorted). Its clips have `fps` frames a second (by
    default the file's) and no side over `size` (256) pixels. `thorough` takes no short cut around
    a small model's encoder. A video that cannot be read is named in `problems`, and left out.
    """
    report = None if out is None else _writable(Path(out))
    every = read_labels(data, read) if isinstance(data, str | os.PathLike) else list(data)
    split, videos, notes = evaluation._choose(every, split)
    videos = [evaluation._with_scored_labels(video) for video in videos]
    subject: Subject
    if callable(model):
        names = class_names(every) if classes is None else classes
        pixels = _FUNCTION_PIXELS if size is None else size
        subject = Function(model, names, is_multi_label(videos), fps, pixels)
    elif classes is not None or fps is not None or size is not None:
        raise InputError("classes, fps and size describe a function. A model knows its own.")
    else:
        loaded = model
        if not isinstance(loaded, Classifier):
            loaded = load(loaded, device=device, precision=precision)
        subject = Network(loaded._scorer, thorough)
    if strangers := evaluation._unknown_labels(videos, subject.spec.classes):
        notes.append(evaluation._unknown_note(strangers, subject.spec.classes))

    problems: dict[Path, str] = {}
    plan = _plan(subject, videos, problems, notes)
    tally = _score(subject, plan, problems)
    groups, unit = tally.groups()
    if len(set(groups)) < _FEW_GROUPS:
        notes.append(
            f"The intervals rest on only {counted(len(set(groups)), unit[:-1])}, so the real doubt "
            "may be greater."
        )
    sweep = read_sweep(subject.spec, notes)
    audited = list({id(each.video): each.video for each in tally.excerpts}.values())
    training = [video for video in every if (video.split or "train") == "train"]
    share = None
    if isinstance(subject, Network) and plan.metric == "frame_map":
        share = subject.single_action_share(tally.excerpts)
    result = Audit(
        split=split,
        videos=len(audited),
        groups=len(set(groups)) if unit == "groups" else None,
        metric=plan.metric,
        chance=tally.chance(),
        probes=tally.results(),
        single_action_share=share,
        orders=None if split in ("train", "all") else compare_orders(training, audited),
        leaks=[],
        findings=[],
        problems=[Failure(str(path), problem) for path, problem in problems.items()],
        notes=[*notes, *tally.notes],
        report=report,
    )
    for note in result.notes:
        progress.say(f"Note: {note}")
    found = findings(result, {probe.name: probe.title for probe in plan.probes}, sweep)
    result = replace(result, findings=list(map(str, found)))
    if report is not None:
        page = Page(_name(model), _name(data), result, found, plan.probes, plan.usual, tally, sweep)
        write_page(report, page)
    return result


@dataclass(frozen=True)
class _Plan:
    metric: Metric
    excerpts: list[Excerpt]
    usual: Excerpt
    """One of median length."""
    probes: list[Probe]
    slowed: set[Excerpt]
    """Those that are also played slower."""
    stride: int


def _plan(
    subject: Subject, videos: list[LabelledVideo], problems: dict[Path, str], notes: list[str]
) -> _Plan:
    segments = has_segments(videos)
    per_frame = segments and (isinstance(subject, Network) or _gives_timelines(subject, videos))
    if per_frame and (unmarked := sum(video.segments is None for video in videos)):
        notes.append(f"Left out, for lack of segment labels: {counted(unmarked, 'video')}.")
        videos = [video for video in videos if video.segments is not None]
    excerpts = []
    for video in progress.track(videos, "Opening", len(videos)):
        try:
            excerpts += cut(video, subject.source(video), per_frame)
        except VideoError as error:
            problems[video.path] = error.problem
    _require_some(excerpts, problems)
    if long := sum(excerpt.shortened for excerpt in excerpts):
        notes.append(f"Too long to hold, and audited on the middle only: {counted(long, 'video')}.")

    stride = 1
    if per_frame:
        frames = sum(each.count / each.rate * each.source.info.fps for each in excerpts)
        stride = math.ceil(frames * len(subject.spec.classes) / _MOST_SCORES)
        if stride > 1:
            notes.append(f"One frame in {stride} is compared with its labels, to save memory.")
    slowed = excerpts
    if subject.costly and len(excerpts) > _SLOW_SAMPLE:
        slowed = [excerpts[n * len(excerpts) // _SLOW_SAMPLE] for n in range(_SLOW_SAMPLE)]
    median = statistics.median_low(excerpt.count for excerpt in excerpts)
    usual = next(excerpt for excerpt in excerpts if excerpt.count == median)
    probes = choose_probes(subject.layout(usual), segments=segments, per_frame=per_frame)
    several = subject.spec.multi_label or is_multi_label(videos)
    metric: Metric = "frame_map" if per_frame else "map" if several else "top1"
    return _Plan(metric, excerpts, usual, probes, set(slowed), stride)


def _gives_timelines(subject: Subject, videos: Sequence[LabelledVideo]) -> bool:
    for video in videos:
        try:
            footage = decode(cut(video, subject.source(video), True)[0], halves=False)
        except VideoError:
            continue  # It is named when it is opened again.
        order = unchanged(subject.layout(footage.excerpt))
        return subject.open(footage)(order, timeline=True).timeline is not None
    return False


def _score(subject: Subject, plan: _Plan, problems: dict[Path, str]) -> Tally:
    def read() -> Generator[Footage | VideoError, None, None]:
        for excerpt in plan.excerpts:
            try:
                yield decode(excerpt, halves=excerpt in plan.slowed)
            except VideoError as error:
                yield VideoError(excerpt.video.path, error.problem)

    tally = Tally(subject, plan.metric, plan.stride)
    quick = [probe for probe in plan.probes if probe.name != "slower"]
    with closing(Ahead(read())) as decoded:
        for each in progress.track(decoded, "Auditing", len(plan.excerpts)):
            if isinstance(each, VideoError):
                problems[each.path] = each.problem
            else:
                tally.add(each, plan.probes if each.excerpt in plan.slowed else quick)
    _require_some(tally.excerpts, problems)
    return tally


def _require_some(excerpts: Sequence[Excerpt], problems: dict[Path, str]) -> None:
    if not excerpts:
        first = VideoError(*next(iter(problems.items())))
        raise InputError(f"No video to audit can be read. The first is {first}")


def _writable(path: Path) -> Path:
    """Before the work rather than after it."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"The report is one HTML file, such as report.html; got {path}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(
            f"The report cannot be written in {path.parent}: {error.strerror}. Give another --out."
        ) from None
    return path


def _name(given: object) -> str | None:
    """Without the folders above it, since a report is passed around."""
    if isinstance(given, str | os.PathLike):
        return Path(given).resolve().name
    return getattr(given, "__name__", None)
