"""From a video's name as a label file spells it to the file on this machine."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from vidspan import progress
from vidspan.errors import InputError
from vidspan.video.decode import VIDEO_SUFFIXES, is_ignored, is_video

# From the root, a drive or a URL's scheme.
_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:/")


def absolute(path: Path) -> Path:
    """Without `..`, and otherwise with its links left as the user knows them."""
    if ".." not in path.parts:
        return path.absolute()
    after = len(path.parts) - path.parts[::-1].index("..")
    return Path(os.path.realpath(Path(*path.parts[:after]))).joinpath(*path.parts[after:])


class Locator:
    """Finds videos from `base`. A name may lack its extension, or differ in case.

    With `search`, a video that is not at its path is looked for in every folder below `base`.
    The result is always a local path, whether or not a file is there.
    """

    def __init__(self, base: Path, *, search: bool) -> None:
        self._base = base
        self._search = search
        self._found: dict[str, Path] = {}
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._claims: dict[Path, tuple[str, bool]] = {}
        self._told = False

    def find(self, name: str, origin: str, *, moved: bool = False) -> Path:
        """`moved` says that the name's folders may be those of another machine."""
        if name not in self._found:
            if "\0" in name or not name.strip("./\\ "):
                raise InputError(f"{origin}: {name!r} is not the name of a video.")
            self._found[name] = self._locate(name, origin, moved)
        return self._found[name]

    def _locate(self, name: str, origin: str, moved: bool) -> Path:
        written = name if _exists(self._base / name) else name.replace("\\", "/")
        parts = [part for part in written.split("/") if part not in ("", ".")]
        foreign = bool(_ABSOLUTE.match(written))
        stated = absolute(self._base / written)
        matches = [stated] if _exists(stated) else self._respelt(stated)
        if self._search and foreign and not stated.is_relative_to(self._base):
            # The user's word on where the videos are outranks the file's.
            elsewhere = self._elsewhere(parts, loosely=True)
        elif not matches and (self._search or foreign or moved):
            elsewhere = self._elsewhere(parts, loosely=foreign or moved)
        else:
            elsewhere = []
        matches = elsewhere or matches
        if len(matches) > 1:
            raise InputError(
                f"{origin}: {name!r} could be {matches[0]} or {matches[1]}."
                " Give its folder and extension, or a narrower folder with --videos."
            )
        path = matches[0] if matches else stated
        shortened = bool(elsewhere) and _shared_tail(parts, path) < len(parts)
        self._claim(path, "/".join(parts), shortened, origin)
        if shortened and not self._told:
            self._told = True
            progress.say(f"{origin}: taking {name} to be {path}, and likewise for other videos.")
        return path

    def _claim(self, path: Path, written: str, shortened: bool, origin: str) -> None:
        """Refuse `day1/a.mp4` and `day2/a.mp4` both becoming the one `a.mp4` that is here."""
        other, other_shortened = self._claims.setdefault(path, (written, shortened))
        short, long = sorted((f"/{_fold(written)}", f"/{_fold(other)}"), key=len)
        if (shortened or other_shortened) and not long.endswith(short):
            raise InputError(
                f"{origin}: {written!r} and {other!r} would both be {path}. Keep the folders that"
                " tell them apart, or spell the two alike if they are one video."
            )

    def _respelt(self, path: Path) -> list[Path]:
        """The files that `path` names if case and a missing extension are overlooked."""
        folders, parts = [path.parent], [path.name]
        while not _exists(folders[0]) and folders[0] != folders[0].parent:
            parts.insert(0, folders[0].name)
            folders = [folders[0].parent]
        for part in parts:
            folders = [path for folder in folders for path in self._children(folder, part)]
        return folders

    def _children(self, folder: Path, name: str) -> list[Path]:
        if folder not in self._listings:
            try:
                self._listings[folder] = _by_name(sorted(folder.iterdir()))
            except OSError:
                self._listings[folder] = {}
        matches = self._listings[folder].get(_fold(name), [])
        return [path for path in matches if name in (path.name, path.stem)] or matches

    def _elsewhere(self, parts: Sequence[str], *, loosely: bool) -> list[Path]:
        """Videos of that name below the base. Their folders may disagree only `loosely`."""
        for skipped in range(len(parts)):
            if ".." not in parts[skipped:] and ":" not in parts[skipped]:
                path = self._base.joinpath(*parts[skipped:])
                if matches := [path] if _exists(path) else self._respelt(path):
                    return matches
        if not self._search:
            return []
        shared = {path: _shared_tail(parts, path) for path in self._index.get(_fold(parts[-1]), [])}
        needed = max(shared.values(), default=0) if loosely else len(parts)
        return [path for path, count in shared.items() if count >= needed]

    @cached_property
    def _index(self) -> dict[str, list[Path]]:
        return _by_name(videos_below(self._base))


def videos_below(folder: Path, strays: list[Path] | None = None) -> list[Path]:
    """Every video at any depth, in order. Other files that are not hidden go to `strays`."""
    found = []
    pending: list[tuple[Path, frozenset[Path]]] = [(folder, frozenset())]
    while pending:
        current, above = pending.pop()
        real = current.resolve()
        if real in above:
            continue
        for path in sorted(current.iterdir()):
            if is_ignored(path):
                continue
            # A broken link with a video's name is kept, so that it is reported as missing.
            if is_video(path) or (_has_video_suffix(path) and not path.is_dir()):
                found.append(path)
            elif path.is_dir():
                pending.append((path, above | {real}))
            elif strays is not None:
                strays.append(path)
    return sorted(found)


def _has_video_suffix(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _by_name(paths: Iterable[Path]) -> dict[str, list[Path]]:
    names = defaultdict(list)
    for path in paths:
        names[_fold(path.name)].append(path)
        if _has_video_suffix(path):
            names[_fold(path.stem)].append(path)
    return names


def _shared_tail(parts: Sequence[str], path: Path) -> int:
    """How many of the last parts agree, given that the names do."""
    count = 1
    for written, real in zip(reversed(parts[:-1]), reversed(path.parts[:-1]), strict=False):
        if _fold(written) != _fold(real):
            break
        count += 1
    return count


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _exists(path: Path) -> bool:
    # Unlike `Path.exists`, this also answers for a name that the system finds too long.
    return os.path.exists(path)  # noqa: PTH110
