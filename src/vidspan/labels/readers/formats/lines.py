"""One label a line, for each frame of the video that the file is named after, as in GTEA."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, pairwise

from vidspan.labels.readers.columns import role_of
from vidspan.labels.readers.entries import SCORED, Entry
from vidspan.labels.readers.formats.per_frame import class_of
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.locate import has_video_suffix
from vidspan.labels.readers.sheets import clean
from vidspan.labels.readers.text import PartError, is_comment, lines, origin

# Decoders differ by a frame or two on where a video ends.
_SLACK_FRAMES = 2


def find(file: LabelFile) -> Iterator[Entry] | None:
    """A label lasts for several frames, whereas the lines of any other format differ."""
    repeats = [one == other for one, other in pairwise(file.head)]
    is_plain = not file.columns.names and not any(
        has_video_suffix(word) for line in file.head[:2] for word in line.replace(",", " ").split()
    )
    return _read(file) if is_plain and 2 * sum(repeats) > len(repeats) else None


def _read(file: LabelFile) -> Iterator[Entry]:
    video = file.own_video()
    cells = clean(line.strip().strip(',;"') for line in lines(file.path, file.text))
    rows = [(row, cell) for row, cell in enumerate(cells, 1) if not is_comment(cell)]
    filled = [row for row in rows if row[1]]
    if role_of(filled[0][1]) == "label" and filled[0][1] != filled[1][1]:
        rows, filled = rows[rows.index(filled[0]) + 1 :], filled[1:]
    if info := file.info_of(video):
        fps = file.options.label_fps
        frames, slack = (info.seconds * fps, fps) if fps else (info.frames, _SLACK_FRAMES)
        # An empty line is a frame of background only if the video has a frame for it.
        rows = min(rows, filled, key=lambda kept: abs(len(kept) - frames))
        if abs(len(rows) - frames) > slack and not (fps and len(rows) < frames):
            raise PartError(
                f"{file.name}: it has {len(rows)} lines, but {video.name} has {frames:.0f} frames."
                " If a line is a frame at another rate, give that as --label-fps; these lines"
                f" fill the video at {len(rows) / info.seconds:.4g} a second."
            )
    entries = [Entry(video, file.name, SCORED, (0, len(rows)), timed=True)]
    for label, run in groupby(enumerate(rows), key=lambda each: class_of(each[1][1])):
        (first, (row, _)), *others = run
        if label:
            stretch = first, first + len(others) + 1
            entries.append(Entry(video, origin(file.path, row), label, stretch, timed=True))
    yield from file.frames.in_seconds(entries, every_frame=True)
