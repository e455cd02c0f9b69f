"""What `check` returns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import InitVar, asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from vidspan.datasets.checks import DataCheck
from vidspan.labels.labelled import LabelledVideo, amount_of
from vidspan.labels.model import Study
from vidspan.labels.names import natural
from vidspan.labels.writers.table import label_rows
from vidspan.notebook import Row, Tabular, chosen_table
from vidspan.video.decode import read_stills
from vidspan.video.view import View

if TYPE_CHECKING:
    from pandas import DataFrame

    from vidspan.plots import Plot

_SHOWN_PROBLEMS, _DRAWN_CLASSES = 10, 60


@dataclass(frozen=True)
class VideoCheck(Tabular):
    frames: int
    width: int
    height: int
    """In pixels, as a player shows the picture."""
    seconds: float
    fps: float
    """The mean rate."""
    notes: list[str] = field(default_factory=list)
    """What was assumed or found odd in reading it."""
    video: InitVar[tuple[Path, View] | None] = None
    """For `plot`. It is no field, so that `asdict` stays plain data."""

    def __post_init__(self, video: tuple[Path, View] | None) -> None:
        vars(self)["video"] = video

    def plot(self) -> Plot:
        """The middle frame, between axes off which a crop can be read."""
        from vidspan.plots.still import still_figure

        path, view = vars(self)["video"]
        still = read_stills(path, replace(view, crop=None), [self.seconds / 2])[0]
        return still_figure(still, self.width, self.height, {view.crop: ""} if view.crop else {})

    def _rows(self) -> Sequence[Row]:
        names = "frames", "width", "height", "seconds", "fps"
        return [{name: getattr(self, name) for name in names}]

    def _sentences(self) -> Sequence[str]:
        return self.notes


@dataclass(frozen=True)
class LabelCheck(DataCheck, Tabular):
    read: InitVar[Sequence[LabelledVideo]] = ()
    study: InitVar[Study | None] = None
    """These two are for `to_pandas`. They are no fields, so that `asdict` stays plain data."""

    def __post_init__(self, read: Sequence[LabelledVideo], study: Study | None) -> None:
        vars(self).update(read=read, study=study)

    @property
    def amount(self) -> str:
        """`8 videos`, or `8 arenas of 4 videos`."""
        return amount_of([video for video in vars(self)["read"] if not video.fault])

    def to_pandas(self, table: str = "labels") -> DataFrame:
        """The `labels` as they were read, which `train` takes, the `classes` or the `problems`."""
        tables: dict[str, Callable[[], Iterable[Row]]] = {
            "labels": lambda: label_rows(vars(self)["study"], str),
            "classes": self._rows,
            "problems": lambda: map(asdict, self.problems),
        }
        return chosen_table(table, tables)

    def plot(self) -> Plot:
        """How much there is of each class."""
        from vidspan.plots import Plot, short_names

        names = sorted(self.classes, key=lambda name: self.class_seconds[name])[:_DRAWN_CLASSES]
        panels = self._amounts()
        figure = Plot(figsize=(9, 1.2 + 0.25 * len(names)), layout="constrained")
        every = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (title, counts) in zip(every, panels.items(), strict=True):
            axes.barh(range(len(names)), [counts[name] for name in names], height=0.6)
            axes.locator_params(axis="x", integer=True, nbins=5)
            axes.set_xlabel(title)
        every[0].set_yticks(range(len(names)), short_names(names), parse_math=False)
        if len(names) < len(self.classes):
            figure.suptitle(f"The {len(names)} rarest of {len(self.classes):,} classes")
        return figure

    def _rows(self) -> Sequence[Row]:
        amounts = self._amounts().items()
        return [
            {"class": name} | {key: counts[name] for key, counts in amounts}
            for name in sorted(self.classes, key=natural)
        ]

    def _amounts(self) -> dict[str, Mapping[str, float]]:
        bouts = {"bouts": self.class_bouts} if self.class_bouts else {}
        return {"videos": self.class_counts, **bouts, "seconds": self.class_seconds}

    def _sentences(self) -> Sequence[str]:
        splits = ", ".join(f"{name} {count}" for name, count in self.splits.items())
        lines = [f"{'Error' if each.blocking else 'Warning'}: {each}" for each in self.problems]
        lines += [f"Warning: {warning}" for warning in self.warnings]
        if (more := len(lines) - _SHOWN_PROBLEMS) > 0:
            lines[_SHOWN_PROBLEMS:] = [f"And {more:,} more, in `problems` and `warnings`."]
        return [f"{self.amount} ({splits}).", *(lines or ["No problems found."])]
