"""What an experiment leaves behind: tables, figures, and its settings, seeds and hardware."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from vidspan.experiments.hardware import describe_hardware
from vidspan.experiments.runs import Request, Runs
from vidspan.files import write_csv, write_json, write_text
from vidspan.outputs import ResultFolder

Row = dict[str, Any]


@dataclass(frozen=True)
class Table:
    name: str
    """Of its CSV file, and of its key in JSON unless it is an experiment's first table."""
    title: str
    rows: Sequence[Row]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    def cells(self) -> list[list[Any]]:
        """None where a row lacks a column."""
        columns = self.columns
        return [[row.get(column) for column in columns] for row in self.rows]

    def markdown(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.cells()]
        return "".join(f"| {' | '.join(map(_cell, line))} |\n" for line in lines)


@dataclass(frozen=True)
class Reproduction:
    name: str
    out: Path
    tables: tuple[Table, ...]
    notes: tuple[str, ...]
    figures: tuple[Path, ...]

    @property
    def rows(self) -> list[Row]:
        """Of the first table."""
        return list(self.tables[0].rows)

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "out": str(self.out),
            "rows": self.rows,
            **{table.name: list(table.rows) for table in self.tables[1:]},
            "notes": list(self.notes),
            "figures": [str(path) for path in self.figures],
        }


def over_seeds(scores: Sequence[Mapping[str, float | None]]) -> Row:
    """The mean of each score. Several seeds add its standard deviation, as `NAME_sd`."""
    row: Row = {}
    for name in scores[0]:
        values = [value for run in scores if (value := run[name]) is not None]
        row[name] = statistics.fmean(values) if values else None
        if len(scores) > 1:
            row[f"{name}_sd"] = statistics.stdev(values) if len(values) > 1 else None
    return row


def report_files(request: Request, names: Iterable[str]) -> ResultFolder:
    """`results.md`, `settings.json`, and the tables and figures with these file names."""
    files = "results.md", "settings.json", *names
    return ResultFolder(request.out, request.overwrite, files, kind=f"reproduce {request.name}")


def write_report(
    runs: Runs,
    tables: Sequence[Table],
    *,
    notes: Sequence[str] = (),
    figures: Mapping[str, Figure] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Reproduction:
    """Write `results.md`, `settings.json`, a CSV file for each table and a PNG for each figure."""
    request, out = runs.request, runs.request.out
    pictures = {f"{name}.png": figure for name, figure in (figures or {}).items()}
    files = report_files(request, [*(f"{table.name}.csv" for table in tables), *pictures])
    parts = [f"# {request.name}\n", *(f"{note}\n" for note in notes)]
    for table in tables:
        files.write(
            f"{table.name}.csv", partial(write_csv, header=table.columns, rows=table.cells())
        )
        parts += [f"## {table.title}\n", table.markdown()]
    for name, figure in pictures.items():
        files.write(name, partial(figure.savefig, dpi=110))
        parts.append(f"![{Path(name).stem}]({name})\n")
    files.write("results.md", partial(write_text, text="\n".join(parts)))
    record = {
        "experiment": request.name,
        "scale": request.scale,
        "seeds": list(request.seeds),
        "settings": dict(settings or {}),
        "hardware": describe_hardware(request.device),
        "runs": runs.records,
    }
    files.write("settings.json", partial(write_json, document=record))
    drawn = tuple(out / name for name in pictures)
    return Reproduction(request.name, out, tuple(tables), tuple(notes), drawn)


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = f"{value:.3f}" if isinstance(value, float) else str(value)
    return " ".join(text.replace("|", "\\|").replace("<", "&lt;").split())
