"""The tracks that the page draws and corrects, and the zones that are drawn on it."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from vidspan.errors import InputError
from vidspan.files import replacing, write_json
from vidspan.labels.writers.table import video_name
from vidspan.outputs import digest
from vidspan.review.edits import Retrack
from vidspan.review.workspace import Workspace
from vidspan.study.zones import Zone, read_zones
from vidspan.tracking import Tracks, find_tracks, tracks_file, write_tracks
from vidspan.video.decode import file_state

_BLOCK_FRAMES = 1024
_OUR_HEADER = b"frame,seconds,track,"


class Drawn(BaseModel):
    zones: list[Zone]
    version: str
    """That of the zones which these replace."""


class Following:
    """For any thread. Videos are given by their ids."""

    def __init__(self, study: Workspace) -> None:
        self._study, self._lock = study, threading.Lock()
        find = functools.partial(find_tracks, study.tracks, video_fps=study.table.read.video_fps)
        self._found = functools.lru_cache(2)(lambda path, _version: find(path))

    def version(self, video: str) -> str | None:
        """None for a video without tracks."""
        folder, path = self._study.tracks, self._path(video)
        file = tracks_file(folder, path) if folder.is_dir() else None
        return digest(file, file_state(file)) if file else None

    def outline(self, video: str) -> dict[str, Any] | None:
        """The tracks' names, also for each arena, and the moments of possible swaps."""
        if not (version := self.version(video)):
            return None
        tracks, path = self._tracks(video), self._path(video)
        crops = {r.arena: r.crop for r in self._study.recordings() if r.path == path}
        return {
            "version": version,
            "names": tracks.names,
            "arenas": [(arena, tracks.within(crop).names) for arena, crop in crops.items()],
            "swaps": [(int(each.frame), each.first, each.second) for each in tracks.swaps],
            "block": _BLOCK_FRAMES,
        }

    def boxes(self, video: str, first: int) -> bytes:
        """float32 (frames, tracks, 5): the centre, the size, and whether it was seen."""
        frames, tracks = slice(first, first + _BLOCK_FRAMES), self._tracks(video).tracks
        boxes = [np.column_stack([each.boxes[frames], each.seen[frames]]) for each in tracks]
        return np.stack(boxes, 1).astype("<f4").tobytes()

    @contextmanager
    def changing(self, change: Retrack) -> Iterator[None]:
        """The file is replaced as the `with` ends. Another program's is never written."""
        tracks, names = self._tracks(change.video), change.names
        if len(names) == 1 and not change.first:
            ((old, new),) = names.items()
            tracks = tracks.renamed(old, new)
        elif len(names) == 2 and [*names] == [*names.values()][::-1]:
            first, second = names
            tracks = tracks.swapped(first, second, change.first)
        else:
            raise InputError("Two tracks can be swapped, or one can be renamed.")
        with replacing(self._corrected(self._path(change.video))) as partial:
            write_tracks(partial, tracks)
            yield

    def zones(self, video: str) -> dict[str, Any]:
        """With the names that the video may have in that file, the one to write first."""
        path, zones = self._path(video), self._zones()
        names = [video_name(path, self._study.zones, climb=True), path.name]
        return {"zones": zones, "version": digest(zones), "names": names}

    def draw(self, drawn: Drawn) -> None:
        with self._lock, replacing(self._study.zones) as partial:
            if drawn.version != digest(self._zones()):
                raise InputError("The zones were changed elsewhere. Cancel, and draw again.")
            write_json(partial, drawn.model_dump(include={"zones"}, exclude_none=True))
            try:
                read_zones(partial)
            except InputError as error:
                raise InputError(str(error).replace(f"--zones {partial}", "Not saved")) from None

    def _corrected(self, video: Path) -> Path:
        """A file of vidspan's, which is read in place of another program's."""
        file = self._study.tracks_of(video) or self._study.tracks
        with file.open("rb") as content:
            if content.read(len(_OUR_HEADER)) == _OUR_HEADER:
                return file
        if file.stem in (video.stem, video.name) and file.suffix == ".csv":
            raise InputError(f"Corrections would replace {file}. Give it its first name again.")
        return file.with_name(f"{video.stem}.csv")

    def _zones(self) -> list[dict[str, Any]]:
        file = self._study.zones
        zones = read_zones(file) if file.exists() else []
        for zone in zones:
            if zone.video and Path(zone.video).is_absolute():
                zone.video = video_name(Path(zone.video), file, climb=True)
        return [zone.model_dump(exclude_none=True) for zone in zones]

    def _tracks(self, video: str) -> Tracks:
        with self._lock:
            return self._found(self._path(video), self.version(video))

    def _path(self, video: str) -> Path:
        return self._study.table.path_of(video)
