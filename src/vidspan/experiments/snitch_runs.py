"""Training and scoring one model on a stand-in for CATER."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vidspan.experiments.downloads.cater import cell_distance
from vidspan.experiments.generated.example import Example
from vidspan.experiments.generated.shell_scene import HIDDEN_TURNS
from vidspan.experiments.generated.snitch import shell_game, snitch
from vidspan.experiments.generated_runs import GeneratedSet
from vidspan.experiments.report import Row, over_seeds
from vidspan.experiments.runs import Runs
from vidspan.models.papers.blocks import UNIT_FRAMES
from vidspan.video.sampling import Sampler, SamplerKind

TEST_CLIPS = 10
HIDDEN_FOR = {f"top1_hidden_{turns}": turns for turns in HIDDEN_TURNS}
"""The shell game's columns for a snitch that has been hidden for so many turns."""
_RULES = {
    "last_seen": "where it was last seen",
    "random_cone": "any cone in the last frame",
    "nearest_cone": "the cone nearest to where it was last seen",
    "moved_cone": "any cone that moved after it was covered",
    "latest_cone": "the small cone that moved last",
    "one_slide": "a moved cone, one slide from where it was seen",
}
Scores = dict[str, float | None]


@dataclass(frozen=True)
class Sizes:
    size: int
    video_frames: int
    train: int
    test: int
    frames: int
    """What a model is given, except in Table 3c."""
    stride: int
    """Within a clip or one of V4D's units."""
    recipe: Mapping[str, Any]


class Trial(NamedTuple):
    model: str
    sampling: SamplerKind
    frames: int


class Case(NamedTuple):
    """A trial's model, tested on this many frames."""

    trial: Trial
    frames: int

    def __str__(self) -> str:
        return f"{self.trial.model}, {self.trial.sampling}, {self.frames} frames"


def as_trained(trial: Trial) -> Case:
    return Case(trial, trial.frames)


LAST_FRAME = Trial("tsn50", "video", 1)
"""Trained and tested on each video's last frame alone."""


class SnitchRuns:
    """Scores on the test videos."""

    def __init__(self, runs: Runs, sizes: Sizes) -> None:
        self._runs, self._sizes = runs, sizes
        shape = {"size": sizes.size, "train": sizes.train, "test": sizes.test, "seed": 0}
        shape["frames"] = sizes.video_frames
        if runs.request.name == "shell-game":
            named = shape | {"task": runs.request.name}
            self._data = GeneratedSet(runs, named, partial(shell_game, **shape))
        else:
            self._data = GeneratedSet(runs, shape, partial(snitch, **shape))

    def scores(self, cases: Iterable[Case]) -> dict[Case, Row]:
        """The mean over the seeds. Each trial is trained once for each seed."""
        lengths: dict[Trial, list[int]] = {}
        for trial, frames in dict.fromkeys(cases):
            lengths.setdefault(trial, []).append(frames)
        self._data.draw()
        jobs = {_name(trial): partial(self._run, trial, lengths=n) for trial, n in lengths.items()}
        done = self._runs.with_seeds(jobs)
        return {
            Case(trial, frames): over_seeds([scores[frames] for scores in done[_name(trial)]])
            for trial, tested in lengths.items()
            for frames in tested
        }

    def rules(self) -> dict[str, Row]:
        """The scores of the shortcuts that need no training, by their descriptions."""
        examples = self._data.examples("test")
        guesses = {
            rule: [each.facts[fact] for each in examples]
            for fact, rule in _RULES.items()
            if fact in examples[0].facts
        }
        ((commonest, _),) = Counter(e.label for e in self._data.examples("train")).most_common(1)
        guesses["the most common cell"] = [commonest] * len(examples)
        return {rule: score(np.array(cells)[:, None], examples) for rule, cells in guesses.items()}

    def hidden_endings(self) -> int:
        return int(_hidden(self._data.examples("test")).sum())

    def _sampler(self, trial: Trial) -> Sampler:
        if trial.sampling == "video":
            return Sampler("video", frames=trial.frames)
        stride = self._sizes.stride
        if trial.sampling == "clip":
            return Sampler("clip", frames=trial.frames, stride=stride, test_clips=TEST_CLIPS)
        units = trial.frames // UNIT_FRAMES
        return Sampler("hybrid", frames=UNIT_FRAMES, stride=stride, units=units)

    def _clips(self, trial: Trial, frames: int) -> np.ndarray:
        if trial == LAST_FRAME:
            return np.array([[self._sizes.video_frames - 1]])
        return self._sampler(trial._replace(frames=frames)).test_indices(self._sizes.video_frames)

    def _run(self, trial: Trial, seed: int, lengths: Sequence[int]) -> dict[int, Scores]:
        sampler, tested = self._sampler(trial), self._clips(trial, trial.frames)
        recipe = {"model": trial.model, "size": self._sizes.size, **self._sizes.recipe}
        recipe |= {"sampler": sampler.kind, "frames": sampler.frames, "seed": seed}
        if sampler.kind != "video":
            recipe |= {"stride": sampler.stride, "units": sampler.units}
        if len(tested) > 1:
            recipe["test_clips"] = len(tested)
        only = int(tested[0, 0]) if trial == LAST_FRAME else None
        model, scores = self._data.train(_name(trial), recipe, only), {}
        for frames in lengths:
            clips = self._clips(trial, frames)
            work = partial(self._test, model, clips)
            scores[frames] = self._runs.test(model, f"test{clips.size}", work, clips=clips.shape)
        return scores

    def _test(self, model: Path, clips: np.ndarray) -> Scores:
        return score(self._data.ranking(model, "test", clips), self._data.examples("test"))


def _name(trial: Trial) -> str:
    return "last-frame" if trial == LAST_FRAME else "-".join(map(str, trial))


def score(ranking: np.ndarray, examples: Sequence[Example]) -> Scores:
    """Top-1, top-5 and CATER's L1 of (videos, guesses) cells: over all endings, and each kind."""
    guesses, truth = ranking.astype(int), np.array([int(each.label) for each in examples])
    right = guesses == truth[:, None]
    measures = {
        "top1": right[:, 0],
        "top5": right[:, :5].any(1) if guesses.shape[1] > 1 else None,
        "l1": np.array([*map(cell_distance, guesses[:, 0], truth)]),
    }
    hidden = _hidden(examples)
    scores = {
        name + suffix: float(values[chosen].mean()) if values is not None and chosen.any() else None
        for suffix, chosen in (("", hidden | ~hidden), ("_visible", ~hidden), ("_hidden", hidden))
        for name, values in measures.items()
    }
    if "hidden_turns" in examples[0].facts:
        turns = [int(each.facts["hidden_turns"]) for each in examples]
        for column, length in HIDDEN_FOR.items():
            chosen = np.equal(turns, length)
            scores[column] = float(right[chosen, 0].mean()) if chosen.any() else None
    return scores


def _hidden(examples: Sequence[Example]) -> np.ndarray:
    return np.array([each.facts["ending"] == "hidden" for each in examples])
