"""Writes ten hours from a fixed camera, in 20 recordings, and their `labels.csv`. Needs ffmpeg.

python measure/long_recordings.py DIR

The subject is a tenth of the picture wide. Each recording is six minutes of its own, five times.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from vidspan.video.encode import write_video

HEIGHT, WIDTH, SIDE, FPS = 240, 320, 32, 15
RECORDINGS, TEST, SECONDS, REPEATS = 20, 4, 360, 5
ACTIONS = {"run": 0.45, "spin": 0.3, "shake": 0.2, "rear": 0.05}
_Y, _X = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2

Segments = list[tuple[int, int, str]]


def script(rng: np.random.Generator) -> Segments:
    segments, end = [], 0
    while (start := end + rng.integers(3 * FPS, 20 * FPS)) < (SECONDS - 6) * FPS:
        end = start + rng.integers(FPS, 5 * FPS)
        segments.append((start, end, rng.choice([*ACTIONS], p=[*ACTIONS.values()])))
    return segments


def film(segments: Segments, rng: np.random.Generator) -> Iterator[np.ndarray]:
    floor = gaussian_filter(rng.uniform(60, 255, (HEIGHT, WIDTH, 3)), (3, 3, 0)).astype(np.uint8)
    doing = {frame: label for start, end, label in segments for frame in range(start, end)}
    room = np.array([HEIGHT, WIDTH]) - SIDE
    place, heading = rng.uniform(0, room), 0.0
    for number in range(SECONDS * FPS):
        action = doing.get(number)
        heading += 0.5 if action == "spin" else rng.normal(0, 0.05)
        way = np.array([np.sin(heading), np.cos(heading)])
        place += way * {"run": 5, None: 0.6}.get(action, 0)
        if (place < 0).any() or (place > room).any():
            place, heading = place.clip(0, room), heading + np.pi
        shaken = place + (action == "shake") * 3 * np.sin(2 * number)
        top, left = shaken.clip(0, room).astype(int)
        along, across = _Y * way[0] + _X * way[1], _X * way[0] - _Y * way[1]
        length = 11 + 3 * np.sin(number) if action == "rear" else 16
        frame = floor.copy()
        patch = frame[top : top + SIDE, left : left + SIDE]
        patch[np.hypot(along / length, across / 8) < 1] = 70, 50, 40
        patch[np.hypot(along - length + 4, across) < 4] = 230, 180, 180
        yield frame


def main(folder: Path) -> None:
    rows = ["video,start,end,label,split"]
    for number in range(RECORDINGS):
        rng, name = np.random.default_rng(number), f"day{number:02}.mp4"
        segments, once = script(rng), folder / "once.mp4"
        write_video(once, film(segments, rng), FPS)
        loop = ["-stream_loop", str(REPEATS - 1), "-i", once, "-c", "copy", folder / name]
        subprocess.run(["ffmpeg", "-v", "error", "-y", *loop], check=True)
        once.unlink()
        split = "test" if number >= RECORDINGS - TEST else "train"
        for shift in range(0, REPEATS * SECONDS, SECONDS):
            for start, end, label in segments:
                rows.append(f"{name},{shift + start / FPS},{shift + end / FPS},{label},{split}")
    (folder / "labels.csv").write_text("\n".join(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
