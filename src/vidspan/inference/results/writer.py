"""Which files a run writes, and when."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vidspan.data.label_table import video_name
from vidspan.errors import InputError
from vidspan.inference.results import tables
from vidspan.inference.results.store import Finished
from vidspan.inference.results.subtitles import write_subtitles
from vidspan.outputs import RECORDS, ResultFile, clear_abandoned, digest
from vidspan.store.spec import SegmentRules
from vidspan.video.names import VIDEO_SUFFIXES
from vidspan.video.view import Crop

# The first is that of the files in a folder.
_SUFFIXES = {"subtitles": (".vtt",), "picture": (".png", ".svg", ".pdf")}
_OTHER_SUFFIXES = (".jpg", ".jpeg", ".srt", ".csv", ".xlsx", ".xls", ".json", *VIDEO_SUFFIXES)
# Tables are rewritten whole, so that a kill never cuts a row. Waiting this many times as long
# as the last rewrite took keeps the run's time linear in the number of videos.
_PATIENCE = 20


@dataclass(frozen=True)
class Layout:
    """All that the files depend on besides the scores."""

    classes: tuple[str, ...]
    rules: SegmentRules
    crop: Crop | None
    bin_seconds: float | None


class Writer:
    """`wanted` has a path for each option given. `stems` names each video's files in a folder."""

    def __init__(
        self, wanted: Mapping[str, Path], stems: Mapping[Path, str], layout: Layout, overwrite: bool
    ) -> None:
        self._layout, self._order = layout, list(stems)
        self._finished: dict[Path, Finished] = {}
        self._due = 0.0
        self._tables: dict[str, ResultFile] = {}
        self._own: dict[str, dict[Path, ResultFile]] = {}
        for option, path in wanted.items():
            if option in _SUFFIXES:
                paths = _own_paths(option, path, stems).items()
                self._own[option] = {video: ResultFile(own, overwrite) for video, own in paths}
            elif path.suffix.lower() in set(_OTHER_SUFFIXES) - {".csv"}:
                raise InputError(f"--{option} writes a table, not {path}. End its name in .csv.")
            else:
                self._tables[option] = ResultFile(path, overwrite)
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

    def add(self, done: Finished) -> None:
        video = done.prediction.video
        self._finished[video] = done
        recipe = digest(done.key, self._layout.rules)
        if "subtitles" in self._own:
            fill = partial(write_subtitles, segments=done.segments)
            self._own["subtitles"][video].write(fill, recipe)
        if "picture" in self._own:
            from vidspan.inference.results.timeline_plot import (
                draw_timeline,  # Matplotlib loads slowly.
            )

            fill = partial(draw_timeline, done=done, rules=self._layout.rules)
            self._own["picture"][video].write(fill, recipe)

    def write_tables_if_due(self) -> None:
        started = time.monotonic()
        if started >= self._due:
            # On Windows, a file that is open in a spreadsheet cannot be replaced for now.
            with suppress(PermissionError):
                self.write_tables()
            self._due = started + (1 + _PATIENCE) * (time.monotonic() - started)

    def write_tables(self) -> None:
        finished = [self._finished[video] for video in self._order if video in self._finished]
        if not finished:
            return
        for option, file in self._tables.items():
            named = [(video_name(d.prediction.video, file.path), d) for d in finished]
            recipe = digest(option, self._layout, [(name, done.key) for name, done in named])
            file.write(partial(self._fill, option, named), recipe)

    def left_over(self) -> list[Path]:
        """The files of an earlier run that this one had nothing to put in."""
        files = [] if self._finished else list(self._tables.values())
        for own in self._own.values():
            files += (file for video, file in own.items() if video not in self._finished)
        return [file.path for file in files if file.path.exists()]

    def _fill(self, option: str, named: Sequence[tuple[str, Finished]], path: Path) -> None:
        layout = self._layout
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            if option == "segments":
                tables.write_segments(file, named, layout.crop)
            elif option == "summary":
                tables.write_summary(file, named, layout.classes, layout.bin_seconds)
            elif option == "timeline":
                tables.write_timeline(file, named, layout.classes)
            else:
                tables.write_predictions(file, named, layout.classes)


def _own_paths(option: str, path: Path, stems: Mapping[Path, str]) -> dict[Path, Path]:
    suffixes, given = _SUFFIXES[option], path.suffix.lower()
    if given in suffixes and not path.is_dir():
        if len(stems) > 1:
            raise InputError(
                f"--{option} {path} names one file, and there are {len(stems)} videos. "
                "Give a folder, which gets a file for each."
            )
        return dict.fromkeys(stems, path)
    if path.is_file() or (given in _OTHER_SUFFIXES and not path.is_dir()):
        raise InputError(f"--{option} needs a folder or a {', '.join(suffixes)} file; got {path}.")
    return {video: path / f"{stem}{suffixes[0]}" for video, stem in stems.items()}
