"""Draws two recordings of an animal that mostly walks and rests, with three rare actions.

python measure/rare_events.py DIR [--seed 0]
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from vidspan.files import write_csv
from vidspan.video.encode import write_video

FPS, SIZE = 10, 64
MINUTES = {"train": 30, "test": 20}
# How likely each is to come next, and its shortest and longest bout in seconds.
ACTIONS = {
    "walk": (0.45, 3, 10),
    "rest": (0.37, 3, 10),
    "groom": (0.08, 2, 4),
    "circle": (0.06, 1.5, 3),
    "rear": (0.04, 1, 2.5),
}
BACKGROUND = ("walk", "rest")


def script(frames: int, rng: np.random.Generator) -> Iterator[tuple[int, int, str]]:
    start = 0
    while start < frames:
        name = str(rng.choice([*ACTIONS], p=[each[0] for each in ACTIONS.values()]))
        end = min(start + round(FPS * rng.uniform(*ACTIONS[name][1:])), frames)
        yield start, end, name
        start = end


def draw(bouts: list[tuple[int, int, str]], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Each bout has a vigour and a side of its own. Places are complex numbers, from 0 to 1."""
    blotches = Image.fromarray(rng.integers(150, 215, (6, 6), np.uint8))
    floor = blotches.resize((4 * SIZE, 4 * SIZE), Image.Resampling.BICUBIC)
    place, heading = 0.5 + 0.5j, 0.0
    for start, end, name in bouts:
        vigour, side = rng.uniform(0.5, 1.5), rng.choice([-1, 1])
        for frame in range(end - start):
            nod, length = 0.2 * math.sin(0.3 * vigour * frame), 1.0
            if name == "walk":
                inwards = np.angle((0.5 + 0.5j - place) / np.exp(1j * heading))
                heading += rng.normal(0, 0.06) + 0.15 * np.sign(inwards) * (
                    abs(place - 0.5 - 0.5j) > 0.22
                )
                place += 0.009 * vigour * np.exp(1j * heading)
            elif name == "groom":
                nod = 0.6 * math.sin((0.7 + 0.5 * vigour) * frame)
            elif name == "circle":
                heading += 0.25 * vigour * side
            elif name == "rear":
                length = 1 - 0.6 * math.sin(math.pi * frame / (end - start))
            picture, ahead = floor.copy(), np.exp(1j * heading) * length
            head = place + ahead * (0.06 + 0.1 * np.exp(1j * nod))
            body = (place - 0.07 * ahead, 0.09), (place + 0.03 * ahead, 0.08), (head, 0.05)
            for centre, radius in body:
                low, high = (4 * SIZE * (centre + way * radius * (1 + 1j)) for way in (-1, 1))
                ImageDraw.Draw(picture).ellipse((low.real, low.imag, high.real, high.imag), 50)
            grey = np.asarray(picture.reduce(4)) + rng.normal(0, 2, (SIZE, SIZE))
            yield np.repeat(grey.clip(0, 255).astype(np.uint8)[..., None], 3, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options, rows = parser.parse_args(), []
    options.folder.mkdir(parents=True, exist_ok=True)
    for number, (split, minutes) in enumerate(MINUTES.items()):
        rng = np.random.default_rng([options.seed, number])
        bouts = list(script(minutes * 60 * FPS, rng))
        write_video(options.folder / f"{split}.mp4", draw(bouts, rng), FPS)
        rare = [bout for bout in bouts if bout[2] not in BACKGROUND]
        rows += [(f"{split}.mp4", a / FPS, b / FPS, name, split) for a, b, name in rare]
        share = sum(b - a for a, b, _ in rare) / bouts[-1][1]
        print(f"{split}: {len(rare)} bouts, {share:.1%} of the time")
    write_csv(options.folder / "labels.csv", ["video", "start", "end", "label", "split"], rows)


if __name__ == "__main__":
    main()
