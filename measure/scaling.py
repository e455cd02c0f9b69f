"""How checking, splitting and whole commands grow with ten times the data.

python measure/scaling.py DIR [--clips 500] [--segments 20000] [--cases places camera ...]
python measure/scaling.py DIR --commands [train crossval ...] [--videos 8] [--seconds 20]

Each figure is from a process of its own with an empty frame cache, and leaves out the imports.
Memory is the rise in that process's peak. The videos are made in DIR, and kept for the next run.
The commands of one size share a process, after a small run that loads what they need. It needs
Linux.
"""

import argparse
import ctypes
import gc
import multiprocessing
import os
import re
import resource
import shutil
import tempfile
import time
from multiprocessing.pool import Pool
from pathlib import Path

import numpy as np
import scipy.cluster.hierarchy  # noqa: F401  (imported on use otherwise, inside the measurement)

import vidspan
from vidspan.datasets.checks import check_videos
from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.training.data.division import Request, divide
from vidspan.video.cache import FrameCache
from vidspan.video.encode import write_video

CLASSES, FRAMES = 9, 20
FPS, RECORDING_SECONDS = 10, 10_000
CASES = {
    "places": "clips, each of its own place",
    "camera": "clips of a spot under one fixed camera",
    "segments": "segments in two recordings",
    "stretches": "segments, each with a scored stretch of its own",
}
COMMANDS = ("train", "crossval", "predict", "suggest", "summarize")
BOUT_SECONDS, SUMMARIZED_PER_SECOND = 2, 20
TRAINING = {"span": 9, "epochs": 1, "pretrained": False, "overwrite": True}


def film(number: int) -> np.ndarray:
    """Blocks of a palette of its own, which drift in the class's direction."""
    rng = np.random.default_rng(number)
    picture = rng.integers(0, 256, (4, 3), np.uint8)[rng.integers(0, 4, (6, 8))]
    picture = picture.repeat(8, 0).repeat(8, 1)
    way = np.subtract(divmod(number % CLASSES, 3), 1)
    return np.stack([np.roll(picture, way * frame, (0, 1)) for frame in range(FRAMES)])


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


def study(folder: Path, count: int, seconds: int) -> tuple[list[Path], Path, Path]:
    """Recordings of one bout after another, their labels, and a table of far more segments."""
    folder, videos = folder / "study", []
    tables = {name: ["video,start,end,label,group"] for name in ("bouts", "many")}
    for number in range(count):
        rng = np.random.default_rng(number)
        labels = rng.integers(3, size=seconds // BOUT_SECONDS).tolist()
        videos.append(path := folder / f"{seconds}s-{number}.mp4")
        if not path.exists():
            scene = CLASSES * 10**5 * number
            bouts = (film(scene + CLASSES * n + label) for n, label in enumerate(labels))
            write_video(path, (frame for bout in bouts for frame in bout), FPS)
        many = rng.integers(3, size=seconds * SUMMARIZED_PER_SECOND).tolist()
        for name, own in ("bouts", labels), ("many", many):
            step = seconds / len(own)
            tables[name] += [
                f"{path.name},{n * step:.3f},{(n + 1) * step:.3f},c{label},{number}"
                for n, label in enumerate(own)
            ]
    paths = [folder / f"{name}-{count}-{seconds}.csv" for name in tables]
    for path, rows in zip(paths, tables.values(), strict=True):
        path.write_text("\n".join(rows))
    return videos, *paths


def run(name: str, folder: Path, out: Path, count: int, seconds: int) -> None:
    videos, labels, many = study(folder, count, seconds)
    model, table = folder / "study" / "model", out / "table.csv"
    if name == "train":
        vidspan.train(labels, out / "model", folds=1, **TRAINING)
    elif name == "crossval":
        vidspan.crossval(labels, out / "crossval", folds=2, **TRAINING)
    elif name == "predict":
        vidspan.predict(model, videos, timeline=out / "timeline.csv", segments=table)
    elif name == "suggest":
        vidspan.suggest(model, videos, table, labels=labels)
    else:
        vidspan.summarize(many, table, bin_seconds=BOUT_SECONDS, compare=labels)


def resident_mb(key: str) -> float:
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def measure_commands(folder: Path, names: list[str], count: int, seconds: int) -> dict[str, float]:
    small, found = (4, 4 * BOUT_SECONDS), {}
    if not (folder / "study" / "model" / "model.safetensors").exists():
        vidspan.train(study(folder, 8, 20)[1], folder / "study" / "model", folds=1, **TRAINING)
    study(folder, count, seconds)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["VIDSPAN_CACHE"] = cache
        for name in names:
            for size in small, (count, seconds):
                with tempfile.TemporaryDirectory() as out:
                    for entry in Path(cache).iterdir():
                        if entry.name != "compiled":
                            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
                    gc.collect()
                    ctypes.CDLL(None).malloc_trim(0)
                    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
                    before, began = resident_mb("VmRSS"), time.process_time()
                    run(name, folder, Path(out), *size)
                    found[f"{name}, CPU s"] = time.process_time() - began
                    found[f"{name}, MB"] = resident_mb("VmHWM") - before
    return found


def compare_commands(pool: Pool, folder: Path, names: list[str], count: int, seconds: int) -> None:
    sizes = (count, seconds), (10 * count, seconds), (count, 10 * seconds)
    few, *more = (pool.apply(measure_commands, (folder, names, *size)) for size in sizes)
    print(f"{count} videos of {seconds} s, ten times the videos, and ten times the length")
    for name, value in few.items():
        cells = (f"{each[name]:10.2f}{each[name] / max(value, 1e-6):7.1f}×" for each in more)
        print(f"  {name:<17}{value:10.2f}{''.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=500)
    parser.add_argument("--segments", type=int, default=20_000)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--commands", nargs="*", choices=COMMANDS)
    parser.add_argument("--videos", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=20)
    given = parser.parse_args()
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        if given.commands is not None:
            names = given.commands or list(COMMANDS)
            compare_commands(pool, given.folder, names, given.videos, given.seconds)
            return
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
