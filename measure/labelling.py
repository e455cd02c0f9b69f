"""Simulated labelling: the test score against the labelled time, by suggestions and at random.

python measure/labelling.py LABELS.csv [--seeds 3] [--no-pretrained]

The table's train split answers for the person, and its test split is only scored. Both ways start
from the same minute: one example of each class, and random stretches. They take stretches of the
same length, and retrain as `review` does.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vidspan.datasets.splits import within
from vidspan.evaluation.metrics import average_precision
from vidspan.features.decisions import at_home
from vidspan.inference.classifier import Classifier, load
from vidspan.labels.labelled import Key, LabelledVideo, Stretch, class_names
from vidspan.labels.readers import ReadOptions, read_labels
from vidspan.labels.stretches import WHOLE, intersect, subtract, total_seconds, union
from vidspan.review.choosing import STRETCH_SECONDS, choose
from vidspan.review.learner import quick_settings
from vidspan.review.refit import refit
from vidspan.review.survey import Survey, survey
from vidspan.video.decode import probe

SUGGESTED = (60, 90, 120, 180, 240, 360)
RANDOM = (120, 180, 240, 360, 480, 720)

LabelledTime = dict[Key, tuple[Stretch, ...]]


class Simulation:
    def __init__(self, table: Path, pretrained: bool, out: Path) -> None:
        videos = read_labels(table)
        self.pool = [video for video in videos if video.split == "train"]
        self.test = [video for video in videos if video.split == "test"]
        self.out, self.settings = out, quick_settings(None, pretrained)
        self.refit_seconds: list[float] = []

    def curves(self, seed: int) -> tuple[list[float], list[float]]:
        rng, first = np.random.default_rng(seed), defaultdict(tuple)
        bouts = [(video, bout) for video in self.pool for bout in video.segments]
        for name in class_names(self.pool):
            of_class = [(video, bout) for video, bout in bouts if bout.label == name]
            video, bout = of_class[rng.integers(len(of_class))]
            start = max(bout.start_seconds + bout.end_seconds - STRETCH_SECONDS, 0) / 2
            first[video.key] = union([*first[video.key], (start, start + STRETCH_SECONDS)])
        self.add_random(first, SUGGESTED[0], rng)

        looked, suggested, random = first.copy(), [], []
        for goal in (*SUGGESTED[1:], None):
            model = self.retrain(looked)
            suggested.append(self.score(model))
            if goal:
                seconds = goal - sum(map(total_seconds, looked.values()))
                surveys, classes = self.surveys(model, self.pool), model.classes
                for each in choose(surveys, self.labels(looked), classes, seconds=seconds):
                    key = each.video.key
                    looked[key] = union([*looked[key], (each.start, each.end)])
        for goal in RANDOM:
            self.add_random(first, goal, rng)
            random.append(self.score(self.retrain(first)))
        return suggested, random

    def add_random(self, looked: LabelledTime, goal: float, rng: np.random.Generator) -> None:
        tiles = [
            (video.key, (start, start + STRETCH_SECONDS))
            for video in self.pool
            for low, high in subtract(self.all_of(video), looked[video.key])
            for start in np.arange(low, high - STRETCH_SECONDS, STRETCH_SECONDS).tolist()
        ]
        count = round((goal - sum(map(total_seconds, looked.values()))) / STRETCH_SECONDS)
        for key, tile in (tiles[number] for number in rng.permutation(len(tiles))[:count]):
            looked[key] = union([*looked[key], tile])

    def all_of(self, video: LabelledVideo) -> tuple[Stretch, ...]:
        seconds = probe(video.path).seconds
        return intersect(WHOLE if video.scored is None else video.scored, [(0, seconds)])

    def labels(self, looked: LabelledTime) -> list[LabelledVideo]:
        return [within(video, looked[video.key]) for video in self.pool if looked[video.key]]

    def retrain(self, looked: LabelledTime) -> Classifier:
        began = time.process_time()
        with at_home(self.out):
            refit(self.labels(looked), self.out, ReadOptions(), **self.settings)
        self.refit_seconds.append(time.process_time() - began)
        return load(self.out)

    def surveys(self, model: Classifier, videos: Sequence[LabelledVideo]) -> list[Survey]:
        rows = [[replace(video, labels=(), segments=None, scored=None)] for video in videos]
        return [found for (found,) in survey(model, rows, 0)]

    def score(self, model: Classifier) -> float:
        """Mean average precision over the test videos' windows."""
        classes, truth, scores = model.classes, [], []
        for video, each in zip(self.test, self.surveys(model, self.test), strict=True):
            found = each.timeline
            true = np.zeros(found.scores.shape, bool)
            for bout in video.segments:
                rows = slice(*found.seconds.searchsorted([bout.start_seconds, bout.end_seconds]))
                true[rows, classes.index(bout.label)] = True
            truth.append(true)
            scores.append(found.scores)
        pairs = zip(np.concatenate(truth).T, np.concatenate(scores).T, strict=True)
        return float(np.mean([average_precision(*pair) for pair in pairs if pair[0].any()]))


def show(name: str, seconds: Sequence[int], scores: Sequence[float]) -> None:
    cells = (f"{time} s: {score:.3f}" for time, score in zip(seconds, scores, strict=True))
    print(f"{name:18}", *cells, sep="  ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-pretrained", action="store_true")
    options = parser.parse_args()
    scratch, curves = TemporaryDirectory(), []
    simulation = Simulation(options.labels, not options.no_pretrained, Path(scratch.name, "model"))
    for seed in range(options.seeds):
        curves.append(simulation.curves(seed))
        show(f"seed {seed}, suggested", SUGGESTED, curves[-1][0])
        show(f"seed {seed}, random", RANDOM, curves[-1][1])
    suggested, random = np.mean(curves, 0)
    show("mean, suggested", SUGGESTED, suggested)
    show("mean, random", RANDOM, random)
    everything = {video.key: simulation.all_of(video) for video in simulation.pool}
    seconds = round(sum(map(total_seconds, everything.values())))
    show("everything", [seconds], [simulation.score(simulation.retrain(everything))])
    print(f"The longest refit took {max(simulation.refit_seconds):.1f} s of CPU time.")


if __name__ == "__main__":
    main()
