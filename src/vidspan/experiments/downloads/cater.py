"""CATER's snitch localisation (Girdhar and Ramanan, 2020)."""

from __future__ import annotations

from pathlib import Path

from vidspan.errors import InputError
from vidspan.experiments.downloads.download import Download, check_listed_once
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers.text import numbered_lines, read_text

GRID = 6


def read_cater(folder: Path) -> list[LabelledVideo]:
    """A label is the snitch's last cell, 0 to 35. The list `val` becomes the test split."""
    download, videos = Download(folder), []
    for name, split in ("train", "train"), ("val", "test"):
        path = download.file(
            f"localize/{name}.txt", "Unpack lists.zip of CATER's all_actions there."
        )
        for origin, line in numbered_lines(path, read_text(path)):
            *video, cell = line.rsplit(maxsplit=1)
            if not video or cell not in map(str, range(GRID * GRID)):
                raise InputError(
                    f"{origin}: {line!r} is not a video's name and a cell from 0 to 35. "
                    "Use the lists of the task `localize`."
                )
            # Each is rendered apart from the rest. Saying so spares every row's training a search
            # for copies among thousands of videos of one table.
            file = download.video(video[0])
            videos.append(LabelledVideo(file, (cell,), split, file.stem, origin=origin))
    return check_listed_once(videos)


def cell_distance(first: int, second: int) -> int:
    """CATER's L1: the steps along rows and columns between two cells."""
    return abs(first % GRID - second % GRID) + abs(first // GRID - second // GRID)
