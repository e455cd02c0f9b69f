"""Tests whether a model that saw only whole sentences' labels knows when the colour is said.

python measure/colour_words.py MODEL GRID/words.csv

Each test sentence goes at a random place in 15 s of others that have their colour cut out.
"""

import csv
import sys
from pathlib import Path

import av
import numpy as np

import vidspan

FPS, FILLER_SECONDS, NEAR_SECONDS = 25, 15, 0.2


def read(path: Path) -> np.ndarray:
    with av.open(path) as source:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in source.decode(video=0)])


def main(model: vidspan.Classifier, table: Path) -> None:
    with table.open() as file:
        words = [row for row in csv.DictReader(file) if row["label"] in model.classes]
    words = [row for row in words if row["split"] == "test"]
    videos = [read(table.parent / row["video"]) for row in words]
    times = np.array([[float(row["start"]), float(row["end"])] for row in words])
    cut = [
        np.delete(frames, np.s_[int(start * FPS) : int(np.ceil(end * FPS))], axis=0)
        for frames, (start, end) in zip(videos, times, strict=True)
    ]
    rng, peaks = np.random.default_rng(0), []
    for number, row in enumerate(words):
        others = [other for other in rng.permutation(len(words)) if other != number][:8]
        filler = np.concatenate([cut[other] for other in others])[: FILLER_SECONDS * FPS]
        at = rng.integers(len(filler) + 1)
        frames = np.concatenate([filler[:at], videos[number], filler[at:]])
        chunks = list(model.stream(frames, fps=FPS, chunk_frames=len(frames)))
        seconds = np.concatenate([chunk.seconds for chunk in chunks])
        scores = np.concatenate([chunk.scores for chunk in chunks])
        peaks.append(seconds[scores[:, model.classes.index(row["label"])].argmax()])
        times[number] += at / FPS

    def hits(guess: np.ndarray) -> np.ndarray:
        return (times[:, 0] - NEAR_SECONDS <= guess) & (guess <= times[:, 1] + NEAR_SECONDS)

    constant = hits(np.arange(0, times.max(), 1 / FPS)[:, None]).mean(1).max()
    print(f"peak: {hits(np.array(peaks)).mean():.3f}, best constant guess: {constant:.3f}")


if __name__ == "__main__":
    main(vidspan.load(sys.argv[1]), Path(sys.argv[2]))
