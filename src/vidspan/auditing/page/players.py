"""A case as a playable clip above its timeline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidspan.auditing.mistakes import Case
from vidspan.auditing.page import media
from vidspan.video.decode import read_stills

_ROWS = 8
_MOST_FPS = 30.0
_POINTS = 150


@dataclass(frozen=True)
class Row:
    name: str
    true: bool
    curve: str
    """SVG points, with time and score from 0 to 100."""
    labelled: list[tuple[float, float]]
    """The start and length of each segment, in hundredths of the clip."""


@dataclass(frozen=True)
class Player:
    name: str
    truth: tuple[str, ...]
    said: list[tuple[str, float]]
    video: str
    poster: str
    seconds: float
    start_seconds: float | None
    """Where in the file the clip starts, if it is only a part."""
    rows: list[Row]


def player(case: Case, classes: Sequence[str]) -> Player:
    excerpt, source = case.excerpt, case.excerpt.source
    truth = np.zeros((excerpt.count, len(classes)), bool)
    for segment, first, end in excerpt.segments:
        if segment.label in classes:
            truth[first:end, classes.index(segment.label)] = True
    truth = truth[case.order]
    true = truth.any(0)
    if excerpt.video.segments is None:
        true = np.isin(classes, excerpt.video.labels)
    scores = None
    if (timeline := case.answer.timeline) is not None:
        scores = timeline.at((np.arange(len(truth)) + 0.5) / excerpt.rate)
    wanted = true if excerpt.video.segments is None else truth
    part = _worst_part(len(truth), excerpt.rate, None if scores is None else abs(scores - wanted))

    order, seconds = case.order[part], len(case.order[part]) / excerpt.rate
    count = max(round(seconds * min(source.info.fps, _MOST_FPS)), 1)
    places = (np.arange(count) + 0.5) * len(order) / count
    times = excerpt.seconds[order[places.astype(int)]] + (places % 1 - 0.5) / excerpt.rate
    frames = read_stills(source.path, media.view_of(source.info, source.view.crop), times.tolist())

    truth, scores = truth[part], None if scores is None else scores[part]
    if excerpt.video.segments is not None:
        true = truth.any(0)
    # A timeline's rivals are those that peak anywhere; a video's are those that outscore it.
    strength = case.answer.scores if scores is None or not truth.any() else scores.max(0)
    own = sorted(np.flatnonzero(true).tolist(), key=lambda column: truth[:, column].argmax())[
        : _ROWS - 2
    ]
    rivals = [c for c in np.argsort(-strength, kind="stable").tolist() if not true[c]]
    columns = own + rivals[: 2 if truth.any() else 1]
    given = sorted(np.flatnonzero(case.said).tolist(), key=lambda c: -case.answer.scores[c])
    whole = seconds > source.info.seconds - 1.5 / excerpt.rate
    folder = source.path.parent.name
    return Player(
        name=f"{folder}/{source.path.name}" if folder in classes else source.path.name,
        truth=excerpt.video.labels,
        said=[(classes[column], float(case.answer.scores[column])) for column in given[:_ROWS]],
        video=media.video_address(frames, count / seconds),
        poster=media.picture_address(frames[len(frames) // 2]),
        seconds=seconds,
        start_seconds=None if whole else max(float(times[0]) - 0.5 / source.info.fps, 0),
        rows=[
            Row(
                classes[column],
                bool(true[column]),
                "" if scores is None else _curve(scores[:, column]),
                _bands(truth[:, column]),
            )
            for column in columns
        ],
    )


def _worst_part(count: int, rate: float, errors: np.ndarray | None) -> slice:
    length = min(max(int(media.LONGEST_SECONDS * rate), 1), count)
    start = (count - length) // 2
    if errors is not None:
        start = int(np.convolve(errors.sum(1), np.hanning(length + 2)[1:-1], "valid").argmax())
    return slice(start, start + length)


def _curve(scores: np.ndarray) -> str:
    parts = np.array_split(scores.clip(0, 1), min(len(scores), _POINTS))
    ends = np.cumsum([len(part) for part in parts])
    xs = [0, *(100 * (ends - np.diff(ends, prepend=0) / 2) / len(scores)), 100]
    ys = [100 - 100 * part.max() for part in (parts[0], *parts, parts[-1])]
    return " ".join(
        ["0,100", *(f"{x:.1f},{y:.0f}" for x, y in zip(xs, ys, strict=True)), "100,100"]
    )


def _bands(on: np.ndarray) -> list[tuple[float, float]]:
    edges = np.flatnonzero(np.diff(on, prepend=False, append=False)) * 100 / len(on)
    return [
        (round(start, 2), round(end - start, 2)) for start, end in edges.reshape(-1, 2).tolist()
    ]
