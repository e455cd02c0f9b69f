"""A study's files around its label table, and fingerprints of what its results are made from."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vidspan.datasets.marks import video_mark
from vidspan.errors import InputError
from vidspan.files import write_csv
from vidspan.labels.labelled import LabelledVideo, user_columns
from vidspan.labels.readers import ReadOptions
from vidspan.labels.writers.table import video_name
from vidspan.outputs import checksum_of, digest
from vidspan.review.jobs import Call
from vidspan.review.table import Table
from vidspan.tracking import tracks_file

LABELS, SUBJECTS, VIDEOS = "the labels", "the subjects and treatments", "the videos"
TRACKS, ZONES, MODEL, BOUTS = "the tracks", "the zones", "the final model", "the predictions"
# Besides a row's place, times and class, these decide what is learnt and what is held out.
_LEARNT = ("split", "group")


class Workspace:
    """`tracks` is a folder of the user's, in place of the one among the results."""

    def __init__(
        self, table: Table, tracks: Path | None = None, *, pretrained: bool = True
    ) -> None:
        self.table, self.pretrained, self.folder = table, pretrained, table.path.parent
        self.results = table.path.with_suffix(".results")
        self.tracks, self.zones = tracks or self.results / "tracks", self.folder / "zones.json"
        self.model, self.bouts = self.results / "crossval" / "model", self.results / "bouts.csv"
        self._labels_mark = "", ""
        self._found: tuple[list[Path], list[Path | None]] | None = None

    def name(self, path: Path) -> str:
        """As an argument of a command that runs in the study's folder."""
        name = (
            path.relative_to(self.folder) if path.is_relative_to(self.folder) else path
        ).as_posix()
        return f"./{name}" if name.startswith(("-", "~")) else name

    def reading(self, call: Call) -> dict[str, object]:
        """The options that the user gave for reading, as far as they concern this call."""
        read, usual = self.table.read, ReadOptions()
        options: dict[str, object] = {"video_fps": read.video_fps}
        if call.inputs == [self.name(self.table.path)]:
            options["videos"] = read.videos and str(Path(read.videos).absolute())
            if read.point_seconds != usual.point_seconds:
                options["point_seconds"] = read.point_seconds
        return options

    def recordings(self) -> list[LabelledVideo]:
        with self.table.opened() as (labels, _):
            return labels.recordings()

    def listing(self, name: str, recordings: Sequence[LabelledVideo]) -> str:
        """Writes a recordings table among the results, for a command to read."""
        path, rows = self.results / name, []
        for video, cells in zip(recordings, user_columns(recordings), strict=True):
            for start, end in video.scored or [(0, math.inf)]:
                times = {"start": start or "", "end": end if end < math.inf else ""}
                rows.append({"video": video_name(video.path, path, climb=True), **cells, **times})
        header = [name for name in rows[0] if any(row[name] for row in rows)]
        write_csv(path, header, ([row[name] for name in header] for row in rows))
        return self.name(path)

    def tracks_of(self, video: Path) -> Path | None:
        """Where the folder is missing or ambiguous there is none. Opening them says why."""
        with suppress(InputError):
            return tracks_file(self.tracks, video)
        return None

    def usable_tracks(self) -> Path | None:
        """The folder, if labels name its tracks or it has those of every video."""
        with self.table.opened() as (labels, _):
            is_named = any(each.track for places in labels.places.values() for each in places)
        return self.tracks if is_named or all(self._all_tracks()) else None

    def tracks_mark(self) -> str:
        return digest(*(_mark(file, video_mark) for file in self._all_tracks()))

    def _all_tracks(self) -> list[Path | None]:
        """Searching takes long for many videos, so it is done only when files come or go."""
        names = sorted(self.tracks.rglob("[!.]*"))
        if not self._found or names != self._found[0]:
            self._found = names, [*map(self.tracks_of, map(self.table.path_of, self.table.given))]
        return self._found[1]

    def fingerprints(self) -> dict[str, str]:
        """They hold for a study that has been moved or copied."""
        recordings = self.recordings()
        places = {
            (_mark(each.path, video_mark), str(each.crop), str(each.scored)) for each in recordings
        }
        return {
            LABELS: self._of_labels(),
            SUBJECTS: digest(*user_columns([replace(each, crop=None) for each in recordings])),
            VIDEOS: digest(*sorted(places)),
            TRACKS: self.tracks_mark(),
            ZONES: _mark(self.zones),
            MODEL: _mark(self.model / "model.json"),
            BOUTS: _mark(self.bouts),
        }

    def _of_labels(self) -> str:
        with self.table.opened() as (labels, version):
            if version != self._labels_mark[0]:
                rows = (
                    ascii([labels.names[r.video], *r.identity[1:], *map(r.columns.get, _LEARNT)])
                    for r in labels.rows.all
                    if not r.is_listing
                )
                self._labels_mark = version, digest(*sorted(rows))
        return self._labels_mark[1]


def _mark(path: Path | None, of: Callable[[Path], str | None] = checksum_of) -> str:
    """Of a file's content. Videos and tracks are large, so `video_mark` reads only samples."""
    if not (path and path.exists()):
        return ""
    found = path.stat()
    return _remembered(path, of, found.st_size, found.st_mtime_ns)


@functools.lru_cache(maxsize=2**14)
def _remembered(path: Path, of: Callable[[Path], str | None], *_: int) -> str:
    return of(path) or ""
