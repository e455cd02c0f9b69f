"""What a summary or a rendering is made from: label files, `predict`'s result, or bare videos."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.inference.predict_result import PredictResult
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.model import Fault, Observation, Recording, Study, Video
from vidspan.labels.names import natural
from vidspan.labels.notes import Notes
from vidspan.labels.readers import Labels, ReadOptions, name_of, read_study
from vidspan.labels.readers.columns import role_of
from vidspan.labels.readers.locate import absolute, has_video_suffix
from vidspan.labels.readers.recordings import read_recordings
from vidspan.labels.readers.sources import listed
from vidspan.labels.stretches import WHOLE
from vidspan.study.pairing import join_recordings, with_one_spelling
from vidspan.study.trials import Trial, make_trials

if TYPE_CHECKING:
    from pandas import DataFrame

Source: TypeAlias = Labels | PredictResult | Sequence[PredictResult]


def paths_in(*sources: Any) -> list[Path]:
    given = (each for source in sources for each in listed(source))
    return [Path(each) for each in given if isinstance(each, str | os.PathLike)]


def model_classes(source: Any) -> list[str]:
    """They get their rows even if the model found none of them."""
    results = (each for each in listed(source) if isinstance(each, PredictResult))
    return [name for each in results for answer in each.predictions[:1] for name in answer.scores]


def named_sources(labels: Any, compare: Any = ()) -> dict[str, list[Any]]:
    """Each with a name of its own, `labels` first."""
    others = (
        compare.items()
        if isinstance(compare, Mapping)
        else ((None, c) for c in listed(compare) if c is not None)
    )
    named: dict[str, list[Any]] = {}
    for number, (key, source) in enumerate([(None, labels), *others], 1):
        name = "the model" if isinstance(source, PredictResult) else name_of(source)
        name = name if key is None else str(key)
        tables = [e._as_labels() if isinstance(e, PredictResult) else e for e in listed(source)]
        named[f"{name} ({number})" if name in named else name] = tables
    return named


@dataclass
class Reading:
    """The trials of the first source and, to be compared, those of each source and rater."""

    options: ReadOptions
    merge_gap: float
    classes: list[str]
    observations: Sequence[Observation] = ()
    trials: list[Trial] = field(default_factory=list)
    compared: dict[str, list[Trial]] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)
    said: list[str] = field(default_factory=list)
    faults: list[object] = field(default_factory=list)

    def read(
        self,
        sources: Mapping[str, Labels],
        recordings: PathLike | DataFrame | None = None,
        by: Sequence[str] = (),
        *,
        bare: bool,
        compares: bool = False,
        alike: bool = False,
    ) -> None:
        rows = None
        if recordings is not None:
            # The other options say how to read the labels.
            plain = ReadOptions(videos=self.options.videos, video_fps=self.options.video_fps)
            rows = read_recordings(recordings, plain, by_name=True)
            self.faults += [f"{row.origin}: {row.fault}." for row in rows if row.fault]
            rows = [row for row in rows if not row.fault]
        for number, (name, source) in enumerate(sources.items()):
            # Other sources need not have the rater.
            options = replace(self.options, rater=None) if number else self.options
            how: dict[str, Any] = {"classes": self.classes, "alike": alike}
            how["apart"] = [] if number else [column.strip() for column in by]
            study = _read_source(name, source, options, bare, how)
            self.classes = [*dict.fromkeys([*self.classes, *sorted(study.classes, key=natural)])]
            self.said += study.notes
            self.faults += study.faults
            found: Sequence[Observation] = study.observations
            found = found if rows is None else join_recordings(found, rows, self.notes, name)
            if not number:
                self.observations, self.trials = found, self._trials(found, source, self.notes)
            if not self.trials:
                why = [*map(str, self.faults[:1]), *self.notes.sentences()]
                raise InputError(" ".join([f"{name} has no scored time.", *why]))
            if compares or len(sources) > 1:
                # What there is to say of the first source has been said.
                notes = self.notes if number else Notes()
                for rater, parts in _by_rater_and_video(found).items():
                    self.compared[name + f" ({rater})" * bool(rater)] = self._trials(
                        parts, source, notes
                    )
        if len(self.compared) == 1:
            raise InputError(
                "--agreement needs other labels of the same videos. Add --compare LABELS."
            )

    def sentences(self) -> list[str]:
        return self.said + self.notes.sentences()

    def _trials(
        self, observations: Sequence[Observation], source: Labels, notes: Notes
    ) -> list[Trial]:
        """Videos are named as a table in the place of the source's first file would name them."""
        path = next(iter(paths_in(source)), Path.cwd())
        table, fps = path / "table.csv" if path.is_dir() else path, self.options.video_fps
        return make_trials(observations, table, self.merge_gap, fps, notes, self.faults)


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


def _read_source(
    name: str, source: Labels, read: ReadOptions, bare: bool, how: dict[str, Any]
) -> Study:
    """With `bare`, videos or recordings tables will do, and give a study without classes."""
    paths = paths_in(source)
    if bare and paths and all(has_video_suffix(path.name) for path in paths):
        return _unlabelled([LabelledVideo(absolute(p), (), origin=str(p)) for p in paths])
    try:
        study = read_study(source, read, by_name=True, **how)
    except InputError:
        rows = list[LabelledVideo]()
        with suppress(InputError):
            tables = [read_recordings(each, read, by_name=True) for each in listed(source) * bare]
            rows = [row for table in tables for row in table]
        if not rows or "label" in (role_of(column) for row in rows for column, _ in row.columns):
            raise
        return _unlabelled(rows)
    if not study.has_segments:
        raise InputError(
            f"{name} labels whole videos, and this needs segments with a start and an end."
            " `predict --segments FILE.csv` writes those."
        )
    return study


def _unlabelled(rows: Sequence[LabelledVideo]) -> Study:
    videos: dict[Path, list[Recording]] = {}
    notes = Notes()
    for row in with_one_spelling([row for row in rows if not row.fault], notes):
        facts: dict[str, Any] = {"arena": row.arena, "track": row.track, "crop": row.crop}
        recording = Recording(row.origin, (), row.scored or WHOLE, columns=row.columns, **facts)
        videos.setdefault(row.path, []).append(recording)
    observations = [Observation((Video(p),), recordings=(*each,)) for p, each in videos.items()]
    faults = [Fault(row.path, row.origin, row.fault.rstrip(".")) for row in rows if row.fault]
    return Study((), (*observations,), faults=(*faults,), notes=(*notes.sentences(),))
