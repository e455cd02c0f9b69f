"""Which files a run writes, and when."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from vidspan.errors import InputError
from vidspan.inference.listing import Inputs
from vidspan.inference.results import tables
from vidspan.inference.results.store import Finished
from vidspan.inference.results.subtitles import write_subtitles
from vidspan.inference.results.table_file import TableFile
from vidspan.inference.timeline import plot_timeline
from vidspan.labels.labelled import Key
from vidspan.labels.writers.table import video_name
from vidspan.outputs import RECORDS, ResultFile, clear_abandoned, digest
from vidspan.progress import say
from vidspan.video.names import VIDEO_SUFFIXES
from vidspan.wording import some_names

# The first is that of the files in a folder.
_SUFFIXES = {"subtitles": (".vtt",), "picture": (".png", ".svg", ".pdf")}
_OTHER_SUFFIXES = (".jpg", ".jpeg", ".srt", ".csv", ".xlsx", ".xls", ".json", *VIDEO_SUFFIXES)
# Tables are rewritten whole, so that a kill never cuts a row. Waiting this many times as long
# as the last rewrite took keeps the run's time linear in the number of videos.
_PATIENCE, _LIVE_PATIENCE = 20, 2


class Writer:
    """`wanted` has a path for each option given, and `model` tells one model from another.

    `results` fill up as the run goes on, with those that failed too.
    """

    def __init__(
        self,
        wanted: Mapping[str, Path],
        inputs: Inputs,
        layout: tables.TableLayout,
        model: str,
        results: Mapping[Key, Finished],
        *,
        overwrite: bool,
        live: bool,
    ) -> None:
        self._wanted, self._inputs, self._layout = wanted, inputs, layout
        self._overwrite, self._live = overwrite, live
        self._results = results
        self._due = 0.0
        self._tables: dict[str, TableFile] = {}
        self._per_video: dict[str, dict[Key, ResultFile]] = {}
        for option, path in wanted.items():
            if option in _SUFFIXES:
                continue
            if path.suffix.lower() in set(_OTHER_SUFFIXES) - {".csv"}:
                raise InputError(f"--{option} writes a table, not {path}. End its name in .csv.")
            file = ResultFile(path, overwrite, kind=f"predict --{option}")
            afresh = overwrite and not inputs.is_shard
            self._tables[option] = TableFile(option, file, layout, model, afresh)
        files = self.claim_files()
        for folder in {file.folder for file in files}:
            clear_abandoned(folder)
        self.records = files[0].folder / RECORDS if files else None
        """Where the scores of finished videos are kept."""

    def claim_files(self) -> list[ResultFile]:
        """All that the rows need, of which none may be in the way."""
        stems = self._inputs.stems
        for option in (option for option in self._wanted if option in _SUFFIXES):
            _check_per_video(option, self._wanted[option], len(stems) + self._inputs.elsewhere)
            self._per_video[option] = {video: self._open(option, video) for video in stems}
        files = [table.file for table in self._tables.values()]
        files += (file for by_video in self._per_video.values() for file in by_video.values())
        taken = set()
        for file in files:
            if (real := os.path.realpath(file.path).casefold()) in taken:
                raise InputError(f"Two results would be written to {file.path}. Name them apart.")
            taken.add(real)
        return files

    def add(self, video: Key, done: Finished) -> None:
        answer = done.prediction
        note = answer.caption if any(answer.facts.values()) else ""
        fills = {
            "subtitles": partial(write_subtitles, segments=done.segments, note=note),
            "picture": partial(self._draw, done),
        }
        for option, by_video in self._per_video.items():
            # A live recording may have gone on in a new file, or outlasted what was found before.
            file = self._open(option, video, overwrite=True) if self._live else by_video[video]
            recipe = digest(done.key, self._layout.rules, answer.caption)
            what = self._identify(done, file)[0]
            file.write(fills[option], recipe, what, keep=file.contents != what)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def write_tables_now(self, so_far: Mapping[Key, Finished] | None = None) -> bool:
        """While more is to come. `so_far` has a live video's segments, and nothing else of it."""
        started = time.monotonic()
        try:
            self._write(so_far or {}, is_last=False)
        except PermissionError:  # On Windows, a file open in a spreadsheet cannot be replaced.
            return False
        finally:
            patience = _LIVE_PATIENCE if self._live else _PATIENCE
            self._due = started + (1 + patience) * (time.monotonic() - started)
        return True

    def write_tables(self) -> None:
        """The last time. Names what is left of earlier runs."""
        self._write({}, is_last=True)
        good = {video for video, done in self._results.items() if not done.has_failed}
        is_written = good or self._inputs.is_shard
        files = [] if is_written else [table.file for table in self._tables.values()]
        for by_video in self._per_video.values():
            files += (file for video, file in by_video.items() if video not in good)
        if old := [str(file.path) for file in files if file.path.exists()]:
            say(f"Kept from an earlier run, and not updated: {some_names(old)}.")
        for table in self._tables.values():
            if table.others and not self._inputs.is_shard:
                say(
                    f"{table.file.path} also has the rows of another run, for "
                    f"{some_names(table.others)}. With --overwrite, it would have this run's alone."
                )

    def _write(self, so_far: Mapping[Key, Finished], *, is_last: bool) -> None:
        every = {**self._results, **so_far}
        finished = [every[video] for video in self._inputs.stems | every if video in every]
        # Where nothing at all can be read, the command was mistaken. A shard may just be unlucky.
        has_news = any(not done.has_failed for done in finished) or self._inputs.is_shard
        for option, table in self._tables.items():
            if has_news and (not so_far or option in ("segments", "summary")):
                named = {}
                for done in finished:
                    what, name = self._identify(done, table.file)
                    named[what] = name, done
                table.write(named, live=self._live, is_last=is_last)

    def _open(self, option: str, video: Key, *, overwrite: bool = False) -> ResultFile:
        path = self._wanted[option]
        if not _is_one_file(option, path):
            path /= self._inputs.stems[video] + _SUFFIXES[option][0]
        return ResultFile(path, overwrite or self._overwrite, kind=f"predict --{option}")

    def _identify(self, done: Finished, file: ResultFile) -> tuple[str, str]:
        """A digest of what was scored, and the video's name as seen from this file.

        The name of an array, or of a file that a recorder writes, may come to mean other frames.
        """
        answer, is_array = done.prediction, done.prediction.video in self._inputs.arrays
        name = answer.video.name if is_array else video_name(answer.video, file.path)
        # This stays the same when a folder that holds both is moved.
        place = video_name(answer.video, file.path, climb=True)
        video = done.key if self._live else (place, done.key if is_array else done.asked)
        return digest(video or place, answer.arena, answer.crop, answer.track), name

    def _draw(self, done: Finished, path: Path) -> None:
        layout, title = self._layout, done.prediction.caption
        plot_timeline(
            done.chunks(), layout.classes, done.stretches, done.segments, layout.rules, title
        ).savefig(path)


def _is_one_file(option: str, path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES[option] and not path.is_dir()


def _check_per_video(option: str, path: Path, count: int) -> None:
    if _is_one_file(option, path):
        if count > 1:
            raise InputError(
                f"--{option} {path} names one file, and there are {count} recordings. "
                "Give a folder, which gets a file for each."
            )
    elif path.is_file() or (path.suffix.lower() in _OTHER_SUFFIXES and not path.is_dir()):
        suffixes = ", ".join(_SUFFIXES[option])
        raise InputError(f"--{option} needs a folder or a {suffixes} file; got {path}.")
