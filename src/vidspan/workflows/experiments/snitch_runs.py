"""Training and scoring one model on the snitch stand-in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vidspan.data.generated.example import Example
from vidspan.data.generated.snitch import snitch
from vidspan.data.generated.snitch_scene import GRID
from vidspan.models.blocks import UNIT_FRAMES
from vidspan.video.sampling import Sampler, SamplerKind
from vidspan.workflows.experiments.generated import GeneratedSet
from vidspan.workflows.experiments.report import Row, over_seeds
from vidspan.workflows.experiments.runs import Runs

TEST_CLIPS = 10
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


class SnitchRuns:
    """Each method gives scores on the test videos, as the mean over the seeds."""

    def __init__(self, runs: Runs, sizes: Sizes) -> None:
        self._runs, self._sizes = runs, sizes
        shape = {"size": sizes.size, "train": sizes.train, "test": sizes.test, "seed": 0}
        shape["frames"] = sizes.video_frames
        self._data = GeneratedSet(runs, shape, partial(snitch, **shape))

    def scores(self, trial: Trial, test_frames: int | None = None) -> Row:
        """`test_frames` gives the model another number of frames than it was trained on."""
        sampler = self._sampler(trial)
        settings = {"sampler": sampler.kind, "frames": sampler.frames}
        if sampler.kind != "video":
            settings |= {name: getattr(sampler, name) for name in ("stride", "units")}
        tested = self._sampler(trial._replace(frames=test_frames or trial.frames))
        clips = tested.test_indices(self._sizes.video_frames)
        return self._scores("-".join(map(str, trial)), trial.model, settings, clips)

    def last_frame(self) -> Row:
        """Of a `tsn50` that is trained and tested on each video's last frame alone."""
        last = self._sizes.video_frames - 1
        settings = {"sampler": "video", "frames": 1}
        return self._scores("last-frame", "tsn50", settings, np.array([[last]]), last)

    def last_seen(self) -> Row:
        """Of the rule that the snitch is where it was last seen."""
        examples = self._data.examples("test")
        return score(np.array([[each.facts["last_seen"]] for each in examples]), examples)

    def hidden_share(self) -> float:
        return float(np.mean(_hidden(self._data.examples("test"))))

    def _sampler(self, trial: Trial) -> Sampler:
        if trial.sampling == "video":
            return Sampler("video", frames=trial.frames)
        stride = self._sizes.stride
        if trial.sampling == "clip":
            return Sampler("clip", frames=trial.frames, stride=stride, test_clips=TEST_CLIPS)
        units = trial.frames // UNIT_FRAMES
        return Sampler("hybrid", frames=UNIT_FRAMES, stride=stride, units=units)

    def _scores(
        self,
        name: str,
        model: str,
        settings: Mapping[str, Any],
        clips: np.ndarray,
        frame: int | None = None,
    ) -> Row:
        recipe = {"model": model, "size": self._sizes.size, **self._sizes.recipe, **settings}
        if len(clips) > 1:
            recipe["test_clips"] = len(clips)
        scores = []
        for seed in self._runs.request.seeds:
            folder = self._data.train(f"{name}-seed{seed}", recipe | {"seed": seed}, frame)
            work = partial(self._test, folder, clips)
            scores.append(self._runs.test(folder, f"test{clips.size}", work, clips=clips.shape))
        return over_seeds(scores)

    def _test(self, model: Path, clips: np.ndarray) -> Scores:
        return score(self._data.ranking(model, "test", clips), self._data.examples("test"))


def score(ranking: np.ndarray, examples: Sequence[Example]) -> Scores:
    """Top-1, top-5 and CATER's L1 of (videos, guesses) cells: over all endings, and each kind."""
    guesses, truth = ranking.astype(int), np.array([int(each.label) for each in examples])
    right = guesses == truth[:, None]
    measures = {
        "top1": right[:, 0],
        "top5": right[:, :5].any(1) if guesses.shape[1] > 1 else None,
        "l1": np.abs(np.subtract(divmod(guesses[:, 0], GRID), divmod(truth, GRID))).sum(0),
    }
    hidden = _hidden(examples)
    return {
        name + suffix: float(values[chosen].mean()) if values is not None and chosen.any() else None
        for suffix, chosen in (("", hidden | ~hidden), ("_visible", ~hidden), ("_hidden", hidden))
        for name, values in measures.items()
    }


def _hidden(examples: Sequence[Example]) -> np.ndarray:
    return np.array([each.facts["ending"] == "hidden" for each in examples])
