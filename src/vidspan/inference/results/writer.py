"""Which files a run writes, and when."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from vidspan.errors import InputError
from vidspan.inference.listing import Inputs
from vidspan.inference.results import tables
from vidspan.inference.results.known_classes import record_classes
from vidspan.inference.results.store import Finished
from vidspan.inference.results.subtitles import write_subtitles
from vidspan.labels.labelled import Key
from vidspan.labels.writers.table import video_name
from vidspan.outputs import RECORDS, ResultFile, clear_abandoned, digest
from vidspan.video.names import VIDEO_SUFFIXES

# The first is that of the files in a folder.
_SUFFIXES = {"subtitles": (".vtt",), "picture": (".png", ".svg", ".pdf")}
_OTHER_SUFFIXES = (".jpg", ".jpeg", ".srt", ".csv", ".xlsx", ".xls", ".json", *VIDEO_SUFFIXES)
# Tables are rewritten whole, so that a kill never cuts a row. Waiting this many times as long
# as the last rewrite took keeps the run's time linear in the number of videos.
_PATIENCE = 20


class Writer:
    """`wanted` has a path for each option given."""

    def __init__(
        self, wanted: Mapping[str, Path], inputs: Inputs, layout: tables.Layout, overwrite: bool
    ) -> None:
        self._layout, self._inputs = layout, inputs
        self._finished: dict[Key, Finished] = {}
        self._due = 0.0
        self._tables: dict[str, ResultFile] = {}
        self._own: dict[str, dict[Key, ResultFile]] = {}
        for option, path in wanted.items():
            if option in _SUFFIXES:
                paths = _own_paths(option, path, inputs.stems).items()
                self._own[option] = {
                    v: ResultFile(own, overwrite, kind=f"predict --{option}") for v, own in paths
                }
            elif path.suffix.lower() in set(_OTHER_SUFFIXES) - {".csv"}:
                raise InputError(f"--{option} writes a table, not {path}. End its name in .csv.")
            else:
                self._tables[option] = ResultFile(path, overwrite, kind=f"predict --{option}")
        files = [*self._tables.values(), *(f for own in self._own.values() for f in own.values())]
        taken = set()
        for file in files:
            if (real := os.path.realpath(file.path).casefold()) in taken:
                raise InputError(f"Two results would be written to {file.path}. Name them apart.")
            taken.add(real)
        for folder in {file.folder for file in files}:
            clear_abandoned(folder)
        self.records = files[0].folder / RECORDS if files else None
        """Where the scores of finished videos are kept."""

    def add(self, video: Key, done: Finished) -> None:
        self._finished[video] = done
        answer = done.prediction
        recipe = digest(done.key, self._layout.rules, answer.caption)
        if "subtitles" in self._own:
            note = answer.caption if answer.arena or answer.columns else ""
            fill = partial(write_subtitles, segments=done.segments, note=note)
            self._own["subtitles"][video].write(fill, recipe)
        if "picture" in self._own:
            self._own["picture"][video].write(partial(self._draw, done), recipe)

    def write_tables_if_due(self, so_far: Sequence[Finished] | None = None) -> bool:
        started = time.monotonic()
        if started < self._due:
            return False
        # On Windows, a file that is open in a spreadsheet cannot be replaced for now.
        with suppress(PermissionError):
            self.write_tables(so_far)
        self._due = started + (1 + _PATIENCE) * (time.monotonic() - started)
        return True

    def write_tables(self, so_far: Sequence[Finished] | None = None) -> None:
        """`so_far` has the segments of a video that is still coming, and nothing else of it."""
        finished = so_far or [self._finished[k] for k in self._inputs.stems if k in self._finished]
        if not finished:
            return
        for option, file in self._tables.items():
            if so_far and option != "segments":
                continue
            named = [(self._name(done.prediction.video, file), done) for done in finished]
            rows = [(name, d.key, d.prediction.arena, d.prediction.columns) for name, d in named]
            file.write(partial(self._fill, option, named), digest(option, self._layout, rows))
            if option == "segments":
                record_classes(file.path, self._layout.classes)

    def left_over(self) -> list[Path]:
        """The files of an earlier run that this one had nothing to put in."""
        files = [] if self._finished else list(self._tables.values())
        for own in self._own.values():
            files += (file for video, file in own.items() if video not in self._finished)
        return [file.path for file in files if file.path.exists()]

    def _draw(self, done: Finished, path: Path) -> None:
        # Matplotlib loads slowly.
        from vidspan.inference.results.timeline_plot import timeline_figure

        layout, title = self._layout, done.prediction.caption
        timeline_figure(
            done.chunks(), layout.classes, done.stretches, done.segments, layout.rules, title
        ).savefig(path)

    def _name(self, video: Path, table: ResultFile) -> str:
        return video.name if video in self._inputs.arrays else video_name(video, table.path)

    def _fill(self, option: str, named: Sequence[tuple[str, Finished]], path: Path) -> None:
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            if option == "timeline":
                tables.write_timeline(file, named, self._layout)
            else:
                tables.write_rows(file, tables.ROWS[option](named, self._layout))


def _own_paths(option: str, path: Path, stems: Mapping[Key, str]) -> dict[Key, Path]:
    suffixes, given = _SUFFIXES[option], path.suffix.lower()
    if given in suffixes and not path.is_dir():
        if len(stems) > 1:
            raise InputError(
                f"--{option} {path} names one file, and there are {len(stems)} videos or arenas. "
                "Give a folder, which gets a file for each."
            )
        return dict.fromkeys(stems, path)
    if path.is_file() or (given in _OTHER_SUFFIXES and not path.is_dir()):
        raise InputError(f"--{option} needs a folder or a {', '.join(suffixes)} file; got {path}.")
    return {video: path / f"{stem}{suffixes[0]}" for video, stem in stems.items()}
