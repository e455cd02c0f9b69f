"""From segments, predicted or labelled, to a study's table and figures."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidspan import progress
from vidspan.errors import InputError
from vidspan.evaluation.summary.agreement import COLUMNS, agree
from vidspan.evaluation.summary.pairing import join_recordings
from vidspan.evaluation.summary.result import Summary
from vidspan.evaluation.summary.table import Study, check_measure, choose_columns
from vidspan.evaluation.summary.tracks import Notes, Track, make_tracks
from vidspan.files import PathLike, write_csv
from vidspan.inference.recordings import read_recordings
from vidspan.inference.results.known_classes import recorded_classes
from vidspan.inference.results.summary import check_bin_seconds
from vidspan.labels.labelled import LabelledVideo, class_names, has_segments
from vidspan.labels.readers import Labels, ReadOptions, name_of, read_labels
from vidspan.labels.readers.entries import SUBJECT, as_named
from vidspan.labels.stretches import total_seconds
from vidspan.notebook import is_data_frame
from vidspan.outputs import ResultFile
from vidspan.video.rate import assuming
from vidspan.workflows.predict_result import PredictResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_DEFAULTS = ReadOptions()
_TABLE, _PICTURE = (".csv",), (".png", ".svg", ".pdf")
_SUFFIXES = {"out": _TABLE, "agreement": _TABLE, "ethogram": _PICTURE, "plot": _PICTURE}
# Readers round times to nanoseconds, so this gives a point event no length.
_INSTANT_SECONDS = 1e-12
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
    _check(bin_seconds, merge_gap, measure, agreement is not None and not others)
    given = {"out": out, "agreement": agreement, "ethogram": ethogram, "plot": plot}
    files = _files(given, [labels, recordings, *(source for _, source in others)], overwrite)

    notes, failed = Notes(), list[str]()
    instant = replace(read, point_seconds=_INSTANT_SECONDS)
    videos: dict[str, list[LabelledVideo]] = {}
    tracks: dict[str, list[Track]] = {}
    rows = None
    with assuming(read.video_fps):
        if recordings is not None:
            # The other options say how to read the labels.
            plain = ReadOptions(videos=read.videos)
            rows = _usable(read_recordings(recordings, plain, by_name=True), failed)
        for own, source in sources:
            apart = [SUBJECT, *(column.strip() for column in by if own == name)]
            found = _usable(read_labels(source, instant, by_name=True, apart=apart), failed)
            if not has_segments(found):
                raise InputError(
                    f"{own} labels whole videos, and a summary needs segments with a start and an"
                    " end. `predict --segments FILE.csv` writes those."
                )
            videos[own] = found if rows is None else join_recordings(found, rows, notes, own)
            tracks[own] = make_tracks(videos[own], _place(source), merge_gap, notes)
    if not tracks[name]:
        raise InputError(" ".join([f"{name} has no scored time.", *notes.sentences()]))

    found_classes = class_names(video for own in videos.values() for video in own)
    classes = _classes([*dict.fromkeys(known + found_classes)], chosen, notes)
    own_tracks = [track.from_start() for track in tracks[name]] if from_start else tracks[name]
    study = Study(own_tracks, classes, *choose_columns(videos[name], by), bin_seconds)
    _check_groups(study, bool(by), notes)
    agreed = agree(tracks, classes, read.point_seconds, notes) if others else None
    result = Summary(*study.table(), agreed, notes.sentences(), failed, study)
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


def _check(bin_seconds: float | None, merge_gap: float, measure: str | None, alone: bool) -> None:
    check_bin_seconds(bin_seconds)
    check_measure(measure)
    if not 0 <= merge_gap < math.inf:
        raise InputError(f"--merge-gap must be a number of seconds from 0 up; got {merge_gap}.")
    if alone:
        raise InputError("--agreement needs other labels of the same videos. Add --compare LABELS.")


def _files(
    given: Mapping[str, PathLike | None], inputs: Iterable[object], overwrite: bool
) -> dict[str, ResultFile]:
    # The segments are often vidspan's own file, which `ResultFile` would therefore replace.
    every = (each for own in inputs for each in (own if isinstance(own, list | tuple) else [own]))
    paths = (each for each in every if isinstance(each, str | os.PathLike))
    taken = {os.path.realpath(path).casefold(): "an input" for path in paths}
    files = {}
    for option, path in ((o, Path(path)) for o, path in given.items() if path is not None):
        if path.suffix.lower() not in _SUFFIXES[option]:
            raise InputError(f"--{option} {path}: end the name in {', '.join(_SUFFIXES[option])}.")
        if (other := taken.setdefault(os.path.realpath(path).casefold(), option)) != option:
            what = f"--{other}" if other in given else other
            raise InputError(f"--{option} {path} is also {what}. Give another name.")
        files[option] = ResultFile(path, overwrite)
    return files


def _usable(videos: Sequence[LabelledVideo], failed: list[str]) -> list[LabelledVideo]:
    for fault in dict.fromkeys(f"{v.origin}: {v.fault}." for v in videos if v.fault):
        failed.append(fault)
        progress.say(f"Failed: {fault}")
    return [video for video in videos if not video.fault]


def _place(source: Labels) -> Path:
    """Of a table that names the videos as `source` does."""
    path = Path(source) if isinstance(source, str | os.PathLike) else Path.cwd()
    return path / "table.csv" if path.is_dir() else path


def _classes(found: list[str], chosen: list[str], notes: Notes) -> list[str]:
    notes.add_lookalikes(found)
    for name in chosen:
        if name not in found:
            notes.add("No segment has this --label, so its rows are all zero", repr(name))
    if not (chosen or found):
        notes.add("Nothing happened, so there are no rows", "name the classes with --label")
    return chosen or found


def _check_groups(study: Study, is_chosen: bool, notes: Notes) -> None:
    for track in study.tracks if is_chosen else ():
        for column in (column for column in study.by if column not in track.values):
            text = f"Put in a group with an empty {study.headers[column]}, for lack of a value"
            notes.add(text, f"{track.name} ({track.origin})")
    for column in study.by:
        notes.add_lookalikes(track.values.get(column, "") for track in study.tracks)
    seconds = sum(total_seconds(track.scored) for track in study.tracks)
    if study.bin_seconds and seconds / study.bin_seconds * len(study.classes) > _MAX_ROWS:
        raise InputError(
            f"--bin-seconds {study.bin_seconds:g} divides {seconds:,.0f} s of {len(study.classes)}"
            f" classes into over {_MAX_ROWS:,} rows. Give longer bins, or a --label."
        )


def _write(header: Sequence[str], rows: Iterable[Mapping[str, object]], path: Path) -> None:
    write_csv(path, header, ([*row.values()] for row in rows))


def _draw(figure: Callable[[], Figure], path: Path) -> None:
    figure().savefig(path)
