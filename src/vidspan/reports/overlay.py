"""One frame of a rendered video: the picture with its labels and tracks, above a timeline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from vidspan.labels.labelled import Stretch
from vidspan.labels.model import RATER, SUBJECT
from vidspan.labels.stretches import around, clip, reaches, subtract, union
from vidspan.plots import class_colours, short_names
from vidspan.reports.lettering import lettered
from vidspan.study.trials import Trial
from vidspan.tracking import Tracks
from vidspan.video.info import VideoInfo
from vidspan.video.view import Crop, View

_GROUND, _ROW, _UNSCORED, _INK = "#16181c", "#3a3f47", "#000000", "#f2f2f2"
_TRACK_COLOURS = ("#ffe14d", "#4de1ff", "#ff7ad9", "#8cff66", "#ff9447", "#b8a1ff")
_WINDOW_SECONDS, _TRAIL_SECONDS = 60, 2
_MAX_ROWS, _MAX_LEGEND_LINES = 12, 4

_Caption = tuple[float, float, list[Image.Image]]
"""Its x and y, and its words."""


class Overlay:
    """For the trials of one video, on its own clock."""

    def __init__(
        self,
        view: View,
        info: VideoInfo,
        video: Path,
        trials: Sequence[Trial],
        classes: Sequence[str],
        tracks: Tracks | None,
        point_seconds: float,
    ) -> None:
        self._view, self._seconds, self._title = (
            view,
            info.seconds,
            short_names([video.name], 48)[0],
        )
        self._trials, self._tracks = trials, tracks
        self._size = max(view.width // 55, view.height // 50, 13)
        self._line = self._size * 3 // 2 + 2
        area = view.crop or Crop(0, 0, info.width, info.height)
        self._scale = min(view.width / area.width, view.height / area.height)
        centre = np.array([area.x + area.width / 2, area.y + area.height / 2])
        self._origin = np.array([view.width, view.height]) / 2 - self._scale * centre
        self._colours = class_colours(classes)
        self._chips = {
            name: lettered(short, self._size, "black", self._colours[name])
            for name, short in zip(classes, short_names(classes), strict=True)
        }
        self._unscored = lettered("not scored", self._size, _INK, _UNSCORED)
        who = ((*trial.place, *map(trial.values.get, (SUBJECT, RATER))) for trial in trials)
        self._names = short_names(" ".join(dict.fromkeys(filter(None, each))) for each in who)
        self._bouts = [
            {
                name: union(t if t[1] > t[0] else around(t[0], point_seconds) for t in times)
                for name, times in trial.segments.items()
            }
            for trial in trials
        ]
        self._lanes = [*map(_lanes, self._bouts)]
        self._row = self._line * (2 if len(trials) < 3 else 1)
        self._blank = self._background()

    def draw(self, rgb: np.ndarray, seconds: float) -> np.ndarray:
        """`seconds` is the middle of the time for which the picture is shown."""
        picture, canvas = Image.fromarray(rgb), self._blank.copy()
        self._draw_labels(picture, seconds, self._draw_tracks(picture, seconds))
        canvas.paste(picture)
        self._draw_timeline(canvas, seconds)
        return np.asarray(canvas)

    def _text(self, text: str, ink: str = _INK) -> Image.Image:
        return lettered(text, self._size, ink, _GROUND)

    def _background(self) -> Image.Image:
        """What never changes: the title and the legend."""
        width, line = self._view.width, self._line
        top = self._view.height + line + self._row * min(len(self._trials), _MAX_ROWS) + 4
        chips, x, y = [], 4, top
        for chip in *self._chips.values(), self._unscored:
            if x + chip.width > width:
                x, y = 4, y + line
            if y >= top + _MAX_LEGEND_LINES * line:
                y -= line
                break
            chips.append((chip, (x, y)))
            x += chip.width + 4
        canvas = Image.new("RGB", (width, y + line + 2), _GROUND)
        for chip, place in *chips, (self._text(self._title), (0, self._view.height + 1)):
            canvas.paste(chip, place)
        return canvas

    def _draw_tracks(self, picture: Image.Image, seconds: float) -> dict[str, _Caption]:
        """Gives each one's caption. Where it was filled in, a track has no box."""
        if not (tracks := self._tracks):
            return {}
        pen, places, thickness = ImageDraw.Draw(picture), {}, max(self._size // 8, 2)
        first, after = tracks.seconds.searchsorted([seconds - _TRAIL_SECONDS, seconds], "right")
        frame = max(after - 1, 0)
        for number, track in enumerate(tracks.tracks):
            colour = _TRACK_COLOURS[number % len(_TRACK_COLOURS)]
            trail = self._origin + self._scale * track.boxes[min(first, frame) : frame + 1, :2]
            half = self._scale * track.boxes[frame, 2:] / 2
            low, high = trail[-1] - half, trail[-1] + half
            pen.line(trail.ravel().tolist(), colour, thickness // 2)
            if track.seen[frame]:
                pen.rectangle([*low, *high], outline=colour, width=thickness)
            name = self._text(short_names([track.name])[0] + "?" * (not track.seen[frame]), colour)
            # Every other name goes below, so that two subjects that meet can both be read.
            y = high[1] + 2 if number % 2 else low[1] - self._line
            if (high > 0).all() and (low < picture.size).all():
                places[track.name] = low[0], y, [name]
        return places

    def _draw_labels(
        self, picture: Image.Image, seconds: float, tracked: Mapping[str, _Caption]
    ) -> None:
        """Beside each trial's track, or else in the corner of its arena."""
        captions, lines = [*tracked.values()], Counter[Crop | None]()
        for trial, name, bouts in zip(self._trials, self._names, self._bouts, strict=True):
            chips = [self._chips[c] for c in bouts if reaches(bouts[c], seconds, seconds + 1e-9)]
            chips += [self._unscored] * (not reaches(trial.scored, seconds, seconds + 1e-9))
            if caption := tracked.get(trial.values.get("track", "")):
                # Two raters of one track must be told apart.
                caption[2].extend([self._text(name)] * (RATER in trial.values) + chips)
                continue
            corner = (trial.crop.x, trial.crop.y) if trial.crop else (0, 0)
            x, y = (self._origin + self._scale * np.array(corner)).clip(0) + 4
            chips[:0] = [self._text(name)] * bool(name)
            captions.append((x, y + self._line * lines[trial.crop], chips))
            lines[trial.crop] += 1
        for x, y, chips in captions:
            x = max(min(x, picture.width - sum(chip.width + 2 for chip in chips)), 0)
            for chip in chips:
                picture.paste(chip, (int(x), int(max(min(y, picture.height - self._line), 0))))
                x += chip.width + 2

    def _draw_timeline(self, canvas: Image.Image, seconds: float) -> None:
        """A minute around the present, or the whole of a shorter video."""
        pen, top = ImageDraw.Draw(canvas), self._view.height + self._line + 1
        names = [*map(self._text, self._names[:_MAX_ROWS])]
        left, right = min(max(name.width for name in names), canvas.width // 3), canvas.width - 6
        length = min(self._seconds, _WINDOW_SECONDS)
        start = min(max(seconds - length / 2, 0), self._seconds - length)
        window, pixels = [(start, start + length)], (right - left) / length

        def bars(stretches: Sequence[Stretch], y: float, height: float, colour: str) -> None:
            for since, until in clip(stretches, window):
                x0, x1 = (left + (time - start) * pixels for time in (since, until))
                pen.rectangle([x0, y, max(x1 - 1, x0), y + max(height - 1, 0)], colour)

        for row, name in enumerate(names):
            y, height, lanes = top + row * self._row, self._row - 3, self._lanes[row]
            canvas.paste(name.crop((0, 0, min(name.width, left), name.height)), (0, y))
            bars(window, y, height, _ROW)
            bars(subtract(window, clip(self._trials[row].scored, window)), y, height, _UNSCORED)
            height = height // (max(lanes.values(), default=0) + 1)
            for label, times in self._bouts[row].items():
                bars(times, y + lanes[label] * height, height, self._colours[label])
        x = left + (seconds - start) * pixels
        pen.line([x, top - 2, x, top + len(names) * self._row], "white", 2)
        clock = self._text(f"{_clock(seconds)} / {_clock(self._seconds)}")
        canvas.paste(clock, (canvas.width - clock.width, self._view.height + 1))


def _lanes(bouts: Mapping[str, Sequence[Stretch]]) -> dict[str, int]:
    """Classes share a lane of the timeline unless they overlap."""
    lanes: dict[str, int] = {}
    for name, times in sorted(bouts.items()):
        taken = {lane for other, lane in lanes.items() if clip(bouts[other], times)}
        lanes[name] = min({*range(len(taken) + 1)} - taken)
    return lanes


def _clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}".removeprefix("0:")
