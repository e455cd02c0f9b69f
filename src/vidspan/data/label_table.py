"""Writing labels as the plain table that the readers take."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from vidspan.data.labelled import LabelledVideo, has_segments
from vidspan.data.readers.entries import SCORED, UNSCORED
from vidspan.data.readers.locate import absolute
from vidspan.data.stretches import WHOLE, subtract
from vidspan.files import write_csv

_OPTIONAL = ("split", "group", "crop")


def video_name(video: Path, table: Path) -> str:
    """Relative to the table for a video in or below its folder, and otherwise absolute."""
    video, folder = absolute(video), absolute(table).parent
    if video == folder or not video.is_relative_to(folder):
        return video.as_posix()
    name = video.relative_to(folder).as_posix()
    # Readers of tables drop the spaces that a cell begins with.
    return f"./{name}" if name[0].isspace() else name


def write_label_table(
    path: Path, table: Path, videos: Sequence[LabelledVideo], seconds: Mapping[Path, float]
) -> None:
    """Write to `path` a table that will lie at `table`. `seconds` has the videos' lengths."""
    extra = [name for name in _OPTIONAL if any(getattr(v, name) is not None for v in videos)]
    columns = ["start", "end", "label"] if has_segments(videos) else ["label"]

    def rows() -> Iterator[list[object]]:
        for video in videos:
            name = video_name(video.path, table)
            facts = [str(getattr(video, column) or "") for column in extra]
            for cells in _labels(video, seconds.get(video.path)) or [[None] * len(columns)]:
                yield [name, *cells, *facts]

    write_csv(path, ["video", *columns, *extra], rows())


def _labels(video: LabelledVideo, seconds: float | None) -> list[Sequence[object]]:
    if video.segments is None:
        return [[label] for label in video.labels]
    rows = [(each.start_seconds, each.end_seconds, each.label) for each in video.segments]
    if video.scored == ():
        return [*_rounded(rows), [None, None, UNSCORED]]
    if video.scored and video.scored[-1][1] == WHOLE[0][1]:
        rows += [(*stretch, UNSCORED) for stretch in subtract(WHOLE, video.scored)]
    elif video.scored and (seconds is None or subtract([(0.0, seconds - 1e-6)], video.scored)):
        rows += [(*stretch, SCORED) for stretch in video.scored]
    return _rounded(rows)


def _rounded(rows: Sequence[tuple[float, float, str]]) -> list[Sequence[object]]:
    return [(round(start, 6), round(end, 6), label) for start, end, label in rows]
