"""From a video's name as a label file spells it to the file on this machine."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from vidspan import progress
from vidspan.errors import InputError
from vidspan.labels.readers import limits
from vidspan.labels.readers.text import PartError, unescape_bytes
from vidspan.video.names import VIDEO_SUFFIXES, is_ignored, is_video

# From the root, a drive or a URL's scheme.
_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:/")
_FILE_URL = re.compile(r"file:(?://(?=/))?(?:/(?=[A-Z]:))?(.*)", re.IGNORECASE)
_WEB_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def absolute(path: Path) -> Path:
    """Without `..`, and otherwise with its links left as the user knows them."""
    if ".." not in path.parts:
        return path.absolute()
    after = len(path.parts) - path.parts[::-1].index("..")
    return Path(os.path.realpath(Path(*path.parts[:after]))).joinpath(*path.parts[after:])


def url_path(url: str) -> str:
    """The path in an annotation tool's URL, or a plain path as it is."""
    if found := _FILE_URL.fullmatch(url):
        return unquote(found[1])
    return unquote(url.partition("?")[0]) if _WEB_URL.match(url) else url


def has_video_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in VIDEO_SUFFIXES


class _Place(NamedTuple):
    path: Path
    exists: bool
    name: str
    written: str
    """The name with plain slashes."""
    shortened: bool
    """Whether it was found without some of the name's folders."""


class Locator:
    """Finds videos from `base`. A name may lack its extension, or differ in case.

    With `search`, a video that is not at its path is looked for in every folder below `base`.
    With `given`, the user has said that the videos are there, which outranks an absolute path.
    The result is always a local path, whether or not a file is there.
    """

    def __init__(self, base: Path, *, search: bool = False, given: bool = False) -> None:
        self._base = base
        self._search = search or given
        self._given = given
        self._found: dict[tuple[str, ...], Path] = {}
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._claims: dict[Path, _Place] = {}
        self._told = False

    def find(self, origin: str, *names: str, moved: bool = False) -> Path:
        """The first of a video's possible names that is here, or else the first.

        `moved` says that the names' folders may be those of another machine.
        """
        if names not in self._found:
            places = []
            for name in map(unescape_bytes, names):
                places.append(self._locate(name, origin, moved))
                if places[-1].exists:
                    break
            place = places[-1] if places[-1].exists else places[0]
            self._claim(place, origin)
            self._found[names] = place.path
        return self._found[names]

    def _locate(self, name: str, origin: str, moved: bool) -> _Place:
        _check_name(name, origin)
        written = name.replace("\\", "/")
        foreign = bool(_ABSOLUTE.match(written))
        if written.startswith("//") and not self._is_on_base_share(written):
            # On Windows, merely asking whether //host/share exists signs in to that host.
            written = written.lstrip("/")
        elif written != name and _exists(self._base / name):
            written = name
        parts = [part for part in written.split("/") if part not in ("", ".")]
        stated = absolute(self._base / written)
        matches = [stated] if _exists(stated) else self._respelt(stated)
        if self._given and foreign and not stated.is_relative_to(self._base):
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
        return _Place(path, bool(matches), name, "/".join(parts), shortened)

    def _is_on_base_share(self, written: str) -> bool:
        share = self._base.drive.replace("\\", "/")
        return share.startswith("//") and _fold(written).startswith(_fold(share) + "/")

    def _claim(self, place: _Place, origin: str) -> None:
        """Refuse `day1/a.mp4` and `day2/a.mp4` both becoming the one `a.mp4` that is here."""
        other = self._claims.setdefault(place.path, place)
        if place.shortened or other.shortened:
            short, long = sorted((f"/{_bare(place.written)}", f"/{_bare(other.written)}"), key=len)
            if not long.endswith(short):
                raise InputError(
                    f"{origin}: {place.written!r} and {other.written!r} would both be {place.path}."
                    " Keep the folders that tell them apart, or spell the two alike if they are"
                    " one video."
                )
        if place.shortened and not self._told:
            self._told = True
            progress.say(
                f"{origin}: taking {place.name} to be {place.path}, and likewise for other videos."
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
            if is_video(path) or (has_video_suffix(path.name) and not path.is_dir()):
                found.append(path)
            elif path.is_dir():
                pending.append((path, above | {real}))
            elif strays is not None:
                strays.append(path)
    return sorted(found)


def _by_name(paths: Iterable[Path]) -> dict[str, list[Path]]:
    names = defaultdict(list)
    for path in paths:
        names[_fold(path.name)].append(path)
        if has_video_suffix(path.name):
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


def _check_name(name: str, origin: str) -> None:
    limits.check_limit(origin, len(name), limits.MAX_PATH_CHARACTERS, "letters in a video's path")
    depth = name.count("/") + name.count("\\")
    limits.check_limit(origin, depth, limits.MAX_FOLDERS_IN_PATH, "folders in a video's path")
    if "\0" in name or not name.strip("./\\ "):
        raise PartError(f"{origin}: {name!r} is not the name of a video.")


def _bare(name: str) -> str:
    return _fold(name.rpartition(".")[0] if has_video_suffix(name) else name)


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _exists(path: Path) -> bool:
    # Unlike `Path.exists`, this also answers for a name that the system finds too long.
    return os.path.exists(path)  # noqa: PTH110
