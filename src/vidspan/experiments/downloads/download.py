"""Finding a data set's files at any depth, since its archives can be unpacked in many ways."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path

from vidspan.errors import InputError
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers.locate import has_video_suffix


class Download:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._files: dict[str, list[Path]] = defaultdict(list)
        self._videos: dict[str, list[Path]] = defaultdict(list)
        seen = set()
        for parent, children, names in os.walk(self.folder, followlinks=True):
            real = os.path.realpath(parent)
            if real in seen:
                children.clear()
                continue
            seen.add(real)
            children[:] = sorted(name for name in children if not name.startswith((".", "__MAC")))
            for name in names:
                if has_video_suffix(name):
                    self._videos[Path(name).stem].append(Path(parent, name))
                elif name.endswith((".txt", ".json")):
                    self._files[name].append(Path(parent, name))

    def optional_file(self, tail: str) -> Path | None:
        """The one label file whose path ends in `tail`, such as `localize/train.txt`."""
        return self._one([path for path in self._files[Path(tail).name] if path.match(tail)], tail)

    def file(self, tail: str, advice: str) -> Path:
        if found := self.optional_file(tail):
            return found
        raise InputError(f"There is no {tail} in or below {self.folder}. {advice}")

    def video(self, name: str) -> Path:
        """Whatever its folder and extension. A missing video gets a path too, for the checks."""
        name = name.replace("\\", "/").rpartition("/")[2]
        found = self._videos[Path(name).stem if has_video_suffix(name) else name]
        exact = [path for path in found if path.name == name]
        return self._one(exact or found, name) or self.folder / name

    def _one(self, paths: list[Path], name: str) -> Path | None:
        if len(paths) > 1:
            raise InputError(
                f"{name} could be {paths[0]} or {paths[1]}. Give --data a folder with only one."
            )
        return paths[0] if paths else None


def check_listed_once(videos: list[LabelledVideo]) -> list[LabelledVideo]:
    first: dict[Path, LabelledVideo] = {}
    for video in videos:
        if (other := first.setdefault(video.path, video)) is not video:
            raise InputError(f"{video.origin}: {video.path.name} is also in {other.origin}.")
    return videos
