"""How `check` and `train` grow with the number of videos, on distinct generated clips.

python measure/many_videos.py DIR [--counts 1214 12140]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from vidspan.video.encode import write_video

CLASSES, FRAMES = 9, 20


def film(number: int) -> np.ndarray:
    """Blocks of a palette of its own, which drift in the class's direction."""
    rng = np.random.default_rng(number)
    picture = rng.integers(0, 256, (4, 3), np.uint8)[rng.integers(0, 4, (6, 8))]
    picture = picture.repeat(8, 0).repeat(8, 1)
    way = np.subtract(divmod(number % CLASSES, 3), 1)
    return np.stack([np.roll(picture, way * frame, (0, 1)) for frame in range(FRAMES)])


def run(*arguments: object) -> str:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "vidspan", *map(str, arguments)]
        env = os.environ | {"VIDSPAN_CACHE": cache}
        _, status, used = os.wait4(subprocess.Popen(command, env=env, stdout=sys.stderr).pid, 0)
    seconds = used.ru_utime + used.ru_stime
    return f"{seconds:.0f} CPU seconds, {used.ru_maxrss / 1e6:.2f} GB, status {status}"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[1214, 12140])
    given = parser.parse_args()
    for count in given.counts:
        rows = ["video,label,split"]
        for number in range(count):
            if not (path := given.folder / f"videos/{number}.mp4").exists():
                write_video(path, film(number), 10)
            split = "test" if number % 25 < 7 else "train"
            rows.append(f"videos/{number}.mp4,{number % CLASSES},{split}")
        (table := given.folder / f"{count}.csv").write_text("\n".join(rows))
        print(count, "check:", run("check", table), flush=True)
        flags = "--span", 17, "--epochs", 1, "--no-pretrained", "--overwrite"
        print(count, "train:", run("train", table, "--out", given.folder / "model", *flags))


if __name__ == "__main__":
    main()
