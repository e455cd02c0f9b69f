"""The files that hold an evaluation."""

from __future__ import annotations

from dataclasses import astuple

from vidspan.evaluation.report import Evaluation
from vidspan.files import write_csv, write_json
from vidspan.outputs import ResultFolder

REPORT_FILES = ("predictions.csv", "evaluation.json", "confusion.csv", "confusion.png", "steps.png")
GROUP_FILES = ("groups.csv", "groups.png")


def write_report(folder: ResultFolder, result: Evaluation) -> None:
    """The folder must be open for `REPORT_FILES` and, with `by`, for `GROUP_FILES`."""
    header = list(next(result.video_rows()))
    rows = ([*row.values()] for row in result.video_rows())
    folder.write("predictions.csv", lambda path: write_csv(path, header, rows))
    folder.write("evaluation.json", lambda path: write_json(path, result.as_dict()))
    folder.write("confusion.csv", result.matrix().write_table)
    folder.write("confusion.png", result.plot("confusion").savefig)
    if result.steps:
        folder.write("steps.png", result.plot("steps").savefig)
    if result.by and (each := result.per_group):
        columns = ["group", "score", "videos"]
        folder.write("groups.csv", lambda path: write_csv(path, columns, map(astuple, each)))
        folder.write("groups.png", result.plot("groups").savefig)
