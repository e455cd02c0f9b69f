"""Users' text stays text in every table that vidspan writes, and reads back unchanged."""

import csv
import re
import shutil
from pathlib import Path

import torch

import vidspan
from vidspan.engines.loading import write_model
from vidspan.files import unescape_cell
from vidspan.labels.readers import read_labels
from vidspan.store.spec import ModelSpec
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

VIDEOS, ARENAS, CLASSES = ("-a.mp4", "=b.mp4"), ("@left", "+right"), ("+SUM(A1)", "=1+1")
COLUMN, VALUES = "=dose", ("-/-", 'a;=HYPERLINK("x","y")')
NUMBER = re.compile(r"-[\d.]+(e[-+]?\d+)?")
# Each table, and the user's text that it must hold.
OWN = (*VIDEOS, *ARENAS, *CLASSES, COLUMN, *VALUES)
TABLES = {
    **dict.fromkeys(("read", "videos", "timeline", "segments", "budget", "summary"), OWN),
    "agreement": ("=labels.csv", *CLASSES),
    "predictions": (*ARENAS, *CLASSES, COLUMN, *VALUES),
    "confusion": CLASSES,
    "groups": VALUES,
}


def test_users_text_is_no_formula_in_any_table(cli, tmp_path, monkeypatch, film):
    monkeypatch.chdir(tmp_path)
    recordings = [
        [video, arena, f"{16 * side},0,16,16", VALUES[side]]
        for video in VIDEOS
        for side, arena in enumerate(ARENAS)
    ]
    labels = [[*row, 0.1, 0.5, CLASSES[n % 2]] for n, row in enumerate(recordings)]
    header = ["video", "arena", "crop", COLUMN]
    given = {"=rows.csv": [header, *recordings]}
    given["=labels.csv"] = [[*header, "start", "end", "label"], *labels]
    for name, rows in given.items():
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
    for frames, video in enumerate(VIDEOS, 20):
        shutil.copy(film(frames, 32), video)
    net = vidspan.create_model("small9", 2, width=0.125)
    net.fc.weight.data, net.fc.bias.data = net.fc.weight * 0, torch.full((2,), 3.0)
    settings = {"multi_label": True, "from_segments": True}
    write_model("model", net, ModelSpec(CLASSES, View(16, 16), Sampler(fps=25), **settings))

    for command in (
        "check =labels.csv --table read.csv",
        "predict model =rows.csv --csv videos.csv --timeline timeline.csv --segments segments.csv"
        " --summary budget.csv",
        "summarize segments.csv --out summary.csv --compare =labels.csv --agreement agreement.csv",
        f"evaluate model =labels.csv --by {COLUMN} --out evaluation",
    ):
        assert (result := cli(*command.split())).status == 0, result.err

    written = {path.stem: path for path in Path().rglob("*.csv") if path.name not in given}
    assert written.keys() == TABLES.keys()
    for name, path in written.items():
        with path.open(encoding="utf-8", newline="") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        parts = (part for cell in cells for part in cell.split(";"))
        assert not [p for p in parts if p.startswith(tuple("=+-@")) and not NUMBER.fullmatch(p)]
        missing = [text for text in TABLES[name] if text not in {*map(unescape_cell, cells)}]
        assert not missing, name

    def facts(table):
        return [(v.path, v.arena, dict(v.columns)[COLUMN]) for v in read_labels(table)]

    assert facts("read.csv") == facts("segments.csv") == facts("=labels.csv")
    assert read_labels("segments.csv")[0].labels == CLASSES
