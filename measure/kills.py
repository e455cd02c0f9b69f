"""Kills a training run at random moments, resumes it, and compares it with an unbroken run.

python measure/kills.py DATA DIR [train's options, with --epochs]

The run is killed 20 times. It saves as often as it may, so that some kills fall within a write.
"""

import random
import re
import subprocess
import sys
import time
from pathlib import Path

KILLS = 20
MAIN = (
    "import vidspan.training.loop.trainer as loop; loop.CHECKPOINT_SECONDS = loop._PER_PAUSE = 0\n"
    "from vidspan.cli import main; main()"
)


def main(data: str, folder: Path, options: list[str]) -> None:
    def start(name: str) -> subprocess.Popen:
        command = [sys.executable, "-c", MAIN, "train", data, "--out", folder / name, "--resume"]
        run = subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True)
        if not any(" reads " in line for line in run.stderr):
            sys.exit(f"The run did not start: status {run.wait()}.")
        return run

    unbroken, began = start("unbroken"), time.monotonic()
    unbroken.communicate()
    seconds, rng = time.monotonic() - began, random.Random(0)
    for number in range(KILLS):
        run = start("killed")
        time.sleep(wait := rng.uniform(0, 2 * seconds / KILLS))
        if run.poll() is not None:
            sys.exit(f"The run ended by itself, with status {run.returncode}.")
        run.kill()
        resumed = re.findall(r"Resuming at \d+%", run.stderr.read())
        print(f"kill {number + 1} after {wait:.1f} s", *resumed, flush=True)
    start("killed").communicate()
    first, second = (
        (folder / n / "model.safetensors").read_bytes() for n in ("unbroken", "killed")
    )
    print("The weights are", "the same." if first == second else "different.")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
