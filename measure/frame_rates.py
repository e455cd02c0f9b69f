"""Compares the segments found in one video at 25 fps, at 60 fps and at a variable rate.

python measure/frame_rates.py MODEL VIDEO_AT_25_FPS DIR

The copies are lossless, so they differ only in their rate. Needs ffmpeg.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

import vidspan

FILTERS = {
    "25": "null",
    "60": "fps=60",
    # Every other second has 25 frames, and the rest have 100.
    "variable": "fps=100,select='mod(floor(t),2)+not(mod(n,4))'",
}


def main(model: str, video: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    found = {}
    for name, change in FILTERS.items():
        copy = folder / f"{name}.mp4"
        how = ["-vf", change, "-fps_mode", "vfr", "-c:v", "libx264", "-qp", "0", copy]
        subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", video, *how], check=True)
        result = vidspan.predict(model, copy, segments=folder / f"{name}.csv", overwrite=True)
        (segments,) = result.segments.values()
        found[name] = sorted((s.label, s.start_seconds, s.end_seconds) for s in segments)
    for name, segments in found.items():
        print(f"{name}: {len(segments)} segments", end="")
        if [s[0] for s in segments] == [s[0] for s in found["25"]]:
            moved = np.subtract([s[1:] for s in segments], [s[1:] for s in found["25"]])
            print(f", with the same labels; edges differ by {np.abs(moved).max():.3f} s at most")
        else:
            print(", with other labels")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
