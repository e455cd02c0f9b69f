"""Joining tracks to trials: distance and stillness by bin, bouts in zones, and occupancy."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vidspan import progress
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.inference.results.summary import time_budget
from vidspan.labels.labelled import Segment, Stretch
from vidspan.labels.model import SUBJECT
from vidspan.labels.notes import Notes
from vidspan.labels.stretches import clip, intersect, subtract, total_seconds
from vidspan.study.table import Budgets, Table
from vidspan.study.trials import Moved, Trial, segments_by_class
from vidspan.study.walking import Walk, walk_of
from vidspan.study.zones import Zone, zones_in
from vidspan.tracking import Tracks, find_tracks
from vidspan.video.decode import frame_edges
from vidspan.video.view import Crop
from vidspan.wording import listed, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from vidspan.study.group_tests import GroupTests

SCALE = "pixels_per_cm"
"""The column that gives one recording another scale."""
_MAP_CELLS, _MAX_MAPS, _MAPS_A_ROW = 48, 24, 4
_WELL_TRACKED = 0.95


class Occupancy(NamedTuple):
    name: str
    area: Crop
    seconds: np.ndarray
    """(rows, columns): the scored time in each cell of the area."""
    zones: Sequence[Zone]


@dataclass(frozen=True)
class Movement(Table):
    """A row for each group and bin."""

    _budgets: Budgets = field(repr=False)
    _tests: GroupTests | None = field(repr=False)
    _maps: Sequence[Occupancy] = field(repr=False)

    def plot(self, measure: str | None = None) -> Figure:
        """Each subject's `distance`, `mean_speed` and `still_seconds`, or one of them, by group."""
        from vidspan.study.group_plot import group_plot

        factors = self._tests.factors if self._tests else ()
        return group_plot(replace(self._budgets, classes=()), measure, self._tests, factors)

    def occupancy(self) -> Figure:
        """A map for each subject of where it spent its time, with the zones."""
        from matplotlib.colors import PowerNorm
        from matplotlib.patches import Polygon

        from vidspan.plots import Plot, short_names

        maps = self._maps[:_MAX_MAPS]
        across, down = min(len(maps), _MAPS_A_ROW), math.ceil(len(maps) / _MAPS_A_ROW)
        tall = min(maps[0].area.height / maps[0].area.width, 2)
        size = 3.2 * across + 1.2, (3 * tall + 0.5) * down + 0.4
        figure = Plot(figsize=size, dpi=110, layout="constrained")
        # On a linear scale, one resting place would hide the paths.
        norm = PowerNorm(0.4, 0, max(each.seconds.max() for each in maps) or 1)
        for number, title in enumerate(short_names(each.name for each in maps)):
            _, area, seconds, zones = maps[number]
            axes = figure.add_subplot(down, across, number + 1)
            extent = area.x, area.x + area.width, area.y + area.height, area.y
            image = axes.imshow(seconds, "magma", norm, extent=extent)
            for zone in zones:
                axes.add_patch(Polygon(zone.points, fill=False, edgecolor="c", linewidth=0.9))
                name, (x, y) = short_names([zone.name])[0], np.mean(zone.points, axis=0)
                axes.text(
                    x, y, name, color="c", ha="center", size=8, parse_math=False, clip_on=True
                )
            axes.set(xlim=extent[:2], ylim=extent[2:])
            axes.tick_params(labelsize=7)
            axes.set_title(title, fontsize=9, parse_math=False)
        figure.colorbar(image, ax=figure.axes, label="Time (s)", shrink=1 / down)
        cut = f" The first {len(maps)} of {len(self._maps):,}." * (len(maps) < len(self._maps))
        figure.supxlabel(f"The axes are in pixels.{cut}", fontsize=9, color="0.35")
        return figure


