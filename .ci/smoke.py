"""The main commands on a few drawn videos, in a way that uses every dependency.

`smoke` runs it in an environment that has only what a user's has.
"""

from __future__ import annotations

import csv
import json
import os
import re
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import numpy as np
import onnx
import openpyxl

from vidspan.experiments.workers import side_by_side
from vidspan.video.encode import write_video

COLOURS = {"red": (220, 40, 40), "blue": (40, 40, 220)}
SPLITS = {"train": 6, "test": 2}


def vidspan(command: str) -> Any:
    """Runs the installed command, and gives its JSON."""
    print(f"$ vidspan {command}", flush=True)
    program = Path(sys.executable).with_name("vidspan")
    return json.loads(subprocess.check_output([program, *command.split(), "--json"], timeout=600))


def draw_videos() -> None:
    """A square of its class's colour crosses a random background. The labels are a workbook."""
    rng, book = np.random.default_rng(0), openpyxl.Workbook()
    book.active.append(["video", "label", "split"])
    for label, colour in COLOURS.items():
        for split, count in SPLITS.items():
            for number in range(count):
                scene = rng.integers(0, 90, (6, 8, 1), np.uint8).repeat(8, 0).repeat(8, 1)
                frames, top = np.tile(scene, (16, 1, 1, 3)), rng.integers(20)
                for left, frame in enumerate(frames):
                    frame[top : top + 28, 2 * left : 2 * left + 28] = colour
                write_video(Path(video := f"{split}/{label}{number}.mp4"), frames, 8)
                # One wrong label gives the audit a mistake to play.
                book.active.append([video, "blue" if video == "test/red1.mp4" else label, split])
    book.save("labels.xlsx")


def open_review() -> None:
    """The server starts, and the installed package has the page's files."""
    program = Path(sys.executable).with_name("vidspan")
    command = [program, "review", "test", "--labels", "new.csv", "--port", "0", "--no-browser"]
    fetch = build_opener(ProxyHandler({})).open
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert b"main.js" in fetch(address, timeout=60).read()
            for name in "main.js", "style.css", "api/labels":
                assert fetch(f"{address.replace('?token=', '')}/{name}", timeout=60).read()
        finally:
            server.kill()


def show_versions() -> None:
    needed = [each for each in metadata.requires("vidspan") or () if "extra ==" not in each]
    names = {re.split("[^a-z0-9_]", each)[0] for each in needed}
    found = {each.name.lower().replace("-", "_"): each.version for each in metadata.distributions()}
    print("Python", sys.version.split()[0], *(f"{n}=={found.get(n)}" for n in sorted(names)))


def main(folder: Path) -> None:
    show_versions()
    folder.mkdir()
    os.chdir(folder)
    os.environ["VIDSPAN_TRACEBACK"] = "1"
    draw_videos()

    vidspan("check labels.xlsx --sheet sheet.png")
    open_review()
    # This downloads the encoder, compiles it where OpenVINO is installed, and tries int8.
    vidspan("train labels.xlsx --out model --epochs 2 --size 56 --int8")
    assert vidspan("evaluate model labels.xlsx")["videos"] == 4
    vidspan("predict model test --csv labels.csv --picture pictures")
    with Path("labels.csv").open(encoding="utf-8-sig", newline="") as table:
        assert [row["label"] for row in csv.DictReader(table)] == ["blue", "blue", "red", "red"]
    vidspan("audit model labels.xlsx --out report.html")
    vidspan("export model --out model.onnx")
    onnx.checker.check_model("model.onnx")
    assert "<video" in Path("report.html").read_text(encoding="utf-8")
    # A tiny ResNet is compiled only on request.
    os.environ["VIDSPAN_BACKEND"] = "openvino" if find_spec("openvino") else "torch"
    vidspan("train labels.xlsx --out resnet --model tfc_v3d_dw18 --width 0.125 --epochs 1")
    vidspan("predict resnet test")
    assert side_by_side({"a": os.getpid, "b": os.getpid}, 2)["a"] != os.getpid()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
