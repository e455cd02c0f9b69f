"""A picture of the leaks: one row for each held-out video, beside the video that it matches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image

from vidspan import progress
from vidspan.datasets.leaks import Leak
from vidspan.files import PathLike
from vidspan.labels.labelled import Key, path_of
from vidspan.plots import short_names
from vidspan.reports.sheet import across, down, text
from vidspan.video.decode import VideoError, VideoInfo, read_stills
from vidspan.video.view import Crop, View

_ROWS = 40
_TILE = View(160, 120)
_SHARES = (0.1, 0.5, 0.9)
_HEADINGS = {
    "identical": "Identical files",
    "copy": "Near-identical copy",
    "scene": "Perhaps one recording",
}


def draw_leak_sheet(
    path: PathLike,
    leaks: Sequence[Leak],
    infos: Mapping[Path, VideoInfo],
    crops: Mapping[Key, Crop | None],
) -> None:
    """With no leaks the picture says so, as an earlier one left in its place would mislead."""

    def side(leak: Leak, key: Key, split: str) -> Image.Image:
        video, crop = path_of(key), None if isinstance(key, Path) else crops.get(key)
        view = replace(_TILE, crop=crop, video_fps=infos[video].video_fps)
        shorter = min(infos[path_of(each)].seconds for each in leak.keys)
        seconds = infos[video].seconds if leak.kind == "scene" else shorter
        try:
            stills = read_stills(video, view, [share * seconds for share in _SHARES])
            pictures = across(map(Image.fromarray, stills))
        except VideoError as error:
            progress.say(str(error))
            pictures = text(error.problem)
        name = f"{video.parent.name}/{video.name}{str(key).removeprefix(str(video))}"
        return down([text(f"{split}: {short_names([name], 50)[0]}"), pictures], 0)

    def row(leak: Leak) -> Image.Image:
        heading = text(f"{_HEADINGS[leak.kind]}, similarity {leak.similarity:.2f}", "#b00020")
        sides = map(side, [leak] * 2, leak.keys, (leak.split, leak.other_split))
        return down([heading, across(sides, 30)], 0)

    shown = leaks[:_ROWS]
    title = f"{len(shown)} of {len(leaks)} leaks across splits, the surest first"
    heading = text(title if leaks else "No leaks across splits were found", "dimgrey")
    down([heading, *map(row, progress.track(shown, "Drawing", len(shown)))], 3, 6).save(path)
