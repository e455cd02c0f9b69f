"""Writing labels as the plain table that the readers take."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from vidspan.files import write_csv
from vidspan.labels.labelled import Columns, LabelledVideo, Segment, has_segments
from vidspan.labels.readers.entries import SCORED, UNSCORED
from vidspan.labels.readers.locate import absolute
from vidspan.labels.stretches import WHOLE, subtract

_OPTIONAL = ("split", "group", "crop", "arena")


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
    rows = label_rows(videos, seconds, cache(lambda video: video_name(video, table)))
    first = next(rows, {"video": None, "label": None})
    write_csv(path, list(first), ([*row.values()] for row in chain([first], rows)))


def label_rows(
    videos: Sequence[LabelledVideo], seconds: Mapping[Path, float], name: Callable[[Path], str]
) -> Iterator[dict[str, object]]:
    """All with the same columns: the labels', then the arena and the user's own."""
    extra = [name for name in _OPTIONAL if any(getattr(v, name) is not None for v in videos)]
    header = ["video", *(["start", "end"] if has_segments(videos) else []), "label", *extra]
    further: dict[str, str] = {}
    for video in videos:
        for column in *dict(video.columns), *(video.varying_columns if video.segments else ()):
            is_taken = column.casefold() in (*header, "split", "group", "crop", "start", "end")
            further.setdefault(column.casefold(), f"own_{column}" if is_taken else column)
    for video in videos:
        facts = {column: str(getattr(video, column) or "") for column in extra}
        for cells, own in _labels(video, seconds.get(video.path)) or [({}, ())]:
            row = dict.fromkeys([*header, *further.values()]) | {"video": name(video.path)}
            values = {further[column.casefold()]: value for column, value in video.columns + own}
            yield row | cells | facts | values


def _labels(video: LabelledVideo, seconds: float | None) -> list[tuple[dict[str, object], Columns]]:
    if video.segments is None:
        return [({"label": label}, ()) for label in video.labels]
    marks: list[Segment] = []
    if video.scored and video.scored[-1][1] == WHOLE[0][1]:
        marks = [Segment(*stretch, UNSCORED) for stretch in subtract(WHOLE, video.scored)]
    elif video.scored and (seconds is None or subtract([(0.0, seconds - 1e-6)], video.scored)):
        marks = [Segment(*stretch, SCORED) for stretch in video.scored]
    rows = [(_cells(segment), segment.columns) for segment in (*video.segments, *marks)]
    return [*rows, ({"label": UNSCORED}, ())] if video.scored == () else rows


def _cells(segment: Segment) -> dict[str, object]:
    start, end = round(segment.start_seconds, 6), round(segment.end_seconds, 6)
    return {"start": start, "end": end, "label": segment.label}
