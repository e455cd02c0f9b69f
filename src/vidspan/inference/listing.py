"""From the files and folders that a user names to a list of videos."""

from __future__ import annotations

import glob
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from vidspan import progress
from vidspan.data.readers.locate import absolute, videos_below
from vidspan.outputs import was_written
from vidspan.video.info import VideoError
from vidspan.video.names import IMAGE_SUFFIXES, is_video, numbered_frames

# Nobody takes these for videos, so leaving them out needs no mention.
_PAPERWORK = IMAGE_SUFFIXES | {".csv", ".json", ".md", ".pdf", ".svg", ".txt", ".vtt", ".xlsx"}


def list_videos(names: Iterable[Path]) -> tuple[dict[Path, str], list[VideoError]]:
    """Each video once, with a stem for its own files, and the folders that gave none.

    A stem is the video's path below the folder that was named, without its extension. Where two
    would be alike, they keep as much more of the path as tells them apart.
    """
    found: dict[Path, tuple[Path, Path]] = {}
    failed = []
    strays: list[Path] = []
    for name in _expanded(names):
        try:
            if name.is_dir() and not is_video(name):
                below = [path for path in videos_below(name, strays) if not _is_pictures(path)]
                if not below:
                    failed.append(VideoError(name, "is a folder without videos."))
                for path in below:
                    found.setdefault(absolute(path), (path, path.relative_to(name)))
            else:
                found.setdefault(absolute(name), (name, Path(absolute(name).name)))
        except OSError as error:
            failed.append(VideoError(error.filename or name, f"cannot be read ({error.strerror})."))
    if strays := [path for path in strays if path.suffix.lower() not in _PAPERWORK]:
        more = f" and {len(strays) - 1} more" if len(strays) > 1 else ""
        progress.say(f"Not named like a video, so left out: {strays[0]}{more}.")

    stems = {
        full: (short if _is_folder(full) else short.with_suffix("")).as_posix()
        for full, (_, short) in found.items()
    }
    kept = 0
    while len(counts := Counter(map(str.casefold, stems.values()))) < len(stems):
        kept += 1
        alike = [full for full, stem in stems.items() if counts[stem.casefold()] > 1]
        for number, full in enumerate(alike, 1):
            # Paths that differ only in case or drive are told apart by a number.
            suffix = f"-{number}" if kept >= len(full.parts) else ""
            stems[full] = "/".join(full.parts[1:][-kept:]) + suffix
    return {path: stems[full] for full, (path, _) in found.items()}, failed


def _expanded(names: Iterable[Path]) -> Iterator[Path]:
    """Windows' shells leave `*` and `?` to the program. Brackets are part of a name."""
    for name in names:
        is_pattern = bool({"*", "?"} & set(str(name))) and not os.path.lexists(name)
        pattern = str(name).replace("[", "[[]")
        matches = sorted(glob.glob(pattern, recursive=True)) if is_pattern else []  # noqa: PTH207
        yield from map(Path, matches) if matches else [name]


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (it also answers for a name that is too long)


def _is_pictures(path: Path) -> bool:
    """The timelines of `clip1` and `clip2`, drawn by an earlier run, look like numbered frames."""
    return path.is_dir() and was_written(path / numbered_frames(path)[0])
