"""A picture of the leaks: one row for each held-out video, beside the video that it matches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image, ImageDraw

from vidspan import progress
from vidspan.datasets.leaks import Leak
from vidspan.files import PathLike
from vidspan.labels.labelled import Key, key_of, path_of
from vidspan.reports.ruled_picture import sheet_font
from vidspan.video.decode import VideoError, VideoInfo, read_stills
from vidspan.video.view import Crop, View

_ROWS = 40
_TILE = View(160, 120)
_SHARES = (0.1, 0.5, 0.9)
_GAP, _LINE = 6, 20
_SIDE = len(_SHARES) * (_TILE.width + _GAP) + 4 * _GAP
_PITCH = 2 * _LINE + _TILE.height + 3 * _GAP
_WIDTH, _TOP = 2 * _SIDE - 3 * _GAP, _LINE + 2 * _GAP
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
    shown = leaks[:_ROWS]
    sheet = Image.new("RGB", (_WIDTH, _TOP + len(shown) * _PITCH), "white")
    draw = ImageDraw.Draw(sheet)
    font = sheet_font()

    def write(x: int, y: int, text: str, colour: str = "black") -> None:
        text = progress.printable(text).replace("\n", "\\n")
        # The middle goes, since the ends hold the split and the file's name.
        while font.getlength(text) > _SIDE - 3 * _GAP:
            text = f"{text[:15]}…{text[17:]}"
        draw.text((x, y), text, colour, font)

    title = f"{len(shown)} of {len(leaks)} leaks across splits, the surest first"
    write(_GAP, _GAP, title if leaks else "No leaks across splits were found", "dimgrey")
    for number, leak in enumerate(progress.track(shown, "Drawing", len(shown))):
        top = _TOP + number * _PITCH
        write(_GAP, top, f"{_HEADINGS[leak.kind]}, similarity {leak.similarity:.2f}", "#b00020")
        sides = zip(
            leak.keys, (leak.arena, leak.other_arena), (leak.split, leak.other_split), strict=True
        )
        shorter = min(infos[path_of(key)].seconds for key in leak.keys)
        for left, (key, arena, split) in zip((_GAP, _GAP + _SIDE), sides, strict=True):
            video, crop = path_of(key), crops.get(key) if arena else None
            view = replace(_TILE, crop=crop, video_fps=infos[video].video_fps)
            write(left, top + _LINE, f"{split}: {key_of(Path(*video.parts[-2:]), arena)}")
            seconds = infos[video].seconds if leak.kind == "scene" else shorter
            try:
                stills = read_stills(video, view, [share * seconds for share in _SHARES])
            except VideoError as error:
                progress.say(str(error))
                write(left, top + 2 * _LINE, error.problem)
                continue
            for column, still in enumerate(stills):
                corner = left + column * (_TILE.width + _GAP), top + 2 * _LINE
                sheet.paste(Image.fromarray(still), corner)
    sheet.save(path)
