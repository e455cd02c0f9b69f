"""`convert`: any labels or predictions as a table, a BORIS project or ELAN files."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.labels.model import Event, Study
from vidspan.labels.notes import Notes
from vidspan.labels.readers import Labels, ReadOptions, read_study
from vidspan.labels.readers.entries import SCORED, UNSCORED
from vidspan.labels.readers.sources import find_sources
from vidspan.labels.stretches import WHOLE
from vidspan.labels.writers.boris import write_boris
from vidspan.labels.writers.elan import write_elan
from vidspan.labels.writers.stated import clock_cells, facts_of, length_of, statements
from vidspan.labels.writers.table import label_rows, write_table
from vidspan.notebook import Row, Tabular
from vidspan.outputs import ResultFolder
from vidspan.progress import say
from vidspan.study.trials import ethogram_of, make_trials

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEFAULTS = ReadOptions()


@dataclass(frozen=True)
class Converted(Tabular):
    files: tuple[Path, ...]
    study: Study

    @property
    def failed(self) -> list[str]:
        """The rows and observations that were left out, in sentences."""
        return [*map(str, self.study.faults)]

    def _rows(self) -> Sequence[Row]:
        return [*label_rows(self.study, str)]

    def plot(self) -> Figure:
        """The ethogram."""
        # The label of a whole video that is missing has no end to draw.
        trials = make_trials(self.study.observations, Path(), 0, self.study.video_fps, Notes(), [])
        rows = [("", each.name, each) for each in trials if each.scored[-1][1] < math.inf]
        return ethogram_of(rows, self.study.classes)


def convert(
    labels: Labels, out: PathLike, *, read: ReadOptions = _DEFAULTS, overwrite: bool = False
) -> Converted:
    """Write `labels` as `out`, whose name ends in `.csv`, `.boris` or `.eaf`.

    An ELAN file holds one video, so for several, `out` is a folder with a file for each.
    """
    out, notes = Path(out).absolute(), Notes()
    if (suffix := out.suffix.lower()) not in (".csv", ".boris", ".eaf"):
        raise InputError(f"--out {out.name}: the name must end in .csv, .boris or .eaf.")
    if out.exists() and any(
        isinstance(each, Path) and out.samefile(each) for each in find_sources(labels).values()
    ):
        raise InputError(f"--out {out.name} is also an input. Give another name.")
    study = read_study(labels, read, by_name=True)
    if suffix == ".eaf":
        writers = _elan_files(_naming_every_class(study), out)
    elif suffix == ".boris":
        writers = {out: partial(write_boris, project=out, study=study, notes=notes)}
    else:
        writers = {out: partial(write_table, table=out, study=_naming_every_class(study))}
    names = [file.name for file in writers]
    folder = ResultFolder(next(iter(writers)).parent, overwrite, names, kind="convert")
    for file, write in writers.items():
        folder.write(file.name, write)
    if suffix != ".csv" and not study.has_segments:
        notes.add("The label of a whole video becomes a segment that lasts for all of it", out.name)
    for each in (each for each in study.observations if each.scan_seconds and suffix != ".boris"):
        notes.add("Only BORIS keeps scan sampling, so each scan becomes a point event", each.name)
    for sentence in *study.notes, *notes.sentences(), *map(str, study.faults):
        say(sentence)
    return Converted(tuple(writers), study)


def _naming_every_class(study: Study) -> Study:
    """Only BORIS has an ethogram. Elsewhere, an empty mark names a class that never occurs."""
    used = {e.label for o in study.observations for each in o.recordings for e in each.events}
    if not (study.has_segments and (unused := [n for n in study.classes if n not in used])):
        return study
    first, *others = study.observations
    recording, *rest = first.recordings
    marks = (Event(0, 0, f"{UNSCORED} {name}", is_point=True) for name in unused)
    recording = replace(recording, events=(*recording.events, *marks))
    return replace(study, observations=(replace(first, recordings=(recording, *rest)), *others))


def _elan_files(study: Study, out: Path) -> dict[Path, partial[None]]:
    videos = defaultdict(list)
    for observation in study.observations:
        for video, recording in observation.by_video():
            clock = clock_cells(observation, video, recording, is_shared=False)
            alone = replace(observation, videos=(video,))
            said = statements(alone, recording, length_of(video, study))
            said = [each for each in said if each.label != SCORED or recording.scored != WHOLE]
            videos[video.path].append(((*facts_of(observation, recording), *clock), said))
    files, stems = {}, Counter[str]()
    for path, recordings in videos.items():
        stems[stem := path.stem.casefold()] += 1
        name = path.stem + f" ({stems[stem]})" * (stems[stem] > 1)
        file = out / f"{name}.eaf" if len(videos) > 1 else out
        files[file] = partial(write_elan, file=file, video=path, recordings=recordings)
    return files
