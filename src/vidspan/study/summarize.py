"""From segments, predicted or labelled, to a study's table and figures."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidspan import progress
from vidspan.errors import InputError
from vidspan.files import PathLike, write_csv
from vidspan.inference.predict_result import PredictResult
from vidspan.inference.results.known_classes import recorded_classes
from vidspan.inference.results.summary import check_bin_seconds
from vidspan.labels.model import RATER, Observation
from vidspan.labels.names import fold, natural, respellings
from vidspan.labels.notes import Notes
from vidspan.labels.readers import Labels, ReadOptions, name_of, read_study
from vidspan.labels.readers.entries import as_named
from vidspan.labels.readers.recordings import read_recordings
from vidspan.labels.readers.sources import listed
from vidspan.labels.stretches import total_seconds
from vidspan.notebook import is_data_frame
from vidspan.outputs import result_files
from vidspan.study.agreement import COLUMNS, agree
from vidspan.study.pairing import join_recordings
from vidspan.study.result import Summary
from vidspan.study.table import Budgets, check_measure, choose_columns
from vidspan.study.trials import Trial, make_trials

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_DEFAULTS = ReadOptions()
_TABLE, _PICTURE = (".csv",), (".png", ".svg", ".pdf")
_SUFFIXES = {"out": _TABLE, "agreement": _TABLE, "ethogram": _PICTURE, "plot": _PICTURE}
_MAX_ROWS = 5_000_000


def summarize(
    labels: Labels | PredictResult,
    out: PathLike | None = None,
    *,
    by: str | Sequence[str] = (),
    bin_seconds: float | None = None,
    merge_gap: float = 0.0,
    label: str | Sequence[str] = (),
    recordings: PathLike | DataFrame | None = None,
    from_start: bool = False,
    compare: Labels | PredictResult | Mapping[str, Labels | PredictResult] = (),
    agreement: PathLike | None = None,
    ethogram: PathLike | None = None,
    plot: PathLike | None = None,
    measure: str | None = None,
    read: ReadOptions = _DEFAULTS,
    overwrite: bool = False,
) -> Summary:
    """Each class's total time, bouts, mean bout and latency, for each group and time bin.

    The groups are the values of the columns `by`, and by default each video, arena and subject.
    Bouts at most `merge_gap` seconds apart become one. `label` chooses the classes, which need not
    occur. `recordings` is a table whose columns, `start` and `end` are added to the labels. With
    `from_start`, each recording's clock starts with its scored time. `compare` are other labels
    of the same videos, which a dictionary can name. `out` and `agreement` are tables to write,
    and `ethogram` and `plot` are pictures; the latter shows `measure`.
    """
    by = [name for name in _names(by) if name.casefold() != "label"]
    chosen = [as_named(name) for name in _names(label)]
    known = _model_classes(labels)
    (name, labels), *others = sources = _sources(labels, compare)
    _check(bin_seconds, merge_gap, measure)
    given = {"out": out, "agreement": agreement, "ethogram": ethogram, "plot": plot}
    inputs = (each for source in (recordings, *dict(sources).values()) for each in listed(source))
    paths = [each for each in inputs if isinstance(each, str | os.PathLike)]
    files = result_files("summarize", given, _SUFFIXES, overwrite, paths)

    notes, said, faults = Notes(), list[str](), list[object]()
    observations: dict[str, Sequence[Observation]] = {}
    compared: dict[str, list[Trial]] = {}
    rows = None
    if recordings is not None:
        # The other options say how to read the labels.
        plain = ReadOptions(videos=read.videos, video_fps=read.video_fps)
        rows = read_recordings(recordings, plain, by_name=True)
        faults += [f"{row.origin}: {row.fault}." for row in rows if row.fault]
        rows = [row for row in rows if not row.fault]
    for source_name, source in sources:
        # Other sources need not have the rater.
        options = read if source_name == name else replace(read, rater=None)
        apart = [column.strip() for column in by if source_name == name]
        study = read_study(source, options, by_name=True, apart=apart, classes=known)
        if not study.has_segments:
            raise InputError(
                f"{source_name} labels whole videos, and a summary needs segments with a"
                " start and an end. `predict --segments FILE.csv` writes those."
            )
        known = [*dict.fromkeys([*known, *sorted(study.classes, key=natural)])]
        found = study.observations
        said += study.notes
        faults += study.faults
        observations[source_name] = (
            found if rows is None else join_recordings(found, rows, notes, source_name)
        )
        if others or agreement is not None:
            for rater, parts in _by_rater_and_video(observations[source_name]).items():
                title = f"{source_name} ({rater})" if rater else source_name
                compared[title] = make_trials(
                    parts,
                    _place(source),
                    merge_gap,
                    read.video_fps,
                    Notes() if source_name == name else notes,
                    faults,
                )
    trials = make_trials(
        observations[name], _place(labels), merge_gap, read.video_fps, notes, faults
    )
    failed = [*dict.fromkeys(map(str, faults))]
    for fault in failed:
        progress.say(f"Failed: {fault}")
    if not trials:
        raise InputError(" ".join([f"{name} has no scored time.", *failed[:1], *notes.sentences()]))
    if len(compared) == 1:
        raise InputError("--agreement needs other labels of the same videos. Add --compare LABELS.")

    classes = _classes(known, chosen, notes)
    trials = [trial.from_start() for trial in trials] if from_start else trials
    budgets = Budgets(
        trials, classes, *choose_columns(observations[name], trials, by), bin_seconds, known
    )
    _check_groups(budgets, by, notes)
    agreed = agree(compared, classes, read.point_seconds, notes) if compared else None
    result = Summary(*budgets.table(), agreed, said + notes.sentences(), failed, budgets)
    for sentence in result.warnings:
        progress.say(sentence)

    fills: dict[str, Callable[[Path], None]] = {
        "out": partial(_write, result.columns, result.rows),
        "agreement": partial(_write, COLUMNS, agreed.rows if agreed else []),
        "ethogram": partial(_draw, agreed.plot if agreed else result.ethogram),
        "plot": partial(_draw, partial(result.plot, measure)),
    }
    for option, file in files.items():
        file.write(fills[option])
    return result


def _names(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else [*dict.fromkeys(map(str, given or ()))]


def _model_classes(labels: object) -> list[str]:
    """They get their rows even if the model found none of them."""
    if isinstance(labels, PredictResult):
        return [name for answer in labels.predictions[:1] for name in answer.scores]
    if isinstance(labels, list | tuple):
        return [name for source in labels for name in _model_classes(source)]
    return recorded_classes(labels) if isinstance(labels, str | os.PathLike) else []


def _sources(labels: Any, compare: Any) -> list[tuple[str, Labels]]:
    """Each with a name of its own, `labels` first."""
    if isinstance(compare, str | os.PathLike | PredictResult) or is_data_frame(compare):
        compare = [compare]
    others = compare.items() if isinstance(compare, Mapping) else ((None, c) for c in compare or ())
    named: dict[str, Labels] = {}
    for number, (key, source) in enumerate([(None, labels), *others], 1):
        name = name_of(source) if key is None else str(key)
        if isinstance(source, PredictResult):
            name, source = "the model" if key is None else name, source._as_labels()
        named[f"{name} ({number})" if name in named else name] = source
    return [*named.items()]


def _check(bin_seconds: float | None, merge_gap: float, measure: str | None) -> None:
    check_bin_seconds(bin_seconds)
    check_measure(measure)
    if not 0 <= merge_gap < math.inf:
        raise InputError(f"--merge-gap must be a number of seconds from 0 up; got {merge_gap}.")


def _by_rater_and_video(observations: Sequence[Observation]) -> dict[str, list[Observation]]:
    """Another source may not join the same videos. Raters are apart only if they share one."""
    raters = {(video.path, each.rater) for each in observations for video in each.videos}
    is_shared = len(raters) > len({path for path, _ in raters})
    parts: dict[str, list[Observation]] = {}
    for each in observations:
        for video, recording in each.by_video():
            alone = (replace(video, offset_seconds=0.0),)
            part = replace(each, videos=alone, recordings=(recording,), stated_seconds=None)
            parts.setdefault(each.rater * is_shared, []).append(part)
    return {rater: part for rater, part in parts.items() if rater or len(parts) < 3}


def _place(source: Labels) -> Path:
    """Of a table that names the videos as `source` does."""
    path = Path(source) if isinstance(source, str | os.PathLike) else Path.cwd()
    return path / "table.csv" if path.is_dir() else path


def _classes(found: list[str], chosen: list[str], notes: Notes) -> list[str]:
    spelt = respellings(Counter(chosen), found)
    chosen = [*dict.fromkeys(spelt.get(name, name) for name in chosen)]
    for name in chosen:
        if name not in found:
            notes.add("No segment has this --label, so its rows are all zero", repr(name))
    if not (chosen or found):
        notes.add("Nothing happened, so there are no rows", "name the classes with --label")
    return chosen or found


def _check_groups(budgets: Budgets, by: Sequence[str], notes: Notes) -> None:
    for trial in budgets.trials if by else ():
        for column in (c for c in budgets.by if c not in trial.values and c != RATER):
            text = f"Put in a group with an empty {budgets.headers[column]}, for lack of a value"
            notes.add(text, f"{trial.name} ({trial.origin})")
    if by and RATER in budgets.by and RATER not in map(fold, by):
        text = (
            "Some videos were scored more than once, so each rater or observation has its own rows"
        )
        notes.add(text, "--rater NAME keeps one")
    width, classes = budgets.bin_seconds, len(budgets.classes)
    seconds = [total_seconds(trial.scored) for trial in budgets.trials]
    if sum(max(each / width, 1) if width else 1 for each in seconds) * classes > _MAX_ROWS:
        bins = f" in bins of {width:g} s" if width else ""
        raise InputError(
            f"{len(seconds):,} recordings of {classes:,} classes{bins} make over {_MAX_ROWS:,}"
            f" rows. Give {'longer bins, or ' if width else ''}a --label."
        )


def _write(header: Sequence[str], rows: Iterable[Mapping[str, object]], path: Path) -> None:
    cells = ([str(c).lower() if isinstance(c, bool) else c for c in r.values()] for r in rows)
    write_csv(path, header, cells)


def _draw(figure: Callable[[], Figure], path: Path) -> None:
    figure().savefig(path)
