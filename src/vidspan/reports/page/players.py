"""A case as a playable clip above its timeline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidspan.reports.page import media
from vidspan.reports.page.mistakes import Case, Fault
from vidspan.video.decode import read_stills

_ROWS, _FAULTS, _COLUMNS = 8, 3, 4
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
    """Empty where the model gave no timeline."""
    faults: list[str]
    """With segment labels, what went wrong. The last may say how much else did."""


def player(case: Case) -> Player:
    excerpt, source, classes = case.excerpt, case.excerpt.source, case.classes
    truth, scores, timed = case.truth, case.scores, excerpt.video.segments is not None
    part = _worst_part(len(truth), excerpt.rate, None if scores is None else abs(scores - truth))

    order, seconds = case.order[part], len(case.order[part]) / excerpt.rate
    count = max(round(seconds * min(source.info.fps, _MOST_FPS)), 1)
    places = (np.arange(count) + 0.5) * len(order) / count
    times = excerpt.seconds[order[places.astype(int)]] + (places % 1 - 0.5) / excerpt.rate
    frames = read_stills(source.path, media.view_of(source.info, source.view), times.tolist())

    truth, scores = truth[part], None if scores is None else scores[part]
    true, faults = truth.max(0), case.faults(part)
    # A timeline's rivals are those that peak anywhere; a video's are those that outscore it.
    strength = scores.max(0) if timed and scores is not None else case.answer.scores
    rivals = [c for c in np.argsort(-strength, kind="stable").tolist() if not true[c]]
    named = [c for fault in faults[:_FAULTS] for c in (fault.true, fault.said) if c is not None]
    wanted = [*named, *np.flatnonzero(true).tolist()[: _ROWS - 2], *rivals[: 1 + timed]]
    columns = list(dict.fromkeys(wanted))[:_ROWS]
    columns.sort(key=lambda column: (not true[column], truth[:, column].argmax()))
    given = sorted(np.flatnonzero(case.said).tolist(), key=lambda c: -case.answer.scores[c])
    whole = seconds > source.info.seconds - 1.5 / excerpt.rate
    folder, name = source.path.parent.name, excerpt.video.name
    facts = (f", {column} {value}" for column, value in excerpt.video.columns[:_COLUMNS])
    return Player(
        name=(f"{folder}/{name}" if folder in classes else name) + "".join(facts),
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
                _curve(scores[:, column]),
                _bands(truth[:, column]) if timed else [],
            )
            for column in columns
            if scores is not None
        ],
        faults=[
            _sentence(fault, classes, excerpt.rate)
            for fault in sorted(faults[:_FAULTS], key=lambda f: f.first)
        ]
        + [f"And {len(faults) - _FAULTS} more."] * (len(faults) > _FAULTS),
    )


def _sentence(fault: Fault, classes: Sequence[str], rate: float) -> str:
    true, said = (None if c is None else f"“{classes[c]}”" for c in (fault.true, fault.said))
    what = f"{true} is taken for {said}"
    if not said:
        what = f"{true} is missed"
    elif not true:
        what = f"{said} is found where it is not labelled"
    digits = 1 if rate <= 10 else 2
    return f"{fault.first / rate:.{digits}f} to {fault.end / rate:.{digits}f} s: {what}."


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
    edges = np.flatnonzero(np.diff(on, prepend=False, append=False)).reshape(-1, 2) * 100 / len(on)
    return [(round(start, 2), round(end - start, 2)) for start, end in edges.tolist()]
