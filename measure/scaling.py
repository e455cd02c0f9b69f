"""How checking and splitting grow with ten times the clips, and ten times the segments.

python measure/scaling.py DIR [--clips 500] [--segments 20000] [--cases places camera ...]

Each figure is from a process of its own with an empty frame cache, and leaves out the imports.
Memory is the rise in that process's peak. The videos are made in DIR, and kept for the next run.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.cluster.hierarchy  # noqa: F401  (imported on use otherwise, inside the measurement)
from many_videos import CLASSES, film

from vidspan.data.checks import check_videos
from vidspan.data.labelled import LabelledVideo, Segment
from vidspan.training.data.division import Request, divide
from vidspan.video.cache import FrameCache
from vidspan.video.encode import write_video

FPS, RECORDING_SECONDS = 10, 10_000
CASES = {
    "places": "clips, each of its own place",
    "camera": "clips of a spot under one fixed camera",
    "segments": "segments in two recordings",
    "stretches": "segments, each with a scored stretch of its own",
}


def spot(number: int) -> np.ndarray:
    """2 to 4 s of a straight path. Among many, some are so alike that they must be compared."""
    rng = np.random.default_rng(number)
    frames = np.full((rng.integers(20, 41), 48, 64, 3), 40, np.uint8)
    (top, left), angle = rng.uniform(0, (48, 64)), 2 * np.pi * (number % CLASSES) / CLASSES
    way = rng.uniform(1, 3) * np.array([np.sin(angle), np.cos(angle)])
    frames[:, :8, :8] = 230
    places = (np.arange(len(frames))[:, None] * way + (top, left)).astype(int)
    return np.stack([np.roll(f, at, (0, 1)) for f, at in zip(frames, places, strict=True)])


def clips(folder: Path, case: str, count: int) -> list[LabelledVideo]:
    videos = [LabelledVideo(folder / case / f"{n}.mp4", (str(n % CLASSES),)) for n in range(count)]
    for number, video in enumerate(videos):
        if not video.path.exists():
            write_video(video.path, (film if case == "places" else spot)(number), FPS)
    return videos


def recordings(folder: Path, case: str, count: int) -> list[LabelledVideo]:
    videos, step = [], 2 * RECORDING_SECONDS / count
    for number in range(2):
        if not (path := folder / "recordings" / f"{number}.mp4").exists():
            frames = film(number)[:, ::2, ::2]
            write_video(
                path, (frames[n % len(frames)] for n in range(RECORDING_SECONDS * FPS)), FPS
            )
        labels = np.random.default_rng(number).integers(CLASSES, size=count // 2).tolist()
        segments = [Segment(n * step, (n + 0.6) * step, str(x)) for n, x in enumerate(labels)]
        scored = tuple((n * step, (n + 0.8) * step) for n in range(len(labels)))
        videos.append(
            LabelledVideo(
                path,
                tuple(sorted({segment.label for segment in segments})),
                segments=tuple(segments),
                scored=scored if case == "stretches" else None,
            )
        )
    return videos


def make(folder: Path, case: str, count: int) -> list[LabelledVideo]:
    return (clips if case in ("places", "camera") else recordings)(folder, case, count)


def write(folder: Path, case: str, count: int) -> None:
    make(folder, case, count)


def clocks() -> np.ndarray:
    return np.array([time.monotonic(), time.process_time()])


def measure(folder: Path, case: str, count: int) -> dict[str, float]:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    videos = make(folder, case, count)
    with tempfile.TemporaryDirectory() as cache:
        began = clocks()
        _, infos, relations = check_videos(videos, FrameCache(cache))
        checked = clocks() - began
        cached = sum(path.stat().st_blocks * 512 for path in Path(cache).rglob("*"))
    seconds = {path: info.seconds for path, info in infos.items()}
    # Splitting is quick enough for other programs to disturb it, so the best of three counts.
    splits = []
    for _ in range(3):
        began = clocks()
        divide(videos, seconds, relations, Request(0.125, 0, most_folds=5), print)
        splits.append(clocks() - began)
    split = np.min(splits, axis=0)
    return {
        "check, CPU s": checked[1],
        "split, CPU s": split[1],
        "both, CPU s": checked[1] + split[1],
        "both, wall s": checked[0] + split[0],
        "memory, MB": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1e3,
        "cache, MB": cached / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=500)
    parser.add_argument("--segments", type=int, default=20_000)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    given = parser.parse_args()
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for case in given.cases:
            count = given.clips if case in ("places", "camera") else given.segments
            pool.apply(write, (given.folder, case, 10 * count))
            few, many = (pool.apply(measure, (given.folder, case, n)) for n in (count, 10 * count))
            print(f"{count:,} and {10 * count:,} {CASES[case]}")
            for name in few:
                ratio = many[name] / max(few[name], 1e-6)
                print(f"  {name:<13}{few[name]:10.3f}{many[name]:10.3f}{ratio:7.1f}×", flush=True)


if __name__ == "__main__":
    main()
