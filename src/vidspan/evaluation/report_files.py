"""The files that hold an evaluation."""

from __future__ import annotations

from dataclasses import astuple

from vidspan.evaluation.confusion import Confusion
from vidspan.evaluation.report import VIDEO_COLUMNS, Evaluation
from vidspan.files import write_csv, write_json
from vidspan.outputs import ResultFolder, begins_with, drawn_beside, has_keys

_IS_CONFUSION = begins_with("truth,predicted,videos\n", "truth,predicted,seconds\n")
REPORT_FILES = {
    "predictions.csv": begins_with(f"{','.join(VIDEO_COLUMNS)},"),
    "evaluation.json": has_keys("split", "metric", "score", "per_class", "unknown_labels"),
    "confusion.csv": _IS_CONFUSION,
    "confusion.png": drawn_beside("confusion.csv", _IS_CONFUSION),
}
_IS_GROUPS = begins_with("group,score,videos\n")
GROUP_FILES = {"groups.csv": _IS_GROUPS, "groups.png": drawn_beside("groups.csv", _IS_GROUPS)}


def write_report(folder: ResultFolder, result: Evaluation, confusion: Confusion) -> None:
    """The folder must be open for `REPORT_FILES` and, with `by`, for `GROUP_FILES`."""
    header = list(next(result.video_rows()))
    rows = ([*row.values()] for row in result.video_rows())
    folder.write("predictions.csv", lambda path: write_csv(path, header, rows))
    folder.write("evaluation.json", lambda path: write_json(path, result.as_dict()))
    folder.write("confusion.csv", confusion.write_table)
    folder.write("confusion.png", lambda path: confusion.draw(path, result.title))
    if result.by and (each := result.per_group):
        columns = ["group", "score", "videos"]
        folder.write("groups.csv", lambda path: write_csv(path, columns, map(astuple, each)))
        folder.write("groups.png", result.plot("groups").savefig)
