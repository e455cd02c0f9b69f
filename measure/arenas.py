"""The CPU time of `predict` on several arenas at once against one, and whether segments agree.

python measure/arenas.py MODEL VIDEO X,Y,W,H X,Y,W,H ...
"""

import csv
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory


def run(model: str, video: str, crops: list[str]) -> tuple[float, list[list[str]]]:
    with TemporaryDirectory() as folder:
        table = Path(folder, "segments.csv")
        options = [f"--segments={table}", *(f"--crop={crop}" for crop in crops)]
        before = sum(os.times()[2:4])
        command = [sys.executable, "-m", "vidspan", "predict", model, video, *options]
        subprocess.run(command, check=True, capture_output=True)
        seconds = sum(os.times()[2:4]) - before
        with table.open(encoding="utf-8", newline="") as file:
            names = "crop", "start", "end", "label", "score"
            return seconds, [[row[name] for name in names] for row in csv.DictReader(file)]


model, video, *crops = sys.argv[1:]
run(model, video, crops[:1])  # The first run may compile the model.
alone = [run(model, video, [crop]) for crop in crops]
seconds, together = run(model, video, crops)
one = sum(each for each, _ in alone) / len(crops)
print(f"one arena {one:.1f} s, {len(crops)} arenas {seconds:.1f} s, ratio {seconds / one:.2f}")
print("same segments:", together == [row for _, rows in alone for row in rows])
