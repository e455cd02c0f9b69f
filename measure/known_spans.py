"""Sweeps generated videos whose right span is known.

python measure/known_spans.py DIR [--time 5m] [--seeds 0 1 2] [--kinds appearance motion order]
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

import vidspan
from vidspan.video.encode import write_video

HEIGHT, WIDTH, SIDE, FRAMES, FPS, VIDEOS = 48, 64, 14, 96, 25, 300
_Y, _X = np.abs(np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2)
SHAPES = {"disc": np.hypot(_Y, _X) < 6.5, "frame": np.maximum(_Y, _X) > 4, "cross": _Y * _X < 6}
WAYS = {"left": (0, -1), "right": (0, 1), "up": (-1, 0), "down": (1, 0)}
LABELS = {"appearance": [*SHAPES], "motion": [*WAYS], "order": ["disc first", "cross first"]}


def film(kind: str, label: str, rng: np.random.Generator) -> np.ndarray:
    """The picture wraps around, so where a shape is says nothing about how it moved."""
    background = gaussian_filter(rng.uniform(0, 160, (HEIGHT, WIDTH, 3)), (2, 2, 0))
    frames = background + rng.normal(0, 2, (FRAMES, HEIGHT, WIDTH, 1))
    colour, place = rng.uniform(150, 255, 3), rng.integers(0, (HEIGHT, WIDTH))
    shown = [label if kind == "appearance" else rng.choice([*SHAPES])] * FRAMES
    moves, start = np.zeros((FRAMES, 2), int), rng.integers(FRAMES - 12)
    moves[start : start + 12] = WAYS[label if kind == "motion" else rng.choice([*WAYS])]
    if kind == "order":
        # No window of 33 frames holds both events, or an event and an end of the video.
        shown, events = [None] * FRAMES, ["disc", "cross"][:: 1 if label == "disc first" else -1]
        for event, first in zip(events, (rng.integers(17, 23), rng.integers(65, 73)), strict=True):
            shown[first : first + 6] = [event] * 6
    for frame, shape, (top, left) in zip(frames, shown, place + 2 * moves.cumsum(0), strict=True):
        if shape:
            rows, columns = np.nonzero(SHAPES[shape])
            frame[(rows + top) % HEIGHT, (columns + left) % WIDTH] = colour
    return frames.clip(0, 255).astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--time", default="5m")
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--kinds", nargs="+", choices=LABELS, default=[*LABELS])
    given = parser.parse_args()
    for kind in given.kinds:
        for number in range(VIDEOS):
            label = LABELS[kind][number % len(LABELS[kind])]
            if not (path := given.folder / kind / label / f"{number}.mp4").exists():
                write_video(path, film(kind, label, np.random.default_rng(number)), FPS)
    for seed in given.seeds:
        for kind in given.kinds:
            out = given.folder / f"sweep-{kind}-{seed}"
            found = vidspan.sweep(
                given.folder / kind, out, time=given.time, seed=seed, overwrite=True
            )
            scores = " ".join(f"{row.span}={row.score:.2f}" for row in found.spans)
            print(f"{kind}, seed {seed}: {found.recommended} ({scores})", flush=True)


if __name__ == "__main__":
    main()