@dataclass
class Follower:
    """Gives trials their movement and their bouts in zones, with one video's tracks in memory."""

    folder: PathLike
    zones: Sequence[Zone]
    pixels_per_cm: float | None
    bin_seconds: float | None
    merge_gap: float
    video_fps: float | None
    notes: Notes
    maps: list[Occupancy] = field(default_factory=list)

    def follow(
        self, trials: Sequence[Trial], classes: Sequence[str], faults: list[object]
    ) -> list[Trial]:
        """A picture with several subjects gains a trial for each track. Adds to `faults`."""
        together = defaultdict(list)
        for trial in trials:
            together[trial.path].append(trial)
        if len(together) > 1 and Path(self.folder).suffix.lower() in (".csv", ".h5"):
            raise InputError(f"--tracks {self.folder} is of one video. Give the folder of all.")
        most = max(len(trial.videos) for trial in trials)
        find = lru_cache(most)(partial(find_tracks, self.folder, video_fps=self.video_fps))
        followed, unused = [], dict[tuple[Path, str], None]()
        taken = set[tuple[Path, str]]()
        for trial in progress.track(trials, "Measuring movement", len(trials)):
            blind = {zone.name: trial.scored for zone in self.zones}
            unmoved = replace(trial, unknown={**trial.unknown, **blind})
            try:
                videos = [(path, start, find(path)) for path, start, _ in trial.videos]
                names = _track_names(trial, videos[0][2], together[trial.path])
                parts = [trial]
                if names[1:]:
                    # Its labels are of the whole picture, and so of neither subject.
                    bare = replace(trial, segments={}, unknown=dict.fromkeys(classes, trial.scored))
                    parts = [replace(bare, values=trial.values | {"track": n}) for n in names]
                moved = [self._moved(*each, videos) for each in zip(parts, names, strict=True)]
            except InputError as error:
                faults.append(f"No movement for {trial.name} ({trial.origin}): {error}")
                followed.append(unmoved)
                continue
            followed += [unmoved] * bool(names[1:] and classes) + moved
            taken |= {(trial.path, name) for name in names}
            unused |= dict.fromkeys((trial.path, name) for name in videos[0][2].names)
        for path, name in (each for each in unused if each not in taken):
            self.notes.add("Left out, a track that no row names", f"{path.name} {name}")
        drawn = {id(zone) for each in self.maps for zone in each.zones}
        visited = {label for trial in followed for label in trial.segments}
        for zone in self.zones:
            place = " ".join(filter(None, [zone.name, zone.video, zone.arena]))
            if id(zone) not in drawn and (zone.video or zone.arena):
                self.notes.add("A zone fits no recording that has a track", place)
            elif zone.name not in visited:
                self.notes.add("Nobody entered a zone (are its points in pixels?)", place)
        return followed

    def _moved(
        self, trial: Trial, name: str, videos: Sequence[tuple[Path, float, Tracks]]
    ) -> Trial:
        from matplotlib.path import Path as Outline

        scale, whole = self._scale(trial), Crop(0, 0, videos[0][2].width, videos[0][2].height)
        area = trial.crop or whole
        cell = max(area.width, area.height) / _MAP_CELLS
        grid = [
            np.linspace(low, low + size, math.ceil(size / cell) + 1)
            for low, size in ((area.y, area.height), (area.x, area.width))
        ]
        walks, visits, seconds, drawn = list[Walk](), [], [], []
        known: defaultdict[str, list[Stretch]] = defaultdict(list)
        for path, start, tracks in videos:
            track, edges = tracks.named(name), frame_edges(path, self.video_fps) + start
            walks.append(walk := walk_of(edges, track.centres, track.seen, track.length))
            for zone in zones_in(self.zones, path, trial.values.get("arena")):
                inside = walk.tracked & Outline(zone.points).contains_points(walk.places)
                visits += [Segment(*times, zone.name) for times in walk.times(inside)]
                known[zone.name] += walk.times(walk.tracked)
                drawn.append(zone)
            counted = walk.tracked & (
                np.ravel(trial.scored).searchsorted(edges[:-1], "right") % 2 == 1
            )
            weights = np.diff(edges)[counted]
            seconds.append(np.histogramdd(walk.places[counted, ::-1], grid, weights=weights)[0])
        self.maps.append(Occupancy(trial.name, area, np.sum(seconds, axis=0, dtype="f4"), drawn))

        tracked = intersect((s for w in walks for s in w.times(w.tracked)), trial.scored)
        still = intersect((s for w in walks for s in w.times(w.still)), tracked)
        times = np.concatenate([walk.edges[:-1] for walk in walks])
        covered = np.cumsum(np.concatenate([[0], *(walk.steps for walk in walks)])) / scale
        moved = []
        for row in time_budget({}, [""], trial.scored, self.bin_seconds):
            this = [(row.bin_start, row.bin_end)]
            ends = covered[times.searchsorted(np.ravel(clip(trial.scored, this)))]
            distance = float(np.sum(ends[1::2] - ends[::2]))
            rest, found = (total_seconds(clip(each, this)) for each in (still, tracked))
            moved.append(Moved(*this[0], distance, rest, found, row.scored_seconds))
        if (share := total_seconds(tracked) / total_seconds(trial.scored)) < _WELL_TRACKED:
            text = "Lost for part of the time, which adds nothing to distance, stillness or zones"
            self.notes.add(text, f"{trial.name}, for {percent(1 - share)}")
        lost = {zone.name: subtract(trial.scored, known[zone.name]) for zone in self.zones}
        trial = replace(trial, moved=moved, unknown={**trial.unknown, **lost})
        visited = segments_by_class(visits, trial, self.merge_gap)
        return replace(trial, segments={**trial.segments, **visited})

    def _scale(self, trial: Trial) -> float:
        if SCALE not in trial.values:
            return self.pixels_per_cm or 1.0
        try:
            return check_scale(float(trial.values[SCALE].replace(",", ".")))
        except ValueError:
            raise InputError(f"its {SCALE} must be a number above 0.") from None


def check_scale(pixels_per_cm: float) -> float:
    if not 0 < pixels_per_cm < math.inf:
        raise InputError(f"--pixels-per-cm must be a number above 0; got {pixels_per_cm}.")
    return pixels_per_cm


def unit_of(trials: Sequence[Trial], pixels_per_cm: float | None) -> str:
    lacking = [trial for trial in trials if SCALE not in trial.values and not pixels_per_cm]
    if 0 < len(lacking) < len(trials):
        raise InputError(
            f"{lacking[0].name} has no {SCALE}, as others have. Fill it in, or add --pixels-per-cm."
        )
    return "px" if lacking else "cm"


def _track_names(trial: Trial, tracks: Tracks, others: Sequence[Trial]) -> list[str]:
    """The trial's own, or else all in its picture. `others` are the trials of its video."""
    if "track" in trial.values:
        return [trial.values["track"]]
    names = tracks.within(trial.crop).names
    # The page lets a user name a track after its subject, and `track` names it after its arena.
    for column in SUBJECT, "arena":
        if trial.values.get(column) in names:
            return [trial.values[column]]
    if not names:
        raise InputError("it has no track.")
    sharing = {
        (other.place, other.values.get(SUBJECT))
        for other in others
        if other.crop == trial.crop and intersect(other.scored, trial.scored)
    }
    if len(sharing) > 1 or (names[1:] and SUBJECT in trial.values):
        raise InputError(f"which of the tracks ({listed(names)}) is it? Add a column `track`.")
    return names
